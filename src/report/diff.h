/* What `diff` found, as text and as JSON. */
#ifndef GPUVET_REPORT_DIFF_H
#define GPUVET_REPORT_DIFF_H

#include "analysis/diff/diff.h"
#include "analysis/result.h"

typedef struct {
    DiffResult result;
    const char *names[2];   /* of the recordings */
    const Result *reads[2]; /* for their notes */
} DiffReport;

void diff_text(const DiffReport *report, Text *out);
void diff_json(const DiffReport *report, Text *out);

#endif
