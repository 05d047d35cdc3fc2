/* The guard level: canaries in red zones and freed blocks, which a small kernel checks after each
 * launch that has no inline checks. Nothing is written until there is such a launch, and the host
 * never waits for a check. Thread-safe. */
#ifndef GPUVET_CUDA_GUARD_GUARD_H
#define GPUVET_CUDA_GUARD_GUARD_H

#include "base/vec.h"
#include "cuda/context.h"

typedef struct Block Block;
typedef struct Job Job;

/* Jobs that have been made, and not yet given to their stream. */
typedef struct {
    Context *context;
    uint64_t stream; /* its id, plus 1 */
    Job *first, *last;
    bool failed;
} Batch;

/* A word among a launch's arguments that may be a pointer. */
typedef struct {
    uint64_t pointer;
    uint64_t launch;   /* the caller's to set; in a graph's own tasks, the kernel's place in it */
    uint32_t argument; /* from 1 */
    bool may_be_junk;  /* it is in a large struct, whose unused parts hold old values */

    bool is_watched;       /* set by the guard: its buffer is live, and has red zones */
    const char *unguarded; /* likewise: why that cannot be checked, or NULL */
    uint64_t buffer;       /* likewise: its id, or 0 */
    Block *block;          /* the guard's own */
} Use;
typedef VEC(Use) Uses;

/* blocks.c. With the context current. A context in which this fails has no guard. */
void guard_set_up(Context *context);
void guard_forget(Context *context);
/* Code has been loaded that will need the guard. */
void guard_expect(void);
bool guard_is_expected(void);
/* The bytes of all CUDA buffers' red zones. */
uint64_t guard_zone_bytes(void);
/* Starts to bring what it knows of the buffer into the cache. */
void guard_fetch(const Buffer *buffer);
/* For stream-ordered memory. It `is_unused` if no earlier buffer can have had it. */
void guard_allocated(const Buffer *buffer, CUstream stream, bool is_unused);
/* What a freed block's zones hold, for the next buffer in its place. */
typedef struct {
    bool are_written;
    uint32_t key;
    GvGate gate;
} Canaries;
void guard_allocated_again(const Buffer *buffer, uint64_t stream_id, Canaries canaries);
Canaries guard_freed_in(const Buffer *buffer, Context *context, CUstream stream,
                        uint64_t stream_id);
/* A free that has waited for all of the context's work. */
void guard_freed(const Buffer *buffer);
/* Whether a check may still touch the block once this stream has reached its present end. */
bool guard_is_busy(const Buffer *forgotten, uint64_t stream_id);
/* Waits until all checks of the block are with the driver, whose own free then waits for them. */
void guard_await_submitted(const Buffer *forgotten);

/* launches.c. Writes the canaries that the launches from `first` to `last` need, and prepares their
 * check in `after`. Returns why they all go unguarded, or NULL. */
const char *guard_before(Batch *after, Context *context, CUstream stream, Uses *uses,
                         uint64_t first, uint64_t last);
void guard_after(Batch *after, CUstream stream);
/* Tasks for a graph's own node. Returns their number, of at most GV_SOME_TASKS. */
unsigned guard_plan_node(Context *context, Uses *uses, GvJob *out);
/* Whether a buffer's canaries are in place for whatever comes next in the batch's stream. */
bool guard_is_armed(const Batch *batch, const Use *use);

/* jobs.c */
CUDA_KERNEL_NODE_PARAMS guard_node(const Context *context, const GvJob *job, unsigned tasks);

/* damage.c: turns the channel's damage into findings. */
void guard_collect(Context *context);

/* sweeps.c. For the agent's thread: checks beside a running kernel, and buffers that no launch has
 * as an argument. */
void guard_sweep(Context *context);
/* The driver is about to shut down. */
void guard_stop_sweeps(void);
/* The context's work has ended: checks whatever the sweeps have not reached. */
void guard_sweep_rest(Context *context);
/* The first launch in each stream whose check has not run. Returns how many there are. */
typedef struct {
    uint64_t first, last; /* several for a graph */
} InFlight;
size_t guard_in_flight(Context *context, InFlight *out, size_t room);

#endif
