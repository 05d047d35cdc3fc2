/* Fuzzes the parser of suppressions, and their matching against a stored recording's findings. The
 * input is a file of them. */
#include "fuzz.h"
#include "report/report.h"
#include "reports.h"

enum { STORED_FINDINGS = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_write("suppressions.txt", (Span){(const char *)data, size});
    Analysis *analysis = analysis_new();
    const Result *result = analysis_result(analysis);
    Error error = {0};
    Text text = {0};
    if (analysis_read_suppressions(analysis, path, &error)) {
        REQUIRE(reports_read(analysis, STORED "/cli", NULL));
        REQUIRE(result->findings.count + result->suppressed == STORED_FINDINGS);
        report_text(result, &text);
        report_json(result, &text);
    } else {
        REQUIRE(strstr(error.text, path));
    }
    text_free(&text);
    analysis_free(analysis);
    return 0;
}
