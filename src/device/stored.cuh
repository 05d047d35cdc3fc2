/* The bounds of stored pointers into shared and local memory, by launch and by the pointer's value.
 * All threads of a launch have their arrays at the same offsets, so they share the entries. An
 * entry's words only grow, so pointers that meet in one get the widest of their bounds, or none. */
#ifndef GPUVET_DEVICE_STORED_CUH
#define GPUVET_DEVICE_STORED_CUH

#include "device/report.cuh"
#include "device/table.cuh"

enum { STORED_BITS = 28, STORED_FAR = (1 << STORED_BITS) - 1 };

struct StoredPlace {
    volatile GvStored *entry;
    uint64_t launch, key; /* the first is the high part of each of the entry's words */
};

__device__ static StoredPlace stored_place(GvState *state, uint64_t stamp, uint64_t pointer) {
    uint64_t launch = (stamp >> GV_STAMP_INDEX_SHIFT & GV_STAMP_INDEX_MASK) << STORED_BITS;
    uint64_t key = launch | (pointer & GV_SHARED_OFFSET_MASK) << 1 | __isLocal((void *)pointer);
    return {&state->stored[(key * 0x9e3779b97f4a7c15ULL >> 32) % GV_STORED], launch, key};
}

__device__ static void stored_raise(volatile uint64_t *word, uint64_t value) {
    if (*word < value)
        atomicMax((Atomic64 *)word, value);
}

/* A pointer outside its array may also be one into the next, so it gets no bounds. */
__device__ static void stored_keep(GvState *state, uint64_t stamp, uint64_t pointer,
                                   GvBounds bounds) {
    StoredPlace place = stored_place(state, stamp, pointer);
    bool is_bounded = holds(bounds, pointer, 1) && bounds.hi - bounds.lo < STORED_FAR;
    stored_raise(&place.entry->below,
                 place.launch | (is_bounded ? pointer - bounds.lo : STORED_FAR));
    stored_raise(&place.entry->above,
                 place.launch | (is_bounded ? bounds.hi - pointer : STORED_FAR));
    stored_raise(&place.entry->key, place.key);
}

__device__ static GvBounds stored_find(GvState *state, uint64_t stamp, uint64_t pointer,
                                       GvBounds otherwise) {
    StoredPlace place = stored_place(state, stamp, pointer);
    uint64_t below = place.entry->below - place.launch;
    uint64_t above = place.entry->above - place.launch;
    bool is_kept = place.entry->key == place.key && below < STORED_FAR && above < STORED_FAR;
    return is_kept ? GvBounds{pointer - below, pointer + above} : otherwise;
}

#endif
