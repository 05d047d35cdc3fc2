/* The OpenCL side of `gpuvet trace`. Thread-safe. */
#ifndef GPUVET_OPENCL_TRACE_TRACING_H
#define GPUVET_OPENCL_TRACE_TRACING_H

#include "opencl/kernels.h"
#include "opencl/launch.h"
#include "opencl/queues.h"
#include "tools/trace.h"

/* One launch: the `front` of the inspector's functions. */
typedef struct {
    Call *call;
    const LaunchRequest *request;
    const TraceLaunch *traced;
    cl_event launched; /* once it is made */
} Tracing;

/* launches.c. Makes the launch, too. */
cl_int ocl_trace_launch(Call *call, KernelObject *kernel, const LaunchRequest *request,
                        cl_event *event);
/* Records the times of the launches that have ended. */
void ocl_trace_collect(void);
void ocl_trace_forked(void);

/* parameters.c. Appends the arguments as a TraceLaunch has them. NULL if memory ran out. */
TraceKernel *ocl_trace_pack(KernelObject *kernel, Text *out);

/* helpers.c: the agent's own queue on a device, and what goes with it. One thread uses each. */
struct Helper {
    Helper *next;
    Context *context;
    cl_device_id device;
    cl_command_queue queue;
    bool has_tried; /* to build these: */
    cl_kernel digest;
    cl_mem parts;
    size_t group;
};
/* For the device of `queue`, or for NULL the context's first. May be NULL. */
Helper *ocl_helper_take(Context *context, cl_command_queue queue);
void ocl_helper_give(Helper *helper);
bool ocl_helper_can_digest(Helper *helper);
void ocl_helpers_close(Context *context);

/* device.c */
extern const Inspector ocl_inspector;
/* Reads a buffer, an image or an SVM block, whatever its flags allow the program. */
bool ocl_trace_read(const Call *call, const Buffer *buffer, uint64_t offset, uint64_t size,
                    void *out);

/* code.c */
void ocl_trace_describe(void *front, Capture *capture, Case *launch);

/* buffers.c */
void ocl_trace_created(Memory *memory);
/* What follows the creation of a buffer, an image or an SVM block. `host` is the program's. */
void ocl_trace_fill(void *handle, Class class, const void *host);

/* A side of a copy: a memory object and an offset, or an address. */
typedef struct {
    cl_mem memory;
    uintptr_t offset;
} Side;
/* Always true. */
bool ocl_trace_copy(const Call *call, CopyKind kind, Side to, Side from, size_t size);

/* queues.c: a queue times its commands in a trace, and does not show that. */
cl_command_queue ocl_queue_create(Call *call, cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties);
cl_command_queue ocl_queue_create_with(Call *call, cl_context context, cl_device_id device,
                                       const cl_queue_properties *properties);
cl_int ocl_queue_info(Call *call, cl_command_queue handle, cl_command_queue_info name, size_t room,
                      void *value, size_t *size);
cl_int ocl_event_times(Call *call, cl_event handle, cl_profiling_info name, size_t room,
                       void *value, size_t *size);

#endif
