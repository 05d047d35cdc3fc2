/* The options of `gpuvet scan`, and its notation for targets. */
#ifndef GPUVET_CLI_SCAN_OPTIONS_H
#define GPUVET_CLI_SCAN_OPTIONS_H

#include "cli/verb.h"
#include "scan/search.h"

enum { ENGINE_AUTO, ENGINE_CPU, ENGINE_GPU };

typedef struct {
    Query query; /* without its block; the alignment is 0 unless it was given */
    const char *target, *json, *page, *map, *state;
    VEC(const char *) others;
    Text rescans; /* for each of those: its target, a space, its absolute path and a newline */
    uint64_t engine, threads, memory_limit, shown, lists, overwrite;
    double time_limit;
} ScanOptions;

extern const Option scan_options[];

ScanOptions scan_defaults(void);
bool scan_options_settle(ScanOptions *wanted, Error *error);
bool scan_options_change_search(const ScanOptions *wanted);
/* The block is empty for an address. */
bool scan_find_target(const Snapshot *snapshot, const char *path, const char *target,
                      ScanRange *block, Error *error);

#endif
