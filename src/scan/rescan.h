/* Tells whether a path also leads to the target in another snapshot, where all addresses may
 * differ. */
#ifndef GPUVET_SCAN_RESCAN_H
#define GPUVET_SCAN_RESCAN_H

#include "scan/engine.h"

typedef struct {
    Snapshot snapshot;
    uint64_t target;
    HostMap forward;
    const Root **twins; /* for each root of the first snapshot: its like here, or NULL */
} Rescan;

/* The caller has opened the snapshot and set the target. */
bool rescan_prepare(Rescan *rescan, const Snapshot *first, unsigned alignment, Budget *budget,
                    Error *error);
bool rescan_holds(const Rescan *rescan, const Snapshot *first, uint64_t target,
                  const ScanPair *pairs, size_t length);
void rescan_free(Rescan *rescan);

/* The offset that follows a path's pair. */
static inline int64_t path_offset(const ScanPair *pairs, size_t length, size_t index,
                                  uint64_t target) {
    return (int64_t)((index + 1 < length ? pairs[index + 1].location : target) -
                     pairs[index].value);
}

#endif
