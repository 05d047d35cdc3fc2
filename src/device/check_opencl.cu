/* check.cuh for NVIDIA's OpenCL, where a kernel lists its own buffers. */
#include "device/check.cuh"
#include "device/listed.h"

__device__ static bool is_constant(uint64_t address) {
    return address - GV_CONSTANT_WINDOW < GV_CONSTANT_WINDOW;
}

__device__ static uint64_t constant_to_generic(uint64_t address) {
    return address + GV_CONSTANT_WINDOW;
}

__device__ static uint64_t stamp_of(const GvFrame *frame, bool) {
    return frame->hidden.stamp;
}

__device__ static const GvList *list_of(const GvFrame *frame) {
    return frame->hidden.stamp & GV_STAMP_LISTED ? (const GvList *)(frame + 1) : nullptr;
}

__device__ static void name_origin(const GvFrame *frame, Verdict *verdict) {
    const GvList *list = list_of(frame);
#pragma unroll 1
    for (uint32_t i = 0; list && i < list->count && !verdict->buffer; i++) {
        const GvListed *each = &list->listed[i];
        if (each->lo == verdict->bounds.lo && each->lo + each->size == verdict->bounds.hi)
            verdict->buffer = GV_ORIGIN_NUMBER(each->origin);
    }
}

__device__ static GvNearest find(const GvFrame *frame, uint64_t address, uint64_t size) {
    const GvList *list = list_of(frame);
    return list ? listed_find(list->listed, list->count, (const GvListed *)list->table, GV_GLOBAL,
                              address, size)
                : GvNearest{};
}

/* Where two buffers touch, the end pointer of one cannot be told from the start of the next. Such
 * pointers get no bounds, and each of their accesses is judged by its address. */
__device__ static bool touches_another(const GvFrame *frame, GvBounds bounds) {
    const GvList *list = list_of(frame);
    bool touches = false;
#pragma unroll 1
    for (const GvListed *each = list->listed; each < list->listed + list->count; each++)
        touches |= each->size && (each->lo == bounds.hi || each->lo + each->size == bounds.lo);
    return touches;
}

__device__ static Verdict judge_global(uint64_t address, uint64_t size, GvBounds bounds,
                                       bool has_origin, uint64_t site, const GvFrame *frame,
                                       uint64_t stamp) {
    if (has_origin)
        return Verdict{GV_FAULT_BOUNDS,
                       listed_overlaps(site, size, address - bounds.lo, bounds.hi - bounds.lo),
                       bounds};
    GvNearest found = find(frame, address, size);
    GvBounds own = {found.lo, found.lo + found.size};
    uint32_t fault = listed_fault(&found, GV_GLOBAL, address);
    if (!size && (fault || touches_another(frame, own)))
        return Verdict{0, true, GvBounds{address, address}};
    GvState *state = (GvState *)frame->hidden.state;
    if (!size)
        cache_store(&state->front[(address >> GV_FRONT_SHIFT) % GV_FRONT_ENTRIES], own, stamp);
    if (fault == GV_FAULT_UNTRACKED && !bounds.lo &&
        address + GV_LOWEST_LOOKUP < 2 * GV_LOWEST_LOOKUP)
        fault = GV_FAULT_NULL;
    bool allowed = !fault || fault == GV_FAULT_UNTRACKED ||
                   (!found.is_freed && listed_overlaps(site, size, address - own.lo, found.size));
    return Verdict{fault, allowed, own, GV_ORIGIN_NUMBER(found.origin)};
}
