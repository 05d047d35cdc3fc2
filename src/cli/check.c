/* gpuvet check: runs a program, and finds its GPU memory errors. */
#include "cli/run.h"

static const Option options[] = {
    {"mode", NULL, "auto|guard|deep", option_choice, RUN_FIELD(settings.mode),
     "inline where possible (default); red zones only; or machine code too"},
    {"leak-check", NULL, "no|full", option_choice, RUN_FIELD(leak_check),
     "only summarise leaks (default), or make them findings"},
    {"no-leak-paths", NULL, NULL, option_flag, RUN_FIELD(no_leak_paths),
     "with that, do not search the memory for what holds each leak"},
    {"holders", NULL, NULL, option_flag, RUN_FIELD(finds_holders),
     "at a use after free, list what still points into the block; implies --sync"},
    {"quarantine", NULL, "SIZE", option_size, RUN_FIELD(settings.quarantine_bytes),
     "the most freed memory to hold back (default 256M)"},
    {"zone-budget", NULL, "SIZE", option_size, RUN_FIELD(settings.zone_budget),
     "the most device memory for CUDA's red zones (default 1G)"},
    {"no-front-zones", NULL, NULL, option_flag, RUN_FIELD(settings.no_front_zones),
     "put no red zone before buffers, so that they keep their base"},
    {"padding", NULL, "SIZE", sanitizer_padding_option, RUN_FIELD(settings.padding),
     "make the red zone after each buffer at least this large"},
    {"no-shortcuts", NULL, NULL, option_flag, RUN_FIELD(settings.no_shortcuts),
     "judge each access of rewritten PTX on its own; slow, and finds the same"},
    {"tool", NULL, "memcheck", sanitizer_tool_option, RUN_FIELD(has_marks),
     "add the lines that CTest reads, as compute-sanitizer has them"},
    RUN_OPTIONS("check"),
    {"force-blocking-launches", NULL, NULL, option_flag, RUN_FIELD(settings.sync),
     "the same as --sync"},
    {0},
};

static int check(char **words, bool is_stand_in) {
    RunOptions wanted = run_check_defaults();
    wanted.has_marks = wanted.is_stand_in = is_stand_in;
    verb_parse(&check_verb, words, &wanted);
    wanted.settings.holds = (wanted.leak_check && !wanted.no_leak_paths ? HOLD_FOR_LEAKS : 0) |
                            (wanted.finds_holders ? HOLD_FOR_STALE : 0);
    wanted.settings.sync |= wanted.finds_holders;
    return run_command(&check_verb, &wanted, words);
}

static int run(char **words) {
    return check(words, false);
}

int check_stand_in(char **words) {
    return check(words, true);
}

static const Example examples[] = {
    {"find a program's memory errors", "gpuvet check -- ./app input.dat"},
    {"count leaks as findings, and keep the run for `report`",
     "gpuvet check --leak-check full -o rec -- python train.py"},
    {"look closely at one kernel that has no PTX",
     "gpuvet check --mode deep --kernel scale -- ./app"},
    {0},
};

const Verb check_verb = {
    .name = "check",
    .usage = "[OPTION]... -- COMMAND [ARGUMENT]...",
    .summary = "run a program and find its GPU memory errors",
    .options = options,
    .examples = examples,
    .runs_command = true,
    .run = run,
};
