/* What a run of `gpuvet steps` amounts to, without the steps themselves. The Analysis owns it. */
#ifndef GPUVET_ANALYSIS_STEPS_BATCHES_H
#define GPUVET_ANALYSIS_STEPS_BATCHES_H

#include "base/vec.h"
#include "record/steps_records.h"

typedef struct {
    const char **items; /* each may be NULL */
    size_t count;
} Names;

/* Instances are numbered on from one process to the next, so `base` is added to a record's. */
typedef struct {
    RecordBatch facts;
    RecordStepped arrived;
    uint64_t base, ended;
    uint32_t pid;
    const char *stream, *name, *reason;
    const Names *opcodes, *errors;
    VEC(RecordEnding) endings;
} Batch;

/* Instances of machines with one name, that ended with one error. */
typedef struct {
    const Batch *batch; /* of the first */
    uint32_t error;
    uint64_t instances, first;
} Ending;

typedef struct {
    VEC(Batch *) batches; /* in the order of their instances */
    VEC(Ending) endings;
    uint64_t instances, recorded, ended, steps, bytes;
} Stepping;

static inline const char *names_get(const Names *names, uint64_t number) {
    return names && number < names->count ? names->items[number] : NULL;
}

static inline uint64_t batch_first_recorded(const Batch *batch) {
    return batch->base + batch->facts.first_recorded;
}

static inline bool batch_has_recorded(const Batch *batch, uint64_t instance) {
    return instance - batch_first_recorded(batch) < batch->facts.recorded;
}

/* Each gives NULL if there is none. The second looks for one with a recorded instance from this one
 * on, and moves `instance` there. */
const Batch *batches_find(const Stepping *all, uint64_t instance);
const Batch *batches_next_recorded(const Stepping *all, uint64_t *instance);

#endif
