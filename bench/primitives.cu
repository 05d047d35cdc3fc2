// Times CUB's sort and scan, with all the launches and fills that one call makes.
#include "timing.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

// A call without storage only says how much it needs.
template <typename Call> static void measure_call(uint32_t *result, int n, Call call) {
    size_t bytes = 0;
    CHECK(call(nullptr, bytes));
    char *storage = zeros<char>(bytes);
    measure(result, n, [&] { CHECK(call(storage, bytes)); });
}

// The sort is stable, so the order of the values is the same on every run.
static void run_sort() {
    int n = 1 << 24;
    uint32_t *keys = randoms<uint32_t>(n, 0x1p32), *values = randoms<uint32_t>(n, 0x1p32);
    uint32_t *sorted_keys = zeros<uint32_t>(n), *sorted_values = zeros<uint32_t>(n);
    measure_call(sorted_values, n, [=](void *storage, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, sorted_keys, values,
                                               sorted_values, n);
    });
}

static void run_scan() {
    int n = 1 << 25;
    uint32_t *in = randoms<uint32_t>(n, 100), *out = zeros<uint32_t>(n);
    measure_call(out, n, [=](void *storage, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(storage, bytes, in, out, n);
    });
}

static const std::vector<Benchmark> BENCHMARKS = {
    {"cub_sort", run_sort},
    {"cub_scan", run_scan},
};

int main(int argc, char **argv) {
    return run_benchmarks(BENCHMARKS, argc, argv);
}
