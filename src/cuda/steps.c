/* Channels for machines that run in CUDA kernels. */
#include "tools/steps/steps.h"

#include "cuda/context.h"

static CUresult ask_context(StepsMemory *memory) {
    size_t unused = 0, total;
    Aside aside = driver_step_aside(memory->own[0]);
    CUresult result = driver.cuMemGetInfo_v2(&unused, &total);
    driver_step_back(aside);
    memory->unused = unused;
    return result;
}

/* Before the runtime's first call, and after a reset, it has yet to make the primary context. */
static bool measure(StepsMemory *memory, Error *error) {
    driver_open(NULL);
    if (!driver.cuInit)
        return error_set(error, "there is no CUDA driver");
    CUcontext *context = (CUcontext *)&memory->own[0];
    CUresult result = driver.cuInit(0);
    result = result ? result : driver.cuCtxGetCurrent(context);
    result = result ? result : ask_context(memory);
    if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
        CUdevice device;
        result =
            driver.cuDevicePrimaryCtxRetain(context, driver.cuCtxGetDevice(&device) ? 0 : device);
        result = result ? result : ask_context(memory);
    }
    memory->has_warps = true;
    return !result || error_set(error, "CUDA has no usable context: %s", driver_error_name(result));
}

/* The default stream would wait for the program's work. */
static CUresult write_head(const StepsMemory *memory) {
    CUstream stream;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result)
        return result;
    result = driver.cuMemcpyHtoDAsync_v2((CUdeviceptr)memory->channel, &memory->head,
                                         sizeof memory->head, stream);
    result = result ? result : driver.cuStreamSynchronize(stream);
    driver.cuStreamDestroy_v2(stream);
    return result;
}

/* The port is our own memory, so that it outlives a context which the program destroys. */
static bool allocate(StepsMemory *memory, Error *error) {
    Aside aside = driver_step_aside(memory->own[0]);
    CUdeviceptr port = 0, channel = 0;
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if ((memory->port = context_map_for_device(memory->port_size)))
        result = driver.cuMemHostRegister_v2(memory->port, memory->port_size,
                                             CU_MEMHOSTREGISTER_DEVICEMAP);
    result = result ? result : driver.cuMemHostGetDevicePointer_v2(&port, memory->port, 0);
    result = result ? result : driver.cuMemAlloc_v2(&channel, memory->size);
    memory->head.port = port;
    memory->channel = (void *)channel;
    result = result ? result : write_head(memory);
    driver_step_back(aside);
    return !result || error_set(error, STEPS_NO_MEMORY, memory->size, driver_error_name(result));
}

static void await(StepsMemory *memory) {
    Aside aside = driver_step_aside(memory->own[0]);
    if (aside.pushed)
        driver.cuCtxSynchronize();
    driver_step_back(aside);
}

/* After a reset of the context, the channel's address may be another buffer's. */
static void release(StepsMemory *memory) {
    Aside aside = driver_step_aside(memory->own[0]);
    if (aside.pushed && memory->head.port && !driver.cuMemHostUnregister(memory->port) &&
        memory->channel)
        driver.cuMemFree_v2((CUdeviceptr)memory->channel);
    driver_step_back(aside);
    steps_unmap(memory->port, memory->port_size);
}

const StepsDevice cuda_steps = {GPUVET_CUDA, measure, allocate, await, release};
