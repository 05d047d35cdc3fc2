/* gpuvet diff: names the first launch and argument at which two traces differ, or the first
 * instance and step at which two runs of virtual machines do. */
#include "report/diff.h"

#include "cli/instance.h"
#include "cli/verb.h"
#include "report/steps/steps.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    DiffOptions diff;
    Choice instance;
    uint64_t ignored;
    const char *json;
} DiffVerbOptions;

static bool parse_renaming(const Option *option, const char *value, void *field, Error *error) {
    DiffOptions *wanted = field;
    const char *equals = strchr(value, '=');
    if (!equals || equals == value || !equals[1])
        return error_set(error, "expected %s", option->value);
    return vec_push(&wanted->renamings, value) || error_set(error, "out of memory");
}

static bool parse_ignored(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    do {
        Span word = {value, strcspn(value, ",")};
        EipField each = EIP_GAS;
        while (each < EIP_OUTPUT && !span_is(word, eip_field_name(each)))
            each++;
        if (each == EIP_OUTPUT)
            return error_set(error, "expected some of gas, gasCost, gasUsed, refund, memSize, "
                                    "memory and stack, with commas");
        *(uint64_t *)field |= 1U << each;
        value += word.size;
    } while (*value++);
    return true;
}

#define FIELD(name) offsetof(DiffVerbOptions, name)
static const Option options[] = {
    {"tolerance", NULL, "X", option_real, FIELD(diff.tolerance.relative),
     "the relative distance to allow (default 0, but by type between two APIs)"},
    {"abs-tolerance", NULL, "X", option_real, FIELD(diff.tolerance.absolute),
     "the distance to allow for each element"},
    {"rename", NULL, "FIRST=SECOND", parse_renaming, FIELD(diff),
     "a kernel's names in the two runs; repeatable"},
    {"instance", NULL, "N", instance_option, FIELD(instance),
     "of steps, compare only this instance, from 0"},
    {"ignore", NULL, "LIST", parse_ignored, FIELD(ignored),
     "of steps, leave out these fields, as in gas,memSize"},
    {"json", NULL, "FILE", option_text, FIELD(json), "also write the result as JSON"},
    {0},
};

static bool read_run(char *name, RunKind wanted, Analysis *analysis, Error *error) {
    RecordingList folders = {0};
    RunKind kind;
    bool good =
        recordings_find((char *[]){name, NULL}, &folders, &kind, error) &&
        (kind == wanted ||
         error_set(error,
                   wanted == RUN_TRACE
                       ? "%.300s is not a trace; record it with `gpuvet trace --digest -o REC`"
                       : "%.300s has no steps; record them with `gpuvet steps -o REC`",
                   name)) &&
        recordings_read(analysis, &folders, error);
    recording_free_list(&folders);
    if (good)
        analysis_conclude(analysis, false);
    return good;
}

/* Frees both texts. */
static int conclude(Text texts[2], Output *json, bool differs, bool has_lost) {
    bool failed = !json->standard && verb_print(&texts[0]);
    text_free(&texts[0]);
    output_write(json, &texts[1]);
    return failed ? STATUS_FAILED : differs ? STATUS_DIFFERENT : has_lost ? STATUS_FAILED : 0;
}

static int compare_traces(char **names, const DiffOptions *wanted, Analysis **analyses,
                          Output *json) {
    DiffRun runs[2] = {0};
    Error error = {"out of memory"};
    int status = -1;
    analysis_listen(analyses[0], &diff_listener, &runs[0]);
    analysis_listen(analyses[1], &diff_listener, &runs[1]);
    if (read_run(names[0], RUN_TRACE, analyses[0], &error) &&
        read_run(names[1], RUN_TRACE, analyses[1], &error)) {
        DiffReport report = {diff_runs(runs, wanted),
                             {names[0], names[1]},
                             {analysis_result(analyses[0]), analysis_result(analyses[1])}};
        Text texts[2] = {0};
        if (!report.result.failed) {
            diff_text(&report, &texts[0]);
            diff_json(&report, &texts[1]);
            status = conclude(texts, json, report.result.first.kind,
                              report.reads[0]->lost || report.reads[1]->lost);
        }
    }
    diff_free_run(&runs[0]);
    diff_free_run(&runs[1]);
    return status < 0 ? verb_fail("%s", error.text) : status;
}

static bool is_file(const char *name) {
    struct stat info;
    return stat(name, &info) == 0 && !S_ISDIR(info.st_mode);
}

static bool has_steps(char *name) {
    RecordingList folders = {0};
    RunKind kind;
    bool is_recording = recordings_find((char *[]){name, NULL}, &folders, &kind, NULL);
    recording_free_list(&folders);
    return is_recording && kind == RUN_STEPS;
}

static int compare_machines(char **names, const DiffVerbOptions *wanted, Analysis **analyses,
                            Output *json) {
    StepsDiffOptions chosen = {wanted->instance.is_given, wanted->instance.first, wanted->ignored};
    StepsDiffReport report = {.names = {names[0], names[1]}};
    const Stepping *runs[2] = {0};
    Error error;
    bool has_lost = false;
    for (int side = 0; side < 2; side++) {
        if (is_file(names[side]))
            continue;
        if (!read_run(names[side], RUN_STEPS, analyses[side], &error))
            return verb_fail("%s", error.text);
        report.reads[side] = analysis_result(analyses[side]);
        runs[side] = &report.reads[side]->stepping;
        has_lost |= report.reads[side]->lost;
    }
    int own = !runs[0];
    bool is_good = output_spares(json, names[!own], &error) &&
                   (runs[0] && runs[1] ? compare_recordings(runs, &chosen, &report.result, &error)
                                       : compare_with_file(runs[own], own, names[!own], &chosen,
                                                           &report.result, &error));
    Text texts[2] = {0};
    if (is_good) {
        steps_diff_text(&report, &texts[0]);
        steps_diff_json(&report, &texts[1]);
    }
    compare_free_diff(&report.result);
    return is_good ? conclude(texts, json, report.result.field, has_lost || report.result.cut_short)
                   : verb_fail("%s", error.text);
}

static int compare(char **names, const DiffVerbOptions *wanted, Output *json) {
    Analysis *analyses[] = {analysis_new(), analysis_new()};
    int status =
        !analyses[0] || !analyses[1] ? verb_fail("out of memory")
        : has_steps(names[0]) || has_steps(names[1])
            ? compare_machines(names, wanted, analyses, json)
        : wanted->instance.is_given || wanted->ignored
            ? verb_fail("--instance and --ignore need a recording from `gpuvet steps -o REC`")
            : compare_traces(names, &wanted->diff, analyses, json);
    analysis_free(analyses[0]);
    analysis_free(analyses[1]);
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
    int status = output_open(&json, wanted.json, getpid(), &error) ? compare(words, &wanted, &json)
                                                                   : verb_fail("%s", error.text);
    vec_free(&wanted.diff.renamings);
    return output_close(&json, &error) ? status : verb_fail("%s", error.text);
}

static const Example examples[] = {
    {"compare two runs of `trace --digest`", "gpuvet diff cuda-rec opencl-rec --tolerance 1e-5"},
    {"compare an instance with another client's EIP-3155 file",
     "gpuvet diff rec other.jsonl --instance 7"},
    {0},
};

const Verb diff_verb = {
    .name = "diff",
    .usage = "FIRST SECOND [OPTION]...",
    .summary =
        "find the first launch at which two traces differ, or the first step of two machines",
    .options = options,
    .examples = examples,
    .run = run,
};
