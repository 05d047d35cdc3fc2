// The steps of work.c through CUDA. A buffer's kind is "async" or "managed". Its own steps are
// "fail", "variables", "templated", "plain", "graph", "together" and "rows".
#include "work.h"

#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define OK(call) require(call, #call)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct Span {
    long count;
    float *data;
};

__global__ void scale(float *out, const float *in, float k, int n) {
    int i = INDEX;
    if (i < n)
        out[i] = k * in[i];
}

__global__ void add(float *sum, const float *a, const float *b) {
    sum[INDEX] = a[INDEX] + b[INDEX];
}

__global__ void divide(float *out, const float *a, const float *b) {
    out[INDEX] = a[INDEX] / b[INDEX];
}

__global__ void reverse(float *data) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = data[INDEX];
    __syncthreads();
    data[INDEX] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void halve(float *data, float k) {
    data[INDEX] *= k;
}

__global__ void follow(float *const *table) {
    table[1][INDEX] = table[0][INDEX] + 1;
}

__global__ void count_up(Span span) {
    if (INDEX < span.count)
        span.data[INDEX] += 1;
}

__global__ void mixed(float *values, int *marks) {
    values[INDEX] = 1;
    marks[INDEX] = -1;
}

__global__ void crash(float *out, const float *in) {
    *(volatile float *)(size_t)(in[1] * 64) = out[0];
}

__global__ void mark_half(__half *out, int index, unsigned long bits) {
    ((unsigned short *)out)[index] = bits;
}

__global__ void mark_bfloat16(__nv_bfloat16 *out, int index, unsigned long bits) {
    ((unsigned short *)out)[index] = bits;
}

__global__ void mark_float(float *out, int index, unsigned long bits) {
    ((unsigned *)out)[index] = bits;
}

__global__ void mark_double(double *out, int index, unsigned long bits) {
    ((unsigned long *)out)[index] = bits;
}

__global__ void mark_bytes(void *out, int index, unsigned long bits) {
    ((unsigned short *)out)[index] = bits;
}

__global__ void wait_for(volatile int *flag) {
    while (!*flag)
        continue;
}

__constant__ float weights[4];
__device__ float *target;
__device__ int calls;
__device__ __noinline__ float twice(float value) {
    return 2 * value;
}
__device__ float (*operation)(float) = twice;

__global__ void weigh(int offset) {
    target[INDEX] = operation(weights[INDEX % 4]) + offset;
    atomicAdd(&calls, 1);
}

namespace shapes {
template <typename T, int N>
__global__ void spread(T *__restrict__ cells, float2 corner, bool flip) {
    cells[INDEX] = flip ? corner.x : corner.y * N;
}
} // namespace shapes

extern "C" __global__ void plain(float *data, float k, short n) {
    data[INDEX] = k * n;
}

__global__ void together(float *data) {
    data[INDEX] = INDEX;
    cooperative_groups::this_grid().sync();
    data[256 + INDEX] = data[255 - INDEX];
}

static cudaStream_t streams[2];
static int *flag;

static void require(cudaError_t result, const char *call) {
    if (result == cudaSuccess)
        return;
    fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorString(result));
    exit(3);
}

#define KERNEL(name)                                                                               \
    { #name, (const void *)name }
static const struct {
    const char *name;
    const void *function;
} kernels[] = {KERNEL(scale),       KERNEL(add),       KERNEL(divide),        KERNEL(reverse),
               KERNEL(halve),       KERNEL(follow),    KERNEL(count_up),      KERNEL(mixed),
               KERNEL(crash),       KERNEL(mark_half), KERNEL(mark_bfloat16), KERNEL(mark_float),
               KERNEL(mark_double), KERNEL(mark_bytes)};

void device_open() {
    OK(cudaStreamCreate(&streams[1]));
}

void device_close() {
    OK(cudaStreamDestroy(streams[1]));
}

Memory device_new(size_t size, const char *kind) {
    char *address;
    OK(strcmp(kind, "async") == 0     ? cudaMallocAsync(&address, size, streams[0])
       : strcmp(kind, "managed") == 0 ? cudaMallocManaged(&address, size)
                                      : cudaMalloc(&address, size));
    return {nullptr, address, size};
}

Memory device_part(const Memory *whole, size_t offset, size_t size) {
    return {nullptr, whole->address + offset, size};
}

void device_free(const Memory *memory) {
    OK(cudaFree(memory->address));
}

void device_write(const Memory *memory, size_t offset, const void *bytes, size_t size) {
    OK(cudaMemcpy(memory->address + offset, bytes, size, cudaMemcpyHostToDevice));
}

void device_read(const Memory *memory, void *bytes) {
    OK(cudaMemcpy(bytes, memory->address, memory->size, cudaMemcpyDeviceToHost));
}

void device_copy(const Memory *to, const Memory *from) {
    OK(cudaMemcpyAsync(to->address, from->address, from->size, cudaMemcpyDeviceToDevice));
}

void device_clear(const Memory *memory) {
    OK(cudaMemset(memory->address, 0, memory->size));
}

void device_run(const Run *run) {
    void *arguments[MOST_ARGUMENTS];
    size_t shared = 0, count = 0;
    for (const Argument *each = run->arguments; each < run->arguments + run->count; each++) {
        shared += each->local;
        if (!each->local)
            arguments[count++] =
                each->memory ? (void *)&each->memory->address : (void *)each->bytes;
    }
    for (const auto &kernel : kernels) {
        if (strcmp(kernel.name, run->kernel) != 0)
            continue;
        if (shared)
            OK(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    shared));
        if (cudaLaunchKernel(kernel.function, run->groups, run->group ? run->group : 1, arguments,
                             shared, streams[run->stream]))
            printf("the launch failed\n");
    }
}

void device_finish() {
    OK(cudaDeviceSynchronize());
}

// Loading a kernel would wait for the gate.
void device_gate(bool is_shut) {
    if (!is_shut) {
        *(volatile int *)flag = 1;
        return;
    }
    cudaFuncAttributes unused;
    for (const auto &kernel : kernels)
        OK(cudaFuncGetAttributes(&unused, kernel.function));
    OK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    wait_for<<<1, 1>>>(flag);
}

static void use_variables(float *data) {
    const float values[] = {1, 2, 3, 4};
    OK(cudaMemcpyToSymbol(weights, values, sizeof values));
    OK(cudaMemcpyToSymbol(target, &data, sizeof data));
    weigh<<<1, 64>>>(1);
    weigh<<<1, 64>>>(2);
}

static void use_graph(float *data) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamBeginCapture(streams[1], cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(data, 0, 256, streams[1]));
    halve<<<1, 64, 0, streams[1]>>>(data, 0.5f);
    OK(cudaStreamEndCapture(streams[1], &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    for (int i = 0; i < 2; i++)
        OK(cudaGraphLaunch(exec, streams[1]));
}

bool device_step(const char *name) {
    float *data, host[64] = {};
    if (strcmp(name, "fail") == 0)
        return cudaMalloc(&data, size_t{1} << 50) != cudaSuccess;
    OK(cudaMalloc(&data, 4096));
    void *arguments[] = {&data};
    if (strcmp(name, "variables") == 0)
        use_variables(data);
    else if (strcmp(name, "templated") == 0)
        shapes::spread<float, 3><<<dim3(2, 1, 1), dim3(8, 1, 1)>>>(data, {1.5f, 2}, true);
    else if (strcmp(name, "plain") == 0)
        plain<<<1, 8>>>(data, 2.5f, -3);
    else if (strcmp(name, "graph") == 0)
        use_graph(data);
    else if (strcmp(name, "together") == 0)
        OK(cudaLaunchCooperativeKernel((void *)together, 4, 64, arguments));
    else if (strcmp(name, "rows") == 0)
        OK(cudaMemcpy2D(data, 512, host, 64, 64, 4, cudaMemcpyHostToDevice));
    else
        return false;
    OK(cudaFree(data));
    return true;
}
