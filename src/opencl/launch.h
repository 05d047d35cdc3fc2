/* The commands that run the program's code. Each is called between ocl_enqueue_begin and _end. */
#ifndef GPUVET_OPENCL_LAUNCH_H
#define GPUVET_OPENCL_LAUNCH_H

#include "model/model.h"
#include "opencl/call.h"

typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    bool task;
    cl_uint dimensions;
    const size_t *offset, *global, *local;
} LaunchRequest;

cl_int ocl_launch_forward(const Call *call, const LaunchRequest *request, cl_event *event);
/* Sets the grid and the block. Where the driver chooses the size of a group, each work-item counts
 * as one. */
void ocl_launch_measure(Launch *launch, const LaunchRequest *request);

cl_int ocl_launch(Call *call, cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                  const size_t *offset, const size_t *global, const size_t *local, cl_event *event);
cl_int ocl_launch_task(Call *call, cl_command_queue queue, cl_kernel kernel, cl_event *event);
cl_int ocl_launch_native(Call *call, cl_command_queue queue, NativeKernel function, void *arguments,
                         size_t size, cl_uint count, const cl_mem *objects, const void **places,
                         cl_event *event);

#endif
