/* Queues, and the order of commands.
 *
 * A launch's check follows it on the same queue, but the program's event still stands for the
 * launch alone. So whatever waits for that event, on the device or on the host, is made to wait for
 * the check too. The check waits for nothing but the launch, so this can block nothing for good. */
#ifndef GPUVET_OPENCL_QUEUES_H
#define GPUVET_OPENCL_QUEUES_H

#include "opencl/contexts.h"

#include <sys/queue.h>

enum { MOST_QUEUE_PROPERTIES = 17 };

struct Queue {
    Object object;
    Context *context; /* held, and used until the queue is retired; NULL if it is unknown */
    cl_device_id device;
    bool in_order, using_context;
    atomic_uint_least64_t entered, left; /* calls that enqueue on it */

    /* In a trace: profiling is on, though the program gave these properties. */
    bool hides_times;
    cl_queue_properties given[MOST_QUEUE_PROPERTIES];
    size_t given_count;

    /* Pending checks; the links are valid while there are any. */
    atomic_size_t job_count;
    TAILQ_HEAD(, Job) jobs;
    LIST_ENTRY(Queue) busy_link;
};

typedef struct {
    Object object;
    Job *check; /* the pending check of the launch that this stands for */
} Event;

void ocl_queue_add(cl_command_queue handle, cl_context context);
void ocl_queue_flush(Queue *queue);

/* Makes `call->waits` and `call->after` a list of the events and of their checks. False, with the
 * call refused, if one has been released. */
bool ocl_follow_checks(Call *call, cl_uint count, const cl_event *events);
/* Ends that list, and gathers results if the program has waited. */
void ocl_forget_checks(Call *call, bool waited);

/* Bracket each command, and do the same for its wait list. The end tracks the new event. */
bool ocl_enqueue_begin(Call *call, cl_command_queue queue, cl_uint waits, const cl_event *after);
void ocl_enqueue_end(Call *call, const cl_event *event, bool blocked);
/* Whether no other thread has enqueued on the call's queue since the call began. */
bool ocl_queue_undisturbed(const Call *call);

/* Both wait within a limit, and say whether the work has ended well: for an event of the queue's,
 * or for all that the call's command would follow. */
bool ocl_queue_await(Queue *queue, cl_event event);
bool ocl_queue_await_turn(const Call *call);

cl_int ocl_finish(Call *call, cl_command_queue queue);
cl_int ocl_enqueue_marker(Call *call, cl_command_queue queue, cl_event *event);
cl_int ocl_enqueue_barrier(Call *call, cl_command_queue queue);
cl_int ocl_enqueue_wait(Call *call, cl_command_queue queue, cl_uint count, const cl_event *events);

#endif
