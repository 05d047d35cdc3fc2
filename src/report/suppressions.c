/* The format of suppressions: for each finding, an entry that asks for all that sets it apart. */
#include "analysis/suppressions.h"

#include "analysis/glob.h"
#include "report/report.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

/* Relative to the working folder where that is possible, so that it suits other checkouts. */
static void put_path(Text *out, const char *path) {
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder) && starts_with(path, folder) && path[strlen(folder)] == '/')
        path += strlen(folder) + 1;
    glob_quote(out, path);
}

static void put_line(Text *out, const char *file, uint32_t line) {
    put_path(out, file);
    text_printf(out, ":%" PRIu32, line);
}

static void write_key(const Finding *finding, SuppressionKey key, Text *out) {
    SuppressionNumber room;
    const char *value = suppression_value(finding, key, &room);
    text_printf(out, "%s =%s", suppression_keys[key], *value ? " " : "");
    if (key == KEY_SOURCE && *value)
        put_line(out, value, finding->line);
    else
        glob_quote(out, value);
    text_puts(out, "\n");
}

static void write_stack(const Stack *stack, Text *out) {
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *frame = stack->frames[i];
        text_puts(out, "stack = ");
        if (frame->file) {
            put_line(out, frame->file, frame->line);
        } else {
            put_path(out, frame->module);
            text_printf(out, "+0x%" PRIx64, frame->address);
        }
        text_puts(out, "\n");
    }
}

static void write_name(const Finding *finding, Text *out) {
    const char *place = finding->kernel ? finding->aliases[ALIAS_BARE] : finding->call;
    text_printf(out, "[%s%s", record_kind_name(finding->first.kind), place ? " in " : "");
    glob_quote(out, place ? place : "");
    text_puts(out, "]\n");
}

/* These are the facts by which the analysis tells findings apart. */
static void write_entry(const Finding *finding, Text *out) {
    const RecordFinding *facts = &finding->first;
    bool is_leak = facts->kind == FINDING_LEAK, has_line = finding->kernel && finding->file;
    const bool wanted[KEY_STACK] = {
        [KEY_KIND] = true,
        [KEY_ACCESS] = !is_leak,
        [KEY_SPACE] = !is_leak,
        [KEY_MEMORY] = is_leak,
        [KEY_KERNEL] = !is_leak || finding->kernel,
        [KEY_CALL] = !is_leak,
        [KEY_ARGUMENT] = !is_leak,
        /* A name that was read from the source is missing wherever the source is. */
        [KEY_BUFFER] = !is_leak && (facts->buffer_name || !facts->argument),
        [KEY_SOURCE] = finding->kernel || facts->space == SPACE_HEAP,
        [KEY_SITE] = !has_line && (finding->kernel || facts->site),
        [KEY_DEPTH] = !has_line && !facts->site,
    };
    write_name(finding, out);
    for (SuppressionKey key = 0; key < KEY_STACK; key++)
        if (wanted[key])
            write_key(finding, key, out);
    if (wanted[KEY_DEPTH])
        write_stack(suppression_stack(finding), out);
}

void report_suppressions(const Result *result, Text *out) {
    for (size_t i = 0; i < result->findings.count; i++) {
        text_puts(out, i ? "\n" : "");
        write_entry(result->findings.items[i], out);
    }
}
