// Built without PTX, so that the guard or the deep level checks it.
#include "gate.cuh"

#include <cuda.h>
#include <unistd.h>

__global__ void put(char *out, int at, int count) {
    if (threadIdx.x < count)
        out[at + (int)threadIdx.x] = 1;
}

__global__ void get(float *out, const float *in, int at) {
    *out = in[at];
}

__global__ void add_one(float *out, const float *in, int n) {
    if (threadIdx.x < n)
        out[threadIdx.x] = in[threadIdx.x] + 1;
}

CASE(past_the_end) {
    float *out = buffer();
    fill<<<1, THREADS>>>(out, N);
    overrun(out);
    fill<<<1, THREADS>>>(out, N);
    show(out);
}

CASE(one_byte_past_an_odd_end) {
    char *out = buffer<char>(1001);
    put<<<1, 1>>>(out, 1000 + bad, 1);
    show(out, 1001);
}

CASE(before_the_start) {
    char *out = buffer<char>(1000);
    put<<<1, 32>>>(out, bad ? -4 : 0, 8);
    show(out, 1000);
}

CASE(past_a_large_buffer) {
    size_t size = 64 << 20;
    char *out;
    CHECK(cudaMalloc(&out, size));
    put<<<1, 32>>>(out, size - 32 + bad * 30032, 32);
    show(out + size - 4, bad ? 0 : 4);
    CHECK(cudaFree(out));
}

CASE(in_every_launch) {
    float *out = buffer();
    for (int i = 0; i < 3000; i++)
        overrun(out);
    show(out);
}

struct Wide {
    float padding[100];
    float *out;
};

__global__ void fill_wide(int n, Wide wide) {
    wide.out[threadIdx.x] = n;
}

CASE(pointer_in_a_struct) {
    fill_wide<<<1, N + bad>>>(1, Wide{{}, buffer()});
    finish();
}

CASE(arguments_in_one_buffer) {
    struct {
        float *out;
        int n;
    } packed = {buffer(), N + bad};
    size_t size = sizeof(float *) + sizeof(int);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    cudaFunction_t function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)fill));
    CHECK(cuLaunchKernel(function, 1, 1, 1, THREADS, 1, 1, 0, nullptr, nullptr, extra));
    show(packed.out);
}

__global__ void fill_listed(float **list, int n) {
    (*list)[threadIdx.x] = n;
}

static void overrun_through_memory(int others) {
    for (int i = 0; i < others; i++)
        buffer(8);
    float *out = buffer();
    fill_listed<<<1, N + bad>>>(upload(std::vector<float *>{out}), 7);
    show(out);
}

CASE(pointer_in_memory_of_few) {
    overrun_through_memory(0);
}

CASE(pointer_in_memory_of_many) {
    overrun_through_memory(100);
}

CASE(each_kind_of_memory) {
    float *managed, *pinned, *pitched, *ordered;
    size_t pitch;
    cudaStream_t stream = new_stream(), other = new_stream();
    CHECK(cudaMallocManaged(&managed, 1000));
    CHECK(cudaMallocHost(&pinned, 1004));
    CHECK(cudaMallocPitch(&pitched, &pitch, 500, 2));
    CHECK(cudaMallocAsync(&ordered, 1008, stream));
    CHECK(cudaStreamSynchronize(stream));
    overrun(managed);
    put<<<1, 4>>>((char *)pinned, 1000 + 4 * bad, 4);
    add_one<<<1, 2 * pitch / 4 + bad>>>(pitched, buffer(300), 300);
    fill_wide<<<1, 252 + bad, 0, other>>>(1, Wide{{}, ordered});
    show(managed);
    CHECK(cudaFreeAsync(ordered, stream));
    CHECK(cudaFree(pitched));
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(managed));
}

CASE(write_deep_in_freed_buffer) {
    char *out;
    CHECK(cudaMalloc(&out, 4 << 20));
    if (bad)
        CHECK(cudaFree(out));
    put<<<1, 4>>>(out, 3 << 20, 4);
    if (!bad)
        CHECK(cudaFree(out));
    finish();
}

CASE(write_to_freed_through_memory) {
    float *out;
    CHECK(cudaMalloc(&out, 1000));
    float **list = upload(std::vector<float *>{out});
    if (bad)
        CHECK(cudaFree(out));
    fill_listed<<<1, 1>>>(list, 7);
    if (!bad)
        CHECK(cudaFree(out));
    finish();
}

CASE(write_after_free_in_stream) {
    cudaStream_t stream = new_stream();
    float *out;
    CHECK(cudaMallocAsync(&out, 1000, stream));
    if (bad)
        CHECK(cudaFreeAsync(out, stream));
    fill<<<1, 1, 0, stream>>>(out, 1);
    if (!bad)
        CHECK(cudaFreeAsync(out, stream));
    finish();
}

CASE(free_overtakes_launch) {
    free_beside_launch();
}

// Blocks leave the quarantine and are used again, while old addresses linger in a struct.
static void churn_beside(cudaStream_t other) {
    cudaStream_t streams[] = {new_stream(), other};
    float *sums[] = {buffer(), buffer()};
    Wide wide = {};
    for (int i = 0; i < 600; i++) {
        cudaStream_t stream = streams[i % 2];
        float *scratch;
        CHECK(cudaMallocAsync(&scratch, i % 50 ? 1000 + i % 7 * 2000000 : 300 << 20, stream));
        wide.out = scratch;
        fill_wide<<<1, N, 0, stream>>>(i, wide);
        add_one<<<1, N, 0, stream>>>(sums[i % 2], scratch, N);
        CHECK(cudaFreeAsync(scratch, stream));
        memcpy(&wide.padding[i % 50 * 2], &scratch, sizeof scratch);
    }
    show(sums[0]);
    show(sums[1]);
}

CASE(churn_on_two_streams) {
    churn_beside(new_stream());
}

CASE(churn_beside_the_legacy_stream) {
    churn_beside(cudaStreamLegacy);
}

// By the last rounds, each buffer is in a block that an earlier one had.
CASE(block_used_again) {
    cudaStream_t stream = new_stream();
    const int size = 8 << 20, rounds = 100;
    for (int i = 1; i <= rounds; i++) {
        char *out;
        CHECK(cudaMallocAsync(&out, size, stream));
        put<<<1, 4, 0, stream>>>(out, 0, 4);
        put<<<1, 4, 0, stream>>>(out, size - 4 + 4 * (bad && i == rounds), 4);
        CHECK(cudaFreeAsync(out, stream));
    }
    finish();
}

// Each buffer is the output of one kernel and the input of the next.
static cudaGraph_t capture_chain(float *a, float *b, float *c, int faulty) {
    cudaStream_t stream = new_stream();
    return capture(stream, [=] {
        fill<<<1, THREADS, 0, stream>>>(a, N);
        add_one<<<1, THREADS, 0, stream>>>(b, c, N);
        add_one<<<1, THREADS, 0, stream>>>(a, b, N + faulty);
        get<<<1, 1, 0, stream>>>(c, a, 0);
    });
}

static void require_shape(cudaGraph_t graph, size_t nodes) {
    size_t count;
    CHECK(cudaGraphGetNodes(graph, nullptr, &count));
    REQUIRE(count == nodes);
    CHECK(cuGraphGetEdges(graph, nullptr, nullptr,
#if CUDA_VERSION >= 13000
                          nullptr,
#endif
                          &count));
    REQUIRE(count == nodes - 1);
}

CASE(third_kernel_of_a_graph) {
    float *a = buffer();
    cudaGraph_t graph = capture_chain(a, buffer(300), buffer(300), bad);
    cudaGraphExec_t exec = instantiate(graph);
    require_shape(graph, 4);
    replay(exec);
    replay(exec);
    show(a);
}

CASE(graph_updated) {
    float *a = buffer(), *b = buffer(300), *c = buffer(300);
    cudaGraphExec_t exec = instantiate(capture_chain(buffer(260), b, c, 0));
    replay(exec);
    cudaGraph_t graph = capture_chain(a, b, c, bad);
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphExecUpdate(exec, graph, &outcome));
    require_shape(graph, 4);
    replay(exec);
    show(a);
}

CASE(graph_node_given_another_buffer) {
    cudaStream_t stream = new_stream();
    float *first, *out = buffer();
    CHECK(cudaMalloc(&first, 400 << 20));
    cudaGraph_t graph = capture(stream, [=] { fill<<<1, THREADS, 0, stream>>>(first, N); });
    cudaGraphExec_t exec = instantiate(graph);
    replay(exec);
    CHECK(cudaFree(first));
    cudaGraphNode_t node;
    size_t count = 1;
    int n = N + bad;
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    void *arguments[] = {&out, &n};
    cudaKernelNodeParams call = {(void *)fill, 1, THREADS, 0, arguments};
    CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &call));
    replay(exec);
    show(out);
}

CASE(graph_replayed_after_free) {
    cudaStream_t stream = new_stream();
    float *out;
    CHECK(cudaMalloc(&out, 1000));
    cudaGraphExec_t exec = instantiate(capture(stream, [=] { fill<<<1, 1, 0, stream>>>(out, 1); }));
    replay(exec);
    CHECK(cudaFree(out));
    if (bad)
        replay(exec);
}

CASE(graph_that_allocates) {
    cudaStream_t stream = new_stream();
    float *out = buffer();
    cudaGraph_t graph = capture(stream, [=] {
        float *scratch;
        CHECK(cudaMallocAsync(&scratch, 2000, stream));
        fill<<<1, THREADS, 0, stream>>>(scratch, THREADS);
        add_one<<<1, THREADS, 0, stream>>>(out, scratch, N + bad);
        CHECK(cudaFreeAsync(scratch, stream));
    });
    replay(instantiate(graph));
    require_shape(graph, 4);
    show(out);
}

// The first kernel ends only once the second has begun.
__global__ void await_dependent(volatile int *flag, float *out) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    wait_until_set(flag, 2000);
    *out = *flag;
}

__global__ void release_primary(volatile int *flag, float *out, int n) {
    *flag = 1;
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    if (threadIdx.x && threadIdx.x < n)
        out[threadIdx.x] = *out;
}

CASE(dependent_launch_still_overlaps) {
    if (attribute(cudaDevAttrComputeCapabilityMajor) < 9)
        skip("needs compute capability 9.0");
    int *flag = upload(std::vector<int>(1));
    float *out = buffer();
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, THREADS, 0, new_stream(), &early, 1};
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, release_primary));
    await_dependent<<<1, 1, 0, config.stream>>>(flag, out);
    CHECK(cudaLaunchKernelEx(&config, release_primary, flag, out, N + bad));
    show(out);
}

CASE(hundred_thousand_buffers) {
    std::vector<float *> all(100000);
    for (float *&each : all)
        CHECK(cudaMalloc(&each, 1000));
    for (int i = 0; i < 1000; i++)
        fill<<<1, THREADS>>>(all[i * 100], N + (bad && i == 777));
    show(all[0]);
    for (float *each : all)
        CHECK(cudaFree(each));
}

CASE(fault_among_launches) {
    float *out = buffer();
    fill<<<1, THREADS>>>(out, N);
    get<<<1, 1>>>(out, bad ? (float *)(1ULL << 45) : out, 0);
    fill<<<1, THREADS>>>(out, N);
    finish();
}

CASE(fault_in_a_graph) {
    cudaStream_t stream = new_stream();
    float *out = buffer();
    replay(instantiate(capture(stream, [=] {
        fill<<<1, THREADS, 0, stream>>>(out, N);
        fill<<<1, THREADS, 0, stream>>>(out, N);
        get<<<1, 1, 0, stream>>>(out, bad ? (float *)(1ULL << 45) : out, 0);
        fill<<<1, THREADS, 0, stream>>>(out, N);
    })));
}

__global__ void overrun_and_wait(float *out, int at, const volatile int *flag) {
    out[at] = 1;
    __threadfence_system();
    wait_until_set(flag, 20000);
}

// Its kernel runs until standard input ends.
CASE(damage_in_running_kernel) {
    volatile int *flag = new_flag();
    overrun_and_wait<<<1, 1>>>(buffer(), N - 1 + bad, flag);
    printf("launched\n");
    for (char byte; read(0, &byte, 1) > 0;)
        continue;
    printf("still running: %d\n", cudaStreamQuery(0) == cudaErrorNotReady);
    *flag = 1;
    finish();
}

// The rest are for the deep level.

CASE(deep_read) {
    float *out = buffer(4);
    get<<<1, 1>>>(out, buffer(), N - 1);
    get<<<1, 1>>>(out, buffer(), N - 1 + bad);
    finish();
}

CASE(deep_write) {
    float *out = buffer(1 << 20);
    fill<<<4097, THREADS>>>(out, (1 << 20) + 6 * bad);
    show(out, 1 << 20);
}

CASE(deep_read_after_free) {
    float *in, *out = buffer(4);
    CHECK(cudaMalloc(&in, 1000));
    get<<<1, 1>>>(out, in, 5);
    CHECK(cudaFree(in));
    if (bad)
        get<<<1, 1>>>(out, in, 5);
    finish();
}

CASE(deep_read_in_a_graph) {
    cudaStream_t stream = new_stream();
    float *in = buffer(), *out = buffer(4);
    cudaGraphExec_t exec = instantiate(capture(stream, [=] {
        get<<<1, 1, 0, stream>>>(out, in, 0);
        get<<<1, 1, 0, stream>>>(out, in, bad ? -1 : 0);
    }));
    replay(exec);
    replay(exec);
}

CASE(deep_null_read) {
    float *out = buffer(4);
    get<<<1, 1>>>(out, bad ? nullptr : out, 1);
    finish();
}
