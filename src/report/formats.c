/* The table of output formats. */
#include "report/memtrace/memtrace.h"
#include "report/report.h"
#include "report/steps/steps.h"

static const Format formats[] = {
    {"text", report_text, &trace_text_listener, trace_text_end, .steps = steps_text},
    {"json", report_json, &trace_json_listener, .end_trace = trace_json_end},
    {"nvbit", .warps = &nvbit_listener},
    {"jsonl", .warps = &jsonl_listener},
    {"cuevm", .steps = steps_cuevm},
    {"eip3155", .steps = steps_eip3155, .needs_gas = true},
};

const Format *report_format(const char *name, Error *error) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    Text names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        text_printf(&names, "%s%s", i ? "|" : "", formats[i].name);
    error_set(error, "expected %s", names.failed ? "another format" : names.data);
    text_free(&names);
    return NULL;
}
