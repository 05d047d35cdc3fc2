// malloc, free, new and delete in kernels.
#include "harness.cuh"

#include <algorithm>

__global__ void index_block(int *out, int n, int at) {
    int *block = (int *)malloc(n * sizeof(int));
    for (int i = 0; i < n; i++)
        block[i] = i;
    ((volatile int *)block)[at] = 7; // fault: index_block
    *out = block[n - 1];
    free(block);
}

static void run_index(int n, int at) {
    int *out = buffer<int>(1);
    index_block<<<1, 1>>>(out, n, at);
    show(out, 1);
}

CASE(overflow) {
    run_index(10, 9 + bad);
}

CASE(underflow) {
    run_index(10, -bad);
}

CASE(overflow_of_a_large_block) {
    run_index(300000, 299999 + bad);
}

__global__ void reach_neighbour(int *out, bool strays) {
    int *first = new int[10], *second = new int[10];
    *(volatile int *)out = strays ? second - first : 0;
    first[*(volatile int *)out] = 1; // fault: overflow_into_another_block
    *out = *(volatile int *)first * !strays;
    delete[] first;
    delete[] second;
}

CASE(overflow_into_another_block) {
    int *out = buffer<int>(1);
    reach_neighbour<<<1, 1>>>(out, bad);
    show(out, 1);
}

__global__ void use_late(int *out, bool late) {
    volatile int *block = (int *)malloc(40);
    block[3] = 5;
    if (late)
        free((int *)block);
    *out = block[3]; // fault: use_after_free_in_one_thread
    if (!late)
        free((int *)block);
}

CASE(use_after_free_in_one_thread) {
    int *out = buffer<int>(1);
    use_late<<<1, 1>>>(out, bad);
    show(out, 1);
}

__global__ void share_block(bool late) {
    __shared__ int *shared;
    if (!threadIdx.x)
        shared = (int *)malloc(128);
    __syncthreads();
    volatile int *block = shared;
    block[threadIdx.x] = 1;
    __syncthreads();
    if (!threadIdx.x && late)
        free((int *)block);
    __syncthreads();
    block[threadIdx.x] = 2; // fault: use_after_free_by_another_thread
    __syncthreads();
    if (!threadIdx.x && !late)
        free((int *)block);
}

CASE(use_after_free_by_another_thread) {
    share_block<<<1, 32>>>(bad);
    finish();
}

__global__ void make_block(int **slot, int size) {
    slot[threadIdx.x] = (int *)malloc(size); // fault: make_block
}

__global__ void touch_block(int **slot, int at) {
    (*slot)[at] = 1; // fault: touch_block
}

__global__ void free_block(int **slot, int offset) {
    free(slot[threadIdx.x] + offset); // fault: free_block
}

static int **new_block(int size = 40, int count = 1) {
    int **slot = upload(std::vector<int *>(count));
    make_block<<<1, count>>>(slot, size);
    return slot;
}

CASE(overflow_in_a_later_kernel) {
    int **slot = new_block();
    touch_block<<<1, 1>>>(slot, 9 + bad);
    free_block<<<1, 1>>>(slot, 0);
    finish();
}

CASE(use_after_free_and_reuse) {
    int **slot = new_block();
    free_block<<<1, 1>>>(slot, 0);
    int **others = new_block(40, 100);
    touch_block<<<1, 1>>>(bad ? slot : others, 1);
    free_block<<<1, 100>>>(others, 0);
    finish();
}

CASE(block_freed_twice) {
    int **slot = new_block();
    for (int i = 0; i <= bad; i++)
        free_block<<<1, 1>>>(slot, 0);
    finish();
}

CASE(free_of_a_blocks_middle) {
    int **slot = new_block();
    if (bad)
        free_block<<<1, 1>>>(slot, 4);
    free_block<<<1, 1>>>(slot, 0);
    finish();
}

CASE(free_of_a_hosts_buffer) {
    free_block<<<1, 1>>>(upload(std::vector<int *>{bad ? buffer<int>() : nullptr}), 0);
    finish();
}

CASE(blocks_never_freed) {
    int **slots = new_block(40, 3);
    if (!bad)
        free_block<<<1, 3>>>(slots, 0);
    finish();
}

struct alignas(256) Aligned {
    int values[64];
};

__global__ void use_aligned(int *out, int at) {
    Aligned *block = new Aligned;
    void *small = malloc(1);
    ((volatile int *)block->values)[at] = 1; // fault: aligned_new
    out[threadIdx.x] = (uintptr_t)block % alignof(Aligned) + (uintptr_t)small % 16;
    free(small);
    delete block;
}

CASE(aligned_new) {
    int *out = buffer<int>(8);
    use_aligned<<<1, 8>>>(out, 63 + bad);
    REQUIRE(download(out, 8) == std::vector<int>(8));
}

// Far more passes through the heap than it holds.
__global__ void churn(unsigned *sum) {
    unsigned seed = blockIdx.x * blockDim.x + threadIdx.x;
    for (int round = 0; round < 20; round++) {
        seed = seed * 1664525 + 1013904223;
        int n = 1 + (seed >> 8) % (round % 5 ? 30 : 600);
        volatile unsigned char *block = new unsigned char[n];
        block[0] = block[n - 1] = n;
        atomicAdd(sum, block[n - 1]);
        delete[] block;
    }
}

CASE(many_threads_churn) {
    unsigned *sum = upload(std::vector<unsigned>(1));
    churn<<<64, 64>>>(sum);
    show(sum, 1);
}

// Each block is filled to its last byte, so one that stood in for a larger one would be overrun.
__global__ void fill_every_size(unsigned *sum) {
    unsigned seed = blockIdx.x * blockDim.x + threadIdx.x;
    for (int round = 0; round < 60; round++) {
        seed = seed * 1664525 + 1013904223;
        int step = 1 << (seed >> 8) % 19,
            n = max(step * int(4 + (seed >> 16) % 4) + int(seed >> 24) % 3 - 1, 1);
        volatile unsigned char *block = new unsigned char[n];
        for (int i = n - 1; i >= 0; i -= 1 + n / 64)
            block[i] = seed;
        for (int i = n - 1; i >= 0; i -= 1 + n / 64)
            atomicAdd(sum, block[i]);
        delete[] block;
    }
}

CASE(blocks_of_every_size_are_used_again) {
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20));
    unsigned *sum = upload(std::vector<unsigned>(1));
    fill_every_size<<<8, 8>>>(sum);
    show(sum, 1);
}

// What waits in the queues of one size is given back when another needs the room.
__global__ void fill_heap(int *failures, int **slots, int size) {
    int **slot = &slots[blockIdx.x * blockDim.x + threadIdx.x];
    if (size)
        atomicAdd(failures, !(*slot = (int *)malloc(size)));
    else
        free(*slot);
}

CASE(queues_make_room) {
    int *failures = upload(std::vector<int>(1)), **slots = upload(std::vector<int *>(16));
    for (int size = 200000; size < 4000000; size += size / 8) {
        int count = std::clamp(3000000 / size, 1, 16);
        fill_heap<<<1, count>>>(failures, slots, size);
        fill_heap<<<1, count>>>(failures, slots, 0);
    }
    REQUIRE(download(failures, 1)[0] == 0);
}

CASE(use_after_free_of_a_large_block) {
    int **slot = new_block(5000);
    free_block<<<1, 1>>>(slot, 0);
    int **others = new_block(5000, 20);
    touch_block<<<1, 1>>>(bad ? slot : others, 1);
    free_block<<<1, 20>>>(others, 0);
    finish();
}

__global__ void take_most(int *out, size_t size) {
    for (int round = 0; round < 12; round++) {
        char *block = (char *)malloc(size >> round % 3 * 2);
        *out += block != nullptr;
        free(block);
    }
}

CASE(heap_limit_is_the_programs) {
    size_t limit;
    int *out = upload(std::vector<int>(1));
    fill<<<1, 1>>>(buffer(), 1);
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20));
    take_most<<<1, 1>>>(out, 100 << 20);
    CHECK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    printf("limit %zu, %d blocks\n", limit, download(out, 1)[0]);
}

// module.cubin has no PTX, so only the block's canary can tell.
CASE(overflow_by_machine_code) {
    int **slot = new_block(1000);
    int *block = download(slot, 1)[0], n = N + bad;
    std::string path = program_invocation_name;
    cudaLibrary_t library;
    cudaKernel_t kernel;
    CHECK(cudaLibraryLoadFromFile(&library, (path.erase(path.rfind('/')) + "/module.cubin").c_str(),
                                  nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cudaLibraryGetKernel(&kernel, library, "fill"));
    void *arguments[] = {&block, &n};
    CHECK(cudaLaunchKernel(kernel, 1, THREADS, arguments));
    finish();
    if (!bad)
        free_block<<<1, 1>>>(slot, 0);
    finish();
}
