/* What a memory trace amounts to. The rules of result.h apply. */
#ifndef GPUVET_ANALYSIS_MEMTRACE_TOTALS_H
#define GPUVET_ANALYSIS_MEMTRACE_TOTALS_H

#include "base/vec.h"
#include "record/records.h"
#include "record/warps.h"
#include "symbols/symbols.h"

typedef struct {
    uint64_t requests, accesses, bytes;
    uint64_t sectors, fewest_sectors, bank_conflicts;
} Costs;

/* Each sector too many and each conflict costs about one more turn. */
static inline uint64_t costs_waste(const Costs *costs) {
    return costs->sectors - costs->fewest_sectors + costs->bank_conflicts;
}

static inline uint64_t costs_idle_lanes(const Costs *costs) {
    return costs->requests * WARP_LANES - costs->accesses;
}

typedef struct {
    size_t number;      /* from 1 */
    RecordLedger facts; /* its ids mean nothing here */
    RecordHeat heat;
    uint64_t read, written;
    uint32_t pid;
    const char *name, *kernel; /* each may be NULL */
    const Frame *allocated;    /* likewise */
} BufferUse;

/* One access of one instruction, in all launches of its kernel. */
typedef struct {
    size_t number;    /* from 0 */
    RecordSite facts; /* its ids mean nothing here */
    const char *kernel;
    const char *function, *text, *file, *source, *name; /* each may be NULL */
    const BufferUse *buffer;                            /* one that it reached, or NULL */
    Costs costs;
    RecordTally worst;
} Site;

/* The sites of one line with the same space, direction and target; without a line, one site. */
typedef struct {
    const Site *site; /* its most wasteful */
    size_t sites;
    Costs costs;
} Line;

typedef struct {
    VEC(Site *) sites; /* those that ran have requests */
    VEC(Line *) lines; /* by waste, and then by requests */
    VEC(BufferUse *) buffers;
    uint64_t unlisted_buffers;
    Costs costs;
    bool is_full;
    RecordWarps warps; /* of all processes */
    uint64_t progress; /* its bytes so far, while they run */
    uint64_t dropped;  /* requests that it lacks */
} Totals;

typedef enum {
    PATTERN_NONE, /* there is no waste */
    PATTERN_STRIDED,
    PATTERN_MISALIGNED,
    PATTERN_RUNS, /* each is in a row, but they lie apart */
    PATTERN_SCATTERED,
} Pattern;

/* Of one of its worst requests, whose `step` is the stride. */
Pattern totals_pattern(const Site *site);

/* A full trace as it goes by: each process's sites, and then each launch before its requests. */
typedef struct {
    RecordWarped facts;
    const char *kernel;
    uint32_t pid;
    bool is_refused;
} WarpedLaunch;

typedef struct {
    const WarpedLaunch *launch;
    const Site *site;
    uint32_t block[3], warp;
    const WarpRecord *record;
} WarpRequest;

typedef struct {
    void (*site)(void *data, const Site *site); /* may be NULL */
    void (*launch)(void *data, const WarpedLaunch *launch);
    /* False once no more are wanted. `part` is how much of the process's trace has been read. */
    bool (*request)(void *data, const WarpRequest *request, double part);
} WarpListener;

#endif
