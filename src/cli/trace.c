/* gpuvet trace: runs a program, and shows its calls, copies, launches and their arguments. */
#include "cli/run.h"
#include "report/trace/writer.h"
#include "types/hints.h"

enum { DEFAULT_VALUES = 32, MOST_VALUES = 256 << 10 };
#define DEFAULT_CAPTURE_LIMIT (UINT64_C(16) << 30)
#define NOT_GIVEN UINT64_MAX

static bool parse_values(const Option *option, const char *value, void *field, Error *error) {
    return option_size(option, value, field, error) &&
           (*(uint64_t *)field <= MOST_VALUES ||
            error_set(error, "expected at most 256K; --capture saves larger buffers"));
}

static bool parse_type(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    Text *hints = field;
    TypeHint hint;
    if (!hints_parse(span_of(value), &hint, error))
        return false;
    text_printf(hints, "%s\n", value);
    return !hints->failed || error_set(error, "out of memory");
}

static const Option options[] = {
    {"show", NULL, "all|launches|names|summary", option_choice, RUN_FIELD(show),
     "everything (default), launches alone, kernel names alone, or the summary"},
    {"values", NULL, "SIZE", parse_values, RUN_FIELD(settings.values),
     "show this much of each buffer and copy (default 32; 0 waits for nothing)"},
    {"digest", NULL, NULL, option_flag, RUN_FIELD(settings.digest),
     "hash each launch's buffers, for `gpuvet diff`"},
    {"nan", NULL, NULL, option_flag, RUN_FIELD(settings.nan),
     "find the first launch that makes a NaN"},
    {"inf", NULL, NULL, option_flag, RUN_FIELD(settings.inf), "the same, for an infinity too"},
    {"type", NULL, "[[KERNEL:]ARG=]TYPE", parse_type, RUN_FIELD(types),
     "the type of buffers whose own is not known; repeatable"},
    {"capture", NULL, "DIR", option_text, RUN_FIELD(capture),
     "save each launch there, for `gpuvet replay`"},
    {"capture-limit", NULL, "SIZE", option_size, RUN_FIELD(settings.capture_limit),
     "the most that a process saves (default 16G; 0 for no limit)"},
    {"times", NULL, "auto|all|none", option_choice, RUN_FIELD(settings.times),
     "time a sample of launches that come quickly (default), all, or none"},
    RUN_OPTIONS("trace"),
    {0},
};

/* filters = TEXT [":" N] {"," TEXT [":" N]} */
static bool take_filters(const char *filters, Text *kernels, Error *error) {
    char *copy = strdup(filters);
    bool good = copy || error_set(error, "out of memory");
    for (char *rest = copy; good && rest;) {
        char *filter = strsep(&rest, ",");
        good = !*filter || run_kernel_option(NULL, filter, kernels, error);
    }
    free(copy);
    return good;
}

/* Values cost a wait, so unless they are asked for, only a rank that prints them reads them. */
static void settle(RunOptions *wanted) {
    Settings *own = &wanted->settings;
    bool is_printed = (!wanted->quiet || wanted->log) && wanted->show <= SHOW_LAUNCHES;
    if (own->values == NOT_GIVEN) {
        own->values = is_printed ? DEFAULT_VALUES : 0;
        own->value_ranks = run_ranks(wanted);
    }
    own->nan |= own->inf;
    own->types = wanted->types.data;
    /* A pool hides nothing from a trace that reads no buffer. */
    wanted->keep_environment |= !own->values && !own->digest && !own->nan && !wanted->capture;
}

static int run(char **words) {
    RunOptions wanted = run_defaults();
    wanted.settings.mode = MODE_TRACE;
    wanted.settings.values = NOT_GIVEN;
    wanted.settings.capture_limit = DEFAULT_CAPTURE_LIMIT;
    verb_parse(&trace_verb, words, &wanted);
    const char *filters = getenv("LD_KERNEL_FILTER");
    Error error;
    if (filters && !wanted.kernels.size && !take_filters(filters, &wanted.kernels, &error))
        return verb_fail("bad value '%.100s' for LD_KERNEL_FILTER: %s", filters, error.text);
    settle(&wanted);
    return run_command(&trace_verb, &wanted, words);
}

static const Example examples[] = {
    {"see each call, and what each kernel was given", "gpuvet trace -- ./app"},
    {"record a timeline at little cost", "gpuvet trace -q -o rec -- ./app"},
    {"find the launch that makes the first NaN", "gpuvet trace --nan --show summary -- ./app"},
    {"save the third launch of a kernel for `replay`",
     "gpuvet trace -q --capture cap --kernel scale:3 -- ./app"},
    {0},
};

const Verb trace_verb = {
    .name = "trace",
    .usage = "[OPTION]... -- COMMAND [ARGUMENT]...",
    .summary = "run a program and show its calls, copies, kernel arguments and times",
    .options = options,
    .examples = examples,
    .runs_command = true,
    .run = run,
};
