/* The table of output formats. */
#include "report/memtrace/memtrace.h"
#include "report/report.h"
#include "report/steps/steps.h"

static const Format formats[] = {
    {"text", report_text, &trace_text_listener, trace_text_end, .steps = steps_text},
    {"json", report_json, &trace_json_listener, .end_trace = trace_json_end},
    {"html", .export = export_page, .needs_timeline = true, .is_unreadable = true},
    {"perfetto", .export = export_perfetto, .needs_timeline = true},
    {"sarif", .export = export_sarif},
    {"sqlite", .export = export_sqlite, .needs_timeline = true, .is_unreadable = true},
    {"nvbit", .warps = &nvbit_listener},
    {"jsonl", .warps = &jsonl_listener},
    {"cuevm", .steps = steps_cuevm},
    {"eip3155", .steps = steps_eip3155, .needs_gas = true},
};

const Format *report_format(const char *name, Error *error) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    error_describe(error, "expected " REPORT_FORMATS);
    return NULL;
}
