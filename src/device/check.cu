/* The routine that rewritten kernels call when a quick check is not enough. Its PTX is pasted into
 * every rewritten module, so it uses nothing newer than sm_50. ptxas compiles it again for each
 * kernel, so it is one function, and has one copy of each of its parts. */
#include "device/heap.cuh"
#include "device/judge.cuh"
#include "device/stored.cuh"

__device__ static GvSpace space_of(uint64_t address) {
    const void *pointer = (const void *)address;
    if (__isShared(pointer))
        return GV_SHARED;
    if (__isLocal(pointer))
        return GV_LOCAL;
    return __isConstant(pointer) ? GV_CONSTANT : GV_GLOBAL;
}

/* Bounds for an address outside global memory, whose array is not known. */
__device__ static GvBounds window_of(uint64_t address) {
    if (!__isShared((const void *)address))
        return GvBounds{GV_LOWEST_ADDRESS, GV_HIGHEST_ADDRESS};
    uint32_t total;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(total));
    uint64_t offset = __cvta_generic_to_shared((const void *)address) & GV_SHARED_OFFSET_MASK;
    return GvBounds{address - offset, address - offset + total + GV_SHARED_RESERVED};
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

/* Judges an access that is outside the bounds of its origin. */
__device__ static Verdict judge(uint64_t address, uint64_t size, GvBounds bounds, uint64_t site,
                                GvState *state, uint64_t stamp) {
    bool has_origin = bounds.lo != bounds.hi || (site & GV_SITE_NAMED);
    uint64_t anchor = has_origin ? bounds.lo : address;
    if (space_of(anchor) != GV_GLOBAL) {
        GvBounds window = window_of(anchor);
        bool inside = holds(window, address, size);
        if (has_origin)
            return Verdict{GV_FAULT_BOUNDS, inside && __isShared((const void *)anchor), bounds};
        if (!size && !__isConstant((const void *)address))
            window = stored_find(state, stamp, address, window);
        return Verdict{inside || !size ? 0U : (uint32_t)GV_FAULT_BOUNDS, inside, window};
    }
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

__device__ static uint64_t generic(uint64_t address, uint32_t space) {
    return space == GV_SHARED     ? (uint64_t)__cvta_shared_to_generic(address)
           : space == GV_LOCAL    ? (uint64_t)__cvta_local_to_generic(address)
           : space == GV_CONSTANT ? (uint64_t)__cvta_constant_to_generic(address)
                                  : address;
}

struct Access {
    uint64_t address;
    GvBounds bounds;
};

/* Measured from its array, an address that has wrapped in 32 bits shows its true distance. */
__device__ static Access locate(GvCheck check, const GvOperands *operands, uint64_t stamp) {
    uint64_t address = operands->address + check.offset;
    bool in_array = check.flags & GV_REQUEST_ARRAY;
    uint64_t start = generic(in_array                         ? operands->lo
                             : check.flags & GV_REQUEST_SHORT ? (uint32_t)address
                                                              : address,
                             check.space);
    if (in_array)
        return Access{start + (int32_t)(address - operands->lo),
                      {start, start + (uint32_t)operands->hi}};
    if (check.flags & GV_REQUEST_ALONE)
        return Access{start, {start, start}};
    bool stale = (check.flags & GV_REQUEST_FROZEN) && (stamp & GV_STAMP_STALE);
    return Access{start, {operands->lo, stale ? operands->lo : operands->hi}};
}

/* Returns whether to carry the access out. A lookup has the size 0. */
__device__ static bool answer(GvCheck check, GvFrame *frame, uint64_t stamp) {
    GvOperands *operands = &frame->operands[check.operands];
    uint32_t size = check.site & GV_SITE_SIZE_MASK;
    if (check.flags & GV_REQUEST_LIMITED)
        size = min(size, operands->limit);
    GvState *state = (GvState *)frame->hidden.state;
    if (check.flags & GV_REQUEST_KEEP)
        stored_keep(state, stamp, operands->address, GvBounds{operands->lo, operands->hi});
    if (!size && !(check.flags & GV_REQUEST_LOOKUP))
        return true;
    Access access = locate(check, operands, stamp);
    Verdict verdict = {0, true, access.bounds};
    if (!size || !holds(access.bounds, access.address, size))
        verdict = judge(access.address, size, access.bounds, check.site, state, stamp);
    if (!size) {
        operands->lo = verdict.bounds.lo;
        operands->hi = verdict.bounds.hi;
    }
    if (access.address & ((1U << (check.site >> GV_SITE_ALIGN_SHIFT & 7)) - 1)) {
        verdict.allowed = false;
        if (!verdict.fault || verdict.fault == GV_FAULT_UNTRACKED)
            verdict.fault = GV_FAULT_MISALIGNED;
    }
    if (!verdict.fault)
        return true;
    uint64_t site = (check.site & ~GV_SITE_SIZE_MASK) | size;
    if (check.flags & GV_REQUEST_BLAME_CALLER)
        site = (site & ~(GV_SITE_INDEX_MASK << GV_SITE_INDEX_SHIFT)) |
               frame->hidden.link >> 32 << GV_SITE_INDEX_SHIFT;
    bool known = verdict.bounds.hi && verdict.bounds.hi != GV_HIGHEST_ADDRESS;
    if (verdict.space != GV_HEAP)
        verdict.space = space_of(known ? verdict.bounds.lo : access.address);
    report(state, stamp, site, access.address, verdict);
    return verdict.allowed;
}

/* Answers a row of requests. Bit n of the result says whether to carry out the nth. */
extern "C" __device__ __noinline__ uint64_t __gpuvet_check(uint32_t frame_address,
                                                           const GvCheck *checks) {
    GvFrame *frame = (GvFrame *)__cvta_local_to_generic(frame_address);
    uint64_t stamp = frame->hidden.stamp;
    if ((checks->flags & GV_REQUEST_FROM_KERNEL) && frame->hidden.link)
        stamp += *(const volatile uint64_t *)frame->hidden.link;
    if (!(stamp >> GV_STAMP_INDEX_SHIFT & GV_STAMP_INDEX_MASK)) {
        frame->operands->lo = GV_LOWEST_ADDRESS;
        frame->operands->hi = GV_HIGHEST_ADDRESS;
        return ~0ULL;
    }
    uint64_t allowed = 0;
#pragma unroll 1
    for (uint32_t i = 0;; i++) {
        allowed |= (uint64_t)answer(checks[i], frame, stamp) << i;
        if (checks[i].flags & GV_REQUEST_LAST)
            return allowed;
    }
}
