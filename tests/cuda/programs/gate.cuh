// Keeps a stream busy until the host says so, for cases about the order of work.
#pragma once

#include "harness.cuh"

inline __device__ unsigned long long now_ms() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds / 1000000;
}

// The limit keeps a case from hanging under a tool that runs launches one at a time.
inline __device__ void wait_until_set(const volatile int *flag, int limit_ms) {
    unsigned long long start = now_ms();
    while (!*flag && now_ms() - start < limit_ms)
        __nanosleep(10000);
}

__global__ void gate(const volatile int *open, int limit_ms) {
    wait_until_set(open, limit_ms);
}

// A flag that both host and device see, at first 0.
inline volatile int *new_flag() {
    int *flag;
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    defer([=] { CHECK(cudaFreeHost(flag)); });
    return flag;
}

// Later work in `stream` waits until the returned flag is set.
inline volatile int *hold(cudaStream_t stream, int limit_ms = 5000) {
    volatile int *open = new_flag();
    fill<<<1, 1>>>(buffer(), 1); // a kernel's first launch loads it, and may wait for the device
    finish();
    gate<<<1, 1, 0, stream>>>(open, limit_ms);
    CHECK(cudaGetLastError());
    return open;
}

// The launch is made first, but runs after the free unless the freeing stream waits for it.
inline void free_beside_launch() {
    cudaStream_t user = new_stream(), owner = new_stream();
    cudaEvent_t used;
    float *data;
    CHECK(cudaEventCreate(&used));
    CHECK(cudaMallocAsync(&data, 1000, owner));
    finish();
    volatile int *open = hold(user);
    fill<<<1, 1, 0, user>>>(data, 1);
    CHECK(cudaEventRecord(used, user));
    if (!bad)
        CHECK(cudaStreamWaitEvent(owner, used));
    CHECK(cudaFreeAsync(data, owner));
    if (bad)
        CHECK(cudaStreamSynchronize(owner));
    *open = 1;
    finish();
    CHECK(cudaEventDestroy(used));
}
