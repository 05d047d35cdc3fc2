/* Starts the agent, and sees the fronts through fork and exit. */
#include "agent/agent.h"

#include "model/process.h"
#include "tools/hold.h"
#include "tools/meter/meter.h"
#include "tools/quarantine.h"
#include "tools/steps/steps.h"
#include "tools/trace.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

const Front *const agent_fronts[] = {
#ifdef HAVE_CUDA
    &cuda_front,
#endif
#ifdef HAVE_OPENCL
    &opencl_front,
#endif
    NULL,
};

/* The process that the agent's state belongs to; 0 while the agent is idle. */
static pid_t owner;

static void forked(void) {
    int saved_errno = errno;
    owner = getpid();
    quarantine_forked();
    trace_forked();
    meter_forked();
    steps_forked();
    hold_forked();
    for (const Front *const *front = agent_fronts; *front; front++)
        if ((*front)->forked)
            (*front)->forked();
    errno = saved_errno;
}

/* Starting the model first also puts its fork handler before the fronts'. */
__attribute__((constructor)) static void start(void) {
    if (!model_recording())
        return;
    owner = getpid();
    pthread_atfork(NULL, NULL, forked);
    for (const Front *const *front = agent_fronts; *front; front++)
        if ((*front)->hold)
            hold_add_front((*front)->hold);
    hold_start();
}

/* A child made without fork handlers still has its parent's stream, and must leave it alone. */
__attribute__((destructor)) static void finish(void) {
    if (owner != getpid())
        return;
    int saved_errno = errno;
    hold_finish();
    for (const Front *const *front = agent_fronts; *front; front++)
        if ((*front)->finish)
            (*front)->finish();
    steps_finish();
    model_exit();
    errno = saved_errno;
}

/* gpuvet/steps.h looks for these two by name. */
EXPORT void *gpuvet_steps_open_1(GpuvetApi api, void *queue, const GpuvetVm *vm,
                                 unsigned instances) {
    int saved_errno = errno;
    const StepsDevice *device = api == GPUVET_HOST ? &steps_host : NULL;
    for (const Front *const *front = agent_fronts; *front; front++)
        if ((*front)->steps && (*front)->steps->api == api)
            device = (*front)->steps;
    void *channel = steps_open(device, queue, vm, instances);
    errno = saved_errno;
    return channel;
}

EXPORT void gpuvet_steps_close_1(void *channel) {
    int saved_errno = errno;
    steps_close(channel);
    errno = saved_errno;
}
