/* What the files that read a memory trace share. */
#ifndef GPUVET_ANALYSIS_MEMTRACE_STATE_H
#define GPUVET_ANALYSIS_MEMTRACE_STATE_H

#include "analysis/state.h"

/* Names cost time, so `site` is made when it is first needed. */
typedef struct {
    RecordSite record;
    Site *site;
    uint32_t ledger;
} OwnSite;

struct Memtrace {
    Map sites;   /* owns its OwnSites */
    Map buffers; /* by ledger */
    Map names;   /* of parameters, by kernel and argument */
    uint64_t requests, launches, settled;
    RecordWarps warps;
    VEC(WarpedLaunch) launched;
    Map launch_places; /* in that, from 1, by index */
};

/* totals.c. NULL if memory ran out. */
Memtrace *memtrace_of(Process *process);
/* NULL for an id that the stream never defined. */
Site *memtrace_find_site(Process *process, uint32_t id);

/* warps.c */
void warps_tell(Process *process, const char *stream);

#endif
