/* Keeps pending checks by queue, and turns those that have ended into findings. */
#include "opencl/results.h"

#include "opencl/events.h"
#include "opencl/inline/flights.h"

#include <stdio.h>
#include <time.h>

/* How long the exit waits without progress; less if an unset user event may be the cause. */
enum { PATIENCE_MS = 10000, GATED_PATIENCE_MS = 500 };

typedef VEC(Queue *) Queues;

static LIST_HEAD(, Queue) busy; /* queues with pending jobs */
static atomic_size_t unread;    /* jobs that are pending, or being judged */
static atomic_bool exit_hooked;

static void await_at_exit(void);

void ocl_results_forked(void) {
    LIST_INIT(&busy);
    unread = 0;
}

void ocl_results_expect(Job *job) {
    Queue *queue = job->queue;
    unread++;
    ocl_lock();
    if (!queue->job_count++) {
        TAILQ_INIT(&queue->jobs);
        LIST_INSERT_HEAD(&busy, queue, busy_link);
    }
    TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    job->pending = true;
    if (job->event)
        job->event->check = job;
    ocl_unlock();
    /* Registered this late, it runs before the driver's own handlers take the driver apart. */
    if (!exit_hooked && !atomic_exchange(&exit_hooked, true))
        atexit(await_at_exit);
}

Job *ocl_results_awaitable(const Event *event) {
    ocl_lock();
    Job *job = event && event->check && event->check->awaitable ? event->check : NULL;
    if (job)
        job->holds++;
    ocl_unlock();
    return job;
}

/* True for one caller, who gets the list's hold. */
static bool claim(Job *job) {
    ocl_lock();
    bool pending = job->pending;
    job->pending = false;
    if (pending) {
        TAILQ_REMOVE(&job->queue->jobs, job, link);
        if (!--job->queue->job_count)
            LIST_REMOVE(job->queue, busy_link);
        if (job->event)
            job->event->check = NULL;
    }
    ocl_unlock();
    return pending;
}

static void judge(const Job *job, size_t slots) {
    for (size_t i = 0; i < slots; i++)
        job->slots.items[i]->zeroed = true;
    for (size_t i = 0; i < job->targets.count; i++) {
        const Target *target = &job->targets.items[i];
        if (i / GUARD_BATCH >= slots) {
            ocl_memory_disarm(target->root);
            continue;
        }
        target->root->armed = target->epoch;
        Slot *slot = job->slots.items[i / GUARD_BATCH];
        const GuardDamage *damage = (*slot->on_host)[i % GUARD_BATCH];
        for (int side = 0; side < GUARD_SIDES; side++)
            if (guard_judge(&target->root->guard, side, damage[side], &target->suspects[side],
                            &job->launch))
                slot->zeroed = false;
    }
}

/* After a fault every command in the context fails, so only the first is reported. */
static void report_failure(const Job *job, cl_int status) {
    if (atomic_exchange(&job->queue->context->faulted, true))
        return;
    char detail[128];
    snprintf(detail, sizeof detail, "the driver ended this launch, or one beside it, with %s (%d)",
             ocl_status_name(status), status);
    model_finding(&(RecordFinding){.kind = FINDING_DEVICE_FAULT,
                                   .launch = job->launch.index,
                                   .kernel = model_kernel_id(job->launch.kernel),
                                   .stack = job->launch.stack,
                                   .detail = model_string(detail)});
}

static void explain_missing_results(const Job *job) {
    cl_int status = CL_COMPLETE; /* if the driver no longer answers, nothing is known */
    ocl.clGetEventInfo(job->launched, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                       NULL);
    if (status < 0 && ocl_user_events_cancelled())
        model_launch_refused(&job->launch);
    else if (status < 0 && status != CL_MEM_OBJECT_ALLOCATION_FAILURE)
        report_failure(job, status);
    else
        model_note(NOTE_UNCHECKED, 1, "the driver did not run the check of a launch");
}

void ocl_results_conclude(Job *job, cl_int status) {
    if (!claim(job))
        return;
    size_t slots = status == CL_COMPLETE ? job->checked : 0;
    judge(job, slots);
    if (job->launched && (job->flight ? status != CL_COMPLETE : slots < job->slots.count))
        explain_missing_results(job);
    if (job->flight)
        job->flight->how = !job->launched || (status < 0 && ocl_user_events_cancelled())
                               ? METERED_NEVER
                           : status == CL_COMPLETE ? METERED_WELL
                                                   : METERED_BADLY;
    ocl_flight_end(job->flight);
    job->flight = NULL;
    unread--;
    ocl_job_end(job);
}

bool ocl_results_poll(Job *job) {
    cl_int status = ocl_event_status(job->done);
    if (status <= CL_COMPLETE)
        ocl_results_conclude(job, status);
    return status <= CL_COMPLETE;
}

/* Out of order, jobs take turns, so that one that is held up does not hold up the rest. */
static Job *next_job(Queue *queue) {
    ocl_lock();
    Job *job = queue->job_count ? TAILQ_FIRST(&queue->jobs) : NULL;
    if (job)
        job->holds++;
    if (job && !queue->in_order) {
        TAILQ_REMOVE(&queue->jobs, job, link);
        TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    }
    ocl_unlock();
    return job;
}

static void poll_queue(Queue *queue, size_t misses) {
    for (Job *job; misses && (job = next_job(queue));) {
        misses -= !ocl_results_poll(job);
        ocl_job_drop(job);
    }
}

void ocl_results_advance(Queue *queue) {
    poll_queue(queue, queue->in_order ? 1 : 2);
}

static void each_busy_queue(void (*visit)(Queue *)) {
    if (!unread)
        return;
    Queues queues = {0};
    Queue *queue;
    ocl_lock();
    LIST_FOREACH(queue, &busy, busy_link) {
        if (vec_push(&queues, queue))
            ocl_object_hold(queue);
    }
    ocl_unlock();
    VEC_EACH (held, &queues) {
        visit(*held);
        ocl_object_drop(*held);
    }
    vec_free(&queues);
}

static void gather_queue(Queue *queue) {
    poll_queue(queue, queue->in_order ? 1 : queue->job_count);
}

void ocl_results_gather(void) {
    each_busy_queue(gather_queue);
}

/* The jobs are never ended, since the device may still write to their slots. */
static void give_up_queue(Queue *queue) {
    for (Job *job; (job = next_job(queue));) {
        if (claim(job)) {
            model_note(NOTE_UNCHECKED, job->launched != NULL,
                       "a launch had not finished when the program exited");
            unread--;
        }
    }
}

static void await_at_exit(void) {
    ocl_results_gather();
    each_busy_queue(ocl_queue_flush);
    /* Other threads may go on launching, and must not keep the process from ending. */
    uint64_t launches = model_launch_count();
    int patience = ocl_user_events_unset() ? GATED_PATIENCE_MS : PATIENCE_MS;
    size_t fewest = unread;
    for (int waited = 0; unread && waited < patience; waited++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        ocl_results_gather();
        if (unread < fewest) {
            fewest = unread;
            waited = 0;
        }
        if (model_launch_count() != launches)
            patience = GATED_PATIENCE_MS;
    }
    ocl_stations_settle();
}

void ocl_results_finish(void) {
    ocl_stations_collect();
    each_busy_queue(give_up_queue);
}
