/* The formats of `gpuvet steps`. */
#ifndef GPUVET_REPORT_STEPS_STEPS_H
#define GPUVET_REPORT_STEPS_STEPS_H

#include "analysis/steps/compare.h"
#include "report/json_value.h"
#include "report/report.h"

/* The summary: as text, and as the fields that `document` gains. The second takes the reference. */
void steps_summary(const Result *result, Text *out);
json_t *steps_json(json_t *document, const Result *result);

/* One instance, as a Format's `steps`. */
StepsWriter steps_text, steps_cuevm, steps_eip3155;
/* Appends some of the memory in hex. */
void steps_put_memory(TraceWriter *writer, const VmMemory *memory, uint64_t offset, uint64_t size);

typedef struct {
    StepsDiff result;
    const char *names[2];
    const Result *reads[2]; /* NULL for a file */
} StepsDiffReport;

void steps_diff_text(const StepsDiffReport *report, Text *out);
void steps_diff_json(const StepsDiffReport *report, Text *out);

#endif
