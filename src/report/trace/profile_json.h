/* A trace's totals as JSON. */
#ifndef GPUVET_REPORT_TRACE_PROFILE_JSON_H
#define GPUVET_REPORT_TRACE_PROFILE_JSON_H

#include "report/json.h"

/* Turns a check's document into a trace's. Takes the reference. */
json_t *profile_json(json_t *document, const Result *result);
#endif
