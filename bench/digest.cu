// Prints "digest NAME GB_PER_SECOND" for a device copy, counting its reads and its writes, and then
// for launches of an empty kernel that is given a large buffer of each type. Under
// `gpuvet trace --digest` each such launch takes as long as one digest of that buffer.
#include "support.cuh"

#include <chrono>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr size_t SIZE = size_t{2} << 30;
constexpr int REPEATS = 15;

// Every 16 bits are a finite half and a finite bfloat16, and so are the wider values.
__global__ void fill(unsigned *words) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    words[i] = ((unsigned)i * 0x9e3779b1u & 0x8fff8fffu) | 0x30003000u;
}

template <typename T> __global__ void take(const T *) {
}

template <typename Work> static void measure(const char *name, size_t bytes, Work work) {
    std::vector<double> times;
    for (int i = 0; i < REPEATS; i++) {
        CHECK(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        work();
        CHECK(cudaDeviceSynchronize());
        times.push_back(
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    printf("digest %s %.0f\n", name, bytes / median(times) / 1e9);
}

template <typename T> static void measure_type(const char *name, const void *buffer) {
    measure(name, SIZE, [=] { take<<<1, 1>>>(static_cast<const T *>(buffer)); });
}

int main() {
    print_device();
    unsigned *from, *to;
    CHECK(cudaMalloc(&from, SIZE));
    CHECK(cudaMalloc(&to, SIZE));
    fill<<<SIZE / sizeof *from / 256, 256>>>(from);
    measure("copy", 2 * SIZE, [=] { CHECK(cudaMemcpy(to, from, SIZE, cudaMemcpyDeviceToDevice)); });
    measure_type<__half>("half", from);
    measure_type<__nv_bfloat16>("bfloat16", from);
    measure_type<float>("float", from);
    measure_type<double>("double", from);
    measure_type<int>("int32", from);
    measure_type<void>("unknown", from);
    CHECK(cudaFree(from));
    CHECK(cudaFree(to));
    return 0;
}
