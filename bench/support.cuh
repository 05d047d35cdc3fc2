// What the benchmark programs share: error checks, the median and resident memory.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include <vector>

#define CHECK(call) check_status(call, #call)

inline void check_status(cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorString(status));
    exit(1);
}

// Exits with status 77, which run.py knows, on a machine that cannot run the benchmarks.
inline void print_device() {
    cudaDeviceProp device;
    cudaError_t status = cudaGetDeviceProperties(&device, 0);
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(77);
    }
    printf("device %s\n", device.name);
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

inline long resident_kib(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "r");
    long pages;
    if (!file || fscanf(file, "%*d %ld", &pages) != 1) {
        fprintf(stderr, "cannot read %s\n", path);
        exit(1);
    }
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}
