/* Checks on a stream of its own: the buffers of a launch that is taking long, and all others in
 * turn. A sweep takes microseconds, and the next is not begun until it has ended. */
#include "cuda/guard/state.h"

#include "cuda/heap.h"
#include "cuda/reports.h"
#include "cuda/teardown.h"

enum { MOST_STREAMS = 8, SWEPT_AT_ONCE = 256, FINISHED_AT_ONCE = 16384 };
enum { BRISK_LAUNCHES = 50, BRISK_PAUSE = 7 };

static atomic_bool stopped;
static atomic_uint sweeping;

typedef struct {
    size_t count;
    const Job *jobs[MOST_STREAMS];
} Heads;

/* Whether the job follows the first pending launch of its stream. Takes jobs oldest first. */
static bool is_head(Heads *heads, const Job *job) {
    if (!job->launches.first || !job->is_submitted)
        return false;
    for (size_t i = 0; i < heads->count; i++)
        if (heads->jobs[i]->stream == job->stream)
            return heads->jobs[i]->launches.first == job->launches.first;
    if (heads->count == MOST_STREAMS)
        return false;
    heads->jobs[heads->count++] = job;
    return true;
}

size_t guard_in_flight(Context *context, InFlight *out, size_t room) {
    Heads heads = {0};
    latch_hold(&guard_lock);
    if (context->guarding) {
        jobs_retire(context, true);
        EACH_PENDING(job, context->guarding) {
            is_head(&heads, job);
        }
    }
    for (size_t i = 0; i < MIN(heads.count, room); i++)
        out[i] = heads.jobs[i]->launches;
    latch_give(&guard_lock);
    return MIN(heads.count, room);
}

/* Returns the earliest launch that is running, or 0. */
static uint64_t peek_at_running(Batch *batch) {
    Heads heads = {0};
    EACH_PENDING(job, batch->context->guarding) {
        bool is_long = is_head(&heads, job) && job->is_old;
        job->is_old = true;
        for (unsigned i = 0; is_long && i < job->count; i++) {
            GvTask task = job->given.tasks[i];
            if (task.kind != GV_TASK_CHECK || !job->blocks[i] || job->blocks[i]->is_gone)
                continue;
            jobs_add(batch, job->blocks[i], (Stretch){task.start, task.size}, GV_TASK_PEEK,
                     task.launch, task.gate);
        }
    }
    return heads.count ? heads.jobs[0]->launches.last : 0;
}

/* A block that is pinned has a check of its own coming. Managed memory would be dragged back to the
 * device, so it waits for the end. */
static void visit_in_turn(Batch *batch, size_t most, uint64_t launch, bool is_final) {
    Guarding *guarding = batch->context->guarding;
    Link *list = &guarding->armed;
    for (size_t i = MIN(most, guarding->unswept); i && list->next != list; i--) {
        Block *block = (Block *)list->next;
        if (!block->pins && (is_final || !block->is_managed))
            blocks_check(batch, block, GV_TASK_LATE, launch);
        link_append(list, &block->link);
    }
    guarding->unswept -= MIN(most, guarding->unswept);
}

static bool is_sweeping(Guarding *guarding) {
    EACH_PENDING(job, guarding) {
        if (job->is_sweep)
            return true;
    }
    return false;
}

static void submit(Batch *batch, bool with_heap, uint64_t launch) {
    Context *context = batch->context;
    const Guarding *guarding = context->guarding;
    if (!batch->first)
        return;
    Aside aside = driver_step_aside(context->handle);
    if (with_heap)
        heap_sweep(context, guarding->heap_kernel, guarding->sweep_stream, launch);
    jobs_submit(batch, guarding->sweep_stream, false);
    driver_step_back(aside);
}

/* Under the lock. The heap's sweep is followed by a job, so that its end is known. */
static bool plan_heap(Batch *batch) {
    Guarding *guarding = batch->context->guarding;
    bool with_heap = guarding->is_heap_unswept && batch->context->heap_records;
    guarding->is_heap_unswept = false;
    if (with_heap && !batch->first)
        jobs_add_idle(batch);
    return with_heap;
}

/* A sweep holds locks that launches need, so a program that is making many has fewer. */
static bool gives_way(Guarding *guarding) {
    bool is_brisk = guarding->latest_launch - guarding->polled_launch >= BRISK_LAUNCHES;
    guarding->polled_launch = guarding->latest_launch;
    guarding->pauses = is_brisk && guarding->pauses < BRISK_PAUSE ? guarding->pauses + 1 : 0;
    return guarding->pauses;
}

static void sweep(Context *context) {
    Guarding *guarding = context->guarding;
    Batch batch = {context, SEVERAL_STREAMS, .failed = false};
    bool with_heap = false;
    uint64_t launch = 0;
    latch_hold(&guard_lock);
    bool is_due = guarding && !gives_way(guarding);
    if (is_due)
        jobs_retire(context, true);
    if (is_due && !is_sweeping(guarding)) {
        uint64_t running = peek_at_running(&batch);
        launch = running ? running : guarding->latest_launch;
        if (running) {
            guarding->unswept = guarding->block_count;
            guarding->is_heap_unswept = true;
        }
        visit_in_turn(&batch, SWEPT_AT_ONCE, launch, false);
        with_heap = plan_heap(&batch);
        for (Job *job = batch.first; job; job = job->next)
            job->is_sweep = true;
    }
    latch_give(&guard_lock);
    submit(&batch, with_heap, launch);
}

void guard_sweep(Context *context) {
    sweeping++;
    if (!stopped && guard_is_expected() && !context->closers && !context->faulted &&
        context_pin(context, context->serial)) {
        sweep(context);
        context_unpin(context);
    }
    sweeping--;
}

void guard_stop_sweeps(void) {
    stopped = true;
    teardown_await_zero(&sweeping);
}

/* False if it did not end in time. */
static bool await_sweep(const Context *context) {
    Aside aside = driver_step_aside(context->handle);
    CUevent event = NULL;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    result = result ? result : driver.cuEventRecord(event, context->guarding->sweep_stream);
    result = result ? result : teardown_await(event);
    if (event)
        driver.cuEventDestroy_v2(event);
    driver_step_back(aside);
    return !result;
}

void guard_sweep_rest(Context *context) {
    Guarding *guarding = context->guarding;
    if (!guarding || !guarding->latest_launch || context->faulted)
        return;
    for (size_t left = SIZE_MAX; left;) {
        Batch batch = {context, SEVERAL_STREAMS, .failed = false};
        latch_hold(&guard_lock);
        jobs_retire(context, true);
        guarding->unswept = MIN(left, guarding->block_count);
        visit_in_turn(&batch, FINISHED_AT_ONCE, guarding->latest_launch, true);
        left = guarding->unswept;
        bool with_heap = plan_heap(&batch);
        latch_give(&guard_lock);
        submit(&batch, with_heap, guarding->latest_launch);
        if (!await_sweep(context))
            left = 0;
        reports_collect();
    }
}
