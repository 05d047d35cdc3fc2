/* The parts of a result's JSON that other documents and formats have too. */
#ifndef GPUVET_REPORT_JSON_H
#define GPUVET_REPORT_JSON_H

#include "analysis/result.h"
#include "report/json_value.h"

/* All of it, but for the launches of a trace. */
json_t *report_json_document(const Result *result);
json_t *report_json_stack(const Stack *stack);
json_t *report_json_frame(const Frame *frame);
json_t *report_json_leak(const Leak *leak);

#endif
