/* Follows the model's buffers that have red zones, and makes the tasks for one of them. */
#include "cuda/guard/state.h"

#include "base/map.h"
#include "cuda/teardown.h"

enum { POISONED_AT_ONCE = 64, OVERLAPPING_MAJOR = 9 };

pthread_mutex_t guard_lock = PTHREAD_MUTEX_INITIALIZER;
static Map blocks;
static atomic_bool expected;
static _Atomic uint64_t zone_bytes;

uint64_t guard_stream_id(const Context *context, CUstream stream) {
    return context_stream_id(context, stream) + 1;
}

void guard_expect(void) {
    expected = true;
}

bool guard_is_expected(void) {
    return expected;
}

uint64_t guard_zone_bytes(void) {
    return zone_bytes;
}

Block *blocks_get(uint64_t buffer) {
    return buffer ? map_get(&blocks, buffer) : NULL;
}

static void drop_if_unused(Block *block) {
    if (block->is_gone && !block->pins)
        free(map_remove(&blocks, block->buffer.id));
}

void blocks_unpin(Block *block) {
    block->pins--;
    drop_if_unused(block);
}

/* The CPU must not touch managed memory while a kernel runs, unless the device allows both. */
static void add(const Buffer *buffer) {
    Context *context = buffer->handle;
    Guarding *guarding = context ? context->guarding : NULL;
    if (!guarding || (buffer->kind == OBJECT_MANAGED && !guarding->takes_managed))
        return;
    Block *block = malloc(sizeof *block);
    if (!block || !map_put(&blocks, buffer->id, block)) {
        free(block);
        return;
    }
    *block = (Block){.buffer = *buffer, .context = context, .key = guard_key()};
    block->home = buffer->kind == OBJECT_STREAM_ORDERED ? SEVERAL_STREAMS : 0;
    link_clear(&block->link);
    link_append(block->home ? &guarding->armed : &guarding->fresh, &block->link);
    guarding->block_count++;
}

static void listen(BufferEvent event, const Buffer *buffer) {
    if (!buffer->back || buffer->kind >= OBJECT_IMPORTED)
        return;
    if (event != BUFFER_FREED)
        zone_bytes += (event == BUFFER_ADDED ? 1 : -1) * (buffer->front + buffer->back);
    pthread_mutex_lock(&guard_lock);
    Block *block = blocks_get(buffer->id);
    if (event == BUFFER_ADDED) {
        add(buffer);
    } else if (block && event == BUFFER_FREED) {
        block->buffer = *buffer;
    } else if (block) {
        link_remove(&block->link);
        block->context->guarding->block_count--;
        block->is_gone = true;
        drop_if_unused(block);
    }
    pthread_mutex_unlock(&guard_lock);
}

static void start_listening(void) {
    model_buffer_listen(listen);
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
    Link *lists[] = {&guarding->fresh, &guarding->armed, &guarding->unpoisoned, &guarding->pending};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        link_clear(lists[i]);
    context->guarding = guarding;
}

/* Stream-ordered buffers outlive their context, and go on without a guard. */
void guard_forget(Context *context) {
    pthread_mutex_lock(&guard_lock);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&blocks, &cursor));) {
        if (((Block *)slot->value)->context == context) {
            free(map_remove(&blocks, slot->key));
            cursor--;
        }
    }
    if (context->guarding)
        free(context->guarding->jobs);
    free(context->guarding);
    context->guarding = NULL;
    pthread_mutex_unlock(&guard_lock);
}

GvTask blocks_task(const Block *block, uint64_t start, uint64_t size, enum GvTaskKind kind,
                   uint64_t launch) {
    return (GvTask){
        start,      launch,
        kind,       (uint32_t)size,
        block->key, .anchor = (uint32_t)(block->buffer.base + block->buffer.size) / 4 * 4};
}

GvTask blocks_zone(const Block *block, int side, enum GvTaskKind kind, uint64_t launch) {
    const Buffer *buffer = &block->buffer;
    uint64_t front = blocks_canary_bytes(buffer, GUARD_FRONT);
    return side == GUARD_FRONT ? blocks_task(block, buffer->base - front, front, kind, launch)
                               : blocks_task(block, buffer->base + buffer->size,
                                             blocks_canary_bytes(buffer, GUARD_BACK), kind, launch);
}

/* The back zone's flag follows the front zone's. */
void blocks_arm(Batch *batch, Block *block) {
    if (!jobs_reserve(batch, GUARD_SIDES))
        return;
    block->armed = jobs_add(batch, block, blocks_zone(block, GUARD_FRONT, GV_TASK_FILL, 0));
    jobs_add(batch, block, blocks_zone(block, GUARD_BACK, GV_TASK_FILL, 0));
    block->is_armed = true;
    block->armed_in = batch->stream;
    if (!block->is_past_free)
        link_append(&batch->context->guarding->armed, &block->link);
}

static bool zones_are_there(Block *block) {
    GvGate front = block->armed;
    GvGate back = {front.flag ? front.flag + 1 : 0, front.serial};
    if (jobs_is_open(block->context, &front) && jobs_is_open(block->context, &back))
        block->armed.flag = 0;
    return block->is_armed && !block->armed.flag;
}

bool blocks_is_armed_for(Block *block, uint64_t stream) {
    return zones_are_there(block) || (block->is_armed && block->armed_in == stream);
}

static GvTask poison_of(const Block *block, enum GvTaskKind kind, uint64_t launch) {
    return blocks_task(block, block->buffer.base, MIN(block->buffer.size, POISON_BYTES), kind,
                       launch);
}

void blocks_check(Batch *batch, Block *block, enum GvTaskKind kind, uint64_t launch) {
    bool are_there = zones_are_there(block);
    for (int side = !block->buffer.front; block->is_armed && side < GUARD_SIDES; side++) {
        GvTask task = blocks_zone(block, side, kind, launch);
        if (!are_there)
            task.gate = (GvGate){block->armed.flag + (uint32_t)side, block->armed.serial};
        jobs_add(batch, block, task);
    }
    if (!block->is_poisoned || kind != GV_TASK_LATE)
        return;
    jobs_is_open(block->context, &block->poisoned);
    GvTask task = poison_of(block, kind, launch);
    task.gate = block->poisoned;
    jobs_add(batch, block, task);
}

static void poison(Batch *batch, Block *block) {
    block->poisoned = jobs_add(batch, block, poison_of(block, GV_TASK_FILL, 0));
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
    pthread_mutex_lock(&guard_lock);
    Block *block = blocks_get(buffer->id);
    if (block)
        block->home = is_unused ? 0 : batch.stream;
    if (block && is_unused)
        link_append(&block->context->guarding->fresh, &block->link);
    if (block && expected) {
        jobs_retire(block->context, false);
        blocks_arm(&batch, block);
        blocks_poison_some(&batch, &batch, 0);
    }
    pthread_mutex_unlock(&guard_lock);
    jobs_submit(&batch, stream, false);
}

/* If they are not written, the buffer's first launch sees to that. */
void guard_allocated_again(const Buffer *buffer, uint64_t stream_id, Canaries canaries) {
    pthread_mutex_lock(&guard_lock);
    Block *block = blocks_get(buffer->id);
    if (block)
        block->home = stream_id + 1;
    if (block && canaries.are_written) {
        block->is_armed = true;
        block->key = canaries.key;
        block->armed = canaries.gate;
        block->armed_in = block->home;
    }
    pthread_mutex_unlock(&guard_lock);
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
    pthread_mutex_lock(&guard_lock);
    Block *block = blocks_get(buffer->id);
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
    pthread_mutex_unlock(&guard_lock);
    jobs_submit(&batch, stream, false);
    return canaries;
}

/* The block may go back to the driver at once, with damage that no check has seen. */
void guard_freed(const Buffer *buffer) {
    Context *context = buffer->handle;
    if (!context || !context_pin(context, context->serial))
        return;
    Batch batch = {context, SEVERAL_STREAMS, .failed = false};
    pthread_mutex_lock(&guard_lock);
    Block *block = blocks_get(buffer->id);
    if (block) {
        place_free(block, 0);
        if (block->last_launch < context->guarding->latest_launch)
            blocks_check(&batch, block, GV_TASK_LATE, context->guarding->latest_launch);
    }
    pthread_mutex_unlock(&guard_lock);
    if (batch.first) {
        Aside aside = driver_step_aside(context->handle);
        jobs_submit(&batch, context->guarding->sweep_stream, false);
        driver_step_back(aside);
    }
    context_unpin(context);
}

bool guard_is_busy(uint64_t buffer, uint64_t stream_id) {
    pthread_mutex_lock(&guard_lock);
    const Block *block = blocks_get(buffer);
    if (block && (block->unsubmitted || block->pinned_in != stream_id + 1)) {
        jobs_retire(block->context, false);
        block = blocks_get(buffer);
    } else {
        block = NULL;
    }
    pthread_mutex_unlock(&guard_lock);
    return block != NULL;
}

void guard_await_submitted(uint64_t buffer) {
    for (;; teardown_pause()) {
        pthread_mutex_lock(&guard_lock);
        const Block *block = blocks_get(buffer);
        bool waits = block && block->unsubmitted;
        pthread_mutex_unlock(&guard_lock);
        if (!waits)
            return;
    }
}
