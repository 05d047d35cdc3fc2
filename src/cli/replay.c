/* gpuvet replay: runs captured launches alone, and compares their outputs. */
#include "report/replay.h"

#include "cli/output.h"
#include "cli/verb.h"
#include "types/filter.h"
#include "types/hints.h"

#include <errno.h>
#include <unistd.h>

enum { DEFAULT_TIME_LIMIT = 60, MOST_REPEATS = 1000000 };

typedef struct {
    ReplayOptions replay;
    const char *json;
    VEC(const char *) kernels;
} ReplayVerbOptions;

static bool parse_type(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    TypeHint hint;
    if (strchr(value, '='))
        return error_set(error, "expected a type alone, such as float");
    if (!hints_parse(span_of(value), &hint, error))
        return false;
    *(Element *)field = hint.element;
    return true;
}

static bool parse_repeats(const Option *option, const char *value, void *field, Error *error) {
    return option_positive(option, value, field, error) &&
           (*(uint64_t *)field <= MOST_REPEATS ||
            error_set(error, "expected at most %d", MOST_REPEATS));
}

static bool parse_kernel(const Option *option, const char *value, void *field, Error *error) {
    ReplayVerbOptions *wanted = field;
    const char *filter;
    return option_text(option, value, (void *)&filter, error) &&
           (vec_push(&wanted->kernels, filter) || error_set(error, "out of memory"));
}

static bool parse_any_text(const Option *option, const char *value, void *field, Error *error) {
    (void)option, (void)error;
    *(const char **)field = value;
    return true;
}

#define FIELD(name) offsetof(ReplayVerbOptions, name)
static const Option options[] = {
    {"tolerance", NULL, "X", option_real, FIELD(replay.tolerance.relative),
     "the relative difference to allow (default 0)"},
    {"abs-tolerance", NULL, "X", option_real, FIELD(replay.tolerance.absolute),
     "the absolute difference to allow besides"},
    {"type", NULL, "TYPE", parse_type, FIELD(replay.element),
     "the type of buffers whose own is not known"},
    {"code", NULL, "FILE", option_text, FIELD(replay.code),
     "run the kernels from this .cl, .cu, .ptx, .cubin or .fatbin"},
    {"build-options", NULL, "TEXT", parse_any_text, FIELD(replay.options),
     "for OpenCL's compiler in place of the captured ones, or for nvcc"},
    {"kernel", NULL, "TEXT[:N]", parse_kernel, 0,
     "only kernels with TEXT in the name, or their Nth launch; repeatable"},
    {"repeat", NULL, "N", parse_repeats, FIELD(replay.repeats),
     "run each case N times, and give the median time"},
    {"device", NULL, "TEXT", option_text, FIELD(replay.device),
     "the device or platform with TEXT in its name"},
    {"addresses", NULL, "auto|old|new", option_choice, FIELD(replay.addresses),
     "where CUDA's buffers go (default: old, but new under `check`)"},
    {"time-limit", NULL, "SECONDS", option_number, FIELD(replay.time_limit),
     "the longest that a launch may run (default 60; 0 for no limit)"},
    {"json", NULL, "FILE", option_text, FIELD(json), "also write the result as JSON"},
    {0},
};

typedef struct {
    CaseFolders folders;
    Output text, json;
    json_t *cases;
    uint64_t counts[REPLAY_STATES];
    bool is_damaged, used_new_code;
} Tally;

/* A case that cannot be read is kept, so that it is reported. */
static bool is_selected(const ReplayVerbOptions *wanted, const char *folder) {
    Case launch;
    bool selected = !wanted->kernels.count;
    if (selected)
        return true;
    selected = !capture_read(folder, &launch, NULL);
    for (size_t i = 0; !selected && i < wanted->kernels.count; i++) {
        KernelFilter filter = filter_parse(span_of(wanted->kernels.items[i]));
        selected = filter_matches(launch.kernel, filter.text) &&
                   (!filter.only || filter.only == launch.number);
    }
    capture_free(&launch);
    return selected;
}

static bool find_cases(const ReplayVerbOptions *wanted, char **folders, CaseFolders *out,
                       Error *error) {
    for (; *folders; folders++) {
        size_t before = out->count;
        for (size_t size = strlen(*folders); size > 1 && (*folders)[size - 1] == '/'; size--)
            (*folders)[size - 1] = '\0';
        if (!capture_list(*folders, out, error))
            return false;
        if (out->count == before)
            return error_set(
                error, "%.300s holds no captured launch; `gpuvet trace --capture DIR` saves them",
                *folders);
    }
    size_t kept = 0;
    VEC_EACH (folder, out) {
        if (is_selected(wanted, *folder))
            out->items[kept++] = *folder;
        else
            free(*folder);
    }
    out->count = kept;
    return kept || error_set(error, "--kernel leaves no case to replay");
}

static void take(size_t index, const Outcome *outcome, void *data) {
    Tally *tally = data;
    const char *folder = tally->folders.items[index];
    Case launch;
    Text text = {0};
    capture_read(folder, &launch, NULL);
    replay_text(folder, &launch, outcome, &text);
    output_write(&tally->text, &text);
    if (tally->json.open)
        tally->cases = json_with(tally->cases, replay_json(folder, &launch, outcome));
    capture_free(&launch);
    tally->counts[outcome->state]++;
    tally->is_damaged |= outcome->is_damaged;
    tally->used_new_code |= outcome->used_new_code;
}

static int conclude(const ReplayVerbOptions *wanted, Tally *tally) {
    Text text = {0};
    replay_summary(tally->counts, &text);
    output_write(&tally->text, &text);
    const JsonField fields[] = {{"format", json_integer(1)},
                                {"verb", json_string("replay")},
                                {"cases", json_incref(tally->cases)},
                                {0}};
    json_write(json_of_fields(fields), &text);
    output_write(&tally->json, &text);
    if (wanted->replay.code && !tally->used_new_code && !tally->counts[REPLAY_UNUSABLE])
        return verb_fail("%s has none of the captured kernels, so their own code ran",
                         wanted->replay.code);
    if (tally->counts[REPLAY_DIFFERENT] || tally->counts[REPLAY_FAILED])
        return STATUS_DIFFERENT;
    return tally->counts[REPLAY_UNUSABLE] || tally->is_damaged ? STATUS_FAILED : 0;
}

static int run(char **words) {
    ReplayVerbOptions wanted = {.replay = {.repeats = 1, .time_limit = DEFAULT_TIME_LIMIT}};
    if (!verb_parse(&replay_verb, words, &wanted))
        return verb_misused(&replay_verb,
                            "no capture given; `gpuvet trace --capture DIR` makes one");
    Tally tally = {.cases = json_array()};
    Error error;
    const char *code = wanted.replay.code;
    bool good =
        (!code || access(code, R_OK) == 0 ||
         error_set(&error, "cannot read %.300s: %s", code, strerror(errno))) &&
        find_cases(&wanted, words, &tally.folders, &error) &&
        output_open(&tally.json, wanted.json, getpid(), &error) &&
        (!code || output_spares(&tally.json, code, &error)) &&
        output_open(&tally.text, tally.json.standard ? "/dev/stderr" : "-", getpid(), &error) &&
        replay_all(&tally.folders, &wanted.replay, take, &tally, &error);
    int status = good ? conclude(&wanted, &tally) : verb_fail("%s", error.text);
    if (!output_close(&tally.text, &error) || !output_close(&tally.json, &error))
        status = verb_fail("%s", error.text);
    json_decref(tally.cases);
    capture_free_list(&tally.folders);
    vec_free(&wanted.kernels);
    return status;
}

static const Example examples[] = {
    {"run all captured launches again", "gpuvet replay cap"},
    {"try and time an edited kernel",
     "gpuvet replay cap --code scale.cu --tolerance 1e-6 --repeat 20"},
    {0},
};

const Verb replay_verb = {
    .name = "replay",
    .usage = "DIR... [OPTION]...",
    .summary = "run captured launches alone and compare their outputs",
    .options = options,
    .examples = examples,
    .run = run,
};
