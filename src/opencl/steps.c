/* Channels for machines that run in OpenCL kernels. A kernel must reach the host's memory by
 * address while it runs, as it can on a CPU and on NVIDIA's GPUs. */
#include "tools/steps/steps.h"

#include "opencl/api.h"
#include "opencl/status.h"

enum { VENDOR_NVIDIA = 0x10de, OWN_PORT = 0, OWN_QUEUE };

/* The front is idle, so the calls go the way that a loader would send them. */
static const cl_icd_dispatch *calls_of(const StepsMemory *memory) {
    return *(const cl_icd_dispatch *const *)memory->queue;
}

static cl_device_id device_of(const StepsMemory *memory) {
    cl_device_id device = NULL;
    calls_of(memory)->clGetCommandQueueInfo(memory->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id),
                                            (void *)&device, NULL);
    return device;
}

static bool measure(StepsMemory *memory, Error *error) {
    cl_device_id device = memory->queue ? device_of(memory) : NULL;
    if (!device)
        return error_set(error, "gpuvet_open was given no command queue");
    const cl_icd_dispatch *cl = calls_of(memory);
    cl_device_type type = 0;
    cl_uint vendor = 0;
    cl_ulong size = 0;
    cl->clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    cl->clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
    cl->clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof size, &size, NULL);
    memory->has_warps = !(type & CL_DEVICE_TYPE_CPU);
    /* OpenCL does not say how much is free. */
    memory->unused = memory->has_warps ? size / 2 : MIN(size, STEPS_HOST_MEMORY);
    return !memory->has_warps || vendor == VENDOR_NVIDIA ||
           error_set(error, "its OpenCL device is neither a CPU nor one of NVIDIA's");
}

static cl_int pin_port(StepsMemory *memory, cl_context context) {
    const cl_icd_dispatch *cl = calls_of(memory);
    cl_platform_id platform = NULL;
    cl->clGetDeviceInfo(device_of(memory), CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                        (void *)&platform, NULL);
    CreateBufferNv *create = (CreateBufferNv *)cl->clGetExtensionFunctionAddressForPlatform(
        platform, "clCreateBufferNV");
    cl_int status = CL_INVALID_OPERATION;
    if (create)
        memory->own[OWN_PORT] =
            create(context, CL_MEM_READ_WRITE, LOCATION_HOST_NV, memory->port_size, NULL, &status);
    if (!status)
        memory->port = cl->clEnqueueMapBuffer(memory->own[OWN_QUEUE], memory->own[OWN_PORT],
                                              CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                              memory->port_size, 0, NULL, NULL, &status);
    if (!status)
        memset(memory->port, 0, memory->port_size);
    return status;
}

/* It has a queue of its own, since the program's may be waiting for the program. */
static bool allocate(StepsMemory *memory, Error *error) {
    const cl_icd_dispatch *cl = calls_of(memory);
    cl_context context = NULL;
    cl_int status;
    cl->clRetainCommandQueue(memory->queue);
    cl->clGetCommandQueueInfo(memory->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context,
                              NULL);
    memory->own[OWN_QUEUE] = cl->clCreateCommandQueue(context, device_of(memory), 0, &status);
    if (!status && memory->has_warps)
        status = pin_port(memory, context);
    else if (!status && !(memory->port = steps_map(memory->port_size)))
        status = CL_OUT_OF_HOST_MEMORY;
    memory->head.port = (uintptr_t)memory->port;
    if (!status)
        memory->channel =
            cl->clCreateBuffer(context, CL_MEM_READ_WRITE, memory->size, NULL, &status);
    cl_event written = NULL;
    if (!status)
        status = cl->clEnqueueWriteBuffer(memory->own[OWN_QUEUE], memory->channel, CL_TRUE, 0,
                                          sizeof memory->head, &memory->head, 0, NULL, &written);
    if (written) {
        status = cl->clWaitForEvents(1, &written);
        cl->clReleaseEvent(written);
    }
    return !status || error_set(error, STEPS_NO_MEMORY, memory->size, ocl_status_name(status));
}

static void await(StepsMemory *memory) {
    calls_of(memory)->clFinish(memory->queue);
}

static void release(StepsMemory *memory) {
    const cl_icd_dispatch *cl = calls_of(memory);
    if (!memory->has_warps)
        steps_unmap(memory->port, memory->port_size);
    else if (memory->port)
        cl->clEnqueueUnmapMemObject(memory->own[OWN_QUEUE], memory->own[OWN_PORT], memory->port, 0,
                                    NULL, NULL);
    if (memory->own[OWN_QUEUE]) {
        cl->clFinish(memory->own[OWN_QUEUE]);
        cl->clReleaseCommandQueue(memory->own[OWN_QUEUE]);
    }
    if (memory->own[OWN_PORT])
        cl->clReleaseMemObject(memory->own[OWN_PORT]);
    if (memory->channel)
        cl->clReleaseMemObject(memory->channel);
    cl->clReleaseCommandQueue(memory->queue);
}

const StepsDevice opencl_steps = {GPUVET_OPENCL, measure, allocate, await, release};
