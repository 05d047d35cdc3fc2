/* Tracks events, and has a launch's results read before the program hears that it ended. */
#include "opencl/events.h"

#include "opencl/results.h"

static const ObjectType event_type = {
    .class = CLASS_EVENT,
    .kind = OBJECT_CL_EVENT,
    .noun = "event",
    .invalid = CL_INVALID_EVENT,
    .size = sizeof(Event),
};

static atomic_long unset;
static atomic_bool cancelled;

void ocl_event_add(cl_event handle) {
    if (handle && !ocl_is_alive(CLASS_EVENT, handle))
        ocl_object_add(ocl_object_new(&event_type, handle));
}

cl_int ocl_event_status(cl_event handle) {
    cl_int status;
    cl_int error =
        ocl.clGetEventInfo(handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return error == CL_SUCCESS ? status : error;
}

WorkState ocl_event_state(cl_event handle) {
    cl_int status = ocl_event_status(handle);
    return status > CL_COMPLETE ? WORK_RUNNING : status == CL_COMPLETE ? WORK_DONE : WORK_FAILED;
}

void ocl_user_event_add(cl_event handle) {
    unset++;
    ocl_event_add(handle);
}

cl_int ocl_user_event_set(Call *call, cl_event handle, cl_int status) {
    if (!ocl_usable(call, CLASS_EVENT, handle))
        return call->status;
    if (status < 0)
        cancelled = true;
    cl_int error = ocl.clSetUserEventStatus(handle, status);
    unset -= error == CL_SUCCESS;
    return error;
}

bool ocl_user_events_unset(void) {
    return unset > 0;
}

bool ocl_user_events_cancelled(void) {
    return cancelled;
}

/* Two waits, so that the status is about the program's events alone. */
cl_int ocl_wait_for_events(Call *call, cl_uint count, const cl_event *events) {
    cl_int status =
        ocl_follow_checks(call, count, events) ? ocl.clWaitForEvents(count, events) : call->status;
    if (status == CL_SUCCESS && call->waits > count)
        ocl.clWaitForEvents(call->waits - count, call->after + count);
    ocl_forget_checks(call, true);
    return status;
}

/* The program may use what it is told of, whether it has a reference or not. */
static void lend(Class class, const void *handle) {
    Object *object = ocl_object_find(class, handle);
    if (object)
        object->lent = true;
    ocl_object_drop(object);
}

/* A program that polls sees a launch as running until its check is over too. */
static void hide_check(cl_event handle, cl_event_info name, void *value) {
    Event *event = ocl_object_find(CLASS_EVENT, handle);
    Job *job = ocl_results_awaitable(event);
    if (job && name == CL_EVENT_REFERENCE_COUNT) {
        *(cl_uint *)value -= *(cl_uint *)value > 1;
    } else if (job && *(cl_int *)value == CL_COMPLETE && !ocl_results_poll(job)) {
        *(cl_int *)value = CL_RUNNING;
        ocl_queue_flush(job->queue);
    }
    ocl_job_drop(job);
    ocl_object_drop(event);
}

cl_int ocl_event_info(Call *call, cl_event handle, cl_event_info name, size_t room, void *value,
                      size_t *size) {
    if (!ocl_usable(call, CLASS_EVENT, handle))
        return call->status;
    cl_int status = ocl.clGetEventInfo(handle, name, room, value, size);
    if (status != CL_SUCCESS || !value)
        return status;
    if (name == CL_EVENT_COMMAND_QUEUE)
        lend(CLASS_QUEUE, *(cl_command_queue *)value);
    if (name == CL_EVENT_REFERENCE_COUNT || name == CL_EVENT_COMMAND_EXECUTION_STATUS)
        hide_check(handle, name, value);
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value == CL_COMPLETE)
        ocl_results_gather();
    return status;
}

typedef struct {
    Job *job; /* held, and with it the launch's event */
    EventNotify notify;
    void *data;
} Watcher;

static void CL_CALLBACK tell_watcher(cl_event done, cl_int status, void *data) {
    (void)done;
    Watcher *watcher = data;
    cl_event launched = watcher->job->launched;
    ocl_results_conclude(watcher->job, status);
    watcher->notify(launched, status < 0 ? ocl_event_status(launched) : status, watcher->data);
    ocl_job_drop(watcher->job);
    free(watcher);
}

/* The callback for the end of a launch is moved to the end of its check. */
cl_int ocl_event_watch(Call *call, cl_event handle, cl_int when, EventNotify notify, void *data) {
    if (!ocl_usable(call, CLASS_EVENT, handle))
        return call->status;
    lend(CLASS_EVENT, handle);
    Event *event = ocl_object_find(CLASS_EVENT, handle);
    Job *job = when == CL_COMPLETE && notify ? ocl_results_awaitable(event) : NULL;
    ocl_object_drop(event);
    Watcher *watcher = job ? malloc(sizeof *watcher) : NULL;
    if (watcher) {
        *watcher = (Watcher){job, notify, data};
        if (ocl.clSetEventCallback(job->done, when, tell_watcher, watcher) == CL_SUCCESS)
            return CL_SUCCESS;
    }
    free(watcher);
    ocl_job_drop(job);
    return ocl.clSetEventCallback(handle, when, notify, data);
}
