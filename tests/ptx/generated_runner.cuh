// Makes the launches in a plan, and prints a checksum for each correct one: program PLAN.
// A line of a plan has
//
//     KERNEL direct|graph|update IS_CORRECT GRID BLOCK SHARED MAP COUNT (SIZE OFFSET)... SCALAR...
//
// A buffer stays from one launch to the next unless its size changes. `update` changes the graph of
// the launch before.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#define CHECK(call) check_status(call, #call)

constexpr int MAP_LENGTH = 16;
enum { MAP, TOTAL, FIRST_ARRAY, MOST_BUFFERS = FIRST_ARRAY + 2 };

struct Buffer {
    char *base;
    size_t size;
};

struct Launch {
    std::string kernel, way;
    bool is_correct;
    dim3 grid, block;
    size_t shared, buffer_count;
    std::vector<int64_t> arguments; // a narrower one is the start of its word
};

extern const std::map<std::string, const void *> KERNELS;
extern __shared__ uint4 dynamic[];

static Buffer buffers[MOST_BUFFERS];
static std::string line;
static cudaStream_t stream;
static cudaGraphExec_t executable;

// Each uses all of a value, so that no load is narrowed.
template <typename T> __device__ inline unsigned fold(T value) {
    return (unsigned)value + (unsigned)((uint64_t)value >> 32);
}

__device__ inline unsigned fold(uint2 value) {
    return value.x + value.y;
}

__device__ inline unsigned fold(uint4 value) {
    return value.x + value.y + value.z + value.w;
}

// These keep a local array in memory.
template <typename T, int N> __device__ inline void write_all(T (&array)[N], unsigned mark) {
#pragma unroll 1
    for (int i = 0; i < N; i++)
        array[i] = mark + i;
}

template <typename T, int N> __device__ inline unsigned read_one(T (&array)[N], unsigned mark) {
    return fold(array[mark % N]);
}

static void check_status(cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s failed: %s\nat: %s\n", call, cudaGetErrorString(status), line.c_str());
    exit(1);
}

// The old block is freed first, so that the new one may get its address.
static int64_t fill(Buffer *buffer, const void *contents, size_t size) {
    if (buffer->size != size) {
        if (buffer->base)
            CHECK(cudaFree(buffer->base));
        CHECK(cudaMalloc(&buffer->base, size));
        buffer->size = size;
    }
    CHECK(cudaMemcpy(buffer->base, contents, size, cudaMemcpyHostToDevice));
    return (int64_t)buffer->base;
}

// Fills all buffers anew, since a faulty launch may have written to any.
static Launch prepare(std::istream &words) {
    Launch launch;
    words >> launch.kernel >> launch.way >> launch.is_correct;
    for (dim3 *extent : {&launch.grid, &launch.block})
        words >> extent->x >> extent->y >> extent->z;
    words >> launch.shared;
    int map[MAP_LENGTH], total = 0;
    for (int &entry : map)
        words >> entry;
    launch.arguments = {fill(&buffers[MAP], map, sizeof map),
                        fill(&buffers[TOTAL], &total, sizeof total)};
    words >> launch.buffer_count;
    launch.buffer_count += FIRST_ARRAY;
    for (size_t i = FIRST_ARRAY; i < launch.buffer_count; i++) {
        int64_t size, offset;
        words >> size >> offset;
        std::vector<uint8_t> bytes(size);
        for (int64_t at = 0; at < size; at++)
            bytes[at] = at * 37 % 251;
        launch.arguments.push_back(fill(&buffers[i], bytes.data(), size) + offset);
    }
    for (int64_t scalar; words >> scalar;)
        launch.arguments.push_back(scalar);
    return launch;
}

static void enqueue(Launch &launch) {
    std::vector<void *> pointers;
    for (int64_t &argument : launch.arguments)
        pointers.push_back(&argument);
    CHECK(cudaLaunchKernel(KERNELS.at(launch.kernel), launch.grid, launch.block, pointers.data(),
                           launch.shared, stream));
}

static void enqueue_graph(Launch &launch) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    enqueue(launch);
    CHECK(cudaStreamEndCapture(stream, &graph));
    if (launch.way == "update") {
        cudaGraphExecUpdateResultInfo result;
        CHECK(cudaGraphExecUpdate(executable, graph, &result));
    } else {
        if (executable)
            CHECK(cudaGraphExecDestroy(executable));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
    }
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphDestroy(graph));
}

static unsigned checksum(const Launch &launch) {
    unsigned sum = 0;
    for (size_t i = TOTAL; i < launch.buffer_count; i++) {
        std::vector<uint8_t> bytes(buffers[i].size);
        CHECK(cudaMemcpy(bytes.data(), buffers[i].base, bytes.size(), cudaMemcpyDeviceToHost));
        for (uint8_t byte : bytes)
            sum = (sum ^ byte) * 16777619;
    }
    return sum;
}

int main(int argc, char **argv) {
    std::ifstream plan(argc == 2 ? argv[1] : "");
    if (!plan) {
        fprintf(stderr, "usage: program PLAN\n");
        return 2;
    }
    CHECK(cudaStreamCreate(&stream));
    while (std::getline(plan, line)) {
        std::istringstream words(line);
        Launch launch = prepare(words);
        if (launch.way == "direct")
            enqueue(launch);
        else
            enqueue_graph(launch);
        CHECK(cudaStreamSynchronize(stream));
        if (launch.is_correct)
            printf("%s %08x\n", launch.kernel.c_str(), checksum(launch));
    }
    return 0;
}
