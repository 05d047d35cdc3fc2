/* The parts of a check's JSON that other verbs' documents have too. */
#ifndef GPUVET_REPORT_JSON_H
#define GPUVET_REPORT_JSON_H

#include "analysis/result.h"
#include "report/json_value.h"

json_t *report_json_frame(const Frame *frame);
json_t *report_json_leak(const Leak *leak);

#endif
