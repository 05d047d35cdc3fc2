/* Stream-ordered memory. A freed block waits in the quarantine with a mark of its free's place in
 * the stream, and goes back to its pool only behind that mark. */
#include "cuda/memory.h"

#include "base/settings.h"
#include "cuda/launch.h"
#include "cuda/spares.h"
#include "cuda/teardown.h"

enum { LINGERING_PAUSES = 5000 };

/* Blocks that are to go back, but that a check on another stream may still read, or whose mark has
 * no event yet. */
static _Atomic(Held *) lingering;
/* A peer that imports a pointer from a pool gets the real base. */
static atomic_bool pools_are_shared;
static atomic_bool were_given_back;
/* Stands for the devices' current pools. Only their blocks are kept as spares. */
static _Atomic uint32_t lot = 1;

/* The free that this thread is in. */
static _Thread_local struct {
    const Context *context;
    CUstream stream;
    uint64_t stream_id;
} freeing;

void pools_created(const CUmemPoolProps *properties) {
    if (properties->handleTypes)
        pools_are_shared = true;
}

static CUresult give_back(CUdeviceptr block, CUstream stream) {
    were_given_back = true;
    return driver.cuMemFreeAsync(block, stream);
}

static void linger(Held *held) {
    held->next = lingering;
    while (!atomic_compare_exchange_weak(&lingering, &held->next, held))
        continue;
}

/* The stream that is freeing can use the block again soonest, but must not be made to wait. False
 * if it must linger. */
static bool return_to_pool(const Held *held) {
    Context *context = held->context;
    CUevent event = marks_event(context, held->mark);
    bool is_freeing = freeing.context == context;
    bool in_order = is_freeing && freeing.stream_id == held->stream_id;
    if (!in_order && !event)
        return false;
    Aside aside = driver_step_aside(context->handle);
    in_order = in_order || (is_freeing && !driver.cuEventQuery(event));
    bool is_busy = guard_is_busy(&held->freed.buffer, in_order ? freeing.stream_id : UINT64_MAX);
    if (!is_busy && !in_order)
        driver.cuStreamWaitEvent(context->stream, event, 0);
    if (!is_busy) {
        give_back(memory_block(&held->freed.buffer), in_order ? freeing.stream : context->stream);
        marks_drop(context, held->mark);
    }
    driver_step_back(aside);
    return !is_busy;
}

static void release(Held *held) {
    const Context *owner = held->freed.buffer.owner;
    bool is_gone = owner && !owner->serial;
    bool is_done = true;
    if (!is_gone && context_pin(held->context, held->serial)) {
        is_done = return_to_pool(held);
        context_unpin(held->context);
    } else if (held->freed.buffer.kind == OBJECT_STREAM_ORDERED) {
        Aside aside = driver_step_aside(NULL);
        driver.cuMemFree_v2(memory_block(&held->freed.buffer));
        driver_step_back(aside);
    }
    if (is_done)
        spares_delete(held);
    else
        linger(held);
}

static void release_all(Held *list) {
    for (Held *next; list; list = next) {
        next = list->next;
        release(list);
    }
}

static void release_lingering(void) {
    release_all(lingering ? atomic_exchange(&lingering, NULL) : NULL);
}

static void leave_quarantine(const Buffer *buffer, void *data) {
    Held *held = data;
    held->next = NULL;
    release_all(buffer->lot == lot && buffer->handle == held->context ? spares_keep(held) : held);
}

void pools_trim(void) {
    for (Context *context = context_first(); context; context = context->next) {
        if (context_pin(context, context->serial)) {
            marks_settle(context);
            context_unpin(context);
        }
    }
    release_lingering();
    release_all(spares_drain());
}

void pools_changing(void) {
    lot++;
    pools_trim();
}

/* For a block that does not go back to its pool. */
static void discard(Held *held) {
    if (!held)
        return;
    marks_drop(held->context, held->mark);
    spares_delete(held);
}

static bool take_spare(const Request *request, CUdeviceptr *address) {
    Context *context = request->lot && address ? context_of_stream(request->stream) : NULL;
    uint64_t stream_id = context ? context_stream_id(context, request->stream) : 0;
    Held *held = context ? spares_take(context->serial, stream_id, request->size) : NULL;
    if (!held)
        return false;
    if (held->freed.buffer.lot != request->lot || guard_is_busy(&held->freed.buffer, stream_id)) {
        release(held);
        return false;
    }
    Buffer buffer = held->freed.buffer;
    buffer.freed = false;
    buffer.died = buffer.free_stack = 0;
    *address = buffer.base;
    model_buffer_add(&buffer);
    guard_allocated_again(&buffer, stream_id, held->canaries);
    discard(held);
    return true;
}

static CUresult allocate(const Request *request, CUdeviceptr *block, uint64_t size) {
    return request->flags
               ? driver.cuMemAllocFromPoolAsync(block, size, request->pool, request->stream)
               : driver.cuMemAllocAsync(block, size, request->stream);
}

static CUresult allocate_in_stream(CUdeviceptr *address, size_t size, bool names_pool,
                                   CUmemoryPool pool, CUstream stream) {
    Request request = {OBJECT_STREAM_ORDERED,
                       size,
                       allocate,
                       names_pool,
                       pool,
                       stream,
                       pools_are_shared,
                       .lot = names_pool || pools_are_shared || !settings_check() ? 0 : lot};
    release_lingering();
    if (!driver_is_capturing(stream))
        return take_spare(&request, address) ? CUDA_SUCCESS : memory_allocate(&request, address);
    CUresult result = allocate(&request, address, size);
    if (!result)
        spans_add_graph_memory(*address, size);
    return result;
}

bool pools_were_given_back(void) {
    return were_given_back;
}

CUresult pools_alloc(CUdeviceptr *address, size_t size, CUstream stream) {
    return allocate_in_stream(address, size, false, NULL, stream);
}

CUresult pools_alloc_from(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream) {
    return allocate_in_stream(address, size, true, pool, stream);
}

static Held *mark_place(CUstream stream) {
    Context *context = context_of_stream(stream);
    Held *held = context && !driver_is_capturing(stream) ? spares_new() : NULL;
    if (!held)
        return NULL;
    held->context = context;
    held->serial = context->serial;
    held->stream_id = context_stream_id(context, stream);
    if (marks_set(context, stream, &held->mark))
        return held;
    spares_delete(held);
    return NULL;
}

static void hold(const Buffer *buffer, Held *held, CUstream stream) {
    launch_overtake(buffer, stream);
    held->canaries = guard_freed_in(buffer, held->context, stream, held->stream_id);
    freeing.context = held->context;
    freeing.stream = stream;
    freeing.stream_id = held->stream_id;
    release_lingering();
    held->freed.buffer = *buffer;
    quarantine_hold_in(&held->freed, leave_quarantine);
    freeing.context = NULL;
}

CUresult pools_free_as(const char *call, CUdeviceptr address, CUstream stream) {
    unsigned kinds = KIND_BIT(OBJECT_DEVICE) | KIND_BIT(OBJECT_STREAM_ORDERED);
    Buffer buffer;
    bool is_known = model_buffer_find(address, &buffer);
    if (is_known && (FOREIGN_KINDS & KIND_BIT(buffer.kind)))
        return memory_forwarded(call, address, &buffer, give_back(address, stream));
    bool is_live = is_known && memory_starts_at(&buffer, address);
    if (!settings_check())
        return memory_forwarded(call, address, is_live ? &buffer : NULL,
                                give_back(address, stream));
    Held *held = NULL;
    if (is_live)
        guard_fetch(&buffer);
    if (is_live && ((kinds | KIND_BIT(OBJECT_MANAGED)) & KIND_BIT(buffer.kind))) {
        held = kinds & KIND_BIT(buffer.kind) ? mark_place(stream) : NULL;
        if (!held)
            return memory_forwarded(call, address, &buffer,
                                    give_back(memory_block(&buffer), stream));
        if (buffer.kind != OBJECT_STREAM_ORDERED)
            table_freed_in_stream(address);
    }
    FreeVerdict verdict = lifetime_free(call, address, held ? kinds : 0, &buffer);
    if (verdict == FREE_DONE && held) {
        hold(&buffer, held, stream);
        return CUDA_SUCCESS;
    }
    discard(held);
    return verdict == FREE_UNKNOWN
               ? memory_forwarded(call, address, NULL, give_back(address, stream))
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult pools_free(CUdeviceptr address, CUstream stream) {
    return pools_free_as("cuMemFreeAsync", address, stream);
}

void pools_settle(void) {
    pools_trim();
    for (int i = 0; lingering && i < LINGERING_PAUSES; i++, teardown_pause())
        release_lingering();
    for (Context *context = context_first(); context; context = context->next) {
        if (!context_pin(context, context->serial))
            continue;
        Aside aside = driver_step_aside(context->handle);
        CUevent event;
        if (!driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING)) {
            if (!driver.cuEventRecord(event, context->stream) && !teardown_await(event))
                driver.cuEventSynchronize(event); /* which lets the pool shrink */
            driver.cuEventDestroy_v2(event);
        }
        driver_step_back(aside);
        context_unpin(context);
    }
}
