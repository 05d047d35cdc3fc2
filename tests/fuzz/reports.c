/* Takes a recording through the analysis and the formats, as the verbs do. */
#include "reports.h"

#include "fuzz.h"
#include "report/arguments.h"
#include "report/diff.h"
#include "report/steps/steps.h"

#include <jansson.h>

/* A few records can ask for much output, which says nothing new. */
enum { MOST_INSTANCES = 3, MOST_STEPS = 300, LARGEST_MEMORY = 1 << 16 };

/* Stands in for source_open_regular. Symbols would cost most of the time, and differ by machine. */
int __wrap_source_open_regular(const char *path) {
    (void)path;
    return -1;
}

bool reports_read(Analysis *analysis, const char *folder, Error *error) {
    Reader *reader = reader_open(folder, error);
    bool is_read = reader && analysis_restore_suppressions(analysis, folder, error);
    if (is_read) {
        analysis_add_holders(analysis, folder);
        analysis_add(analysis, reader);
        analysis_add_frameworks(analysis, folder);
        analysis_conclude(analysis, true);
    }
    reader_close(reader);
    return is_read;
}

/* The integers of Jansson end at 63 bits. */
static void require_json(const Text *text) {
    json_error_t problem;
    json_t *root =
        json_loadb(text->data, text->size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    if (!root)
        fprintf(stderr, "%s, at byte %d of: %s\n", problem.text, problem.position, text->data);
    REQUIRE(root);
    json_decref(root);
}

static void require_plain(const Text *text) {
    REQUIRE(!text->size || !memchr(text->data, '\x1b', text->size));
}

/* The steps before the machine's memory gets too large to print. */
static uint64_t modest_end(const Stepping *all, uint64_t instance) {
    Playback playback = {0};
    uint64_t end = 0;
    if (playback_open(&playback, all, instance, NULL))
        while (playback_next(&playback) && playback_apply(&playback) &&
               playback.next - playback.first < MOST_STEPS &&
               vm_memory(&playback.vm)->size <= LARGEST_MEMORY)
            end = playback.next;
    playback_free(&playback);
    return end;
}

static void write_instance(const Stepping *all, uint64_t instance, uint64_t end,
                           const Format *format) {
    Playback playback = {0};
    TraceWriter writer = {.flush = fuzz_discard};
    if (playback_open(&playback, all, instance, NULL) && playback.first < MIN(end, playback.end) &&
        (playback_is_full(&playback) || !format->needs_gas)) {
        playback.end = MIN(playback.end, end);
        format->steps(&playback, &writer);
    }
    writer_free(&writer);
    playback_free(&playback);
}

static void write_steps(const Stepping *all) {
    static const char *const names[] = {"text", "cuevm", "eip3155"};
    uint64_t instance = 0;
    for (int i = 0; i < MOST_INSTANCES && batches_next_recorded(all, &instance); i++, instance++) {
        uint64_t end = modest_end(all, instance);
        for (size_t each = 0; each < COUNT_OF(names); each++)
            write_instance(all, instance, end, report_format(names[each], NULL));
    }
}

static void write_result(const Format *format, TraceWriter *writer, const Result *result) {
    if (result->kind == RUN_TRACE)
        format->end_trace(writer, result);
    else
        format->write(result, &writer->out);
}

/* Returns whether the recording is a full memory trace. */
static bool write_with(const char *folder, RunKind kind, const char *warps_format) {
    const Format *text = report_format("text", NULL), *json = report_format("json", NULL);
    TraceWriter writers[] = {{0}, {0}, {.flush = fuzz_discard}};
    Analysis *analysis = analysis_new();
    const Result *result = analysis_result(analysis);
    if (kind == RUN_TRACE) {
        analysis_listen(analysis, text->listener, &writers[0]);
        analysis_listen(analysis, json->listener, &writers[1]);
    } else if (kind == RUN_MEMTRACE) {
        analysis_listen_to_warps(analysis, report_format(warps_format, NULL)->warps, &writers[2]);
    }
    if (reports_read(analysis, folder, NULL)) {
        REQUIRE(!result->lost || !result->clean);
        write_result(text, &writers[0], result);
        write_result(json, &writers[1], result);
        report_suppressions(result, &writers[0].out);
        require_plain(&writers[0].out);
        require_json(&writers[1].out);
        write_steps(&result->stepping);
    }
    bool is_full = result->totals.is_full;
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        writer_free(&writers[i]);
    analysis_free(analysis);
    return is_full;
}

static RunKind kind_of(const char *folder) {
    Error error = {0};
    Reader *reader = reader_open(folder, &error);
    REQUIRE(reader || error.text[0]);
    RunKind kind = reader ? reader_kind(reader) : RUN_CHECK;
    reader_close(reader);
    return kind;
}

void reports_write_all(const char *folder) {
    RunKind kind = kind_of(folder);
    if (write_with(folder, kind, "nvbit"))
        write_with(folder, kind, "jsonl");
}

void reports_export(const char *folder, size_t pick) {
    static const char *const names[] = {"html", "perfetto", "sarif", "sqlite"};
    const Format *format = report_format(names[pick % COUNT_OF(names)], NULL);
    TraceWriter writer = {0};
    Analysis *analysis = analysis_new();
    Export job = {analysis_result(analysis), &writer, {0}, {0}};
    Error error = {0};
    analysis_keep_timeline(analysis, arguments_describe);
    if (reports_read(analysis, folder, NULL)) {
        bool is_written = format->export(&job, &error);
        REQUIRE(is_written || error.text[0]);
        if (is_written && !format->is_unreadable)
            require_json(&writer.out);
    }
    writer_free(&writer);
    analysis_free(analysis);
}

static void compare_traces(DiffRun runs[2], const Result *results[2], Text texts[2]) {
    DiffOptions options = {0};
    DiffReport report = {diff_runs(runs, &options), {"a", "b"}, {results[0], results[1]}};
    diff_text(&report, &texts[0]);
    diff_json(&report, &texts[1]);
}

static void compare_steps(const Result *results[2], Text texts[2]) {
    const Stepping *const runs[] = {&results[0]->stepping, &results[1]->stepping};
    StepsDiffReport report = {.names = {"a", "b"}, .reads = {results[0], results[1]}};
    if (compare_recordings(runs, &(StepsDiffOptions){0}, &report.result, NULL)) {
        steps_diff_text(&report, &texts[0]);
        steps_diff_json(&report, &texts[1]);
    }
    compare_free_diff(&report.result);
}

void reports_compare(const char *first, const char *second) {
    RunKind kind = kind_of(first);
    if ((kind != RUN_TRACE && kind != RUN_STEPS) || kind != kind_of(second))
        return;
    Analysis *analyses[] = {analysis_new(), analysis_new()};
    const Result *results[] = {analysis_result(analyses[0]), analysis_result(analyses[1])};
    DiffRun runs[2] = {0};
    Text texts[2] = {0};
    for (size_t i = 0; kind == RUN_TRACE && i < 2; i++)
        analysis_listen(analyses[i], &diff_listener, &runs[i]);
    bool are_read =
        reports_read(analyses[0], first, NULL) && reports_read(analyses[1], second, NULL);
    if (are_read && kind == RUN_TRACE)
        compare_traces(runs, results, texts);
    else if (are_read)
        compare_steps(results, texts);
    require_plain(&texts[0]);
    if (texts[1].size)
        require_json(&texts[1]);
    for (size_t i = 0; i < 2; i++) {
        text_free(&texts[i]);
        diff_free_run(&runs[i]);
        analysis_free(analyses[i]);
    }
}
