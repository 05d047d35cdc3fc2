/* The engine that uses the first CUDA device. It times each launch. */
#include "scan/cuda/gpu.h"

#include <dlfcn.h>

enum { SLICE = 1 << 24 };

extern const char scan_image[];

bool gpu_check(Gpu *gpu, const char *call, CUresult result) {
    const char *name = NULL;
    if (result)
        gpu->cu.cuGetErrorName(result, &name);
    if (result)
        engine_fail(&gpu->engine, "%s failed with %s", call, name ? name : "an unknown error");
    return !result;
}

static void read_timers(Gpu *gpu, uint64_t pending) {
    for (; gpu->timed + pending < gpu->launches; gpu->timed++) {
        CUevent *timer = gpu->timers[gpu->timed % GPU_TIMERS];
        float milliseconds = 0;
        if (GPU_CALL(gpu, cuEventSynchronize, timer[1]) &&
            GPU_CALL(gpu, cuEventElapsedTime, &milliseconds, timer[0], timer[1]))
            gpu->engine.longest_launch = MAX(gpu->engine.longest_launch, milliseconds / 1e3);
    }
}

void gpu_launch(Gpu *gpu, int kernel, uint64_t threads, void **arguments) {
    read_timers(gpu, GPU_TIMERS - 1);
    CUevent *timer = gpu->timers[gpu->launches++ % GPU_TIMERS];
    unsigned blocks = (unsigned)((threads + SCAN_THREADS - 1) / SCAN_THREADS);
    (void)(GPU_CALL(gpu, cuEventRecord, timer[0], NULL) &&
           GPU_CALL(gpu, cuLaunchKernel, gpu->kernels[kernel], blocks, 1, 1, SCAN_THREADS, 1, 1, 0,
                    NULL, arguments, NULL) &&
           GPU_CALL(gpu, cuEventRecord, timer[1], NULL));
}

uint64_t gpu_allocate(Gpu *gpu, uint64_t size) {
    CUdeviceptr block = 0;
    if (!vec_reserve(&gpu->blocks, gpu->blocks.count + 1))
        engine_fail(&gpu->engine, "out of memory");
    else if (GPU_CALL(gpu, cuMemAlloc_v2, &block, MAX(size, 1)))
        gpu->blocks.items[gpu->blocks.count++] = block;
    return block;
}

void gpu_free(Gpu *gpu, uint64_t block) {
    VEC_EACH (own, &gpu->blocks) {
        if (block && *own == block) {
            gpu->cu.cuMemFree_v2(block);
            *own = 0;
        }
    }
}

static uint64_t allocate(Engine *engine, uint64_t size) {
    Gpu *gpu = (Gpu *)engine;
    uint64_t block = gpu_allocate(gpu, size);
    return GPU_CALL(gpu, cuMemsetD8_v2, block, 0, size) ? block : 0;
}

static void write_bytes(Engine *engine, uint64_t to, const void *from, size_t size) {
    if (size)
        (void)GPU_CALL((Gpu *)engine, cuMemcpyHtoD_v2, to, from, size);
}

static void read_bytes(Engine *engine, void *to, uint64_t from, size_t size) {
    if (size && !GPU_CALL((Gpu *)engine, cuMemcpyDtoH_v2, to, from, size))
        memset(to, 0, size);
    read_timers((Gpu *)engine, 0);
}

static void take_step(Engine *engine, const ScanStep *step, uint64_t first, uint64_t end) {
    gpu_launch((Gpu *)engine, GPU_STEP, end - first, (void *[]){(void *)step, &first, &end});
}

/* The context ends with the process. */
static void close_engine(Engine *engine) {
    Gpu *gpu = (Gpu *)engine;
    VEC_EACH (block, &gpu->blocks)
        gpu_free(gpu, *block);
    vec_free(&gpu->blocks);
    free(gpu);
}

static void start(Gpu *gpu) {
    static const char *const kernels[GPU_KERNELS] = {"gpuvet_sieve", "gpuvet_vary", "gpuvet_sort",
                                                     "gpuvet_step"};
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
#define LOOK_UP(name)                                                                              \
    if (!library || !(gpu->cu.name = dlsym(library, #name)))                                       \
        engine_fail(&gpu->engine, "there is no CUDA driver");
    GPU_FUNCTIONS(LOOK_UP)
    CUcontext context = NULL;
    CUmodule module = NULL;
    bool is_good =
        GPU_CALL(gpu, cuInit, 0) &&
        GPU_CALL(gpu, cuDeviceGetName, gpu->engine.name, sizeof gpu->engine.name - 1, 0) &&
        GPU_CALL(gpu, cuDevicePrimaryCtxRetain, &context, 0) &&
        GPU_CALL(gpu, cuCtxSetCurrent, context) &&
        GPU_CALL(gpu, cuModuleLoadData, &module, scan_image);
    for (int i = 0; is_good && i < GPU_KERNELS; i++)
        is_good = GPU_CALL(gpu, cuModuleGetFunction, &gpu->kernels[i], module, kernels[i]);
    for (int i = 0; is_good && i < 2 * GPU_TIMERS; i++)
        is_good = GPU_CALL(gpu, cuEventCreate, &gpu->timers[i / 2][i % 2], 0);
}

Engine *engine_on_gpu(Budget *budget, Error *error) {
    Gpu *gpu = calloc(1, sizeof *gpu);
    if (gpu) {
        gpu->engine = (Engine){.budget = budget,
                               .slice = SLICE,
                               .build = gpu_build,
                               .allocate = allocate,
                               .write = write_bytes,
                               .read = read_bytes,
                               .step = take_step,
                               .close = close_engine};
        start(gpu);
    }
    if (gpu && !gpu->engine.has_failed)
        return &gpu->engine;
    error_describe(error, "%s", gpu ? gpu->engine.cause.text : "out of memory");
    free(gpu);
    return NULL;
}
