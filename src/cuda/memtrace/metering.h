/* The CUDA side of `gpuvet memtrace`. Thread-safe. */
#ifndef GPUVET_CUDA_MEMTRACE_METERING_H
#define GPUVET_CUDA_MEMTRACE_METERING_H

#include "cuda/graphs.h"
#include "tools/meter/meter.h"

/* device.c. With the context current. */
void metering_set_up(Context *context);
/* Its context is gone. */
void metering_forget(Context *context);
/* NULL if the context is, or has none. */
Meter *metering_meter(const Context *context);
/* After the driver's call, which gave `result`. Takes the ticket, or NULL. */
void metering_follow(Context *context, Ticket *ticket, CUstream stream, CUresult result);
/* For the agent's thread: ends the tickets of launches that are over. */
void metering_poll(Context *context);
/* The same, and records all that they have done. Takes NULL. */
void metering_finish(Context *context);
/* The driver is about to shut down. */
void metering_stop_polls(void);

/* launches.c. One that is about to be made, and has been through the filters. */
typedef struct {
    Launch *launch; /* gets its level */
    bool is_selected;
    const CudaKernel *kernel;
    void *handle;
    const HeldPointers *held;
    unsigned shared;
} MeteredLaunch;

/* Tells the launch where its watch is. NULL if it is not traced. */
Ticket *metering_begin(Context *context, CUstream stream, const MeteredLaunch *launch,
                       GvHidden *hidden);
/* Launches a graph whose steps have been numbered, and records them. */
CUresult metering_launch_graph(Plan *plan, Context *context, CUgraphExec exec, CUstream stream);

#endif
