/* What the guard's files share. All of it is under one lock, which is never held across a call of
 * the driver or of the model. */
#ifndef GPUVET_CUDA_GUARD_STATE_H
#define GPUVET_CUDA_GUARD_STATE_H

#include "base/latch.h"
#include "base/settings.h"
#include "cuda/guard/guard.h"
#include "tools/guard.h"

/* An IPC handle's label has the start of the front zone. One block of threads checks a task, so a
 * longer one would hold up the stream for longer. */
enum { LABEL_BYTES = 32, POISON_BYTES = 32 << 10, CANARY_BYTES = 32 << 10 };
enum { PARTS = GUARD_POISON + 1 };
enum { JOB_SMALL, JOB_MEDIUM, JOB_LARGE, JOB_SIZES };
#define SEVERAL_STREAMS UINT64_MAX
#define NO_GATE ((GvGate){0})

typedef struct Link {
    struct Link *previous, *next;
} Link;

/* A buffer with red zones, of which it is the attachment. It outlives the buffer while it is
 * pinned. What each launch needs comes first. */
struct Block {
    Link link;   /* in one of its context's lists */
    uint64_t id; /* of the buffer; 0 once the block is no more */
    uint64_t base, size;
    Context *context;
    uint32_t canary_bytes[GUARD_SIDES];
    uint32_t key;
    bool is_armed, is_poisoned; /* a job has been made for that */
    bool is_freed, is_gone;
    GvGate armed, poisoned;     /* those jobs' gates, until they are seen to be open */
    uint32_t pins, unsubmitted; /* tasks that have not ended, and that the driver has yet to get */
    uint64_t pinned_in;         /* their stream, or SEVERAL_STREAMS */
    uint64_t last_launch;       /* whose check takes it in */
    uint64_t used_in;           /* and its stream */
    uint64_t armed_in;          /* a stream */
    uint64_t home;              /* the stream that allocated it, if only that may arm it; else 0 */
    bool is_managed;
    bool is_shared;    /* by several of the launches that are being planned */
    bool is_past_free; /* its free has been placed, in `freed_in`; 0 for one that waited */
    uint64_t freed_in;
    uint64_t first_user;      /* among those launches */
    uint64_t raced_launch;    /* one on another stream that had not ended at its free */
    uint64_t reported[PARTS]; /* the launch last blamed */
};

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
    CUkernel kernels[JOB_SIZES], heap_kernel;
    CUstream sweep_stream;
    bool can_overlap, takes_managed;
    Link fresh, armed, unpoisoned, gone; /* blocks */
    size_t block_count;
    Job *spare, *last_spare;
    uint32_t made, taken, serial;
    Link pending;                          /* jobs, oldest first */
    uint64_t latest_launch, polled_launch; /* now, and when a sweep was last considered */
    unsigned pauses;                       /* sweeps in a row that were left out */
    size_t unswept; /* blocks that sweeps must still visit, since a launch may have reached them */
    bool is_heap_unswept;
} Guarding;

extern Latch guard_lock;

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

static inline Block *blocks_get(Block *attachment, uint64_t buffer) {
    return attachment && buffer && attachment->id == buffer ? attachment : NULL;
}

static inline Block *blocks_of(const Buffer *buffer) {
    return blocks_get(buffer->attachment, buffer->id);
}

/* blocks.c. All but the first are called under the lock. */
uint64_t guard_stream_id(const Context *context, CUstream stream);
/* For one that is gone, once it is no longer pinned. */
void blocks_drop(Block *block);
void blocks_arm(Batch *batch, Block *block);

/* Whether its canaries are in place for whatever comes next in this stream. */
bool blocks_is_armed_for(Block *block, uint64_t stream);
/* Adds tasks for whichever of its zones and its poison are there. */
void blocks_check(Batch *batch, Block *block, enum GvTaskKind kind, uint64_t launch);
/* Poisons some freed blocks whose frees lie ahead of the batch. Those that were freed in its stream
 * are done `in_stream`, which may be the batch after `launch`. */
void blocks_poison_some(Batch *batch, Batch *in_stream, uint64_t launch);

typedef struct {
    uint64_t start, size;
} Stretch;

static inline Stretch blocks_zone(const Block *block, int side) {
    uint64_t size = block->canary_bytes[side];
    return (Stretch){side == GUARD_FRONT ? block->base - size : block->base + block->size, size};
}

/* Sets all but the gate. It writes in place, since a copy would have to wait for these stores. */
static inline void blocks_describe(GvTask *task, const Block *block, Stretch stretch,
                                   enum GvTaskKind kind, uint64_t launch) {
    task->start = stretch.start;
    task->launch = launch;
    task->kind = kind;
    task->size = (uint32_t)stretch.size;
    task->key = block ? block->key : 0;
    task->anchor = block ? (uint32_t)(block->base + block->size) / 4 * 4 : 0;
}

/* jobs.c. Under the lock. Gives the batch another job. */
bool jobs_extend(Batch *batch);

/* Makes sure that the next `count` tasks land in one job. */
static inline bool jobs_reserve(Batch *batch, unsigned count) {
    return (batch->last && batch->last->count + count <= GV_TASKS) || jobs_extend(batch);
}

/* Pins the block, which may be NULL. Returns the gate that opens when the task has ended. */
static inline GvGate jobs_add(Batch *batch, Block *block, Stretch stretch, enum GvTaskKind kind,
                              uint64_t launch, GvGate gate) {
    if (!jobs_reserve(batch, 1))
        return NO_GATE;
    Job *job = batch->last;
    if (block) {
        bool is_alone = !block->pins || block->pinned_in == batch->stream;
        block->pinned_in = is_alone ? batch->stream : SEVERAL_STREAMS;
        block->pins++;
        block->unsubmitted++;
    }
    job->blocks[job->count] = block;
    GvTask *task = &job->given.tasks[job->count];
    blocks_describe(task, block, stretch, kind, launch);
    task->gate = gate;
    return (GvGate){job->given.done.flag + job->count++, job->given.done.serial};
}

static inline GvGate jobs_add_fill(Batch *batch, Block *block, Stretch stretch) {
    return jobs_add(batch, block, stretch, GV_TASK_FILL, 0, NO_GATE);
}

/* Even with nothing to check, a job tells when the work ahead of it has ended. */
static inline void jobs_add_idle(Batch *batch) {
    jobs_add(batch, NULL, (Stretch){0}, GV_TASK_CHECK, 0, NO_GATE);
}

/* Clears a gate that is open, and returns whether it is. */
bool jobs_is_open(const Context *context, GvGate *gate);
/* Its context is gone, and so are its blocks. */
void jobs_forget(Guarding *guarding);
/* Forgets jobs that have ended: all of them, or else the oldest unless jobs are running out. */
void jobs_retire(Context *context, bool all);
/* Without the lock. A batch that `overlaps` follows one of the program's launches. */
void jobs_submit(Batch *batch, CUstream stream, bool overlaps);
bool jobs_load(Guarding *guarding);

#endif
