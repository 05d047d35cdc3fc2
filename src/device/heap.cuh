/* The records of the device heap's blocks, and their canaries. */
#ifndef GPUVET_DEVICE_HEAP_CUH
#define GPUVET_DEVICE_HEAP_CUH

#include "device/report.cuh"
#include "device/table.cuh"
#include "tools/guard_device.h"

enum { HEAP_REACH = 4 }; /* the most granules from a block's start to its last byte */

/* Blocks are rounded up, so that any in a queue can stand in for any other. */
enum {
    HEAP_SMALLEST = (1 << GV_HEAP_GRANULE_SHIFT(0)) - GV_HEAP_ZONE,
    HEAP_SMALL_POWER = 11,
    HEAP_REUSED_POWER = 20,
};

__device__ static inline uint32_t heap_power_above(uint64_t size) {
    return 64 - __clzll((long long)size - 1);
}

/* What is asked of the driver for a block. */
__device__ static inline uint64_t heap_real_size(uint64_t size) {
    if (size <= HEAP_SMALLEST)
        return HEAP_SMALLEST + GV_HEAP_ZONE;
    uint32_t power = heap_power_above(size);
    uint64_t step =
        power > HEAP_REUSED_POWER ? GV_HEAP_ZONE : 1U << (power - 3 * (power > HEAP_SMALL_POWER));
    return ((size + step - 1) & -step) + GV_HEAP_ZONE;
}

__device__ static inline volatile GvHeapBlock *heap_record(const GvHeap *heap, uint32_t level,
                                                           uint64_t granule) {
    return (GvHeapBlock *)heap->layout.records + heap->layout.first[level] +
           (granule & heap->layout.mask[level]);
}

/* The block, live or in the quarantine, that holds an address in its bytes or its red zone. */
__device__ static inline Place heap_find(const GvHeap *heap, uint64_t address) {
    const volatile GvHeap *now = heap;
    if (address >= now->hi || address < ~now->not_lo)
        return Place{PLACE_GAP};
#pragma unroll 1
    for (uint32_t levels = now->levels; levels; levels &= levels - 1) {
        uint32_t level = __ffs((int)levels) - 1;
#pragma unroll 1
        for (uint32_t back = 0; back <= HEAP_REACH; back++) {
            const volatile GvHeapBlock *record =
                heap_record(heap, level, (address >> GV_HEAP_GRANULE_SHIFT(level)) - back);
            uint64_t lo = record->lo;
            if (!lo || address < lo)
                continue;
            /* A neighbour's record may be changing, and must not be read in halves. */
            uint64_t state = record->state;
            uint64_t size = record->size;
            GvBounds block = {lo, lo + heap_real_size(size)};
            if (state != GV_HEAP_UNSET && address < block.hi && record->lo == lo)
                return Place{state == GV_HEAP_LIVE ? PLACE_LIVE : PLACE_FREED,
                             {lo, lo + size},
                             block,
                             record->site};
        }
    }
    return Place{PLACE_GAP};
}

__device__ static inline uint8_t heap_canary(uint64_t end, uint32_t nth) {
    return (uint8_t)(guard_canary((uint32_t)(end >> 4), nth / 4) >> nth % 4 * 8);
}

/* Only code without inline checks can change a canary. Reports and repairs what it did. */
__device__ static inline void heap_check_canary(GvState *state, uint64_t stamp,
                                                const volatile GvHeapBlock *record) {
    GvBounds bounds = {record->lo, 0};
    bounds.hi = bounds.lo + record->size;
    uint64_t site = record->site;
    if (!bounds.lo)
        return;
    volatile uint8_t *zone = (uint8_t *)bounds.hi;
    uint32_t changed = 0;
    for (uint32_t i = 0; i < GV_HEAP_ZONE; i++)
        changed |= (uint32_t)(zone[i] != heap_canary(bounds.hi, i)) << i;
    if (!changed)
        return;
    __threadfence();
    if (record->state == GV_HEAP_UNSET || record->lo != bounds.lo ||
        bounds.lo + record->size != bounds.hi)
        return;
#pragma unroll 1
    for (uint32_t i = 0; i < GV_HEAP_ZONE; i++)
        zone[i] = heap_canary(bounds.hi, i);
    uint32_t first = __ffs((int)changed) - 1;
    report(
        state, stamp, site | GV_WRITE << GV_SITE_ACCESS_SHIFT | (32 - __clz((int)changed) - first),
        bounds.hi + first, Verdict{GV_FAULT_BOUNDS, true, bounds, site, GV_HEAP, GV_REPORT_SWEPT});
}

#endif
