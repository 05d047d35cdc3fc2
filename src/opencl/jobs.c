/* Enqueues the commands that check a launch. results.c takes over from there. */
#include "opencl/jobs.h"

#include "opencl/inline/flights.h"
#include "opencl/results.h"

Job *ocl_job_new(Queue *queue) {
    Job *job = calloc(1, sizeof *job);
    if (!job || !ocl_object_use(queue->context)) {
        free(job);
        return NULL;
    }
    job->holds = 1;
    job->queue = ocl_object_hold(queue);
    return job;
}

void ocl_job_drop(Job *job) {
    if (!job || --job->holds)
        return;
    VEC_EACH (event, &job->chain)
        ocl.clReleaseEvent(*event);
    vec_free(&job->chain);
    ocl_object_drop(job->event);
    ocl_object_drop(job->queue);
    free(job);
}

void ocl_job_end(Job *job) {
    ocl_flight_end(job->flight);
    VEC_EACH (slot, &job->slots)
        ocl_checker_give(job->queue->context, *slot);
    VEC_EACH (target, &job->targets) {
        if (target->root->svm)
            ocl_memory_unpin(target->root);
        ocl_object_drop(target->root);
    }
    vec_free(&job->slots);
    vec_free(&job->targets);
    ocl_object_unuse(job->queue->context);
    ocl_job_drop(job);
}

/* Arming may be under way, and then the blocks must last until it is over. */
void ocl_job_abandon(Job *job) {
    if (job && job->chain.count) {
        job->done = job->chain.items[job->chain.count - 1];
        ocl_results_expect(job);
    } else if (job) {
        ocl_job_end(job);
    }
}

bool ocl_job_target(Job *job, Memory *memory, GuardSuspect suspect) {
    Memory *root = ocl_memory_root(memory);
    VEC_EACH (target, &job->targets) {
        if (target->root != root)
            continue;
        for (int side = 0; side < GUARD_SIDES; side++)
            if (guard_likelier(&suspect, &target->suspects[side], side))
                target->suspects[side] = suspect;
        return true;
    }
    if (!vec_push(&job->targets, (Target){root, ocl_memory_epoch(root), {suspect, suspect}}))
        return false;
    ocl_lock();
    root->pins += root->svm != NULL;
    ocl_object_hold(root);
    ocl_unlock();
    return true;
}

/* The targets of one slot; for arming, only those whose canaries may be missing. */
static CheckerWork work_for(const Job *job, size_t slot, bool arming) {
    CheckerWork work = {0};
    size_t end = MIN(job->targets.count, (slot + 1) * GUARD_BATCH);
    for (size_t i = slot * GUARD_BATCH; i < end; i++) {
        const Target *target = &job->targets.items[i];
        if (arming && target->root->armed == target->epoch)
            continue;
        work.batch.tasks[work.count] = guard_task(&target->root->guard, target->epoch);
        work.buffers[work.count] = target->root->whole;
        work.pointers[work.count++] = target->root->svm;
    }
    return work;
}

/* Arming waits for all that the launch would, and the launch then waits for the arming alone. */
bool ocl_job_arm(Job *job, Call *call) {
    Context *context = job->queue->context;
    size_t slots = round_up(job->targets.count, GUARD_BATCH) / GUARD_BATCH;
    if (!vec_reserve(&job->slots, slots) || !vec_reserve(&job->chain, slots * CHECKER_COMMANDS + 2))
        return false;
    cl_uint waits = call->waits;
    const cl_event *after = call->after;
    for (size_t i = 0; i < slots; i++) {
        Slot *slot = ocl_checker_take(context);
        if (!slot)
            return false;
        job->slots.items[job->slots.count++] = slot;
        CheckerWork work = work_for(job, i, true);
        if (!work.count)
            continue;
        if (ocl_checker_arm(context, job->queue->object.handle, &work, slot, waits, after,
                            &job->chain) != CL_SUCCESS)
            return false;
        waits = 1;
        after = &job->chain.items[job->chain.count - 1];
    }
    call->waits = waits;
    call->after = after;
    return true;
}

void ocl_job_start(Job *job, Call *call, cl_event launched, Event *event) {
    job->launched = job->chain.items[job->chain.count++] = launched;
    job->event = ocl_object_hold(event);
    for (; job->checked < job->slots.count; job->checked++) {
        CheckerWork work = work_for(job, job->checked, false);
        if (ocl_checker_check(job->queue->context, job->queue->object.handle, &work,
                              job->slots.items[job->checked], &job->chain) != CL_SUCCESS)
            break;
    }
    cl_event flushed = job->flight ? ocl_meter_follow(job->flight, call, launched) : NULL;
    if (flushed)
        job->chain.items[job->chain.count++] = flushed;
    job->done = job->chain.items[job->chain.count - 1];
    job->awaitable = ocl_queue_undisturbed(call);
    ocl_results_expect(job);
}
