/* Fuzzes the reader of EIP-3155 traces, by comparing one with a stored recording's steps. The input
 * is such a trace. */
#include "fuzz.h"
#include "report/steps/steps.h"
#include "reports.h"

static const Result *stored_steps(void) {
    static Analysis *analysis;
    if (!analysis)
        REQUIRE((analysis = analysis_new()) && reports_read(analysis, STORED "/steps/all", NULL));
    return analysis_result(analysis);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_write("trace.jsonl", (Span){(const char *)data, size});
    StepsDiffReport report = {.names = {"recording", path}, .reads = {stored_steps()}};
    Error error = {0};
    Text text = {0};
    if (compare_with_file(&stored_steps()->stepping, 0, path, &(StepsDiffOptions){0},
                          &report.result, &error)) {
        steps_diff_text(&report, &text);
        steps_diff_json(&report, &text);
    } else {
        REQUIRE(strstr(error.text, path));
    }
    text_free(&text);
    compare_free_diff(&report.result);
    return 0;
}
