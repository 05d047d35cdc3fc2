/* Runs a program with the agent, and reports what it records: what the verbs that do so share. */
#ifndef GPUVET_CLI_RUN_H
#define GPUVET_CLI_RUN_H

#include "base/settings.h"
#include "cli/holds.h"
#include "cli/sanitizer.h"
#include "cli/suppress.h"
#include "cli/verb.h"

typedef struct {
    const char *recording, *log, *json, *ranks;
    const char *capture;
    Text kernels, patterns, types;
    uint64_t quiet, leak_check, finding_status, overwrite, show;
    uint64_t keep_environment, finds_holders, no_leak_paths;
    uint64_t print_limit, is_root_only, has_marks;
    bool is_stand_in; /* for compute-sanitizer, whose -q and --error-exitcode 0 differ */
    Holds holds;
    SuppressOptions suppress;
    Settings settings;
} RunOptions;

OptionParser run_kernel_option; /* Text, which gets one more line */
OptionParser run_ranks_option;  /* const char * */

#define RUN_SIZE_LIMIT (UINT64_C(4) << 30)
#define RUN_FIELD(name) offsetof(RunOptions, name)
// clang-format off
#define RUN_OUTPUT_OPTIONS \
    {"output", "o", "REC", option_text, RUN_FIELD(recording), \
     "keep the recording in this folder; %p is the pid, %r the rank"}, \
    {"overwrite", NULL, NULL, option_flag, RUN_FIELD(overwrite), \
     "replace an earlier trace or capture"}, \
    {"json", NULL, "FILE", option_text, RUN_FIELD(json), "write the result as JSON"}, \
    {"log-file", NULL, "FILE", option_text, RUN_FIELD(log), \
     "write gpuvet's text there, not to standard error"}, \
    {"quiet", "q", NULL, option_flag, RUN_FIELD(quiet), "write no text to standard error"}, \
    {"ranks", NULL, "LIST", run_ranks_option, RUN_FIELD(ranks), \
     "the ranks that show more than findings: 0 (default), 1,4-7 or all"}
#define RUN_OPTIONS(verb) \
    RUN_OUTPUT_OPTIONS, \
    {"error-exitcode", NULL, "N", option_status, RUN_FIELD(finding_status), \
     "the exit status for a finding (default 66)"}, \
    {"suppressions", NULL, "FILE", suppress_option, RUN_FIELD(suppress), \
     "leave out the findings that it describes; repeatable"}, \
    {"gen-suppressions", NULL, "FILE", option_text, RUN_FIELD(suppress.generated), \
     "write a suppression for each finding"}, \
    {"kernel", NULL, "TEXT[:N]", run_kernel_option, RUN_FIELD(kernels), \
     verb " only kernels with TEXT in the name, or their Nth launch"}, \
    {"kernel-name", NULL, "KEY=TEXT,...", sanitizer_name_option, RUN_FIELD(patterns), \
     "only mangled names that are (kne), have (kns) or match (regex) TEXT"}, \
    {"kernel-name-exclude", NULL, "KEY=TEXT,...", sanitizer_exclude_option, RUN_FIELD(patterns), \
     "leave out such kernels"}, \
    {"target-processes", NULL, "all|application-only", option_choice, RUN_FIELD(is_root_only), \
     "also the programs that the command starts (default), or not"}, \
    {"print-limit", NULL, "N", option_number, RUN_FIELD(print_limit), \
     "print only the first N findings (default 0, for all)"}, \
    {"launch-skip", "s", "N", option_number, RUN_FIELD(settings.launch_skip), \
     "leave out the first N launches"}, \
    {"launch-count", "c", "N", option_number, RUN_FIELD(settings.launch_count), \
     verb " only N launches (default 0, for all)"}, \
    {"sync", NULL, NULL, option_flag, RUN_FIELD(settings.sync), \
     "finish each launch at once, and call gpuvet_finding at each finding"}, \
    {"wait-limit", NULL, "SECONDS", option_number, RUN_FIELD(settings.wait_limit), \
     "the longest that gpuvet waits for a launch (default 10; 0 for no limit)"}, \
    {"keep-environment", NULL, NULL, option_flag, RUN_FIELD(keep_environment), \
     "make no settings for PyTorch, CuPy and JAX"}
// clang-format on

RunOptions run_defaults(void);
/* The same for a run with red zones and a quarantine. */
RunOptions run_check_defaults(void);
/* The ranks whose text is shown. */
const char *run_ranks(const RunOptions *options);
/* Runs the command, frees the options and returns the exit status. */
int run_command(const Verb *verb, RunOptions *options, char **command);

#endif
