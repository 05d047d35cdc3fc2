/* Marks the places of frees in their streams. Recording an event costs as much as the rest of a
 * free, so several frees in the legacy stream share the event after the last of them. That stream
 * is never destroyed or captured, so a missing event can still be recorded later. Thread-safe. */
#ifndef GPUVET_CUDA_MARKS_H
#define GPUVET_CUDA_MARKS_H

#include "cuda/context.h"

typedef struct {
    CUevent event;   /* its own, or NULL */
    uint64_t number; /* otherwise its place among the legacy stream's, from 1 */
} Mark;

/* False if it cannot be set. */
bool marks_set(Context *context, CUstream stream, Mark *out);
/* An event that comes no sooner than the mark, or NULL if there is none yet. */
CUevent marks_event(const Context *context, Mark mark);
/* Gives all marks an event. That orders other streams, so it is for when memory must be had. */
void marks_settle(Context *context);
void marks_drop(Context *context, Mark mark);

#endif
