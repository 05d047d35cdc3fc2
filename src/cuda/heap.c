/* Sizes the device heap and its records, and reads the records for leaks. */
#include "cuda/heap.h"

#include "base/map.h"
#include "base/settings.h"
#include "cuda/memory.h"
#include "cuda/reports.h"

enum {
    GROWTH = 3, /* the smallest blocks take four times the room with their red zones */
    HELD_BYTES = 12 << 20,
    MOST_GRANULES = 1 << 22,
    FEWEST_GRANULES = 8,
    READ_AT_ONCE = 1 << 16,
    SWEEP_BLOCKS = 256,
    SWEEP_THREADS = 64,
};

static CUdeviceptr field_of(const Context *context, size_t offset) {
    return context->state + offsetof(GvState, heap) + offset;
}

/* The driver refuses once the heap is in use, and blocks then do without zones sooner. */
static size_t raise_limit(size_t asked) {
    size_t extra = GROWTH * asked;
    if (settings.zone_budget)
        extra = MIN(extra, settings.zone_budget / 2);
    size_t wanted = asked + extra + HELD_BYTES;
    return WITH_ROOM(driver.cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, wanted)) ? asked : wanted;
}

/* Returns the number of records. */
static uint32_t lay_out(size_t heap_size, GvHeapLayout *out) {
    uint32_t count = 0;
    for (unsigned level = 0; level < GV_HEAP_LEVELS; level++) {
        uint32_t granules = FEWEST_GRANULES;
        while (granules < MOST_GRANULES && granules <= heap_size >> GV_HEAP_GRANULE_SHIFT(level))
            granules *= 2;
        out->first[level] = count;
        out->mask[level] = granules - 1;
        count += granules;
    }
    return count;
}

/* A limit can change only before the first block, so an earlier table is empty. It is not freed,
 * since a sweep may be reading it. */
static CUresult make_records(Context *context, size_t asked, size_t heap_size) {
    /* Of the room that was added, the queues take what the red zones of a full heap leave. */
    size_t added = heap_size - asked;
    GvHeapLayout layout = {.budget =
                               added > HELD_BYTES ? HELD_BYTES + (added - HELD_BYTES) / GROWTH : 0};
    uint32_t count = lay_out(heap_size, &layout);
    if (count <= context->heap_records)
        return CUDA_SUCCESS;
    size_t size = count * sizeof(GvHeapBlock) + GV_HEAP_PLACES * sizeof(uint64_t);
    CUdeviceptr table;
    CUresult result = WITH_ROOM(driver.cuMemAlloc_v2(&table, size));
    layout.records = table;
    layout.places = table + count * sizeof(GvHeapBlock);
    result = result ? result : driver.cuMemsetD8Async(table, 0, size, context->stream);
    result = result ? result
                    : context_copy(context, field_of(context, offsetof(GvHeap, layout)),
                                   (CUdeviceptr)&layout, sizeof layout);
    if (!result) {
        context->heap_table = table;
        context->heap_records = count;
    }
    return result;
}

void heap_prepare(Context *context) {
    context_lock_limits(context);
    Aside aside = driver_step_aside(context->handle);
    size_t asked;
    if (!context->asked_heap && !driver.cuCtxGetLimit(&asked, CU_LIMIT_MALLOC_HEAP_SIZE)) {
        context->asked_heap = asked;
        if (make_records(context, asked, raise_limit(asked)))
            model_note(NOTE_UNCHECKED, 1, "there is no room for the records of the device heap");
    }
    driver_step_back(aside);
    context_unlock_limits(context);
}

void heap_sweep(const Context *context, CUkernel kernel, CUstream stream, uint64_t launch) {
    CUdeviceptr state = context->state;
    uint32_t count = context->heap_records;
    uint64_t stamp = launch << GV_STAMP_INDEX_SHIFT;
    driver.cuLaunchKernel((CUfunction)kernel, SWEEP_BLOCKS, 1, 1, SWEEP_THREADS, 1, 1, 0, stream,
                          (void *[]){&state, &count, &stamp}, NULL);
}

typedef struct {
    uint64_t blocks, bytes;
} Total;

/* False if memory ran out. */
static bool add_up(void *totals, const GvHeapBlock *record) {
    Total *total = map_get(totals, record->site);
    if (!total && (total = calloc(1, sizeof *total)) && !map_put(totals, record->site, total)) {
        free(total);
        return false;
    }
    if (total)
        *total = (Total){total->blocks + 1, total->bytes + record->size};
    return total != NULL;
}

bool heap_visit(Context *context, bool (*visit)(void *, const GvHeapBlock *), void *data) {
    GvHeapBlock *some = malloc(READ_AT_ONCE * sizeof *some);
    bool is_read = some != NULL;
    for (uint32_t first = 0; is_read && first < context->heap_records; first += READ_AT_ONCE) {
        uint32_t count = MIN(READ_AT_ONCE, context->heap_records - first);
        is_read = !context_copy(context, (CUdeviceptr)some,
                                context->heap_table + first * sizeof *some, count * sizeof *some);
        for (uint32_t i = 0; is_read && i < count; i++)
            is_read = some[i].state != GV_HEAP_LIVE || visit(data, &some[i]);
    }
    free(some);
    return is_read;
}

void heap_count_leaks(Context *context) {
    if (!context->heap_records || context->is_heap_counted)
        return;
    context->is_heap_counted = true;
    uint32_t lossy = 0;
    context_copy(context, (CUdeviceptr)&lossy, field_of(context, offsetof(GvHeap, lossy)),
                 sizeof lossy);
    if (lossy)
        model_note(NOTE_UNCHECKED, 1,
                   "some blocks of the device heap were not checked, for lack of room");
    Map totals = {0};
    if (!heap_visit(context, add_up, &totals))
        model_note(NOTE_LOSS, 1, "the device heap could not be searched for leaks");
    if (totals.count && __atomic_load_n(&context->channel->foreign, __ATOMIC_RELAXED))
        model_note(NOTE_INFO, 1,
                   "a block of the device heap shows as a leak if a kernel without inline checks "
                   "freed it");
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&totals, &cursor));) {
        const Total *total = slot->value;
        reports_heap_leak(slot->key, total->blocks, total->bytes);
        free(slot->value);
    }
    map_free(&totals);
}
