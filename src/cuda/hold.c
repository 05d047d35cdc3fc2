/* Finds the pointers in CUDA's buffers for a snapshot, in place where a kernel can reach them. */
#include "cuda/hold.h"

#include "base/clock.h"
#include "cuda/heap.h"
#include "cuda/teardown.h"

/* In words. */
enum { ROOM = 1 << 20, LARGEST_LAUNCH = 1 << 27, LARGEST_ROUND = 1 << 30, NEAR = 512, LANES = 32 };

extern const char scan_image[];

typedef VEC(ScanRange) Spans;

typedef struct {
    Hold *hold;
    Context *context;

    ScanSieve sieve;
    ScanPair *pairs;
} Sifter;

void hold_set_up(Context *context) {
    CUmodule module;
    if (settings.holds && !driver.cuModuleLoadData(&module, scan_image))
        driver.cuModuleGetFunction(&context->sieve, module, "gpuvet_sieve");
}

static CUresult launch(Sifter *sifter, uint64_t address, uint64_t count) {
    ScanSieve job = sifter->sieve;
    job.words = job.address = address;
    job.count = count;
    unsigned blocks =
        (unsigned)((count / SCAN_WORDS_EACH + LANES + SCAN_THREADS - 1) / SCAN_THREADS);
    return driver.cuLaunchKernel(sifter->context->sieve, blocks, 1, 1, SCAN_THREADS, 1, 1, 0,
                                 sifter->context->stream, (void *[]){&job}, NULL);
}

/* A span of the device heap has gaps between its blocks. */
static void keep_pairs(Sifter *sifter, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (snapshot_buffer_at(&sifter->hold->snapshot, sifter->pairs[i].location))
            sifter->pairs[kept++] = sifter->pairs[i];
    hold_add_pairs(sifter->hold, sifter->pairs, kept);
}

/* A round takes as many words as are likely to give pointers that fit. If they do not, it is done
 * again with fewer. */
static CUresult sift_spans(Sifter *sifter, const Spans *spans) {
    Context *context = sifter->context;
    CUresult result = CUDA_SUCCESS;
    uint64_t address = 0, wanted = LARGEST_ROUND;
    for (size_t next = 0; !result && next < spans->count;) {
        size_t span = next;
        uint64_t at = address, words = 0, found = 0;
        result = driver.cuMemsetD8Async(sifter->sieve.found, 0, sizeof found, context->stream);
        for (uint64_t count; !result && span < spans->count && words < wanted; words += count) {
            at = MAX(at, round_up(spans->items[span].start, sizeof at));
            count = MIN(MIN((MAX(spans->items[span].end, at) - at) / sizeof at, LARGEST_LAUNCH),
                        wanted - words);
            result = count ? launch(sifter, at, count) : result;
            at += count * sizeof at;
            span += at + sizeof at > spans->items[span].end;
        }
        result =
            result ? result
                   : context_copy(context, (CUdeviceptr)&found, sifter->sieve.found, sizeof found);
        wanted =
            (uint64_t)MIN(MAX((double)words / (double)(found + 1) * ROOM / 2, ROOM), LARGEST_ROUND);
        if (result || found > ROOM)
            continue;
        result = found ? context_copy(context, (CUdeviceptr)sifter->pairs, sifter->sieve.out,
                                      found * sizeof(ScanPair))
                       : result;
        keep_pairs(sifter, result ? 0 : found);
        next = span;
        address = at;
    }
    return result;
}

static CUresult sift_in_place(Hold *hold, Context *context, const Spans *spans) {
    Snapshot *snapshot = &hold->snapshot;
    const ScanRange *ranges = snapshot->ranges.items;
    size_t count = snapshot->ranges.count;
    Sifter sifter = {hold, context, .pairs = malloc(ROOM * sizeof(ScanPair))};
    CUdeviceptr memory = 0;
    CUresult result = !context->sieve ? CUDA_ERROR_NO_BINARY_FOR_GPU
                      : sifter.pairs && count
                          ? driver.cuMemAlloc_v2(&memory, (ROOM + 1 + count) * sizeof(ScanPair))
                          : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result) {
        sifter.sieve = (ScanSieve){.ranges = memory + (ROOM + 1) * sizeof(ScanPair),
                                   .lowest = ranges->start,
                                   .highest = ranges[count - 1].end,
                                   .out = memory,
                                   .room = ROOM,
                                   .found = memory + ROOM * sizeof(ScanPair),
                                   .range_count = (uint32_t)count,
                                   .alignment = sizeof(uint64_t)};
        result =
            context_copy(context, sifter.sieve.ranges, (CUdeviceptr)ranges, count * sizeof *ranges);
        uint64_t start = clock_ns();
        result = result ? result : sift_spans(&sifter, spans);
        snapshot->facts.sifting_time += clock_ns() - start;
        driver.cuMemFree_v2(memory);
    }

    free(sifter.pairs);
    return result;
}

static bool add_heap_block(void *hold, const GvHeapBlock *block) {
    Snapshot *snapshot = &((Hold *)hold)->snapshot;
    snapshot_add(snapshot, buffers,
                 (SnapshotBuffer){block->lo, block->size, 0, OBJECT_HEAP, BUFFER_IS_SIFTED});
    snapshot_add(snapshot, ranges, (ScanRange){block->lo, block->lo + block->size});
    return !snapshot->failed;
}

/* The driver would take an address that it does not know for the host's, and read it. */
static bool is_known(uint64_t address) {
    uint64_t type;
    return !driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
}

static bool copy(void *context, void *to, uint64_t from, size_t size) {
    return is_known(from) && is_known(from + size - 1) &&
           !context_copy(context, (CUdeviceptr)to, from, size);
}

/* A kernel that strayed into memory which its device may not use would end the program's context.
 */
static bool is_in_reach(const Buffer *buffer) {
    CUdeviceptr address = 0;
    return (buffer->kind == OBJECT_DEVICE || buffer->kind == OBJECT_MANAGED ||
            buffer->kind == OBJECT_STREAM_ORDERED) &&
           !driver.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                         buffer->base) &&
           address == buffer->base;
}

static bool add_heap(Hold *hold, Context *context, Spans *spans) {
    Snapshot *snapshot = &hold->snapshot;
    size_t first = snapshot->buffers.count;
    bool is_good = heap_visit(context, add_heap_block, hold);
    for (size_t i = first; is_good && i < snapshot->buffers.count; i++)
        is_good = vec_push(spans, snapshot_buffer_range(&snapshot->buffers.items[i]));
    snapshot_settle(snapshot);
    spans->count = snapshot_settle_ranges(spans->items, spans->count);
    size_t kept = 0;
    VEC_EACH (span, spans) {
        if (kept && span->start - spans->items[kept - 1].end < NEAR * sizeof(uint64_t))
            spans->items[kept - 1].end = span->end;
        else
            spans->items[kept++] = *span;
    }
    spans->count = kept;
    return is_good;
}

/* Registered memory is the host's. A graph's own allocation may have no memory behind it. */
static bool is_of(const Buffer *buffer, const Context *context, bool is_first) {
    const void *owner = buffer->owner ? buffer->owner : buffer->handle;
    return buffer->kind < OBJECT_CL_BUFFER && buffer->kind != OBJECT_REGISTERED &&
           buffer->kind != OBJECT_GRAPH && (owner ? owner == context : is_first);
}

static CUresult gather_context(Hold *hold, Context *context, const Buffer *live, size_t count,
                               bool is_first) {
    CUevent event = NULL;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    result = result ? result : driver.cuCtxRecordEvent(context->handle, event);
    result = result ? result : teardown_await(event);
    if (event)
        driver.cuEventDestroy_v2(event);
    Spans spans = {0};
    result = result || add_heap(hold, context, &spans) ? result : CUDA_ERROR_OUT_OF_MEMORY;
    size_t missed = 0;
    for (const Buffer *buffer = live; !result && buffer < live + count; buffer++) {
        if (!is_of(buffer, context, is_first))
            continue;
        if (!context->sieve || !is_in_reach(buffer) ||
            !vec_push(&spans, (ScanRange){buffer->base, buffer->base + buffer->size})) {
            missed += !hold_sift_copy(hold, buffer, copy, context);
            continue;
        }
        hold_mark_sifted(hold, buffer->base);
        hold->snapshot.facts.sifted_bytes += buffer->size;
    }
    if (!result && spans.count) {
        spans.count = snapshot_settle_ranges(spans.items, spans.count);
        result = sift_in_place(hold, context, &spans);
    }
    if (missed)
        snapshot_add_note(&hold->snapshot, "%zu of CUDA's buffers could not be read", missed);
    vec_free(&spans);
    return result;
}

static void gather(Hold *hold, const Buffer *live, size_t count) {
    bool is_first = true;
    for (Context *context = context_first(); context; context = context->next) {
        if (context->closers || !context_pin(context, context->serial))
            continue;
        snapshot_add(&hold->snapshot, handles, (uintptr_t)context->handle);
        hold_hide(hold, context->table, context->table ? sizeof *context->table : 0);
        hold_hide(hold, context->channel, sizeof *context->channel);
        hold_hide(hold, context, sizeof *context);
        Aside aside = driver_step_aside(context->handle);
        CUresult result = gather_context(hold, context, live, count, is_first);
        driver_step_back(aside);
        context_unpin(context);
        is_first = false;
        if (result)
            snapshot_add_note(&hold->snapshot, "the pointers in a device's memory are missing: %s",
                              result == CUDA_ERROR_NOT_READY ? "a kernel was still running"
                                                             : driver_error_name(result));
    }
}

const HoldFront cuda_hold = {.gather = gather};
