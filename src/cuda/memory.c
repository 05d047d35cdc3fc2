/* Allocations get red zones, which keep a pointer just outside a buffer from being taken for its
 * neighbour's. Freed blocks go to the quarantine. */
#include "cuda/memory.h"

#include "base/settings.h"
#include "cuda/guard/guard.h"
#include "cuda/hooks.h"
#include "cuda/teardown.h"
#include "cuda/trace/tracing.h"
#include "tools/quarantine.h"

#include <stdlib.h>

/* A zone is a power of two, and keeps what the driver promises of alignment. */
enum { SMALLEST_ZONE = 512, PAGE_ZONE = 4096, LARGEST_ZONE = 65536, ZONE_RATIO = 64 };

enum { MOST_ATTEMPTS = 4 };

/* A block that has left the quarantine. Freeing it waits for its context's work, so that is put off
 * until the program itself waits there: one thread may be driving two devices whose kernels wait
 * for each other. */
struct Overdue {
    Overdue *next;
    Buffer buffer;
    uint64_t serial;
};

/* Threads that hold blocks which are on their way back to the driver. */
static atomic_uint releasing;

/* Whether zones of this size on both sides keep all zones within some quarters of the budget. */
static bool is_affordable(uint64_t zone, uint64_t quarters) {
    return !settings.zone_budget ||
           guard_zone_bytes() + 2 * zone <= settings.zone_budget / 4 * quarters;
}

static bool may_have_zones(uint64_t zone) {
    if (!settings_check())
        return false;
    if (!is_affordable(zone, 4))
        model_note(NOTE_INFO, 1, "a buffer has no red zones, since --zone-budget is used up");
    return is_affordable(zone, 4);
}

/* The deep level takes an access outside all blocks for one to the driver's own memory. */
static uint64_t zone_for(const Request *request) {
    bool is_paged = request->kind == OBJECT_PINNED || request->kind == OBJECT_MANAGED;
    uint64_t zone = is_paged ? PAGE_ZONE : SMALLEST_ZONE;
    uint64_t wanted = MAX(request->size / ZONE_RATIO, settings.mode == MODE_DEEP ? PAGE_ZONE : 0);
    while (zone * 2 <= MIN(wanted, LARGEST_ZONE) && is_affordable(zone * 2, 3))
        zone *= 2;
    while (zone < settings.padding)
        zone *= 2;
    return may_have_zones(zone) ? zone : 0;
}

static void add(Buffer buffer, Context *context, CUstream stream) {
    buffer.owner = buffer.kind == OBJECT_STREAM_ORDERED ? NULL : context;
    buffer.handle = context;
    model_buffer_add(&buffer);
    if (settings_trace())
        tracing_allocated(&buffer, context, stream);
    else if (buffer.kind == OBJECT_STREAM_ORDERED && context && settings_check())
        guard_allocated(&buffer, stream, !pools_were_given_back());
}

CUresult memory_allocate(const Request *request, CUdeviceptr *address) {
    Context *context = request->kind == OBJECT_STREAM_ORDERED ? context_of_stream(request->stream)
                                                              : context_current();
    if (!address || !request->size || request->size > INT64_MAX)
        return request->allocate(request, address, request->size);
    Buffer buffer = {.size = request->size,
                     .back = zone_for(request),
                     .lot = request->lot,
                     .kind = request->kind};
    buffer.front = settings.no_front_zones || request->keeps_base ? 0 : buffer.back;
    CUdeviceptr block;
    CUresult result =
        WITH_ROOM(request->allocate(request, &block, buffer.front + buffer.size + buffer.back));
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) {
        buffer.front = buffer.back = 0;
        result = request->allocate(request, address, buffer.size);
        block = result ? 0 : *address;
    }
    if (result)
        return result;
    *address = buffer.base = block + buffer.front;
    add(buffer, context, request->stream);
    return result;
}

static CUresult allocate_plainly(const Request *request, CUdeviceptr *block, uint64_t size) {
    if (request->kind == OBJECT_PINNED)
        return driver.cuMemHostAlloc((void **)block, size, request->flags);
    return request->kind == OBJECT_MANAGED ? driver.cuMemAllocManaged(block, size, request->flags)
                                           : driver.cuMemAlloc_v2(block, size);
}

CUresult memory_alloc(CUdeviceptr *address, size_t size) {
    return memory_allocate(&(Request){OBJECT_DEVICE, size, allocate_plainly, .flags = 0}, address);
}

CUresult memory_alloc_managed(CUdeviceptr *address, size_t size, unsigned flags) {
    return memory_allocate(&(Request){OBJECT_MANAGED, size, allocate_plainly, .flags = flags},
                           address);
}

CUresult memory_alloc_pinned(void **address, size_t size, unsigned flags) {
    return memory_allocate(&(Request){OBJECT_PINNED, size, allocate_plainly, .flags = flags},
                           (CUdeviceptr *)address);
}

/* The driver picks the pitch, so the zones are rows: one each, unless --padding takes more. */
CUresult memory_alloc_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                              unsigned element) {
    Context *context = context_current();
    size_t row = round_up(MAX(width, 1), SMALLEST_ZONE), back = 0;
    if (height && height < UINT32_MAX && width < INT32_MAX &&
        may_have_zones(MAX(row, settings.padding)))
        back = round_up(MAX(settings.padding, 1), row) / row;
    size_t front = back && !settings.no_front_zones;
    CUresult result =
        WITH_ROOM(driver.cuMemAllocPitch_v2(address, pitch, width, front + height + back, element));
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) {
        front = back = 0;
        result = driver.cuMemAllocPitch_v2(address, pitch, width, height, element);
    }
    if (result || !*address)
        return result;
    *address += front * *pitch;
    add((Buffer){.base = *address,
                 .size = *pitch * height,
                 .front = front * *pitch,
                 .back = back * *pitch,
                 .kind = OBJECT_DEVICE},
        context, NULL);
    return result;
}

bool memory_find(uint64_t address, Buffer *out) {
    return model_buffer_find(address, out) && memory_starts_at(out, address);
}

/* Another thread may have been given the address, and so have pushed the buffer out already. */
void memory_drop(uint64_t id) {
    if (!model_buffer_free(id, NULL))
        model_object_release(id);
    model_buffer_forget(id);
}

static CUresult free_block(const Buffer *buffer) {
    uint64_t block = memory_block(buffer);
    return buffer->kind == OBJECT_PINNED ? driver.cuMemFreeHost((void *)block)
                                         : driver.cuMemFree_v2(block);
}

static uint64_t device_bytes(const Buffer *buffer) {
    return buffer->kind == OBJECT_DEVICE ? buffer->front + buffer->size + buffer->back : 0;
}

static void give_back(const Buffer *buffer, uint64_t serial) {
    Context *context = buffer->owner;
    if (!context_pin(context, serial))
        return;
    guard_await_submitted(buffer);
    Aside aside = driver_step_aside(context->handle);
    free_block(buffer);
    driver_step_back(aside);
    context->held_bytes -= device_bytes(buffer);
    context_unpin(context);
}

static void make_overdue(const Buffer *buffer, void *serial) {
    Context *context = buffer->owner;
    Overdue *block = malloc(sizeof *block);
    if (!block) {
        give_back(buffer, (uint64_t)serial);
        return;
    }
    *block = (Overdue){context->overdue, *buffer, (uint64_t)serial};
    while (!atomic_compare_exchange_weak(&context->overdue, &block->next, block))
        continue;
}

static bool give_back_overdue(Context *context) {
    Overdue *block = atomic_exchange(&context->overdue, NULL);
    bool any = block != NULL;
    for (Overdue *next; block; block = next) {
        next = block->next;
        give_back(&block->buffer, block->serial);
        free(block);
    }
    return any;
}

static void hold(const Buffer *buffer) {
    Context *context = buffer->owner;
    context->held_bytes += device_bytes(buffer);
    guard_freed(buffer);
    releasing++;
    quarantine_hold(buffer, make_overdue, (void *)context->serial);
    give_back_overdue(context);
    releasing--;
}

void memory_release_context(Context *context) {
    releasing++;
    quarantine_flush(context);
    give_back_overdue(context);
    releasing--;
}

/* The first attempt is always repeated, since another thread may have made room meanwhile. Other
 * devices are waited for only when the current one's blocks were not enough. */
bool memory_make_room(unsigned earlier_attempts) {
    if (earlier_attempts + 1 >= MOST_ATTEMPTS)
        return false;
    CUdevice device = 0;
    driver.cuCtxGetDevice(&device);
    releasing++;
    bool any = quarantine_flush(NULL);
    for (Context *context = context_first(); context; context = context->next)
        if (earlier_attempts || context->device == device)
            any |= give_back_overdue(context);
    /* A pool's blocks may have left the quarantine a moment ago, in any thread. */
    if (any || !earlier_attempts)
        pools_settle();
    releasing--;
    teardown_await_zero(&releasing);
    return any || !earlier_attempts;
}

/* A free waits for running work, and is refused during some captures. Freeing a byte of our own
 * does just the same; cuCtxSynchronize would break any capture. False if no byte can be had. */
static bool memory_wait(const Context *context, CUresult *result) {
    CUdeviceptr byte;
    Aside aside = driver_step_aside(context->handle);
    bool allocated = !driver.cuMemAlloc_v2(&byte, 1);
    driver_step_back(aside);
    if (allocated)
        *result = driver.cuMemFree_v2(byte);
    return allocated;
}

bool memory_is_unlaunched(uint64_t address, CUresult result) {
    Buffer buffer;
    return result == CUDA_ERROR_INVALID_VALUE && model_buffer_find(address, &buffer) &&
           buffer.kind == OBJECT_GRAPH && getenv("GPUVET_UNLAUNCHED_GRAPH_MEMORY");
}

CUresult memory_forwarded(const char *call, uint64_t address, const Buffer *buffer,
                          CUresult result) {
    if (memory_is_unlaunched(address, result))
        return CUDA_SUCCESS;
    if ((!result || result == CUDA_ERROR_DEINITIALIZED) && buffer && buffer->kind != OBJECT_GRAPH)
        memory_drop(buffer->id);
    if (result != CUDA_ERROR_INVALID_VALUE || buffer)
        return hooks_finish(call, result);
    lifetime_free_failed(call, address);
    return result;
}

/* Graphs share addresses, so a free may name the middle of one of their buffers. */
static CUresult free_as(const char *call, Buffer unknown, unsigned kinds) {
    uint64_t address = unknown.base;
    Buffer buffer;
    bool is_known = model_buffer_find(address, &buffer);
    bool is_live = is_known && memory_starts_at(&buffer, address);
    if (is_known && (kinds & FOREIGN_KINDS & KIND_BIT(buffer.kind)))
        return memory_forwarded(call, address, &buffer, free_block(&unknown));
    if (!settings_check())
        return memory_forwarded(call, address, is_live ? &buffer : NULL, free_block(&unknown));
    if (is_live && (kinds & KIND_BIT(buffer.kind))) {
        CUresult waited = CUDA_SUCCESS;
        if (!buffer.owner || !memory_wait(buffer.owner, &waited)) {
            Context *context = context_known(NULL);
            if (buffer.kind != OBJECT_STREAM_ORDERED || !context)
                return memory_forwarded(call, address, &buffer, free_block(&buffer));
            return pools_free_as(call, address, context->stream);
        }
        if (hooks_finish(call, waited))
            return waited;
    }
    FreeVerdict verdict = lifetime_free(call, address, kinds, &buffer);
    if (verdict == FREE_UNKNOWN)
        return memory_forwarded(call, address, NULL, free_block(&unknown));
    if (verdict == FREE_REFUSED)
        return CUDA_ERROR_INVALID_VALUE;
    hold(&buffer);
    return CUDA_SUCCESS;
}

CUresult memory_free(CUdeviceptr address) {
    return free_as("cuMemFree", (Buffer){.base = address, .kind = OBJECT_DEVICE},
                   KIND_BIT(OBJECT_DEVICE) | KIND_BIT(OBJECT_MANAGED) |
                       KIND_BIT(OBJECT_STREAM_ORDERED) | FOREIGN_KINDS);
}

CUresult memory_free_pinned(void *address) {
    return free_as("cuMemFreeHost", (Buffer){.base = (uint64_t)address, .kind = OBJECT_PINNED},
                   KIND_BIT(OBJECT_PINNED));
}
