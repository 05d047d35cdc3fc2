/* The check of one launch, whose commands go on the launch's own queue. A job belongs to one
 * thread until it is started. */
#ifndef GPUVET_OPENCL_JOBS_H
#define GPUVET_OPENCL_JOBS_H

#include "opencl/checker.h"
#include "opencl/memory.h"
#include "opencl/queues.h"

typedef struct {
    Memory *root; /* held; and pinned if it is SVM, which no driver keeps for a pending command */
    uint32_t epoch;
    GuardSuspect suspects[GUARD_SIDES];
} Target;

struct Job {
    atomic_uint holds;
    TAILQ_ENTRY(Job) link;
    bool pending;   /* it is on its queue's list */
    bool awaitable; /* no other command came between the launch and the check */
    Queue *queue;   /* held */
    Event *event;   /* held: the program's for the launch; or NULL */
    Launch launch;
    struct Flight *flight; /* of a launch that checks itself, and has no targets; or NULL */
    VEC(Target) targets;
    VEC(Slot *) slots; /* one for each GUARD_BATCH targets */
    size_t checked;    /* slots whose commands were all enqueued */
    Chain chain;
    cl_event launched, done; /* in the chain; the first is NULL if the job was abandoned */
};

/* A job with one hold, or NULL. It uses the queue's context until it is over. */
Job *ocl_job_new(Queue *queue);
/* Adds the zones around `memory`, which the caller is using. False if memory ran out. */
bool ocl_job_target(Job *job, Memory *memory, GuardSuspect suspect);
/* Enqueues whatever must precede the launch, and changes the call's wait list to follow it. */
bool ocl_job_arm(Job *job, Call *call);
/* Enqueues the check. Takes over the caller's hold, and a reference to `launched`. */
void ocl_job_start(Job *job, Call *call, cl_event launched, Event *event);
/* For a job whose launch will not be checked after all. Takes NULL, or the caller's hold. */
void ocl_job_abandon(Job *job);
/* Gives back all that the job took, and drops the caller's hold. */
void ocl_job_end(Job *job);
void ocl_job_drop(Job *job);

#endif
