// The launches of patterns.c through CUDA, with some kernels that only it has. A name that starts
// with "graph_" is launched twice in a graph, and one with "streams_" in four streams at once. A
// grid of 0 is as large as fits on the GPU at once.
#include "patterns.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define GLOBAL
#define SHARED __shared__
#define SHARED_AT
#define BARRIER __syncthreads
#define ADD atomicAdd
#define AXIS(vector, axis) (int)(axis == 0 ? vector.x : axis == 1 ? vector.y : vector.z)
#define LOCAL_ID(axis) AXIS(threadIdx, axis)
#define LOCAL_SIZE(axis) AXIS(blockDim, axis)
#define GROUP_ID(axis) AXIS(blockIdx, axis)
#define GROUPS(axis) AXIS(gridDim, axis)

extern "C" {
#include "patterns.cl"

#define STORE_IF "{ .reg .pred p; setp.eq.s32 p, %1, 1; @!p st.global.s32 [%0], %1; }"
#define COPY "cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;"
#define MATRICES "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"

__global__ void guarded(int *out, const int *in, int n) {
    size_t to = __cvta_generic_to_global(out + INDEX);
    asm volatile(STORE_IF ::"l"(to), "r"(INDEX % n) : "memory"); /* guarded */
}

__device__ __noinline__ static void put(int *to, int value) {
    *to = value; /* put */
}

__global__ void generic(int *out, const int *in, int n) {
    __shared__ int tile[64];
    put(THREAD % n ? out + INDEX : tile + THREAD, n);
}

__constant__ int weights[64];

__global__ void weighed(int *out, const int *in, int n) {
    out[INDEX] = weights[THREAD % n]; /* weighed */
}

__global__ void spilled(int *out, const int *in, int n) {
    volatile int own[64];
    own[THREAD % n] = n; /* spilled-write */
    if (n < 0)
        *out = own[-n];
}

__global__ void tiled(int *out, const int *in, int n) {
    __shared__ int4 tile[256];
    unsigned to = __cvta_generic_to_shared(tile + THREAD * n), first, second;
    size_t from = __cvta_generic_to_global(in + 4 * INDEX);
    asm volatile(COPY ::"r"(to), "l"(from) : "memory"); /* tiled-copy */
    __syncthreads();
    asm volatile(MATRICES : "=r"(first), "=r"(second) : "r"(to) : "memory"); /* tiled-rows */
    out[INDEX] = first + second;                                             /* tiled-out */
}

/* The lanes of a warp wait for each other here, and must not be made to meet in the wrong place. */
__global__ void locked(int *out, const int *in, int n) {
    while (atomicCAS(&out[64], 0, 1))
        continue;
    __threadfence();
    *(volatile int *)&out[128] += in[THREAD];
    __threadfence();
    atomicExch(&out[64], 0);
}

/* Each block waits for all others. */
__global__ void gathering(int *out, const int *in, int n) {
    if (THREAD == 0) {
        atomicAdd(&out[256], 1);
        while (*(volatile int *)&out[256] < GROUPS(0))
            __nanosleep(100000);
    }
    __syncthreads();
}
}

#define NAMED(name)                                                                                \
    { #name, (const void *)name }
static const struct {
    const char *name;
    const void *function;
} kernels[] = {NAMED(where),     NAMED(strided),   NAMED(shifted),     NAMED(gathered),
               NAMED(divergent), NAMED(looped),    NAMED(predicated),  NAMED(vectors),
               NAMED(banked),    NAMED(counted),   NAMED(wide_banked), NAMED(either),
               NAMED(flood),     NAMED(guarded),   NAMED(generic),     NAMED(weighed),
               NAMED(spilled),   NAMED(tiled),     NAMED(locked),      NAMED(gathering),
               NAMED(broken),    NAMED(neighbours)};

static int *out, *in;
static cudaStream_t streams[4];

static void must(cudaError_t result) {
    if (result)
        exit(fprintf(stderr, "%s\n", cudaGetErrorString(result)) ? 3 : 4);
}

void device_open(const int *words) {
    must(cudaMalloc(&out, WORDS * sizeof *out));
    must(cudaMalloc(&in, WORDS * sizeof *in));
    must(cudaMemset(out, 0, WORDS * sizeof *out));
    must(cudaMemcpy(in, words, WORDS * sizeof *in, cudaMemcpyHostToDevice));
    for (cudaStream_t &stream : streams)
        must(cudaStreamCreate(&stream));
}

static void run_graph() {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    must(cudaStreamEndCapture(*streams, &graph));
    must(cudaGraphInstantiate(&exec, graph));
    for (int i = 0; i < 2; i++)
        must(cudaGraphLaunch(exec, *streams));
}

void device_run(const char *name, const size_t grid[3], const size_t block[3], int n) {
    bool is_graph = !strncmp(name, "graph_", 6), is_spread = !strncmp(name, "streams_", 8);
    void *arguments[] = {&out, &in, &n};
    name = is_graph || is_spread ? strchr(name, '_') + 1 : name;
    if (is_graph)
        must(cudaStreamBeginCapture(*streams, cudaStreamCaptureModeGlobal));
    int processors, threads;
    must(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    must(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
    size_t blocks = *grid ? *grid : threads / *block * processors;
    for (const auto &kernel : kernels)
        for (int i = 0; !strcmp(kernel.name, name) && i < (is_spread ? 4 : 1); i++)
            if (cudaLaunchKernel(kernel.function, dim3(blocks, grid[1], grid[2]),
                                 dim3(block[0], block[1], block[2]), arguments, 0, streams[i]))
                fprintf(stderr, "the launch failed\n");
    if (is_graph)
        run_graph();
}

void device_read(int *words) {
    must(cudaMemcpy(words, out, WORDS * sizeof *out, cudaMemcpyDeviceToHost));
}

void device_close() {
    must(cudaFree(out));
    must(cudaFree(in));
}
