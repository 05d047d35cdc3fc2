// Measures what launches cost the host.
//   launches time BATCHES   prints "launch MICROSECONDS", the median time of one launch call
//   launches flood COUNT    makes that many launches
//   launches memory         prints "memory LAUNCHES OWN_KIB PARENT_KIB" twice in a million launches
//   launches buffers        prints "buffers COUNT BYTES DEVICE_MIB SECONDS LAUNCH_MICROSECONDS" for
//                           some large buffers, and then for very many small ones
#include "support.cuh"

#include <chrono>
#include <cstring>
#include <unistd.h>

constexpr int THREADS = 32;
constexpr int BATCH = 100; // far fewer than the driver queues, so a launch never waits for room

static float *buffers[3];

__global__ void add(float *sum, const float *a, const float *b, int n) {
    int i = threadIdx.x;
    if (i < n)
        sum[i] = a[i] + b[i];
}

static void launch(int count) {
    for (int i = 0; i < count; i++)
        add<<<1, THREADS>>>(buffers[i % 3], buffers[(i + 1) % 3], buffers[(i + 2) % 3], THREADS);
}

static void finish() {
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

using Clock = std::chrono::steady_clock;

static double launch_time(int batches) {
    std::vector<double> times;
    launch(BATCH);
    finish();
    for (int i = 0; i < batches; i++) {
        Clock::time_point start = Clock::now();
        launch(BATCH);
        times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
        finish();
    }
    return median(times) / BATCH;
}

static size_t unused_bytes() {
    size_t unused, total;
    CHECK(cudaMemGetInfo(&unused, &total));
    return unused;
}

// They are left to the process's end, since freeing so many is slow.
static void measure_buffers(int count, size_t size) {
    size_t before = unused_bytes();
    Clock::time_point start = Clock::now();
    for (int i = 0; i < count; i++) {
        void *buffer;
        CHECK(cudaMalloc(&buffer, size));
    }
    double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    double mebibytes = (before - unused_bytes()) / 1048576.0;
    printf("buffers %d %zu %.0f %.2f %.2f\n", count, size, mebibytes, seconds, launch_time(100));
}

static void measure_memory() {
    int done = 0;
    for (int total : {100000, 1000000}) {
        launch(total - done);
        finish();
        done = total;
        usleep(300000); // lets a parent that follows the run catch up
        printf("memory %d %ld %ld\n", total, resident_kib(getpid()), resident_kib(getppid()));
    }
}

int main(int argc, char **argv) {
    bool memory = argc == 2 && strcmp(argv[1], "memory") == 0;
    bool many = argc == 2 && strcmp(argv[1], "buffers") == 0;
    int batches = argc == 3 && strcmp(argv[1], "time") == 0 ? atoi(argv[2]) : 0;
    int flood = argc == 3 && strcmp(argv[1], "flood") == 0 ? atoi(argv[2]) : 0;
    if (!memory && !many && batches < 1 && flood < 1) {
        fprintf(stderr, "usage: launches time BATCHES | flood COUNT | memory | buffers\n");
        return 2;
    }
    print_device();
    for (float *&buffer : buffers) {
        CHECK(cudaMalloc(&buffer, THREADS * sizeof(float)));
        CHECK(cudaMemset(buffer, 0, THREADS * sizeof(float)));
    }
    if (memory) {
        measure_memory();
    } else if (flood) {
        launch(flood);
        finish();
    } else if (many) {
        measure_buffers(100, 16 << 20);
        measure_buffers(100000, 1000);
    } else {
        printf("launch %.3f\n", launch_time(batches));
    }
    for (float *buffer : buffers)
        CHECK(cudaFree(buffer));
    return 0;
}
