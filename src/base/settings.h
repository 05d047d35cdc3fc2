/* What the CLI tells the agent, through one environment variable for each setting. */
#ifndef GPUVET_BASE_SETTINGS_H
#define GPUVET_BASE_SETTINGS_H

#include "base/error.h"

/* A trace leaves code and allocations as they are. */
typedef enum { MODE_AUTO, MODE_GUARD, MODE_DEEP, MODE_TRACE } CheckMode;
typedef enum { TIMES_AUTO, TIMES_ALL, TIMES_NONE } TimesChoice;

typedef struct {
    const char *recording;     /* absolute path of the recording; NULL leaves the agent idle */
    const char *kernels;       /* the --kernel filters, one TEXT[:N] a line; NULL for all */
    uint64_t mode;             /* CheckMode */
    uint64_t launch_skip;      /* launches to leave out first, among those that pass `kernels` */
    uint64_t launch_count;     /* launches to check after those; 0 for all */
    uint64_t quarantine_bytes; /* --quarantine: the most freed memory to hold back */
    uint64_t no_front_zones;   /* --no-front-zones: allocations keep their real base */
    uint64_t zone_budget;      /* --zone-budget: the most memory that red zones may take */
    uint64_t sync;             /* --sync */
    uint64_t wait_limit;       /* --wait-limit, in seconds; 0 for none */

    uint64_t values;           /* bytes to read from each buffer of a launch, and from each copy */
    const char *value_ranks;   /* the ranks that read them; NULL for all */
    uint64_t digest, nan, inf; /* --digest, --nan and --inf */
    const char *types;         /* the --type hints, one a line */
    uint64_t times;            /* TimesChoice */
    const char *capture;       /* absolute path of the folder, or NULL */
    uint64_t capture_is_own;   /* the folder is this rank's alone */
    uint64_t capture_limit;    /* bytes that one process may write there; 0 for no limit */
} Settings;

/* This process's settings: all zero until settings_import, and constant after it. */
extern Settings settings;

static inline bool settings_trace(void) {
    return settings.mode == MODE_TRACE;
}

void settings_import(void);
/* Puts `wanted` into the environment, for a child to import. */
bool settings_export(const Settings *wanted, Error *error);

#endif
