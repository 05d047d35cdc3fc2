// Makes warps' records as fast as a full memory trace takes them.
//
// usage: warps regular|scattered GIGABYTES     (of trace, about)
#include "support.cuh"

#include <chrono>
#include <cstring>
#include <unistd.h>

enum { WORDS = 1 << 22, BLOCKS = 4096, THREADS = 256, TURNS = 256, WARP = 32 };

__global__ void walk(unsigned *out, const unsigned *in, unsigned step) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    unsigned place = step == 1 ? thread : thread * thread * step;
#pragma unroll 1
    for (int turn = 0; turn < TURNS; turn++)
        sum += in[(place + turn * WARP) % WORDS];
    if (sum)
        *out = sum;
}

template <typename Work> static double seconds_of(Work work) {
    auto start = std::chrono::steady_clock::now();
    work();
    CHECK(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

static double link_rate(const unsigned *in) {
    void *pinned;
    std::vector<double> times;
    CHECK(cudaMallocHost(&pinned, WORDS * sizeof *in));
    for (int i = 0; i < 21; i++)
        times.push_back(seconds_of(
            [=] { CHECK(cudaMemcpy(pinned, in, WORDS * sizeof *in, cudaMemcpyDeviceToHost)); }));
    CHECK(cudaFreeHost(pinned));
    return WORDS * sizeof *in / median(times);
}

static void print_memory() {
    printf("memory %ld %ld\n", resident_kib(getpid()), resident_kib(getppid()));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: warps regular|scattered GIGABYTES\n");
        return 2;
    }
    print_device();
    bool is_regular = strcmp(argv[1], "regular") == 0;
    double records = 1.0 * BLOCKS * THREADS / WARP * TURNS;
    int launches = 1 + atof(argv[2]) * 1e9 / (records * (is_regular ? 16 : 144));
    unsigned *out, *in;
    CHECK(cudaMalloc(&out, sizeof *out));
    CHECK(cudaMalloc(&in, WORDS * sizeof *in));
    CHECK(cudaMemset(in, 0, WORDS * sizeof *in));
    printf("link %.0f\n", link_rate(in));
    auto launch = [=] { walk<<<BLOCKS, THREADS>>>(out, in, is_regular ? 1 : 0x9e3779b1); };
    seconds_of(launch);
    print_memory();
    double took = 0;
    for (int i = 0; i < launches; i++)
        took += seconds_of(launch);
    print_memory();
    printf("records %.0f\n", records * launches / took);
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
}
