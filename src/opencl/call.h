/* One intercepted call, from entry to return. A Call lives on its thread's stack. */
#ifndef GPUVET_OPENCL_CALL_H
#define GPUVET_OPENCL_CALL_H

#include "base/vec.h"
#include "opencl/status.h"

typedef struct Job Job;
typedef struct Queue Queue;

typedef struct {
    const char *name;
    cl_int status;
    bool refused; /* by the agent, with a finding */
    int saved_errno;

    /* Only while a command is being enqueued. */
    Queue *queue;           /* NULL if it is unknown */
    uint64_t ticket;        /* see ocl_queue_undisturbed */
    cl_uint waits;          /* the wait list to give the driver: */
    const cl_event *after;  /* the program's, or `extended` */
    VEC(cl_event) extended; /* the program's events, then those that the agent added */
    VEC(Job *) awaited;     /* held, since their events are in the list */
} Call;

Call ocl_call_begin(const char *name);
/* Notes a failure, and restores errno. */
void ocl_call_end(Call *call);
void ocl_call_forked(void);

/* Marks the call as refused, with this status. */
void ocl_refuse(Call *call, cl_int status);
/* True if `status` says that memory ran out, and the agent has now given some back. */
bool ocl_retry(cl_int status);

/* Answers a clGet*Info query with `size` bytes. */
cl_int ocl_answer(const void *answer, size_t size, size_t room, void *value, size_t *size_out);

#endif
