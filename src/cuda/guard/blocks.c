/* Follows the model's buffers that have red zones, and makes the tasks for one of them. */
#include "cuda/guard/state.h"

#include "base/slab.h"
#include "cuda/teardown.h"

#include <pthread.h>

enum { POISONED_AT_ONCE = 64, OVERLAPPING_MAJOR = 9 };

Latch guard_lock;
static Slab blocks;
static atomic_size_t gone_count; /* of blocks that are still pinned */
static atomic_bool expected;
static _Atomic uint64_t zone_bytes;

uint64_t guard_stream_id(const Context *context, CUstream stream) {
    return context_stream_id(context, stream) + 1;
}

void guard_expect(void) {
    if (!expected)
        expected = true;
}

bool guard_is_expected(void) {
    return expected;
}

uint64_t guard_zone_bytes(void) {
    return zone_bytes;
}

void guard_fetch(const Buffer *buffer) {
    fetch_ahead(buffer->attachment, sizeof(Block));
}

static void delete (Block *block) {
    link_remove(&block->link);
    block->id = 0;
    slab_give(&blocks, block);
}

void blocks_drop(Block *block) {
    gone_count--;
    delete (block);
}

static bool has_zones(const Buffer *buffer) {
    return buffer->back && buffer->kind < OBJECT_IMPORTED;
}

/* The CPU must not touch managed memory while a kernel runs, unless the device allows both. */
static Block *add(const Buffer *buffer) {
    Context *context = buffer->handle;
    Guarding *guarding = context ? context->guarding : NULL;
    bool is_managed = buffer->kind == OBJECT_MANAGED;
    if (!guarding || (is_managed && !guarding->takes_managed))
        return NULL;
    Block *block = slab_take(&blocks, sizeof *block);
    if (!block)
        return NULL;
    *block = (Block){.id = buffer->id,
                     .base = buffer->base,
                     .size = buffer->size,
                     .context = context,
                     .key = guard_key(),
                     .home = buffer->kind == OBJECT_STREAM_ORDERED ? SEVERAL_STREAMS : 0,
                     .is_managed = is_managed};
    for (int side = 0; side < GUARD_SIDES; side++)
        block->canary_bytes[side] = (uint32_t)blocks_canary_bytes(buffer, side);
    link_clear(&block->link);
    link_append(block->home ? &guarding->armed : &guarding->fresh, &block->link);
    guarding->block_count++;
    return block;
}

static void *attach(const Buffer *buffer) {
    if (!has_zones(buffer))
        return NULL;
    latch_hold(&guard_lock);
    Block *block = add(buffer);
    latch_give(&guard_lock);
    return block;
}

static void let_go(Block *block) {
    Guarding *guarding = block->context->guarding;
    guarding->block_count--;
    block->is_gone = true;
    if (block->pins) {
        gone_count++;
        link_append(&guarding->gone, &block->link);
    } else {
        delete (block);
    }
}

static void listen(BufferEvent event, const Buffer *buffer) {
    if (!has_zones(buffer))
        return;
    /* Listeners take turns. */
    uint64_t change = (event == BUFFER_ADDED ? 1 : -1) * (buffer->front + buffer->back);
    if (event != BUFFER_FREED)
        atomic_store_explicit(&zone_bytes, zone_bytes + change, memory_order_relaxed);
    if (event == BUFFER_ADDED)
        return;
    latch_hold(&guard_lock);
    Block *block = blocks_of(buffer);
    if (block && event == BUFFER_FREED)
        block->is_freed = true;
    else if (block)
        let_go(block);
    latch_give(&guard_lock);
}

static void start_listening(void) {
    model_buffer_listen(listen);
    model_buffer_attach_with(attach);
}

static int attribute_of(const Context *context, CUdevice_attribute which) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, context->device);
    return value;
}

void guard_set_up(Context *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_listening);
    Guarding *guarding = calloc(1, sizeof *guarding);
    int lowest = 0;
    int highest = 0;
    driver.cuCtxGetStreamPriorityRange(&lowest, &highest);
    if (!guarding || !jobs_load(guarding) ||
        driver.cuStreamCreateWithPriority(&guarding->sweep_stream, CU_STREAM_NON_BLOCKING,
                                          highest)) {
        free(guarding);
        return;
    }
    guarding->can_overlap =
        attribute_of(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= OVERLAPPING_MAJOR;
    guarding->takes_managed = attribute_of(context, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    Link *lists[] = {&guarding->fresh, &guarding->armed, &guarding->unpoisoned, &guarding->gone,
                     &guarding->pending};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        link_clear(lists[i]);
    context->guarding = guarding;
}

static void forget_all(Guarding *guarding) {
    Link *lists[] = {&guarding->fresh, &guarding->armed, &guarding->unpoisoned, &guarding->gone};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (Block *block; (block = link_block(lists[i], lists[i]->next));)
            (block->is_gone ? blocks_drop : delete)(block);
    jobs_forget(guarding);
    free(guarding);
}

/* Stream-ordered buffers outlive their context, and go on without a guard. */
void guard_forget(Context *context) {
    latch_hold(&guard_lock);
    if (context->guarding)
        forget_all(context->guarding);
    context->guarding = NULL;
    latch_give(&guard_lock);
}

/* The back zone's flag follows the front zone's. */
void blocks_arm(Batch *batch, Block *block) {
    if (!jobs_reserve(batch, GUARD_SIDES))
        return;
    block->armed = jobs_add_fill(batch, block, blocks_zone(block, GUARD_FRONT));
    jobs_add_fill(batch, block, blocks_zone(block, GUARD_BACK));
    block->is_armed = true;
    block->armed_in = batch->stream;
    if (!block->is_past_free)
        link_append(&batch->context->guarding->armed, &block->link);
}

static bool zones_are_there(Block *block) {
    GvGate front = block->armed, back = {front.flag + 1, front.serial};
    if (front.flag && jobs_is_open(block->context, &front) && jobs_is_open(block->context, &back))
        block->armed.flag = 0;
    return block->is_armed && !block->armed.flag;
}

bool blocks_is_armed_for(Block *block, uint64_t stream) {
    return zones_are_there(block) || (block->is_armed && block->armed_in == stream);
}

static Stretch poison_of(const Block *block) {
    return (Stretch){block->base, MIN(block->size, POISON_BYTES)};
}

void blocks_check(Batch *batch, Block *block, enum GvTaskKind kind, uint64_t launch) {
    bool are_there = zones_are_there(block);
    for (int side = !block->canary_bytes[GUARD_FRONT]; block->is_armed && side < GUARD_SIDES;
         side++) {
        GvGate gate = {are_there ? 0 : block->armed.flag + (uint32_t)side, block->armed.serial};
        jobs_add(batch, block, blocks_zone(block, side), kind, launch, gate);
    }
    if (!block->is_poisoned || kind != GV_TASK_LATE)
        return;
    jobs_is_open(block->context, &block->poisoned);
    jobs_add(batch, block, poison_of(block), kind, launch, block->poisoned);
}

static void poison(Batch *batch, Block *block) {
    block->poisoned = jobs_add_fill(batch, block, poison_of(block));
    block->is_poisoned = block->poisoned.flag;
    link_append(&batch->context->guarding->armed, &block->link);
}

/* A block that the launch is given has tasks of its own there, which poison would erase. */
void blocks_poison_some(Batch *batch, Batch *in_stream, uint64_t launch) {
    Link *list = &batch->context->guarding->unpoisoned;
    const Link *last = list->previous;
    for (int i = 0; i < POISONED_AT_ONCE && list->next != list; i++) {
        Block *block = (Block *)list->next;
        bool may_wait = in_stream != batch && block->freed_in;
        if ((block->freed_in && block->freed_in != batch->stream) ||
            (may_wait && block->last_launch == launch))
            link_append(list, &block->link);
        else
            poison(may_wait ? in_stream : batch, block);
        if (&block->link == last)
            return;
    }
}

/* Only its own stream knows when a stream-ordered block's earlier user has ended. */
void guard_allocated(const Buffer *buffer, CUstream stream, bool is_unused) {
    Batch batch = {buffer->handle, guard_stream_id(buffer->handle, stream), .failed = false};
    latch_hold(&guard_lock);
    Block *block = blocks_of(buffer);
    if (block)
        block->home = is_unused ? 0 : batch.stream;
    if (block && is_unused)
        link_append(&block->context->guarding->fresh, &block->link);
    if (block && expected) {
        jobs_retire(block->context, false);
        blocks_arm(&batch, block);
        blocks_poison_some(&batch, &batch, 0);
    }
    latch_give(&guard_lock);
    jobs_submit(&batch, stream, false);
}

/* If they are not written, the buffer's first launch sees to that. */
void guard_allocated_again(const Buffer *buffer, uint64_t stream_id, Canaries canaries) {
    latch_hold(&guard_lock);
    Block *block = blocks_of(buffer);
    if (block)
        block->home = stream_id + 1;
    if (block && canaries.are_written) {
        block->is_armed = true;
        block->key = canaries.key;
        block->armed = canaries.gate;
        block->armed_in = block->home;
    }
    latch_give(&guard_lock);
}

/* Poison waits for the next job in its stream, which saves a launch. */
static void place_free(Block *block, uint64_t stream) {
    block->is_past_free = true;
    block->freed_in = stream;
    link_append(&block->context->guarding->unpoisoned, &block->link);
}

/* But a launch that is still pending on another stream may be overtaken, and must meet poison. */
Canaries guard_freed_in(const Buffer *buffer, Context *context, CUstream stream,
                        uint64_t stream_id) {
    Batch batch = {context, stream_id + 1, .failed = false};
    latch_hold(&guard_lock);
    Block *block = blocks_of(buffer);
    Canaries canaries = {0};
    if (block && block->context == batch.context) {
        bool are_written = blocks_is_armed_for(block, batch.stream);
        canaries = (Canaries){are_written, block->key, block->armed};
        place_free(block, batch.stream);
        if (block->last_launch && block->used_in != batch.stream && block->pins) {
            block->raced_launch = block->last_launch;
            poison(&batch, block);
        }
    }
    latch_give(&guard_lock);
    jobs_submit(&batch, stream, false);
    return canaries;
}

/* The block may go back to the driver at once, with damage that no check has seen. */
void guard_freed(const Buffer *buffer) {
    Context *context = buffer->handle;
    if (!context || !context_pin(context, context->serial))
        return;
    Batch batch = {context, SEVERAL_STREAMS, .failed = false};
    latch_hold(&guard_lock);
    Block *block = blocks_of(buffer);
    if (block) {
        place_free(block, 0);
        if (block->last_launch < context->guarding->latest_launch)
            blocks_check(&batch, block, GV_TASK_LATE, context->guarding->latest_launch);
    }
    latch_give(&guard_lock);
    if (batch.first) {
        Aside aside = driver_step_aside(context->handle);
        jobs_submit(&batch, context->guarding->sweep_stream, false);
        driver_step_back(aside);
    }
    context_unpin(context);
}

bool guard_is_busy(const Buffer *forgotten, uint64_t stream_id) {
    if (!gone_count)
        return false;
    latch_hold(&guard_lock);
    const Block *block = blocks_of(forgotten);
    if (block && (block->unsubmitted || block->pinned_in != stream_id + 1)) {
        jobs_retire(block->context, false);
        block = blocks_of(forgotten);
    } else {
        block = NULL;
    }
    latch_give(&guard_lock);
    return block != NULL;
}

void guard_await_submitted(const Buffer *forgotten) {
    for (;; teardown_pause()) {
        latch_hold(&guard_lock);
        const Block *block = blocks_of(forgotten);
        bool waits = block && block->unsubmitted;
        latch_give(&guard_lock);
        if (!waits)
            return;
    }
}
