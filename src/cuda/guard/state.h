/* What the guard's files share. All of it is under one lock, which is never held across a call of
 * the driver or of the model. */
#ifndef GPUVET_CUDA_GUARD_STATE_H
#define GPUVET_CUDA_GUARD_STATE_H

#include "base/settings.h"
#include "cuda/guard/guard.h"
#include "tools/guard.h"

#include <pthread.h>

/* An IPC handle's label has the start of the front zone. One block of threads checks a task, so a
 * longer one would hold up the stream for longer. */
enum { LABEL_BYTES = 32, POISON_BYTES = 32 << 10, CANARY_BYTES = 32 << 10 };
enum { PARTS = GUARD_POISON + 1 };
#define SEVERAL_STREAMS UINT64_MAX

typedef struct Link {
    struct Link *previous, *next;
} Link;

/* A buffer with red zones. It outlives the buffer while it is pinned. */
typedef struct {
    Link link; /* in one of its context's lists, until it is gone */
    Buffer buffer;
    Context *context;
    uint32_t key;
    bool is_armed, is_poisoned, is_gone; /* the first two: a job has been made for that */
    GvGate armed, poisoned;              /* those jobs' gates, until they are seen to be open */
    uint64_t home;     /* the stream that allocated it, if only that may arm it; else 0 */
    uint64_t armed_in; /* a stream */
    bool is_past_free; /* its free has been placed, in `freed_in`; 0 for one that waited */
    uint64_t freed_in;
    uint32_t pins, unsubmitted; /* tasks that have not ended, and that the driver has yet to get */
    uint64_t pinned_in;         /* their stream, or SEVERAL_STREAMS */
    uint64_t last_launch;       /* whose check takes it in */
    uint64_t first_user;        /* among the launches that are being planned */
    bool is_shared;             /* by several of them */
    uint64_t used_in;           /* and its stream */
    uint64_t raced_launch;      /* one on another stream that had not ended at its free */
    uint64_t reported[PARTS];   /* the launch last blamed */
} Block;

struct Job {
    Job *next;
    Link link; /* among the pending ones */
    unsigned count;
    uint32_t renewed_at; /* the serial with which its flags were last reset */
    uint64_t stream;
    InFlight launches; /* that it follows; zero for other jobs */
    bool is_submitted, is_sweep, is_old;
    Block *blocks[GV_TASKS];
    GvJob given;
};

typedef struct Guarding {
    CUkernel kernel, short_kernel, heap_kernel;
    CUstream sweep_stream;
    bool can_overlap, takes_managed;
    Link fresh, armed, unpoisoned; /* blocks */
    size_t block_count;
    Job *jobs, *spare, *last_spare;
    uint32_t made, taken, serial;
    Link pending;                          /* jobs, oldest first */
    uint64_t latest_launch, polled_launch; /* now, and when a sweep was last considered */
    unsigned pauses;                       /* sweeps in a row that were left out */
    size_t unswept; /* blocks that sweeps must still visit, since a launch may have reached them */
    bool is_heap_unswept;
} Guarding;

extern pthread_mutex_t guard_lock;

static inline void link_clear(Link *list) {
    list->previous = list->next = list;
}

static inline void link_remove(Link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link_clear(link);
}

/* Moves it to the end of the list. */
static inline void link_append(Link *list, Link *link) {
    link_remove(link);
    *link = (Link){list->previous, list};
    link->previous->next = list->previous = link;
}

static inline Block *link_block(const Link *list, Link *link) {
    return link == list ? NULL : (Block *)link;
}

static inline Job *link_job(const Link *list, Link *link) {
    return link == list ? NULL : (Job *)((char *)link - offsetof(Job, link));
}

#define EACH_PENDING(job, guarding)                                                                \
    for (Job *job = link_job(&(guarding)->pending, (guarding)->pending.next); job;                 \
         job = link_job(&(guarding)->pending, job->link.next))

static inline uint64_t blocks_canary_bytes(const Buffer *buffer, int side) {
    uint64_t front = buffer->front ? buffer->front - LABEL_BYTES : 0;
    return side == GUARD_FRONT ? MIN(front, CANARY_BYTES)
                               : MIN(buffer->back, MAX(CANARY_BYTES, settings.padding));
}

/* blocks.c. All but the first are called under the lock. */
uint64_t guard_stream_id(const Context *context, CUstream stream);
Block *blocks_get(uint64_t buffer);
void blocks_unpin(Block *block);
void blocks_arm(Batch *batch, Block *block);

/* Whether its canaries are in place for whatever comes next in this stream. */
bool blocks_is_armed_for(Block *block, uint64_t stream);
/* Adds tasks for whichever of its zones and its poison are there. */
void blocks_check(Batch *batch, Block *block, enum GvTaskKind kind, uint64_t launch);
/* Poisons some freed blocks whose frees lie ahead of the batch. Those that were freed in its stream
 * are done `in_stream`, which may be the batch after `launch`. */
void blocks_poison_some(Batch *batch, Batch *in_stream, uint64_t launch);
GvTask blocks_zone(const Block *block, int side, enum GvTaskKind kind, uint64_t launch);
GvTask blocks_task(const Block *block, uint64_t start, uint64_t size, enum GvTaskKind kind,
                   uint64_t launch);

/* jobs.c. Under the lock. Makes sure that the next `count` tasks land in one job. */
bool jobs_reserve(Batch *batch, unsigned count);
/* Pins the block, which may be NULL. Returns the gate that opens when the task has ended. */
GvGate jobs_add(Batch *batch, Block *block, GvTask task);
/* Clears a gate that is open, and returns whether it is. */
bool jobs_is_open(const Context *context, GvGate *gate);
/* Forgets jobs that have ended: all of them, or else the oldest unless jobs are running out. */
void jobs_retire(Context *context, bool all);
/* Without the lock. A batch that `overlaps` follows one of the program's launches. */
void jobs_submit(Batch *batch, CUstream stream, bool overlaps);
bool jobs_load(Guarding *guarding);

#endif
