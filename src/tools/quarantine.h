/* Holds freed blocks back, oldest out first, so that their addresses are not reused at once. The
 * total is capped by settings.quarantine_bytes. Thread-safe; no lock is held during a callback. */
#ifndef GPUVET_TOOLS_QUARANTINE_H
#define GPUVET_TOOLS_QUARANTINE_H

#include "model/model.h"

/* Gives a block back to the driver. The model has forgotten the buffer by then. */
typedef void QuarantineRelease(const Buffer *buffer, void *data);

/* Takes a freed buffer, and releases the oldest ones to stay under the cap. A buffer larger than
 * the cap is released at once, and alone. Only blocks with the same `release` make way, so that a
 * free that must not wait never runs a release that does. */
void quarantine_hold(const Buffer *buffer, QuarantineRelease *release, void *data);
/* The same in the caller's memory, which has the buffer already, and is the release's `data`. */
typedef struct Quarantined {
    struct Quarantined *next;
    Buffer buffer;
    QuarantineRelease *release;
    void *data;
} Quarantined;
void quarantine_hold_in(Quarantined *place, QuarantineRelease *release);
/* Releases the blocks of one owner, or of all for NULL. True if there were any. */
bool quarantine_flush(void *owner);
/* Bytes that are held for one owner, or for all, red zones included. */
uint64_t quarantine_size(void *owner);
/* In the child of a fork: drops the parent's blocks without releasing them. */
void quarantine_forked(void);

#endif
