/* What the CLI tells the agent, through one environment variable for each setting. */
#ifndef GPUVET_BASE_SETTINGS_H
#define GPUVET_BASE_SETTINGS_H

#include "base/error.h"

/* A trace leaves code and allocations as they are, and a memory trace allocations. For steps the
 * fronts are idle. */
typedef enum { MODE_AUTO, MODE_GUARD, MODE_DEEP, MODE_TRACE, MODE_MEMTRACE, MODE_STEPS } CheckMode;
typedef enum { PROBES_AUTO, PROBES_INLINE, PROBES_DEEP } ProbesChoice;
typedef enum { TIMES_AUTO, TIMES_ALL, TIMES_NONE } TimesChoice;

/* When the agent holds its process for a snapshot. The last two are for a check. */
enum {
    HOLD_AT_EXIT = 1,
    HOLD_AT_LAUNCH = 2,
    HOLD_AT_FINDING = 4,
    HOLD_FOR_LEAKS = 8,
    HOLD_FOR_STALE = 16
};

typedef struct {
    const char *recording;     /* absolute path of the recording; NULL leaves the agent idle */
    const char *kernels;       /* the --kernel filters, one TEXT[:N] a line; NULL for all */
    const char *patterns;      /* of --kernel-name and its opposite, one a line; or NULL */
    uint64_t only_pid;         /* the agent is idle in other programs; 0 for none */
    uint64_t padding;          /* --padding: the least bytes of a red zone after a buffer */
    uint64_t mode;             /* CheckMode */
    uint64_t launch_skip;      /* launches to leave out first, among those that pass `kernels` */
    uint64_t launch_count;     /* launches to check after those; 0 for all */
    uint64_t quarantine_bytes; /* --quarantine: the most freed memory to hold back */
    uint64_t no_front_zones;   /* --no-front-zones: allocations keep their real base */
    uint64_t zone_budget;      /* --zone-budget: the most memory that red zones may take */
    uint64_t no_shortcuts;     /* --no-shortcuts */
    uint64_t sync;             /* --sync */
    uint64_t holds;            /* those bits */
    uint64_t wait_limit;       /* --wait-limit, in seconds; 0 for none */

    uint64_t values;           /* bytes to read from each buffer of a launch, and from each copy */
    const char *value_ranks;   /* the ranks that read them; NULL for all */
    uint64_t digest, nan, inf; /* --digest, --nan and --inf */
    const char *types;         /* the --type hints, one a line */
    uint64_t times;            /* TimesChoice */
    const char *capture;       /* absolute path of the folder, or NULL */
    uint64_t capture_is_own;   /* the folder is this rank's alone */
    uint64_t capture_limit;    /* bytes that one process may write there; 0 for no limit */

    uint64_t probes;                  /* ProbesChoice */
    uint64_t full;                    /* --full */
    uint64_t keeps_bulk;              /* its records, or all steps, go to the recording */
    uint64_t size_limit;              /* bytes of those, for one process; 0 for no limit */
    uint64_t spaces;                  /* a bit for each GvSpace; 0 for all */
    uint64_t instructions, blocks[3]; /* intervals */
    uint64_t sample;                  /* one block in this many; 0 for all */

    uint64_t is_short;     /* --level short */
    uint64_t last;         /* --last; 0 for all steps */
    uint64_t instances;    /* an interval */
    uint64_t buffer_bytes; /* --buffer; 0 to choose */

    uint64_t hold_launch; /* 0 for the first that passes the filters */
    uint64_t cli;         /* its pid, with `holds` */
} Settings;

/* This process's settings: all zero until settings_import, and constant after it. */
extern Settings settings;

static inline bool settings_trace(void) {
    return settings.mode == MODE_TRACE;
}

static inline bool settings_memtrace(void) {
    return settings.mode == MODE_MEMTRACE;
}

/* Whether buffers get red zones and a quarantine. */
static inline bool settings_check(void) {
    return settings.mode <= MODE_DEEP;
}

/* An interval of 32-bit numbers, with both ends, in one word; 0 is the widest. */
static inline uint64_t interval_of(uint32_t first, uint32_t last) {
    return (uint64_t)first << 32 | (uint32_t)(last + 1);
}

static inline uint32_t interval_first(uint64_t range) {
    return (uint32_t)(range >> 32);
}

static inline uint32_t interval_last(uint64_t range) {
    return (uint32_t)range - 1;
}

void settings_import(void);
/* Puts `wanted` into the environment, for a child to import. */
bool settings_export(const Settings *wanted, Error *error);

#endif
