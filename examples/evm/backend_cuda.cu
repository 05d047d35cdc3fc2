/* Runs the machines in a CUDA kernel, one in each thread. */
#include "backend.h"
#include "run.h"

static u8 *block;

static void check(cudaError_t result, const char *what, int status = EVM_STATUS_FAILED) {
    if (result != cudaSuccess)
        fail(status, "%s: %s", what, cudaGetErrorString(result));
}

/* With at most 128 registers, an H100 holds 65,536 machines at once. */
static __global__ void __launch_bounds__(EVM_GROUP, 8)
    evm(u8 *memory, Job job, GpuvetChannel *channel) {
    u32 instance = blockIdx.x * blockDim.x + threadIdx.x;
    if (instance < job.count)
        evm_run(memory, &job, channel, instance);
}

static Device open_device() {
    size_t available, total;
    cudaFuncAttributes loaded;
    check(cudaMemGetInfo(&available, &total), "no CUDA device", EVM_STATUS_NO_DEVICE);
    check(cudaFuncGetAttributes(&loaded, evm), "cannot load the kernel");
    return {GPUVET_CUDA, nullptr, available / 2, 32};
}

static void allocate(size_t size) {
    check(cudaMalloc(&block, size), "cannot allocate the machines' memory");
}

static void write_block(size_t offset, const void *from, size_t size) {
    check(cudaMemcpy(block + offset, from, size, cudaMemcpyHostToDevice), "cannot copy the input");
}

static void read_block(void *to, size_t offset, size_t size) {
    check(cudaMemcpy(to, block + offset, size, cudaMemcpyDeviceToHost), "cannot copy the outcomes");
}

static void run(const Job *job, void *channel) {
    evm<<<(job->count + EVM_GROUP - 1) / EVM_GROUP, EVM_GROUP>>>(block, *job,
                                                                 (GpuvetChannel *)channel);
    check(cudaGetLastError(), "cannot launch the kernel");
    check(cudaDeviceSynchronize(), "the kernel failed");
}

static void close_device() {
    cudaFree(block);
}

const Backend cuda_backend = {"cuda",     open_device, allocate,    write_block,
                              read_block, run,         close_device};
