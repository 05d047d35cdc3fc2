/* gpuvet steps: runs a program, and records the steps of its virtual machines. */
#include "cli/run.h"

enum { MOST_LAST = 1 << 28 };

static bool parse_last(const Option *option, const char *value, void *field, Error *error) {
    return option_positive(option, value, field, error) &&
           (*(uint64_t *)field <= MOST_LAST || error_set(error, "expected at most %d", MOST_LAST));
}

static const Option options[] = {
    {"last", NULL, "N", parse_last, RUN_FIELD(settings.last),
     "keep only each instance's last N steps, with the whole state"},
    {"level", NULL, "full|short", option_choice, RUN_FIELD(settings.is_short),
     "short leaves out gas, memory and keyed state"},
    {"instance", NULL, "N[-M]", option_interval, RUN_FIELD(settings.instances),
     "record only these instances, from 0"},
    {"size-limit", NULL, "SIZE", option_size, RUN_FIELD(settings.size_limit),
     "the most that a process keeps (default 4G; 0 for no limit)"},
    {"buffer", NULL, "SIZE", option_size, RUN_FIELD(settings.buffer_bytes),
     "device memory for each instance (default: chosen)"},
    {"sync", NULL, NULL, option_flag, RUN_FIELD(settings.sync),
     "keep each step before the next is made; slow, but a crash loses none"},
    {"wait-limit", NULL, "SECONDS", option_number, RUN_FIELD(settings.wait_limit),
     "the longest that kernels wait for the disk (default 10; 0 for no limit)"},
    RUN_OUTPUT_OPTIONS,
    {"kernel", NULL, "TEXT[:N]", run_kernel_option, RUN_FIELD(kernels),
     "record only machines with TEXT in the name, or their Nth batch"},
    {"launch-skip", NULL, "N", option_number, RUN_FIELD(settings.launch_skip),
     "leave out the first N batches"},
    {"launch-count", NULL, "N", option_number, RUN_FIELD(settings.launch_count),
     "record only N batches"},
    {0},
};

static int run(char **words) {
    RunOptions wanted = run_defaults();
    wanted.settings.mode = MODE_STEPS;
    wanted.settings.size_limit = RUN_SIZE_LIMIT;
    wanted.keep_environment = true;
    verb_parse(&steps_verb, words, &wanted);
    wanted.settings.keeps_bulk = wanted.recording != NULL;
    return run_command(&steps_verb, &wanted, words);
}

static const Example examples[] = {
    {"record every step of every instance", "gpuvet steps -o rec -- ./fuzzer"},
    {"see how one instance ended", "gpuvet steps --last 64 --instance 4711 -- ./fuzzer"},
    {0},
};

const Verb steps_verb = {
    .name = "steps",
    .usage = "[OPTION]... -- COMMAND [ARGUMENT]...",
    .summary = "run a program that uses gpuvet/steps.h, and record its machines' steps",
    .options = options,
    .examples = examples,
    .runs_command = true,
    .run = run,
};
