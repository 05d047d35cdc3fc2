/* Keeps freed blocks in one queue for each way of releasing them. */
#include "tools/quarantine.h"

#include "base/latch.h"
#include "base/settings.h"

#include <errno.h>
#include <stdlib.h>

/* The limit on blocks bounds our own memory, where a program frees tiny ones without end. */
enum { MAX_QUEUES = 16, MAX_BLOCKS = 1 << 16 };

typedef struct {
    QuarantineRelease *release;
    Quarantined *oldest, *newest;
    uint64_t bytes, count;
} Queue;

typedef struct {
    Latch lock;
    uint64_t bytes;
    Queue queues[MAX_QUEUES];
} Quarantine;

static Quarantine held;

static uint64_t real_size(const Buffer *buffer) {
    return buffer->front + buffer->size + buffer->back;
}

static void push(Queue *queue, Quarantined *block) {
    block->next = NULL;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = block;
    queue->newest = block;
    queue->bytes += real_size(&block->buffer);
    queue->count++;
}

static Quarantined *pop(Queue *queue) {
    Quarantined *block = queue->oldest;
    queue->oldest = block->next;
    queue->bytes -= real_size(&block->buffer);
    queue->count--;
    return block;
}

static void give_back(const Buffer *buffer, QuarantineRelease *release, void *data) {
    model_buffer_forget(buffer->id);
    release(buffer, data);
}

static void give_back_all(Queue *leaving) {
    while (leaving->oldest) {
        Quarantined *block = pop(leaving);
        Quarantined *own = block->data == block ? NULL : block;
        if (leaving->oldest)
            model_buffer_fetch(&leaving->oldest->buffer);
        give_back(&block->buffer, block->release, block->data);
        free(own);
    }
}

static Queue *queue_for(QuarantineRelease *release) {
    for (Queue *queue = held.queues; queue < held.queues + MAX_QUEUES; queue++) {
        if (!queue->release)
            queue->release = release;
        if (queue->release == release)
            return queue;
    }
    return NULL;
}

/* Under the lock. Moves to `leaving` the blocks that make way, or else the new block itself. */
static void admit(Quarantined *block, Queue *leaving) {
    uint64_t cap = settings.quarantine_bytes;
    uint64_t size = real_size(&block->buffer);
    Queue *queue = queue_for(block->release);
    if (!queue || !cap || size > cap || held.bytes - queue->bytes > cap - size) {
        push(leaving, block);
        return;
    }
    while (queue->oldest &&
           (held.bytes - leaving->bytes > cap - size || queue->count >= MAX_BLOCKS))
        push(leaving, pop(queue));
    push(queue, block);
    held.bytes = held.bytes - leaving->bytes + size;
    if (leaving->oldest) {
        model_buffer_fetch(&queue->oldest->buffer);
        fetch_ahead(queue->oldest->next, 2 * sizeof *block);
    }
}

static void hold(Quarantined *block) {
    Queue leaving = {0};
    latch_hold(&held.lock);
    admit(block, &leaving);
    latch_give(&held.lock);
    give_back_all(&leaving);
}

void quarantine_hold_in(Quarantined *place, QuarantineRelease *release) {
    place->release = release;
    place->data = place;
    hold(place);
}

void quarantine_hold(const Buffer *buffer, QuarantineRelease *release, void *data) {
    int saved_errno = errno;
    Quarantined *block = malloc(sizeof *block);
    errno = saved_errno;
    if (!block) {
        give_back(buffer, release, data);
        return;
    }
    *block = (Quarantined){.buffer = *buffer, .release = release, .data = data};
    hold(block);
}

bool quarantine_flush(void *owner) {
    Queue leaving = {0};
    latch_hold(&held.lock);
    for (Queue *queue = held.queues; queue < held.queues + MAX_QUEUES; queue++) {
        Queue staying = {.release = queue->release};
        while (queue->oldest) {
            Quarantined *block = pop(queue);
            push(!owner || block->buffer.owner == owner ? &leaving : &staying, block);
        }
        *queue = staying;
    }
    held.bytes -= leaving.bytes;
    latch_give(&held.lock);
    bool any = leaving.count > 0;
    give_back_all(&leaving);
    return any;
}

uint64_t quarantine_size(void *owner) {
    latch_hold(&held.lock);
    uint64_t bytes = owner ? 0 : held.bytes;
    for (size_t i = 0; owner && i < MAX_QUEUES; i++)
        for (const Quarantined *block = held.queues[i].oldest; block; block = block->next)
            if (block->buffer.owner == owner)
                bytes += real_size(&block->buffer);
    latch_give(&held.lock);
    return bytes;
}

void quarantine_forked(void) {
    held = (Quarantine){0};
}
