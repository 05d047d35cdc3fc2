/* Keeps spare blocks in one queue for each size and stream, and in one of them all. */
#include "cuda/spares.h"

#include "base/latch.h"
#include "base/map.h"
#include "base/settings.h"
#include "base/slab.h"

/* All of them may take some times the quarantine's size, and one of them a part of that. */
enum { QUARANTINES = 4, SHARES = 16, MOST_BLOCKS = 1 << 14 };

typedef struct {
    Held *oldest, *newest;
} Queue;

static Latch lock;
static Map queues;
static Queue all;
static uint64_t bytes, count;
static Slab held_slab, queue_slab;

Held *spares_new(void) {
    latch_hold(&lock);
    Held *held = slab_take(&held_slab, sizeof *held);
    latch_give(&lock);
    return held;
}

void spares_delete(Held *held) {
    latch_hold(&lock);
    slab_give(&held_slab, held);
    latch_give(&lock);
}

static uint64_t key_for(uint64_t serial, uint64_t stream_id, uint64_t size) {
    uint64_t parts[] = {serial, stream_id, size};
    return hash_bytes(parts, sizeof parts, 0);
}

static uint64_t real_size(const Held *held) {
    const Buffer *buffer = &held->freed.buffer;
    return buffer->front + buffer->size + buffer->back;
}

static Held *pop(uint64_t key) {
    Queue *queue = map_get(&queues, key);
    if (!queue)
        return NULL;
    Held *held = queue->oldest;
    fetch_ahead(held, sizeof *held);
    queue->oldest = held->next;
    if (queue->oldest)
        fetch_ahead(queue->oldest, sizeof *held);
    else
        slab_give(&queue_slab, map_remove(&queues, key));
    *(held->older ? &held->older->newer : &all.oldest) = held->newer;
    *(held->newer ? &held->newer->older : &all.newest) = held->older;
    bytes -= real_size(held);
    count--;
    return held;
}

static Queue *queue_for(uint64_t key) {
    Queue *queue = map_get(&queues, key);
    if (queue || !(queue = slab_take(&queue_slab, sizeof *queue)))
        return queue;
    *queue = (Queue){0};
    if (map_put(&queues, key, queue))
        return queue;
    slab_give(&queue_slab, queue);
    return NULL;
}

static bool push(Held *held) {
    held->key = key_for(held->serial, held->stream_id, held->freed.buffer.size);
    Queue *queue = queue_for(held->key);
    if (!queue)
        return false;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = held;
    queue->newest = held;
    held->older = all.newest;
    held->newer = NULL;
    *(all.newest ? &all.newest->newer : &all.oldest) = held;
    all.newest = held;
    bytes += real_size(held);
    count++;
    return true;
}

/* Under the lock. */
static Held *shrink_to(uint64_t most_bytes) {
    Held *leaving = NULL;
    while (all.oldest && (bytes > most_bytes || count > MOST_BLOCKS)) {
        Held *held = pop(all.oldest->key);
        held->next = leaving;
        leaving = held;
    }
    return leaving;
}

Held *spares_keep(Held *held) {
    uint64_t room = MIN(settings.quarantine_bytes, UINT64_MAX / QUARANTINES) * QUARANTINES;
    held->next = NULL;
    latch_hold(&lock);
    Held *leaving = real_size(held) <= room / SHARES && push(held) ? shrink_to(room) : held;
    latch_give(&lock);
    return leaving;
}

Held *spares_take(uint64_t serial, uint64_t stream_id, uint64_t size) {
    latch_hold(&lock);
    Held *held = pop(key_for(serial, stream_id, size));
    latch_give(&lock);
    return held;
}

Held *spares_drain(void) {
    latch_hold(&lock);
    Held *leaving = shrink_to(0);
    latch_give(&lock);
    return leaving;
}
