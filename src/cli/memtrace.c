/* gpuvet memtrace: runs a program, and counts or records the memory accesses of its warps. */
#include "cli/run.h"
#include "gpuvet/abi.h"

/* blocks = interval ["," interval ["," interval]] */
static bool parse_blocks(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    uint64_t *axes = field;
    axes[1] = axes[2] = interval_of(0, 0);
    for (int axis = 0; axis < 3 && options_take_interval(&value, &axes[axis]); axis++) {
        if (!*value)
            return true;
        if (*value++ != ',')
            break;
    }
    return error_set(error, "expected a block or ranges of them, such as 7, 0-3 or 2,0-15");
}

static bool parse_spaces(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    static const char *const names[] = {[GV_GLOBAL] = "global",
                                        [GV_SHARED] = "shared",
                                        [GV_LOCAL] = "local",
                                        [GV_CONSTANT] = "constant"};
    do {
        Span word = {value, strcspn(value, ",")};
        size_t space = 0;
        while (space < COUNT_OF(names) && !span_is(word, names[space]))
            space++;
        if (space == COUNT_OF(names))
            return error_set(error,
                             "expected some of global, shared, local and constant, with commas");
        *(uint64_t *)field |= 1U << space;
        value += word.size;
    } while (*value++);
    return true;
}

static bool parse_sample(const Option *option, const char *value, void *field, Error *error) {
    return option_positive(option, value, field, error) &&
           (*(uint64_t *)field <= UINT32_MAX ||
            error_set(error, "expected at most %u", UINT32_MAX));
}

static const Option options[] = {
    {"full", NULL, NULL, option_flag, RUN_FIELD(settings.full),
     "also record each warp's addresses; -o keeps them"},
    {"size-limit", NULL, "SIZE", option_size, RUN_FIELD(settings.size_limit),
     "the most of those that a process keeps (default 4G; 0 for no limit)"},
    {"mode", NULL, "auto|inline|deep", option_choice, RUN_FIELD(settings.probes),
     "PTX where there is some and else machine code (default), or only one"},
    {"space", NULL, "LIST", parse_spaces, RUN_FIELD(settings.spaces),
     "trace only these of global, shared, local and constant"},
    {"instructions", NULL, "N[-M]", option_interval, RUN_FIELD(settings.instructions),
     "trace only these instructions of each kernel and function"},
    {"block", NULL, "X[,Y[,Z]]", parse_blocks, RUN_FIELD(settings.blocks),
     "trace only this block; each part may be a range, as in 0-3"},
    {"sample", NULL, "N", parse_sample, RUN_FIELD(settings.sample), "trace one block in N"},
    RUN_OPTIONS("trace"),
    {0},
};

static int run(char **words) {
    RunOptions wanted = run_defaults();
    wanted.settings.mode = MODE_MEMTRACE;
    wanted.settings.size_limit = RUN_SIZE_LIMIT;
    verb_parse(&memtrace_verb, words, &wanted);
    wanted.settings.keeps_bulk = wanted.recording != NULL;
    if (!wanted.recording)
        wanted.settings.size_limit = 0;
    return run_command(&memtrace_verb, &wanted, words);
}

static const Example examples[] = {
    {"rank the source lines by the bandwidth that they waste", "gpuvet memtrace -- ./app"},
    {"keep the addresses of one block's warps",
     "gpuvet memtrace --full --kernel transpose --block 0 -o rec -- ./app"},
    {0},
};

const Verb memtrace_verb = {
    .name = "memtrace",
    .usage = "[OPTION]... -- COMMAND [ARGUMENT]...",
    .summary = "run a program and show its memory accesses, and which lines waste bandwidth",
    .options = options,
    .examples = examples,
    .runs_command = true,
    .run = run,
};
