/* Starts the program, follows its recording, and writes the results. */
#include "cli/run.h"

#include "base/rank.h"
#include "cli/child.h"
#include "cli/inject.h"
#include "cli/places.h"
#include "cli/progress.h"
#include "cli/recordings.h"
#include "cli/verdict.h"
#include "symbols/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, DEFAULT_WAIT_LIMIT = 10 };
enum { DEFAULT_QUARANTINE = 256 << 20, DEFAULT_ZONE_BUDGET = 1 << 30 };

typedef struct {
    const Verb *verb;
    RunOptions *options;
    char **command;
    Child child;
    Output log, json, generated;
    Rendering text, document;
    char folder[PATH_MAX]; /* the recording, once it exists */
    char capture[PATH_MAX];
    bool keep; /* the recording outlives the run */
    Reader *reader;
    Analysis *analysis;
    LiveText live;
    Progress progress;
} Run;

bool run_kernel_option(const Option *option, const char *value, void *field, Error *error) {
    Text *filters = field;
    const char *colon = strrchr(value, ':');
    bool numbered = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    uint64_t number;
    if (numbered && !option_positive(option, colon + 1, &number, NULL))
        return error_set(error, "a kernel's launches count from 1");
    if (!*value || strchr(value, '\n'))
        return error_set(error, "expected part of a kernel's name");
    text_printf(filters, "%s%s", filters->size ? "\n" : "", value);
    return !filters->failed || error_set(error, "out of memory");
}

bool run_ranks_option(const Option *option, const char *value, void *field, Error *error) {
    return (rank_list_is_valid(value) ||
            error_set(error, "expected ranks such as 0, 1,4-7 or all")) &&
           option_text(option, value, field, error);
}

RunOptions run_defaults(void) {
    return (RunOptions){.finding_status = STATUS_FINDING,
                        .settings.wait_limit = DEFAULT_WAIT_LIMIT};
}

RunOptions run_check_defaults(void) {
    RunOptions options = run_defaults();
    options.settings.quarantine_bytes = DEFAULT_QUARANTINE;
    options.settings.zone_budget = DEFAULT_ZONE_BUDGET;
    return options;
}

/* A rank that has a gpuvet and a log of its own is in nobody's way. */
const char *run_ranks(const RunOptions *options) {
    return options->ranks ? options->ranks : options->log && rank_of_process().number ? "all" : "0";
}

static int cannot_run(const char *program, int cause, bool found) {
    if (cause == ENOENT && found)
        verb_fail("cannot run %s: its interpreter or dynamic loader is not found", program);
    else if (cause == ENOENT && !strchr(program, '/'))
        verb_fail("cannot run %s: command not found", program);
    else
        verb_fail("cannot run %s: %s", program, strerror(cause));
    return cause == ENOENT || cause == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* The recording's folder is only looked at first, so that a refusal of either destroys nothing. */
static bool create_folders(Run *run, Error *error) {
    RunOptions *wanted = run->options;
    RecordingRun facts = {run->verb->name, (const char *const *)run->command,
                          wanted->leak_check == LEAK_CHECK_FULL};
    Place recording = {wanted->recording, run->child.pid, wanted->overwrite};
    Place capture = {wanted->capture, run->child.pid, wanted->overwrite};
    if (!places_allow_recording(&recording, facts.verb, error) ||
        (wanted->capture && !places_make_capture(&capture, run->capture, error)) ||
        !places_make_recording(&recording, &facts, run->folder, error))
        return false;
    wanted->settings.recording = run->folder;
    wanted->settings.capture = wanted->capture ? run->capture : NULL;
    wanted->settings.capture_is_own = rank_has_peers(rank_of_process());
    return true;
}

static bool is_silent(const RunOptions *options) {
    return options->quiet && !options->is_stand_in;
}

static bool open_outputs(Run *run, Error *error) {
    const RunOptions *wanted = run->options;
    const char *log = wanted->log || is_silent(wanted) ? wanted->log : "/dev/stderr";
    Output *const outputs[] = {&run->log, &run->json, &run->generated, NULL};
    return places_open(&run->log, log, run->child.pid, error) &&
           places_open(&run->json, wanted->json, run->child.pid, error) &&
           places_open(&run->generated, wanted->suppress.generated, run->child.pid, error) &&
           suppress_spares_files(&wanted->suppress, outputs, error);
}

/* JSON on a standard stream waits for the end, so that the program's own output stays out of it. */
static void listen_to_trace(Run *run) {
    run->text.writer.show = (Show)run->options->show;
    run->text.writer.ranks = run_ranks(run->options);
    rendering_listen(&run->text, run->analysis, false);
    rendering_listen(&run->document, run->analysis, run->json.standard);
}

static bool prepare(Run *run, Error *error) {
    RunOptions *wanted = run->options;
    run->analysis = analysis_new();
    if (!run->analysis)
        return error_set(error, "out of memory");
    if (!suppress_read(&wanted->suppress, run->analysis, error) || !open_outputs(run, error))
        return false;
    SnapshotWriter trial = {.fd = -1};
    if (wanted->holds.pattern && !holds_create(&wanted->holds, run->child.pid, &trial, error))
        return false;
    snapshot_abandon(&trial);
    wanted->settings.cli = wanted->settings.holds ? (uint64_t)getpid() : 0;
    child_take_signals();
    if (!create_folders(run, error) ||
        !analysis_keep_suppressions(run->analysis, run->folder, error))
        return false;
    run->reader = reader_open(run->folder, error);
    if (!run->reader)
        return false;
    if (!wanted->recording)
        reader_consume(run->reader);
    if (reader_kind(run->reader) == RUN_TRACE)
        listen_to_trace(run);
    wanted->settings.kernels = wanted->kernels.data;
    wanted->settings.patterns = wanted->patterns.data;
    wanted->settings.only_pid = wanted->is_root_only ? (uint64_t)run->child.pid : 0;
    return inject_agent(&wanted->settings, error) &&
           (wanted->keep_environment || inject_pool_hooks(error));
}

static void show_progress(Run *run, const Result *result) {
    const Totals *totals = &result->totals;
    uint64_t launches = result->coverage[LEVEL_INLINE] + result->coverage[LEVEL_DEEP];
    if (!launches || !rank_list_has(run_ranks(run->options), rank_of_process().number) ||
        !progress_is_due(&run->progress))
        return;
    text_printf(&run->text.writer.out, "gpuvet: so far %" PRIu64 " launch%s", launches,
                launches == 1 ? "" : "es");
    if (run->options->settings.full)
        text_printf(&run->text.writer.out, " and %.1f MB of trace", (double)totals->progress / 1e6);
    text_puts(&run->text.writer.out, "\n");
}

/* A finding waits for one more poll, so that the rest of its launch is in its count. A recording
 * that is kept, and of which nothing is shown, is read afterwards, when that cannot slow the
 * program. */
static void follow(Run *run) {
    const Result *result = analysis_result(run->analysis);
    while (!child_wait(&run->child, POLL_MILLISECONDS)) {
        if (run->options->settings.holds)
            holds_serve(&run->options->holds, run->folder);
        if (run->keep && !run->log.open)
            continue;
        size_t settled = result->findings.count;
        analysis_follow(run->analysis, run->reader);
        report_text_live(&run->live, result, settled, &run->text.writer.out);
        if (result->kind == RUN_MEMTRACE)
            show_progress(run, result);
        rendering_flush(&run->text);
    }
}

/* With -q the status alone would not say why the run failed. */
static void tell_losses(const Result *result) {
    for (size_t i = 0; i < result->notes.count; i++)
        if (result->notes.items[i]->kind == NOTE_LOSS)
            verb_fail("data lost: %s", result->notes.items[i]->text);
}

/* Of many ranks with a gpuvet each, only those that are asked for, or that have something to say,
 * print a summary. */
static bool shows_summary(const Run *run, const Result *result) {
    bool is_asked = rank_list_has(run_ranks(run->options), rank_of_process().number) &&
                    !(run->options->quiet && run->options->is_stand_in);
    return is_asked || result->findings.count || result->lost || result->signal ||
           (result->kind == RUN_CHECK && !result->clean);
}

/* A run without a finding rightly has no snapshot of one. */
static int review_snapshot(Run *run, int status) {
    Holds *holds = &run->options->holds;
    uint64_t moment = run->options->settings.holds;
    bool has_failed = holds->has_failed || (!holds->taken && moment != HOLD_AT_FINDING);
    if (!holds->taken && !holds->has_failed)
        text_printf(
            &holds->said, "gpuvet: no snapshot was taken: %s\n",
            moment == HOLD_AT_FINDING ? "there was no finding while the program ran"
            : moment == HOLD_AT_LAUNCH
                ? "the program made no such launch"
                : "the program did not run its exit handlers, or gpuvet's agent was not in it");
    output_put(&run->log, &holds->said);
    if (has_failed && !run->log.open && holds->said.data)
        fputs(holds->said.data, stderr);
    return has_failed && !status ? STATUS_FAILED : status;
}

static int conclude(Run *run) {
    const Result *result = analysis_result(run->analysis);
    Error error;
    bool finished = recording_finish(run->folder, run->child.status, run->child.signal, &error);
    const Text *holders = &run->options->holds.holders;
    if (holders->size && !recording_write_part(run->folder, PART_HOLDERS, holders, NULL))
        verb_fail("what holds the buffers cannot be kept in the recording");
    analysis_add_holders(run->analysis, run->folder);
    analysis_add(run->analysis, run->reader);
    analysis_add_frameworks(run->analysis, run->folder);
    analysis_name_captures(run->analysis);
    if (!finished)
        analysis_lose(run->analysis, error.text);
    analysis_conclude(run->analysis, false);
    if (is_silent(run->options) || run->options->log)
        tell_losses(result);

    if (shows_summary(run, result))
        report_text_end(&run->live, result, &run->text.writer.out);
    rendering_flush(&run->text);
    rendering_end(&run->document, result);
    Text text = {0};
    if (run->generated.open)
        report_suppressions(result, &text);
    output_write(&run->generated, &text);
    uint64_t finding_status = run->options->finding_status;
    if (!finding_status && run->options->is_stand_in)
        finding_status = (uint64_t)run->child.status;
    int status = verdict_status(result, finding_status, run->child.status);
    return run->options->holds.pattern ? review_snapshot(run, status) : status;
}

static int run_program(Run *run) {
    char path[PATH_MAX];
    Error error;
    int cause = program_find(run->command[0], path);
    if (cause)
        return cannot_run(run->command[0], cause, false);
    if (!child_hold(&run->child, path, run->command, &error))
        return verb_fail("%s", error.text);
    if (!prepare(run, &error)) {
        child_abandon(&run->child);
        return verb_fail("%s", error.text);
    }
    output_start(&run->log);
    output_start(&run->json);
    cause = child_release(&run->child);
    if (cause)
        return cannot_run(run->command[0], cause, true);
    run->keep = run->options->recording;
    follow(run);
    return conclude(run);
}

int run_command(const Verb *verb, RunOptions *options, char **command) {
    Run run = {verb, options, .command = command,
               .live = {.limit = options->print_limit, .has_marks = options->has_marks}};
    run.text = (Rendering){report_format("text", NULL), .output = &run.log};
    run.document = (Rendering){report_format("json", NULL), .output = &run.json};
    int status = *command ? run_program(&run) : verb_misused(verb, "no command to run");
    Error error;
    Output *const outputs[] = {&run.log, &run.json, &run.generated};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (!output_close(outputs[i], &error))
            status = verb_fail("%s", error.text);
    reader_close(run.reader);
    if (*run.folder && !run.keep)
        recording_remove(run.folder);
    writer_free(&run.text.writer);
    writer_free(&run.document.writer);
    analysis_free(run.analysis);
    holds_free(&options->holds);
    text_free(&options->kernels);
    text_free(&options->patterns);
    text_free(&options->types);
    vec_free(&options->suppress.files);
    return status;
}
