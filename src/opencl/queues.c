/* Tracks queues, and extends wait lists by the agent's checks. */
#include "opencl/queues.h"

#include "opencl/events.h"
#include "opencl/results.h"

static void retire_queue(Object *object) {
    Queue *queue = (Queue *)object;
    ocl_results_gather();
    ocl_lock();
    bool was_using = queue->using_context;
    queue->using_context = false;
    ocl_unlock();
    if (was_using)
        ocl_object_unuse(queue->context);
}

static void destroy_queue(Object *object) {
    ocl_object_drop(((Queue *)object)->context);
}

static const ObjectType queue_type = {
    .class = CLASS_QUEUE,
    .kind = OBJECT_CL_QUEUE,
    .noun = "queue",
    .invalid = CL_INVALID_COMMAND_QUEUE,
    .size = sizeof(Queue),
    .retire = retire_queue,
    .destroy = destroy_queue,
};

void ocl_queue_add(cl_command_queue handle, cl_context context) {
    if (ocl_is_alive(CLASS_QUEUE, handle)) { /* a device's default queue, asked for again */
        ocl_retain(&(Call){0}, CLASS_QUEUE, handle);
        return;
    }
    Queue *queue = ocl_object_new(&queue_type, handle);
    if (!queue)
        return;
    cl_command_queue_properties properties = 0;
    ocl.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    ocl.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&queue->device,
                              NULL);
    queue->in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    queue->context = ocl_object_find(CLASS_CONTEXT, context);
    /* The program has a reference for the length of this call, if only by way of another object. */
    ocl_retain(&(Call){0}, CLASS_CONTEXT, context);
    queue->using_context = ocl_object_use(queue->context) != NULL;
    ocl_release(&(Call){0}, CLASS_CONTEXT, context);
    ocl_object_add(&queue->object);
}

/* Releasing a queue flushed it. */
void ocl_queue_flush(Queue *queue) {
    if (!ocl_object_retired(&queue->object))
        ocl.clFlush(queue->object.handle);
}

/* Takes over the caller's hold on the job. */
static void follow(Call *call, Job *job) {
    bool copied = call->extended.count > 0;
    if (!vec_reserve(&call->awaited, call->awaited.count + 1) ||
        !vec_reserve(&call->extended, (size_t)call->waits + 1)) {
        ocl_job_drop(job);
        return;
    }
    if (!copied)
        memcpy(call->extended.items, call->after, call->waits * sizeof(cl_event));
    call->awaited.items[call->awaited.count++] = job;
    call->extended.items[call->waits++] = job->done;
    call->extended.count = call->waits;
    call->after = call->extended.items;
}

bool ocl_follow_checks(Call *call, cl_uint count, const cl_event *events) {
    call->waits = count;
    call->after = events;
    for (cl_uint i = 0; events && i < count; i++) {
        Event *event = ocl_object_find(CLASS_EVENT, events[i]);
        Job *job = ocl_object_usable(call, event) ? ocl_results_awaitable(event) : NULL;
        if (job)
            follow(call, job);
        ocl_object_drop(event);
    }
    return !call->refused;
}

void ocl_forget_checks(Call *call, bool waited) {
    VEC_EACH (job, &call->awaited)
        ocl_job_drop(*job);
    vec_free(&call->awaited);
    vec_free(&call->extended);
    if (waited)
        ocl_results_gather();
}

bool ocl_enqueue_begin(Call *call, cl_command_queue queue, cl_uint waits, const cl_event *after) {
    call->queue = ocl_object_find(CLASS_QUEUE, queue);
    if (call->queue) {
        call->ticket = call->queue->left + 1;
        call->queue->entered++;
    }
    return ocl_object_usable(call, call->queue) && ocl_follow_checks(call, waits, after);
}

bool ocl_queue_undisturbed(const Call *call) {
    return call->queue->entered == call->ticket;
}

void ocl_enqueue_end(Call *call, const cl_event *event, bool blocked) {
    if (call->queue)
        call->queue->left++;
    if (event && call->status == CL_SUCCESS)
        ocl_event_add(*event);
    ocl_forget_checks(call, blocked);
    ocl_object_drop(call->queue);
}

static WorkState ask(void *event) {
    return ocl_event_state(event);
}

/* An event that is given up on stays, since PoCL crashes if a command without references is
 * cancelled. */
bool ocl_queue_await(Queue *queue, cl_event event) {
    ocl_queue_flush(queue);
    bool has_ended = patience_await(ask, event, ocl_user_events_unset());
    if (!has_ended)
        ocl.clRetainEvent(event);
    return has_ended;
}

bool ocl_queue_await_turn(const Call *call) {
    cl_event marker;
    if (!call->queue || ocl.clEnqueueMarkerWithWaitList(call->queue->object.handle, call->waits,
                                                        call->after, &marker))
        return false;
    bool has_ended = ocl_queue_await(call->queue, marker);
    ocl.clReleaseEvent(marker);
    return has_ended;
}

cl_int ocl_finish(Call *call, cl_command_queue queue) {
    if (!ocl_usable(call, CLASS_QUEUE, queue))
        return call->status;
    cl_int status = ocl.clFinish(queue);
    ocl_results_gather();
    return status;
}

cl_int ocl_enqueue_marker(Call *call, cl_command_queue queue, cl_event *event) {
    if (ocl_enqueue_begin(call, queue, 0, NULL))
        call->status = ocl.clEnqueueMarker(queue, event);
    ocl_enqueue_end(call, event, false);
    return call->status;
}

cl_int ocl_enqueue_barrier(Call *call, cl_command_queue queue) {
    if (ocl_enqueue_begin(call, queue, 0, NULL))
        call->status = ocl.clEnqueueBarrier(queue);
    ocl_enqueue_end(call, NULL, false);
    return call->status;
}

cl_int ocl_enqueue_wait(Call *call, cl_command_queue queue, cl_uint count, const cl_event *events) {
    if (ocl_enqueue_begin(call, queue, count, events))
        call->status = ocl.clEnqueueWaitForEvents(queue, call->waits, call->after);
    ocl_enqueue_end(call, NULL, false);
    return call->status;
}
