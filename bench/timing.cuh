// What the programs of the kernel table share: their inputs, their clock and their command line.
//
//     PROGRAM REPEATS [NAME...]   prints "kernel NAME MILLISECONDS CHECKSUM", with the median time
//     PROGRAM --list              prints the names, and needs no device
#pragma once

#include "support.cuh"

#include <cstdint>
#include <cstring>

constexpr int WARM_UPS = 2;

struct Benchmark {
    const char *name;
    void (*run)();
};

static int repeats;
static const char *current;
static std::vector<void *> allocations;

__host__ __device__ static uint32_t mix(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352dU;
    x = (x ^ x >> 15) * 0x846ca68bU;
    return x ^ x >> 16;
}

template <typename T> __global__ void randomize(T *out, int n, uint32_t seed, double range) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = (T)(mix(i + seed) / 4294967296.0 * range);
}

template <typename T> static T *zeros(size_t n) {
    T *data;
    CHECK(cudaMalloc(&data, n * sizeof(T)));
    CHECK(cudaMemset(data, 0, n * sizeof(T)));
    allocations.push_back(data);
    return data;
}

// Values from 0 up to, but without, `range`.
template <typename T> static T *randoms(int n, double range = 1) {
    T *data = zeros<T>(n);
    randomize<<<(n + 255) / 256, 256>>>(data, n, mix(allocations.size()), range);
    CHECK(cudaGetLastError());
    return data;
}

template <typename T> static T *upload(T *data, const std::vector<T> &values) {
    CHECK(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return data;
}

static uint64_t checksum(const void *data, size_t bytes) {
    std::vector<uint64_t> words(bytes / sizeof(uint64_t));
    CHECK(cudaMemcpy(words.data(), data, bytes, cudaMemcpyDeviceToHost));
    uint64_t sum = 0;
    for (uint64_t word : words)
        sum = (sum ^ sum >> 29 ^ word) * 0x9e3779b97f4a7c15ULL;
    return sum;
}

// All launches are queued before any is waited for, so the times hold no gaps of the host's.
template <typename T, typename Launch> static void measure(T *result, size_t n, Launch launch) {
    std::vector<cudaEvent_t> marks(repeats + 1);
    for (cudaEvent_t &mark : marks)
        CHECK(cudaEventCreate(&mark));
    launch();
    uint64_t sum = checksum(result, n * sizeof(T));
    for (int i = 0; i < WARM_UPS; i++)
        launch();
    CHECK(cudaEventRecord(marks[0]));
    for (int i = 1; i <= repeats; i++) {
        launch();
        CHECK(cudaEventRecord(marks[i]));
    }
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    std::vector<double> times;
    for (int i = 0; i < repeats; i++) {
        float milliseconds;
        CHECK(cudaEventElapsedTime(&milliseconds, marks[i], marks[i + 1]));
        times.push_back(milliseconds);
    }
    for (cudaEvent_t mark : marks)
        CHECK(cudaEventDestroy(mark));
    printf("kernel %s %.5f %016llx\n", current, median(times), (unsigned long long)sum);
}

static void run_named(const std::vector<Benchmark> &benchmarks, const char *name) {
    for (const Benchmark &benchmark : benchmarks) {
        if (strcmp(benchmark.name, name) != 0)
            continue;
        current = name;
        benchmark.run();
        for (void *data : allocations)
            CHECK(cudaFree(data));
        allocations.clear();
        return;
    }
    fprintf(stderr, "there is no kernel named %s\n", name);
    exit(2);
}

static int run_benchmarks(const std::vector<Benchmark> &benchmarks, int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (const Benchmark &benchmark : benchmarks)
            puts(benchmark.name);
        return 0;
    }
    repeats = argc > 1 ? atoi(argv[1]) : 0;
    if (repeats < 1) {
        fprintf(stderr, "usage: %s REPEATS [NAME...], or --list\n", argv[0]);
        return 2;
    }
    print_device();
    for (int i = 2; i < argc; i++)
        run_named(benchmarks, argv[i]);
    if (argc == 2)
        for (const Benchmark &benchmark : benchmarks)
            run_named(benchmarks, benchmark.name);
    return 0;
}
