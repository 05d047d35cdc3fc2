/* check.cuh for CUDA, whose buffers are in the host's table or on the device heap. */
#include "device/check.cuh"
#include "device/heap.cuh"
#include "device/judge.cuh"

__device__ static bool is_constant(uint64_t address) {
    return __isConstant((const void *)address);
}

__device__ static uint64_t constant_to_generic(uint64_t address) {
    return (uint64_t)__cvta_constant_to_generic(address);
}

__device__ static uint64_t stamp_of(const GvFrame *frame, bool is_kernel) {
    uint64_t stamp = frame->hidden.stamp;
    if (is_kernel && frame->hidden.link)
        stamp += *(const volatile uint64_t *)frame->hidden.link;
    return stamp;
}

/* The host knows a buffer by its address. */
__device__ static void name_origin(const GvFrame *, Verdict *) {
}

/* Sets the bounds of the buffer that a pointer belongs to. */
__device__ static Verdict judge_pointer(uint64_t pointer, Place place, uint64_t site,
                                        GvState *state, uint64_t stamp) {
    if (place.kind == PLACE_LIVE && pointer <= place.bounds.hi) {
        cache_store(&state->front[(pointer >> GV_FRONT_SHIFT) % GV_FRONT_ENTRIES], place.bounds,
                    stamp);
        return Verdict{0, true, place.bounds};
    }
    /* Where memory that we cannot see is expected, judging each access would only cost time. */
    if (place.kind == PLACE_GAP && ((site & GV_SITE_HEAP) || state->pageable))
        return Verdict{GV_FAULT_UNTRACKED, true, GvBounds{GV_LOWEST_ADDRESS, GV_HIGHEST_ADDRESS}};
    return Verdict{0, true, GvBounds{pointer, pointer}};
}

/* Bounds from the heap are never cached, since a free on the device could not take them back. The
 * block of the pointer counts before that of the address. Returns false if there is neither. */
__device__ static bool judge_in_heap(uint64_t address, uint64_t size, GvBounds bounds,
                                     const GvState *state, Verdict *out) {
    Place block;
#pragma unroll 1
    for (uint64_t sought = bounds.lo;; sought = address) {
        block = heap_find(&state->heap, sought);
        bool has_address = holds(block.block, address, 1);
        if (has_address || (block.kind == PLACE_LIVE && sought <= block.bounds.hi))
            break;
        if (sought == address || bounds.lo != bounds.hi)
            return false;
    }
    bool is_live = block.kind == PLACE_LIVE;
    bool inside = is_live && holds(block.bounds, address, size);
    if (!size)
        *out = Verdict{0, true, inside ? block.bounds : GvBounds{address, address}};
    else
        *out = Verdict{inside    ? 0U
                       : is_live ? (uint32_t)GV_FAULT_BOUNDS
                                 : (uint32_t)GV_FAULT_FREED,
                       inside, block.bounds, block.id, GV_HEAP};
    return true;
}

__device__ static Verdict judge_global(uint64_t address, uint64_t size, GvBounds bounds,
                                       bool has_origin, uint64_t site, const GvFrame *frame,
                                       uint64_t stamp) {
    GvState *state = (GvState *)frame->hidden.state;
    Verdict in_heap;
    if (judge_in_heap(address, size, bounds, state, &in_heap))
        return in_heap;
    Place target = table_find(state, stamp, address);
    if (!size)
        return judge_pointer(address, target, site, state, stamp);
    bool reads = (site >> GV_SITE_ACCESS_SHIFT & 3) == GV_READ;
    Verdict alone = judge_alone(address, size, reads, bounds.lo, target);
    if (!has_origin || bounds.hi == GV_HIGHEST_ADDRESS)
        return alone;
    bool lands = target.kind == PLACE_LIVE && !alone.fault;
    /* Mapped memory may have grown since the launch. And where two buffers touch, the end pointer
     * of one cannot be told from the start of the next. */
    if (lands && !(site & GV_SITE_NAMED) && target.bounds.lo <= bounds.lo &&
        bounds.lo <= target.bounds.hi)
        return alone;
    return Verdict{GV_FAULT_BOUNDS, target.kind == PLACE_LIVE && alone.allowed, bounds};
}
