/* Keeps freed blocks in one queue for each way of releasing them. */
#include "tools/quarantine.h"

#include "base/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The limit on blocks bounds our own memory, where a program frees tiny ones without end. */
enum { MAX_QUEUES = 16, MAX_BLOCKS = 1 << 16 };

typedef struct Block {
    struct Block *next;
    Buffer buffer;
    QuarantineRelease *release;
    void *data;
} Block;

typedef struct {
    QuarantineRelease *release;
    Block *oldest, *newest;
    uint64_t bytes, count;
} Queue;

typedef struct {
    pthread_mutex_t lock;
    Queue queues[MAX_QUEUES];
    uint64_t bytes;
} Quarantine;

static Quarantine held = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t real_size(const Buffer *buffer) {
    return buffer->front + buffer->size + buffer->back;
}

static void push(Queue *queue, Block *block) {
    block->next = NULL;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = block;
    queue->newest = block;
    queue->bytes += real_size(&block->buffer);
    queue->count++;
}

static Block *pop(Queue *queue) {
    Block *block = queue->oldest;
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
        Block *block = pop(leaving);
        give_back(&block->buffer, block->release, block->data);
        free(block);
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
static void admit(Block *block, Queue *leaving) {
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
    fetch_ahead(queue->oldest, sizeof *block);
}

void quarantine_hold(const Buffer *buffer, QuarantineRelease *release, void *data) {
    int saved_errno = errno;
    Block *block = malloc(sizeof *block);
    errno = saved_errno;
    if (!block) {
        give_back(buffer, release, data);
        return;
    }
    *block = (Block){.buffer = *buffer, .release = release, .data = data};
    Queue leaving = {0};
    pthread_mutex_lock(&held.lock);
    admit(block, &leaving);
    pthread_mutex_unlock(&held.lock);
    give_back_all(&leaving);
}

bool quarantine_flush(void *owner) {
    Queue leaving = {0};
    pthread_mutex_lock(&held.lock);
    for (Queue *queue = held.queues; queue < held.queues + MAX_QUEUES; queue++) {
        Queue staying = {.release = queue->release};
        while (queue->oldest) {
            Block *block = pop(queue);
            push(!owner || block->buffer.owner == owner ? &leaving : &staying, block);
        }
        *queue = staying;
    }
    held.bytes -= leaving.bytes;
    pthread_mutex_unlock(&held.lock);
    bool any = leaving.count > 0;
    give_back_all(&leaving);
    return any;
}

uint64_t quarantine_size(void *owner) {
    pthread_mutex_lock(&held.lock);
    uint64_t bytes = owner ? 0 : held.bytes;
    for (size_t i = 0; owner && i < MAX_QUEUES; i++)
        for (const Block *block = held.queues[i].oldest; block; block = block->next)
            if (block->buffer.owner == owner)
                bytes += real_size(&block->buffer);
    pthread_mutex_unlock(&held.lock);
    return bytes;
}

void quarantine_forked(void) {
    held = (Quarantine){.lock = PTHREAD_MUTEX_INITIALIZER};
}
