/* Sends a warp's records to the host, through the stages of probe.h. The `active` lanes make each
 * call together.
 *
 * It cannot deadlock: a warp that has room is running, and waits for nothing; and a warp that waits
 * for room waits only for the host, which needs neither the device nor the driver. */
#pragma once

#include "device/probe.h"
#include "record/warp_words.h"

#define DEVICE static __device__ __forceinline__

/* With this the compiler need not try the other spaces. */
template <typename T> DEVICE T *in_global(uint64_t address) {
    return (T *)__cvta_global_to_generic(address);
}

DEVICE unsigned lanes_below() {
    unsigned mask;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
    return mask;
}

/* Where several groups of lanes happen to be at one vote, the hardware counts them all. */
DEVICE unsigned lanes_where(unsigned lanes, bool holds) {
    return __ballot_sync(lanes, holds) & lanes;
}

DEVICE bool holds_in_all(unsigned lanes, bool holds) {
    return !lanes_where(lanes, !holds);
}

template <typename T> DEVICE unsigned lanes_alike(unsigned lanes, T value) {
    return __match_any_sync(lanes, value) & lanes;
}

DEVICE uint64_t add_to(uint64_t *word, uint64_t amount) {
    return atomicAdd((unsigned long long *)word, amount);
}

DEVICE uint64_t fresh(const uint64_t *word) {
    return *(const volatile uint64_t *)word;
}

struct Stage {
    GvStage *own;
    GvPort *port;
    char *ring, *outlet;
};

DEVICE Stage stage_of(uint64_t address, unsigned nth) {
    GvPipe *pipe = in_global<GvPipe>(address);
    GvOutlet *outlet = in_global<GvOutlet>(pipe->outlet);
    return {&pipe->stages[nth], &outlet->ports[nth], in_global<char>(pipe->rings) + nth * GV_RING,
            (char *)outlet->rings[nth]};
}

/* False if the host takes no more. One warp at a time asks it, or the link would carry little else.
 */
DEVICE bool await_room(const Stage &stage, uint64_t end) {
    for (;;) {
        uint64_t taken = fresh(&stage.own->taken);
        if (taken & GV_STOPPED)
            return false;
        if (end <= taken + GV_RING)
            return true;
        if (atomicExch(&stage.own->is_asking, 1)) {
            __nanosleep(2000);
            continue;
        }
        atomicMax((unsigned long long *)&stage.own->taken, fresh(&stage.port->taken));
        atomicExch(&stage.own->is_asking, 0);
    }
}

DEVICE void hand_over(const Stage &stage, uint64_t chunk, uint64_t commit, unsigned active) {
    enum { AT_ONCE = 2 };
    unsigned slot = chunk % GV_CHUNKS, bytes = GV_CHUNK - (unsigned)(commit >> 32);
    unsigned rank = __popc(active & lanes_below()), lanes = __popc(active);
    const uint4 *from = (const uint4 *)(stage.ring + slot * GV_CHUNK);
    uint4 *to = (uint4 *)(stage.outlet + slot * GV_CHUNK);
    __threadfence();
#pragma unroll AT_ONCE
    for (unsigned i = rank; i < bytes / sizeof(uint4); i += lanes)
        to[i] = __ldcg(from + i);
    if (!rank)
        *(volatile uint64_t *)&stage.own->commits[slot] = 0;
    __threadfence_system();
    __syncwarp(active);
    if (!rank)
        *(volatile uint64_t *)&stage.port->arrivals[slot] =
            GV_ARRIVAL(chunk, commit >> 16 & 0xffff, bytes);
}

DEVICE void commit(const Stage &stage, uint64_t chunk, uint64_t amount, unsigned active) {
    uint64_t sum = 0;
    if (!(active & lanes_below()))
        sum = add_to(&stage.own->commits[chunk % GV_CHUNKS], amount) + amount;
    sum = __shfl_sync(active, sum, __ffs(active) - 1);
    if ((sum & 0xffff) == GV_CHUNK)
        hand_over(stage, chunk, sum, active);
}

/* Returns the record's place in the stream, or GV_STOPPED. */
DEVICE uint64_t reserve(const Stage &stage, unsigned size, unsigned active) {
    uint64_t at = 0;
    if (!(active & lanes_below())) {
        uint64_t taken = fresh(&stage.own->taken);
        at = add_to(&stage.own->head, size);
        if ((taken & GV_STOPPED || at + size > taken + GV_RING) && !await_room(stage, at + size))
            at = GV_STOPPED;
    }
    return __shfl_sync(active, at, __ffs(active) - 1);
}

/* A record may run on into the next chunk. */
DEVICE void publish(const Stage &stage, uint64_t at, unsigned size, unsigned active) {
    __threadfence();
    __syncwarp(active);
    while (size) {
        unsigned part = min(size, GV_CHUNK - (unsigned)(at % GV_CHUNK));
        size -= part;
        commit(stage, at / GV_CHUNK, part | !size << 16, active);
        at += part;
    }
}

template <typename T> DEVICE void put(const Stage &stage, uint64_t at, T value) {
    *(T *)(stage.ring + at % GV_RING) = value;
}

/* Sets the step from one lane to the next, and says whether all addresses follow it. */
DEVICE bool find_stride(uint64_t address, uint64_t base, unsigned active, int64_t *stride) {
    int first = __ffs(active) - 1, second = __ffs(active & (active - 1)) - 1;
    *stride = second < 0 ? 0 : (int64_t)(__shfl_sync(active, address, second) - base);
    if (second > first + 1)
        *stride = (int)*stride / (second - first);
    return holds_in_all(active,
                        address == base + (__popc(lanes_below()) - first) * (uint64_t)*stride);
}

DEVICE void pipe_send(uint64_t pipe, uint64_t serial, uint32_t site, uint64_t address,
                      unsigned active) {
    unsigned rank = __popc(active & lanes_below()), lanes = __popc(active), kind = WARP_STRIDED;
    uint64_t base = __shfl_sync(active, address, __ffs(active) - 1);
    int64_t stride;
    WarpHead head = {0, 0};
    if (!find_stride(address, base, active, &stride))
        kind = holds_in_all(active, address >> 32 == base >> 32) && warp_may_be_narrow(base >> 32)
                   ? WARP_NARROW
                   : WARP_WIDE;
    else if (!(active & (active + 1)))
        head = warp_short(site, lanes, serial, base, stride);
    if (head.first)
        kind = WARP_SHORT;
    else
        head = warp_head(kind, site, active, serial, kind == WARP_NARROW ? base >> 32 : 0);
    Stage stage = stage_of(pipe, serial % GV_STAGES);
    unsigned size = warp_size(kind, lanes);
    uint64_t at = reserve(stage, size, active);
    if (at == GV_STOPPED)
        return;
    if (!rank)
        put(stage, at, make_ulonglong2(head.first, head.second));
    if (!rank && kind == WARP_STRIDED)
        put(stage, at + WARP_UNIT, make_ulonglong2(base, stride));
    if (kind == WARP_NARROW)
        put(stage, at + WARP_UNIT + 4 * rank, (uint32_t)address);
    if (kind == WARP_WIDE)
        put(stage, at + WARP_UNIT + 8 * rank, address);
    publish(stage, at, size, active);
}
