/* gpuvet snapshot: saves a process's memory for `scan`. */
#include "cli/run.h"
#include "report/scan.h"
#include "scan/process.h"

#include <stdio.h>
#include <unistd.h>

enum { AT_UNSAID, AT_EXIT, AT_LAUNCH, AT_FINDING };

typedef struct {
    RunOptions run;
    uint64_t pid, moment;
} SnapshotOptions;

static bool parse_moment(const Option *option, const char *value, void *field, Error *error) {
    return option_choice(option, value, field, error) && ++*(uint64_t *)field;
}

#define FIELD(name) offsetof(SnapshotOptions, name)
static const Option options[] = {
    {"output", "o", "FILE", option_text, FIELD(run.holds.pattern),
     "the snapshot; %p is the pid, %r the rank"},
    {"overwrite", NULL, NULL, option_flag, FIELD(run.overwrite), "replace an earlier one"},
    {"pid", NULL, "PID", option_positive, FIELD(pid), "read this process, and leave it running"},
    {"at", NULL, "exit|launch|finding", parse_moment, FIELD(moment),
     "for a command: at exit (default), after a launch, or at the first finding"},
    {"launch", NULL, "N", option_positive, FIELD(run.settings.hold_launch),
     "after the launch with this number, from 1"},
    {"kernel", NULL, "TEXT[:N]", run_kernel_option, FIELD(run.kernels),
     "after the first launch of a kernel with TEXT in the name, or the Nth"},
    {"launch-skip", NULL, "N", option_number, FIELD(run.settings.launch_skip),
     "leave out the first N launches"},
    {"launch-count", NULL, "N", option_number, FIELD(run.settings.launch_count),
     "check only N launches"},
    {"json", NULL, "FILE", option_text, FIELD(run.json), "write the result as JSON"},
    {"log-file", NULL, "FILE", option_text, FIELD(run.log),
     "write gpuvet's text there, not to standard error"},
    {"quiet", "q", NULL, option_flag, FIELD(run.quiet), "write no text to standard error"},
    {"error-exitcode", NULL, "N", option_status, FIELD(run.finding_status),
     "the exit status for a finding (default 66)"},
    {"keep-environment", NULL, NULL, option_flag, FIELD(run.keep_environment),
     "make no settings for PyTorch, CuPy and JAX"},
    {0},
};

/* A signal waits until the process has been let go, and the draft has been removed or named. */
static int read_process(const RunOptions *wanted, pid_t pid) {
    Snapshot snapshot = SNAPSHOT_EMPTY;
    SnapshotWriter writer;
    Output json = {0}, log = {0};
    Error error;
    Text text = {0};
    sigset_t all, before;
    sigfillset(&all);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool is_good = output_open(&json, wanted->json, pid, &error) &&
                   output_open(&log, wanted->log || wanted->quiet ? wanted->log : "/dev/stderr",
                               pid, &error) &&
                   holds_create(&wanted->holds, pid, &writer, &error) &&
                   process_snapshot(pid, STOP_ALWAYS, &writer, &snapshot, &error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (is_good) {
        holds_describe(&writer, &snapshot, &text);
        output_write(&log, &text);
        scan_list_json(&snapshot, &text);
        output_write(&json, &text);
    }
    snapshot_free(&snapshot);
    is_good &= output_close(&json, &error);
    is_good &= output_close(&log, &error);
    return is_good ? 0 : verb_fail("%s", error.text);
}

static int run(char **words) {
    SnapshotOptions wanted = {.run = run_check_defaults()};
    Settings *chosen = &wanted.run.settings;
    size_t count = verb_parse(&snapshot_verb, words, &wanted);
    bool names_launch = chosen->hold_launch || wanted.run.kernels.size || chosen->launch_skip;
    wanted.run.holds.overwrite = wanted.run.overwrite;
    if (!wanted.run.holds.pattern)
        return verb_misused(&snapshot_verb, "no file given; add -o FILE");
    if (!wanted.pid == !count)
        return verb_misused(&snapshot_verb, "give either --pid PID or a command");
    if (wanted.pid && (wanted.moment || names_launch))
        return verb_misused(&snapshot_verb, "a moment can be chosen only for a command");
    if (chosen->hold_launch && wanted.moment && wanted.moment != AT_LAUNCH)
        return verb_misused(&snapshot_verb, "--launch and --at name different moments");
    if (wanted.pid)
        return wanted.pid <= INT_MAX ? read_process(&wanted.run, (pid_t)wanted.pid)
                                     : verb_fail("there is no such process");
    uint64_t moment = wanted.moment ? wanted.moment : names_launch ? AT_LAUNCH : AT_EXIT;
    chosen->holds = moment == AT_EXIT     ? HOLD_AT_EXIT
                    : moment == AT_LAUNCH ? HOLD_AT_LAUNCH
                                          : HOLD_AT_FINDING;
    chosen->sync = moment == AT_FINDING;
    return run_command(&snapshot_verb, &wanted.run, words);
}

static const Example examples[] = {
    {"save a program's memory and GPU buffers at its exit", "gpuvet snapshot -o app.snap -- ./app"},
    {"save a running process's host memory", "gpuvet snapshot -o app.snap --pid 1234"},
    {0},
};

const Verb snapshot_verb = {
    .name = "snapshot",
    .usage = "-o FILE [OPTION]... (--pid PID | -- COMMAND [ARGUMENT]...)",
    .summary = "save a process's memory for `scan`, with its GPU buffers if gpuvet starts it",
    .options = options,
    .examples = examples,
    .runs_command = true,
    .run = run,
};
