/* Marks findings and gaps for CTest, and for scripts that look for compute-sanitizer's summary. */
#include "report/marks.h"

#include <ctype.h>

#define MARK "========= "

void marks_finding(const Finding *finding, Text *out) {
    const RecordFinding *facts = &finding->first;
    const char *kind = facts->kind == FINDING_LEAK ? "memory leak" : record_kind_name(facts->kind);
    const char *access = result_access_name(facts->access);
    text_printf(out, MARK "%c%s%s%s\n", toupper((unsigned char)*kind), kind + 1, access ? " " : "",
                access ? access : "");
}

/* Many tests of a suite have no use for a GPU, and a filter leaves out what it was meant to. */
static bool has_escaped(const Result *result) {
    VEC_EACH (gap, &result->gaps)
        if ((*gap)->level == LEVEL_NONE && !starts_with((*gap)->reason, "left out by --"))
            return true;
    return result->not_checked && !result->is_idle && !result->launches;
}

void marks_end(const Result *result, Text *out) {
    size_t errors = result->findings.count + has_escaped(result) + result->lost;
    if (has_escaped(result))
        text_puts(out, MARK "Not checked\n");
    if (result->lost)
        text_puts(out, MARK "Data lost\n");
    if (result->not_checked && !errors)
        text_puts(out, MARK "NOT CHECKED\n");
    else
        text_printf(out, MARK "ERROR SUMMARY: %zu error%s\n", errors, errors == 1 ? "" : "s");
}
