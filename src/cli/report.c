/* gpuvet report: says again what kept recordings hold, merged and in any format. */
#include "cli/instance.h"
#include "cli/run.h"
#include "cli/verdict.h"
#include "report/arguments.h"

#include <inttypes.h>
#include <unistd.h>

typedef struct {
    const Format *format;
    const char *output, *json, *ranks;
    uint64_t show, leak_check, finding_status, no_kept_suppressions;
    SuppressOptions suppress;
    Choice instance, steps;
} ReportOptions;

static bool parse_format(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    const Format **format = field;
    *format = report_format(value, error);
    return *format;
}

#define FIELD(name) offsetof(ReportOptions, name)
static const Option options[] = {
    {"format", NULL, REPORT_FORMATS, parse_format, FIELD(format),
     "nvbit and jsonl are for a full memory trace, the last two for steps"},
    {"instance", NULL, "N", instance_option, FIELD(instance),
     "show the steps of this instance, from 0"},
    {"step", NULL, "N[-M]", instance_steps_option, FIELD(steps),
     "show only these of its steps, from 0"},
    {"output", "o", "FILE", option_text, FIELD(output), "write there, not to standard output"},
    {"json", NULL, "FILE", option_text, FIELD(json), "also write the result as JSON"},
    {"show", NULL, "all|launches|names|summary", option_choice, FIELD(show),
     "how much of a trace the text has"},
    {"ranks", NULL, "LIST", run_ranks_option, FIELD(ranks),
     "show the calls and launches of these ranks alone"},
    {"leak-check", NULL, "no|full", option_choice, FIELD(leak_check),
     "with full, leaks are findings even if the run did not ask"},
    {"error-exitcode", NULL, "N", option_status, FIELD(finding_status),
     "the exit status for a finding (default 66)"},
    {"suppressions", NULL, "FILE", suppress_option, FIELD(suppress),
     "leave out the findings that it describes; repeatable"},
    {"gen-suppressions", NULL, "FILE", option_text, FIELD(suppress.generated),
     "write a suppression for each finding"},
    {"no-kept-suppressions", NULL, NULL, option_flag, FIELD(no_kept_suppressions),
     "ignore the suppressions that the runs were given"},
    {0},
};

static bool read_suppressions(const ReportOptions *wanted, Analysis *analysis,
                              const RecordingList *folders, Error *error) {
    for (size_t i = 0; i < folders->count && !wanted->no_kept_suppressions; i++)
        if (!analysis_restore_suppressions(analysis, folders->items[i], error))
            return false;
    return suppress_read(&wanted->suppress, analysis, error);
}

typedef struct {
    Output output, json, generated;
    Rendering renderings[2];
    RecordingList folders;
    RunKind kind;
} Reporting;

static bool open_outputs(const ReportOptions *wanted, Reporting *it, Error *error) {
    Output *const outputs[] = {&it->output, &it->json, &it->generated, NULL};
    it->renderings[0] =
        (Rendering){wanted->format, &it->output, {(Show)wanted->show, .ranks = wanted->ranks}};
    it->renderings[1] = (Rendering){report_format("json", NULL), .output = &it->json};
    return output_open(&it->output, wanted->output, getpid(), error) &&
           (!wanted->format->is_unreadable || !isatty(it->output.fd) ||
            error_set(error, "--format %s is not for a terminal; add -o FILE",
                      wanted->format->name)) &&
           output_open(&it->json, wanted->json, getpid(), error) &&
           output_open(&it->generated, wanted->suppress.generated, getpid(), error) &&
           suppress_spares_files(&wanted->suppress, outputs, error);
}

#define NEEDS_FULL_TRACE                                                                           \
    "--format %s needs a recording from `gpuvet memtrace --full -o REC` in which a launch was "    \
    "traced"

/* These formats have no place for what the trace lacks. */
static bool review_warps(const ReportOptions *wanted, const Result *result, Error *error) {
    VEC_EACH (note, &result->notes)
        if ((*note)->kind != NOTE_INFO)
            verb_fail("%s: %s", (*note)->kind == NOTE_LOSS ? "data lost" : "incomplete",
                      (*note)->text);
    if (result->coverage[LEVEL_NONE])
        verb_fail("incomplete: %" PRIu64 " of the launches were not traced",
                  result->coverage[LEVEL_NONE]);
    return result->totals.is_full || error_set(error, NEEDS_FULL_TRACE, wanted->format->name);
}

static bool write_export(const ReportOptions *wanted, Rendering *rendering, const Result *result,
                         Error *error) {
    if (wanted->format->needs_timeline && !result->timeline)
        return error_set(error, "out of memory");
    rendering_start(rendering, false);
    Export job = {result, &rendering->writer, wanted->instance, wanted->steps};
    if (!wanted->format->export(&job, error))
        return false;
    rendering_flush(rendering);
    if (result->lost)
        verb_fail("data was lost, so the result is incomplete; it says why");
    return true;
}

static bool write_result(const ReportOptions *wanted, Reporting *it, Analysis *analysis,
                         Error *error) {
    const Format *format = wanted->format;
    bool wants_steps =
        wanted->instance.is_given || wanted->steps.is_given || (format->steps && !format->write);
    if (wants_steps && it->kind != RUN_STEPS)
        return error_set(
            error,
            "--instance, --step, cuevm and eip3155 need a recording from `gpuvet steps -o REC`");
    if (wanted->format->warps && it->kind != RUN_MEMTRACE)
        return error_set(error, NEEDS_FULL_TRACE, wanted->format->name);
    for (size_t i = 0; i < COUNT_OF(it->renderings); i++)
        if ((it->kind == RUN_TRACE && it->renderings[i].format->listener) ||
            it->renderings[i].format->warps)
            rendering_listen(&it->renderings[i], analysis,
                             i && it->json.standard && it->output.standard);
    if (format->needs_timeline)
        analysis_keep_timeline(analysis, arguments_describe);
    if (!recordings_read(analysis, &it->folders, error))
        return false;
    analysis_conclude(analysis, wanted->leak_check == LEAK_CHECK_FULL);
    if (wanted->format->warps && !review_warps(wanted, analysis_result(analysis), error))
        return false;
    bool shows_steps = wants_steps && format->steps;
    if (shows_steps && !instance_write(it->renderings, analysis_result(analysis), wanted->instance,
                                       wanted->steps, error))
        return false;
    if (format->export && !write_export(wanted, it->renderings, analysis_result(analysis), error))
        return false;
    for (size_t i = shows_steps || format->export; i < COUNT_OF(it->renderings); i++)
        rendering_end(&it->renderings[i], analysis_result(analysis));
    Text text = {0};
    if (it->generated.open)
        report_suppressions(analysis_result(analysis), &text);
    output_write(&it->generated, &text);
    return true;
}

static int run(char **words) {
    ReportOptions wanted = {
        .format = report_format("text", NULL), .output = "-", .finding_status = STATUS_FINDING};
    if (!verb_parse(&report_verb, words, &wanted))
        return verb_misused(&report_verb, "no recording given; `gpuvet check -o REC` makes one");
    Error error = {"out of memory"};
    Analysis *analysis = analysis_new();
    Reporting it = {0};
    bool done = analysis && recordings_find(words, &it.folders, &it.kind, &error) &&
                read_suppressions(&wanted, analysis, &it.folders, &error) &&
                open_outputs(&wanted, &it, &error) && write_result(&wanted, &it, analysis, &error);
    Output *const outputs[] = {&it.output, &it.json, &it.generated};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        done &= output_close(outputs[i], &error);
    int status = done ? verdict_status(analysis_result(analysis), wanted.finding_status, 0)
                      : verb_fail("%s", error.text);
    for (size_t i = 0; i < COUNT_OF(it.renderings); i++)
        writer_free(&it.renderings[i].writer);
    recording_free_list(&it.folders);
    analysis_free(analysis);
    vec_free(&wanted.suppress.files);
    return status;
}

static const Example examples[] = {
    {"make a page for a browser", "gpuvet report rec --format html -o report.html"},
    {"give the findings to code scanning", "gpuvet report rec --format sarif -o gpuvet.sarif"},
    {"see one instance's steps", "gpuvet report rec --instance 7 --step 100-120"},
    {0},
};

const Verb report_verb = {
    .name = "report",
    .usage = "REC... [OPTION]...",
    .summary = "print the result of kept recordings, or make a page or an export of it",
    .options = options,
    .examples = examples,
    .run = run,
};
