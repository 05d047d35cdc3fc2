// Times malloc and free in kernels: heap churn|kept|large REPEATS. Prints "heap NAME MILLISECONDS
// CHECKSUM" for the first round, on a heap that is all new, and for the median of the later ones.
#include "support.cuh"

#include <cstring>

constexpr int BLOCKS = 64, THREADS = 128, EACH = 4;
constexpr size_t LARGE_HEAP = 512 << 20;

// Returns a block of 1 to 16 times `least` bytes.
__device__ void *use_block(unsigned *sum, unsigned &seed, int least) {
    seed = seed * 1664525 + 1013904223;
    int n = least / sizeof(unsigned) << (seed >> 16) % 5;
    volatile unsigned *block = (unsigned *)malloc(n * sizeof(unsigned));
    block[n - 1] = seed;
    atomicAdd(sum, block[n - 1]);
    return (void *)block;
}

__global__ void churn(unsigned *sum, int least) {
    unsigned seed = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < EACH; i++)
        free(use_block(sum, seed, least));
}

__device__ void *kept[BLOCKS * THREADS][EACH];

__global__ void keep(unsigned *sum, int least) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, seed = thread;
    for (int i = 0; i < EACH; i++)
        kept[thread][i] = use_block(sum, seed, least);
}

__global__ void release() {
    for (int i = 0; i < EACH; i++)
        free(kept[blockIdx.x * blockDim.x + threadIdx.x][i]);
}

static unsigned *sum;
static bool churns, is_large;

static double run(int blocks, int threads) {
    cudaEvent_t start, end;
    float milliseconds;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaMemset(sum, 0, sizeof *sum));
    CHECK(cudaEventRecord(start));
    if (churns) {
        churn<<<blocks, threads>>>(sum, 16);
    } else {
        keep<<<blocks, threads>>>(sum, is_large ? 4096 : 16);
        release<<<blocks, threads>>>();
    }
    CHECK(cudaEventRecord(end));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    return milliseconds;
}

static void print(const char *name, double milliseconds) {
    unsigned result;
    CHECK(cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost));
    printf("heap %s %.4f %08x\n", name, milliseconds, result);
}

int main(int argc, char **argv) {
    int repeats = argc == 3 ? atoi(argv[2]) : 0;
    churns = repeats && strcmp(argv[1], "churn") == 0;
    is_large = repeats && strcmp(argv[1], "large") == 0;
    if (repeats < 1 || (!churns && !is_large && strcmp(argv[1], "kept") != 0)) {
        fprintf(stderr, "usage: heap churn|kept|large REPEATS\n");
        return 2;
    }
    print_device();
    if (is_large)
        CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, LARGE_HEAP));
    int blocks = is_large ? BLOCKS / 8 : BLOCKS;
    CHECK(cudaMalloc(&sum, sizeof *sum));
    run(1, 1); // loads the kernels
    print("first_round", run(blocks, THREADS));
    std::vector<double> times;
    for (int i = 0; i < repeats; i++)
        times.push_back(run(blocks, THREADS));
    print("later_rounds", median(times));
    CHECK(cudaFree(sum));
    return 0;
}
