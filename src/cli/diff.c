/* gpuvet diff: names the first launch and argument at which two traces differ. */
#include "report/diff.h"

#include "cli/recordings.h"
#include "cli/verb.h"

#include <unistd.h>

typedef struct {
    DiffOptions diff;
    const char *json;
} DiffVerbOptions;

static bool parse_renaming(const Option *option, const char *value, void *field, Error *error) {
    DiffOptions *wanted = field;
    const char *equals = strchr(value, '=');
    if (!equals || equals == value || !equals[1])
        return error_set(error, "expected %s", option->value);
    return vec_push(&wanted->renamings, value) || error_set(error, "out of memory");
}

#define FIELD(name) offsetof(DiffVerbOptions, name)
static const Option options[] = {
    {"tolerance", NULL, "X", option_real, FIELD(diff.tolerance.relative),
     "the relative distance to allow (default 0, but by type between two APIs)"},
    {"abs-tolerance", NULL, "X", option_real, FIELD(diff.tolerance.absolute),
     "the distance to allow for each element"},
    {"rename", NULL, "FIRST=SECOND", parse_renaming, FIELD(diff),
     "a kernel's names in the two runs; repeatable"},
    {"json", NULL, "FILE", option_text, FIELD(json), "also write the result as JSON"},
    {0},
};

static bool read_run(char *name, Analysis *analysis, DiffRun *run, Error *error) {
    RecordingList folders = {0};
    RunKind kind;
    if (!analysis)
        return error_set(error, "out of memory");
    analysis_listen(analysis, &diff_listener, run);
    bool good =
        recordings_find((char *[]){name, NULL}, &folders, &kind, error) &&
        (kind == RUN_TRACE ||
         error_set(error, "%.300s is not a trace; record it with `gpuvet trace --digest -o REC`",
                   name)) &&
        recordings_read(analysis, &folders, error);
    recording_free_list(&folders);
    if (good)
        analysis_conclude(analysis, false);
    return good;
}

static int write_report(const DiffReport *report, Output *json) {
    Text text = {0};
    diff_text(report, &text);
    bool failed = !json->standard && verb_print(&text);
    text_free(&text);
    diff_json(report, &text);
    output_write(json, &text);
    if (failed)
        return STATUS_FAILED;
    return report->result.first.kind                          ? STATUS_DIFFERENT
           : report->reads[0]->lost || report->reads[1]->lost ? STATUS_FAILED
                                                              : 0;
}

static int compare(char **names, const DiffOptions *wanted, Output *json) {
    Analysis *analyses[] = {analysis_new(), analysis_new()};
    DiffRun runs[2] = {0};
    Error error;
    int status;
    if (read_run(names[0], analyses[0], &runs[0], &error) &&
        read_run(names[1], analyses[1], &runs[1], &error)) {
        DiffReport report = {diff_runs(runs, wanted),
                             {names[0], names[1]},
                             {analysis_result(analyses[0]), analysis_result(analyses[1])}};
        status = report.result.failed ? verb_fail("out of memory") : write_report(&report, json);
    } else {
        status = verb_fail("%s", error.text);
    }
    for (size_t i = 0; i < 2; i++) {
        diff_free_run(&runs[i]);
        analysis_free(analyses[i]);
    }
    return status;
}

static int run(char **words) {
    DiffVerbOptions wanted = {.diff.tolerance.relative = -1};
    if (verb_parse(&diff_verb, words, &wanted) != 2)
        return verb_misused(&diff_verb,
                            "give two recordings; `gpuvet trace --digest -o REC` makes one");
    wanted.diff.has_tolerance = wanted.diff.tolerance.relative >= 0;
    wanted.diff.tolerance.relative = MAX(wanted.diff.tolerance.relative, 0);
    Output json = {0};
    Error error;
    int status = output_open(&json, wanted.json, getpid(), &error)
                     ? compare(words, &wanted.diff, &json)
                     : verb_fail("%s", error.text);
    vec_free(&wanted.diff.renamings);
    return output_close(&json, &error) ? status : verb_fail("%s", error.text);
}

const Verb diff_verb = {
    .name = "diff",
    .usage = "FIRST SECOND [OPTION]...",
    .summary = "find the first launch at which two traces differ",
    .options = options,
    .run = run,
};
