/* Leaves 16 GiB of device memory with a pointer in each MiB, and prints the rate of a copy there.
 */
#include "support.cuh"

#include <cstdint>

static const size_t WORDS = (size_t)1 << 30;

static __global__ void fill(uint64_t *words) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < WORDS; i += gridDim.x * blockDim.x)
        words[i] = i % (1 << 17) ? (uint64_t)__float_as_uint(1.0f + i) << 32 | (uint32_t)i
                                 : (uint64_t)(words + i / 2);
}

int main() {
    uint64_t *from, *to;
    cudaEvent_t start, end;
    float milliseconds = 0;
    print_device();
    CHECK(cudaMalloc(&from, WORDS * sizeof *from));
    CHECK(cudaMalloc(&to, WORDS * sizeof *to));
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    fill<<<1024, 256>>>(from);
    for (int turn = 0; turn < 2; turn++) {
        CHECK(cudaEventRecord(start));
        CHECK(cudaMemcpyAsync(to, from, WORDS * sizeof *to, cudaMemcpyDeviceToDevice));
        CHECK(cudaEventRecord(end));
    }
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    printf("copy %.0f\n", 2e3 * WORDS * sizeof *to / milliseconds);
    return 0;
}
