/* What rewritten code calls in place of malloc and free. Blocks still come from the driver's heap
 * and start where it says, so they keep their alignment. Its PTX is pasted into the modules that
 * use the heap. In `hidden.link` the module's tag stands in for the frame. */
#include "device/heap.cuh"

extern "C" __device__ void *__cuda_syscall_aligned_malloc(size_t size, size_t align);

__device__ static uint64_t site_of(GvHidden hidden) {
    return (hidden.link & GV_SITE_MODULE_MASK) << GV_SITE_MODULE_SHIFT |
           hidden.link >> 32 << GV_SITE_INDEX_SHIFT;
}

__device__ static uint32_t level_of(uint64_t size) {
    return (63 - __clzll((long long)heap_real_size(size)) - GV_HEAP_GRANULE_SHIFT(0)) / 2;
}

enum { LEVEL_MASK = 15, KEPT_SMALL_BYTES = 128 << 10, KEPT_LARGE_BYTES = 256 << 10 };

__device__ static uint32_t queue_for(uint64_t size) {
    uint32_t power = heap_power_above(size);
    if (power <= HEAP_SMALL_POWER)
        return size <= HEAP_SMALLEST ? 0 : power - (GV_HEAP_GRANULE_SHIFT(0) - 1);
    if (power > HEAP_REUSED_POWER)
        return GV_HEAP_REUSED_QUEUES + power - HEAP_REUSED_POWER - 1;
    return GV_HEAP_SMALL_QUEUES + 4 * (power - HEAP_SMALL_POWER - 1) +
           ((size - 1) >> (power - 3)) % 4;
}

__device__ static uint32_t room_in(uint32_t queue) {
    return queue < GV_HEAP_SMALL_QUEUES    ? GV_HEAP_SMALL_ROOM
           : queue < GV_HEAP_REUSED_QUEUES ? GV_HEAP_LARGE_ROOM
                                           : 1;
}

/* How many of the latest blocks of this size must not be used again yet. */
__device__ static int64_t kept_of(uint64_t size) {
    uint32_t power = heap_power_above(max(size, (uint64_t)HEAP_SMALLEST / 2));
    return max((power <= HEAP_SMALL_POWER ? KEPT_SMALL_BYTES : KEPT_LARGE_BYTES) >> min(power, 31U),
               1);
}

__device__ static Atomic64 *place_in(GvHeap *heap, uint32_t queue, uint64_t turn) {
    uint32_t small = min(queue, GV_HEAP_SMALL_QUEUES);
    return (Atomic64 *)heap->layout.places + small * GV_HEAP_SMALL_ROOM +
           (queue - small) * GV_HEAP_LARGE_ROOM + (turn & (room_in(queue) - 1));
}

__device__ static volatile GvHeapBlock *record_of(const GvHeap *heap, uint32_t level, uint64_t lo) {
    return heap_record(heap, level, lo >> GV_HEAP_GRANULE_SHIFT(level));
}

/* The record goes first, since the driver may hand the address out again at once. */
__device__ static void release(GvHeap *heap, uint64_t held) {
    uint64_t lo = held & ~(uint64_t)LEVEL_MASK;
    volatile GvHeapBlock *record = record_of(heap, held & LEVEL_MASK, lo);
    uint64_t bytes = heap_real_size(record->size);
    record->state = GV_HEAP_UNSET;
    __threadfence();
    record->lo = 0;
    __threadfence();
    free((void *)lo);
    atomicAdd((Atomic64 *)&heap->held_bytes, -bytes);
}

/* False if it was empty. Threads that come together share the work. */
__device__ static bool empty_quarantine(GvHeap *heap) {
    if (!*(volatile uint64_t *)&heap->held_bytes)
        return false;
#pragma unroll 1
    for (uint32_t queue = GV_HEAP_QUEUES; queue-- > 0;) {
        volatile GvHeapQueue *ends = &heap->queues[queue];
        uint64_t tail = ends->tail;
#pragma unroll 1
        for (uint64_t turn = 0; turn < min(tail, (uint64_t)room_in(queue)); turn++) {
            Atomic64 *place = place_in(heap, queue, turn);
            uint64_t held = *(volatile Atomic64 *)place ? atomicExch(place, 0) : 0;
            if (held)
                release(heap, held);
        }
        atomicMax((Atomic64 *)&ends->head, tail);
    }
    return true;
}

/* The oldest block of a queue that is long enough, as it was held; or 0. A race for the ends only
 * leaves a block waiting longer. */
__device__ static uint64_t take_oldest(GvHeap *heap, uint64_t size) {
    uint32_t queue = queue_for(size);
    volatile GvHeapQueue *ends = &heap->queues[queue];
    int64_t kept = kept_of(size);
    if (queue >= GV_HEAP_REUSED_QUEUES || (int64_t)(ends->tail - ends->head) <= kept)
        return 0;
    uint64_t turn = atomicAdd((Atomic64 *)&ends->head, 1);
    if ((int64_t)(ends->tail - turn) <= kept) {
        atomicAdd((Atomic64 *)&ends->head, ~0ULL);
        return 0;
    }
    return atomicExch(place_in(heap, queue, turn), 0);
}

/* A block leaves if the queue is full, or all of them are over their budget. */
__device__ static void hold(GvHeap *heap, uint64_t lo, uint64_t size) {
    uint32_t queue = queue_for(size);
    GvHeapQueue *ends = &heap->queues[queue];
    uint64_t bytes = atomicAdd((Atomic64 *)&heap->held_bytes, heap_real_size(size));
    uint64_t turn = atomicAdd((Atomic64 *)&ends->tail, 1);
    uint64_t oldest = atomicExch(place_in(heap, queue, turn), lo | level_of(size));
    if (oldest && turn >= room_in(queue))
        atomicMax((Atomic64 *)&ends->head, turn - room_in(queue) + 1);
    if (!oldest && bytes > heap->layout.budget)
        oldest = take_oldest(heap, size);
    if (oldest)
        release(heap, oldest);
}

/* The driver's heap is far slower. */
__device__ static void *use_again(GvHeap *heap, uint64_t size) {
    uint64_t held = take_oldest(heap, size);
    if (held)
        atomicAdd((Atomic64 *)&heap->held_bytes, -heap_real_size(size));
    return (void *)(held & ~(uint64_t)LEVEL_MASK);
}

__device__ static void widen(uint64_t *limit, uint64_t value) {
    if (*(volatile uint64_t *)limit < value)
        atomicMax((Atomic64 *)limit, value);
}

__device__ static void remember(GvHeap *heap, uint64_t lo, uint64_t size, uint64_t site) {
    uint32_t level = level_of(size);
    volatile GvHeapBlock *record = record_of(heap, level, lo);
    uint64_t other = atomicCAS((Atomic64 *)&record->lo, 0, lo);
    if (other && other != lo) {
        heap->lossy = 1;
        return;
    }
    record->state = GV_HEAP_UNSET;
    __threadfence();
    for (uint32_t i = 0; i < GV_HEAP_ZONE; i++)
        ((uint8_t *)lo)[size + i] = heap_canary(lo + size, i);
    record->size = size;
    record->site = site;
    widen(&heap->not_lo, ~lo);
    widen(&heap->hi, lo + heap_real_size(size));
    if (!(*(volatile uint32_t *)&heap->levels >> level & 1))
        atomicOr(&heap->levels, 1U << level);
    __threadfence();
    record->state = GV_HEAP_LIVE;
}

/* With `align` 0 this is malloc. Where the red zone is in the way, a block does without. */
__device__ static void *allocate(size_t size, size_t align, GvHidden hidden) {
    GvHeap *heap = &((GvState *)hidden.state)->heap;
    bool has_zone =
        heap->layout.records && size && size < 1ULL << GV_HEAP_GRANULE_SHIFT(GV_HEAP_LEVELS - 1);
    void *block = has_zone && !align ? use_again(heap, size) : NULL;
#pragma unroll 1
    for (bool may_retry = true; !block; may_retry = false) {
        size_t asked = has_zone ? heap_real_size(size) : size;
        block = align ? __cuda_syscall_aligned_malloc(asked, align) : malloc(asked);
        if (block || !size)
            break;
        if (may_retry && empty_quarantine(heap))
            continue;
        if (!has_zone)
            break;
        has_zone = false;
    }
    if (block && has_zone)
        remember(heap, (uint64_t)block, size, site_of(hidden));
    else if (block)
        heap->lossy = 1;
    return block;
}

extern "C" __device__ __noinline__ void *__gpuvet_malloc(size_t size, GvHidden hidden) {
    return allocate(size, 0, hidden);
}

extern "C" __device__ __noinline__ void *__gpuvet_aligned_malloc(size_t size, size_t align,
                                                                 GvHidden hidden) {
    return allocate(size, align, hidden);
}

/* Whether an address without a record may still be that of a block. */
__device__ static bool may_be_unrecorded(GvState *state, uint64_t stamp, void *pointer) {
    bool are_all_known = !*(volatile uint32_t *)&state->heap.lossy &&
                         !((volatile GvChannel *)state->channel)->foreign;
    return !are_all_known && __isGlobal(pointer) &&
           table_find(state, stamp, (uint64_t)pointer).kind == PLACE_GAP;
}

/* A wrong free is reported, and not carried out. */
extern "C" __device__ __noinline__ void __gpuvet_free(void *pointer, GvHidden hidden) {
    if (!pointer)
        return;
    GvState *state = (GvState *)hidden.state;
    uint64_t lo = (uint64_t)pointer;
    Place block = heap_find(&state->heap, lo);
    if (block.kind == PLACE_GAP && may_be_unrecorded(state, hidden.stamp, pointer)) {
        free(pointer);
        return;
    }
    uint32_t fault = GV_FAULT_INVALID_FREE;
    if (block.kind != PLACE_GAP && block.bounds.lo == lo) {
        uint64_t size = block.bounds.hi - lo;
        volatile GvHeapBlock *record = record_of(&state->heap, level_of(size), lo);
        if (atomicCAS((Atomic64 *)&record->state, GV_HEAP_LIVE, GV_HEAP_FREED) == GV_HEAP_LIVE) {
            heap_check_canary(state, hidden.stamp, record);
            hold(&state->heap, lo, size);
            return;
        }
        fault = GV_FAULT_DOUBLE_FREE;
    }
    if (hidden.stamp >> GV_STAMP_INDEX_SHIFT & GV_STAMP_INDEX_MASK)
        report(state, hidden.stamp, site_of(hidden), lo,
               Verdict{fault, false, block.bounds, block.id, GV_HEAP});
}
