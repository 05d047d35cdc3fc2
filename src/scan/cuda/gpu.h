/* What the GPU engine's files share. */
#ifndef GPUVET_SCAN_CUDA_GPU_H
#define GPUVET_SCAN_CUDA_GPU_H

#include "scan/engine.h"

#include <cuda.h>

// clang-format off
#define GPU_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorName) X(cuDeviceGetName) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) \
    X(cuModuleLoadData) X(cuModuleGetFunction) X(cuMemGetInfo_v2) X(cuMemAlloc_v2) X(cuMemFree_v2) \
    X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemsetD8_v2) X(cuMemcpyHtoD_v2) X(cuMemcpyDtoH_v2) \
    X(cuMemcpyHtoDAsync_v2) X(cuLaunchKernel) X(cuEventCreate) X(cuEventRecord) \
    X(cuEventSynchronize) X(cuEventElapsedTime)
// clang-format on

enum { GPU_SIEVE, GPU_VARY, GPU_SORT, GPU_STEP, GPU_KERNELS };
enum { GPU_TIMERS = 64 };

typedef struct {
    Engine engine;
    struct {
#define AS_FIELD(name) __typeof__(name) *name;
        GPU_FUNCTIONS(AS_FIELD)
#undef AS_FIELD
    } cu;
    CUfunction kernels[GPU_KERNELS];
    CUevent timers[GPU_TIMERS][2];
    uint64_t launches, timed;
    VEC(CUdeviceptr) blocks;
} Gpu;

/* Makes the call unless the engine has failed, and says whether all is still well. */
#define GPU_CALL(gpu, name, ...)                                                                   \
    (!(gpu)->engine.has_failed && gpu_check(gpu, #name, (gpu)->cu.name(__VA_ARGS__)))
bool gpu_check(Gpu *gpu, const char *call, CUresult result);
void gpu_launch(Gpu *gpu, int kernel, uint64_t threads, void **arguments);
/* Not zeroed. */
uint64_t gpu_allocate(Gpu *gpu, uint64_t size);
void gpu_free(Gpu *gpu, uint64_t block);

/* map.c */
void gpu_build(Engine *engine, const Snapshot *snapshot, unsigned alignment);

#endif
