/* A trace's totals as JSON. */
#ifndef GPUVET_REPORT_TRACE_PROFILE_JSON_H
#define GPUVET_REPORT_TRACE_PROFILE_JSON_H

#include "analysis/result.h"
#include "report/json_value.h"

/* Turns a check's document into a trace's. Takes the reference. */
json_t *profile_json(json_t *document, const Result *result);
/* From report/json.c. */
json_t *report_json_leak(const Leak *leak);

#endif
