/* The routine that rewritten kernels call when a quick check is not enough. Its PTX is pasted into
 * every rewritten module, so it uses nothing newer than sm_50. ptxas compiles it again for each
 * kernel, so it is one function, and has one copy of each of its parts. */
#ifndef GPUVET_DEVICE_CHECK_CUH
#define GPUVET_DEVICE_CHECK_CUH

#include "device/stored.cuh"

/* Each API has its own of these. */
__device__ static bool is_constant(uint64_t address);
__device__ static uint64_t constant_to_generic(uint64_t address);
__device__ static uint64_t stamp_of(const GvFrame *frame, bool is_kernel);
/* With the size 0, gives the bounds of the buffer that a pointer belongs to. */
__device__ static Verdict judge_global(uint64_t address, uint64_t size, GvBounds bounds,
                                       bool has_origin, uint64_t site, const GvFrame *frame,
                                       uint64_t stamp);
__device__ static void name_origin(const GvFrame *frame, Verdict *verdict);

__device__ static GvSpace space_of(uint64_t address) {
    const void *pointer = (const void *)address;
    if (__isShared(pointer))
        return GV_SHARED;
    if (__isLocal(pointer))
        return GV_LOCAL;
    return is_constant(address) ? GV_CONSTANT : GV_GLOBAL;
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

/* Judges an access that is outside the bounds of its origin. */
__device__ static Verdict judge(uint64_t address, uint64_t size, GvBounds bounds, uint64_t site,
                                const GvFrame *frame, uint64_t stamp) {
    bool has_origin = bounds.lo != bounds.hi || (site & GV_SITE_NAMED);
    uint64_t anchor = has_origin ? bounds.lo : address;
    if (space_of(anchor) != GV_GLOBAL) {
        GvBounds window = window_of(anchor);
        bool inside = holds(window, address, size);
        if (has_origin)
            return Verdict{GV_FAULT_BOUNDS, inside && __isShared((const void *)anchor), bounds};
        if (!size && !is_constant(address))
            window = stored_find((GvState *)frame->hidden.state, stamp, address, window);
        return Verdict{inside || !size ? 0U : (uint32_t)GV_FAULT_BOUNDS, inside, window};
    }
    return judge_global(address, size, bounds, has_origin, site, frame, stamp);
}

__device__ static uint64_t generic(uint64_t address, uint32_t space) {
    return space == GV_SHARED     ? (uint64_t)__cvta_shared_to_generic(address)
           : space == GV_LOCAL    ? (uint64_t)__cvta_local_to_generic(address)
           : space == GV_CONSTANT ? constant_to_generic(address)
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
        verdict = judge(access.address, size, access.bounds, check.site, frame, stamp);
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
    name_origin(frame, &verdict);
    report(state, stamp, site, access.address, verdict);
    return verdict.allowed;
}

/* Answers a row of requests. Bit n of the result says whether to carry out the nth. */
extern "C" __device__ __noinline__ uint64_t __gpuvet_check(uint32_t frame_address,
                                                           const GvCheck *checks) {
    GvFrame *frame = (GvFrame *)__cvta_local_to_generic(frame_address);
    uint64_t stamp = stamp_of(frame, checks->flags & GV_REQUEST_FROM_KERNEL);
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

#endif
