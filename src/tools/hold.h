/* Holds the program at a chosen moment, so that the CLI can take a snapshot of it. The agent adds
 * what only it knows: the buffers, the pointers in device memory, and a launch's arguments.
 * Thread-safe. */
#ifndef GPUVET_TOOLS_HOLD_H
#define GPUVET_TOOLS_HOLD_H

#include "base/settings.h"
#include "model/model.h"
#include "record/snapshot.h"

typedef struct {
    Snapshot snapshot; /* its buffers are settled, and its ranges are this process's */
    SnapshotWriter writer;
} Hold;

/* What a front lends. `gather` runs while no buffer can be made or freed, and may not call the
 * model. */
typedef struct HoldFront {
    /* The handle by which a program names a buffer that has no address; or 0. May be NULL. */
    uint64_t (*handle)(const Buffer *buffer);
    /* Adds its driver's handles, and the pointers in those of `live` that the host cannot read. */
    void (*gather)(Hold *hold, const Buffer *live, size_t count);
} HoldFront;

void hold_add_front(const HoldFront *front);
void hold_start(void);
/* For a process that is exiting without having had a buffer. */
void hold_finish(void);
void hold_forked(void);

/* For `gather`. The first marks a buffer as one whose pointers are given by the second. */
void hold_mark_sifted(Hold *hold, uint64_t address);
void hold_add_pairs(Hold *hold, const ScanPair *pairs, size_t count);
/* Memory of the agent's own, which holds nothing for the program. */
void hold_hide(Hold *hold, const void *start, size_t size);
/* Has `read` copy each part of it to the host. */
bool hold_sift_copy(Hold *hold, const Buffer *buffer,
                    bool (*read)(void *data, void *to, uint64_t from, size_t size), void *data);

typedef struct {
    uint64_t value;
    uint32_t index, offset; /* of the parameter, from 0; and within it */
    const char *name;       /* or NULL */
} HoldArgument;

static inline bool hold_wants_arguments(void) {
    return settings.holds & (HOLD_AT_LAUNCH | HOLD_AT_FINDING | HOLD_FOR_STALE);
}

/* Before the launch is selected. */
void hold_arguments(const Launch *launch, const HoldArgument *arguments, size_t count);
/* Whether this thread is to be held once its call returns. */
bool hold_is_due(void);
void hold_name_variable(uint64_t buffer, const char *name);

#endif
