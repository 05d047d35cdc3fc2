/* The stress program on the fake CUDA driver. Each thread loads the image $STRESS_IMAGE itself. */
#include "../../front/fake/control.h"
#include "stress.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

struct Worker {
    CUmodule module;
    CUfunction fill;
    CUstream stream;
    CUdeviceptr out;
    unsigned rounds;
};

static CUcontext contexts[FAKE_DEVICES];

void api_open(void) {
    FakeControl *fake = dlsym(RTLD_DEFAULT, "fake");
    fake->quiet = fake->stores = true;
    REQUIRE(!cuInit(0));
    for (int device = 0; device < FAKE_DEVICES; device++)
        REQUIRE(!cuDevicePrimaryCtxRetain(&contexts[device], device));
}

void api_close(void) {
    for (int device = 0; device < FAKE_DEVICES; device++)
        REQUIRE(!cuDevicePrimaryCtxRelease(device));
}

Worker *api_join(void) {
    static atomic_uint workers;
    Worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        abort();
    unsigned number = atomic_fetch_add_explicit(&workers, 1, memory_order_relaxed);
    REQUIRE(!cuCtxSetCurrent(contexts[number % FAKE_DEVICES]));
    REQUIRE(!cuModuleLoad(&worker->module, getenv("STRESS_IMAGE")));
    REQUIRE(!cuModuleGetFunction(&worker->fill, worker->module, "fill"));
    REQUIRE(!cuStreamCreate(&worker->stream, CU_STREAM_NON_BLOCKING));
    return worker;
}

void api_leave(Worker *worker) {
    REQUIRE(!cuStreamDestroy(worker->stream) && !cuModuleUnload(worker->module));
    free(worker);
}

/* Every other buffer is ordered by the stream. */
void api_start(Worker *worker, int count) {
    REQUIRE(!(++worker->rounds % 2 ? cuMemAlloc(&worker->out, BYTES)
                                   : cuMemAllocAsync(&worker->out, BYTES, worker->stream)));
    REQUIRE(!cuLaunchKernel(worker->fill, 1, 1, 1, 256, 1, 1, 0, worker->stream,
                            (void *[]){&worker->out, &count, NULL}, NULL));
}

void api_finish(Worker *worker) {
    REQUIRE(!(worker->rounds % 2 ? cuMemFree(worker->out)
                                 : cuMemFreeAsync(worker->out, worker->stream)));
    REQUIRE(!cuStreamSynchronize(worker->stream));
}

void api_poke(Worker *worker) {
    REQUIRE(!cuMemAlloc(&worker->out, BYTES) && !cuMemFree(worker->out));
    REQUIRE(!cuStreamSynchronize(worker->stream));
}

void api_go_on(void) {
    CUdeviceptr out;
    CUmodule module;
    REQUIRE(cuMemAlloc(&out, BYTES) == CUDA_ERROR_NOT_INITIALIZED);
    REQUIRE(cuModuleLoad(&module, getenv("STRESS_IMAGE")) == CUDA_ERROR_NOT_INITIALIZED);
    REQUIRE(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED);
}
