// Kinds of fault from public bug reports, each cut down to a few lines.
#include "gate.cuh"

// The buffer is one shard of a tensor with more than 2^32 elements.
template <typename Index>
__global__ void read_row(float *out, const float *shard, long long first, Index row, Index width) {
    long long element = row * width;
    float value = shard[element - first]; // fault: index_product_wraps
    *out = value;
}

CASE(index_product_wraps) {
    float *out = buffer(1), *shard = buffer(8192);
    if (bad)
        read_row<unsigned><<<1, 1>>>(out, shard, 1LL << 32, (1 << 20) + 1, 4096);
    else
        read_row<size_t><<<1, 1>>>(out, shard, 1LL << 32, (1 << 20) + 1, 4096);
    show(out, 1);
}

__global__ void store_tiles(float *out, int rows, bool masked) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (!masked || row < rows)
        out[row * blockDim.x + threadIdx.x] = row; // fault: edge_tile_without_mask
}

CASE(edge_tile_without_mask) {
    float *out = buffer(30 * 16);
    store_tiles<<<2, dim3(16, 16)>>>(out, 30, !bad);
    show(out, 30 * 16);
}

__global__ void sum_rows(float *sums, const float *in, int width, int loaded_width) {
    float total = 0;
    for (int k = 0; k < loaded_width; k++)
        total += in[threadIdx.x * width + k]; // fault: sum_rows
    sums[threadIdx.x] = total;
}

CASE(width_rounded_to_power_of_two) {
    float *sums = buffer(10);
    sum_rows<<<1, 10>>>(sums, buffer(10 * 100), 100, bad ? 128 : 100);
    show(sums, 10);
}

CASE(full_tile_read_in_pool_slack) {
    float *sums = buffer(1), *in;
    CHECK(cudaMallocAsync(&in, 1000, 0));
    CHECK(cudaMemsetAsync(in, 0, 1000));
    sum_rows<<<1, 1>>>(sums, in, 0, bad ? 2048 : N);
    CHECK(cudaFreeAsync(in, 0));
    show(sums, 1);
}

__global__ void write_cache(float *cache, const int *slots, bool skip_padding) {
    int slot = slots[blockIdx.x];
    if (skip_padding && slot < 0)
        return;
    cache[slot * (int)blockDim.x + (int)threadIdx.x] = slot; // fault: padding_slot_as_index
}

CASE(padding_slot_as_index) {
    float *cache = buffer(4 * 64);
    write_cache<<<4, 64>>>(cache, upload<int>({2, 0, -1, 3}), !bad);
    show(cache, 4 * 64);
}

__global__ void sum_quads(float *sums, const float *in, int n, int tested) {
    int i = 4 * threadIdx.x;
    if (i + tested < n) {
        float4 quad = *(const float4 *)(in + i); // fault: vector_load_tests_first_element
        sums[threadIdx.x] = quad.x + quad.y + quad.z + quad.w;
    }
}

CASE(vector_load_tests_first_element) {
    float *sums = buffer(64);
    sum_quads<<<1, 64>>>(sums, buffer(), N, bad ? 0 : 3);
    show(sums, 64);
}

__global__ void clear_row_starts(float *matrix, int width) {
    *(float4 *)(matrix + threadIdx.x * width) = {1, 2, 3, 4}; // fault: vector_store_to_odd_row
}

CASE(vector_store_to_odd_row) {
    float *matrix = buffer();
    clear_row_starts<<<1, 2>>>(matrix, bad ? 50 : 52);
    show(matrix);
}

template <int BINS> __global__ void count_values(int *counts, const unsigned char *values) {
    __shared__ int bins[BINS];
    int i = threadIdx.x;
    bins[i % BINS] = 0;
    __syncthreads();
    int value = values[i];
    atomicAdd(&bins[value], 1); // fault: histogram_with_too_few_bins
    __syncthreads();
    counts[i] = bins[i % BINS];
}

// The values are 1 to 100.
CASE(histogram_with_too_few_bins) {
    int *counts = buffer<int>(128);
    unsigned char *values = buffer<unsigned char>(128);
    (bad ? count_values<100> : count_values<101>)<<<1, 128>>>(counts, values);
    show(counts, 128);
}

CASE(graph_replayed_after_regrowth) {
    cudaStream_t stream = new_stream();
    float *workspace;
    auto record = [&] {
        return instantiate(capture(stream, [&] { fill<<<1, 1, 0, stream>>>(workspace, 1); }));
    };
    CHECK(cudaMalloc(&workspace, 1000));
    cudaGraphExec_t exec = record();
    replay(exec);
    CHECK(cudaFree(workspace));
    CHECK(cudaMalloc(&workspace, 2000));
    replay(bad ? exec : record());
    CHECK(cudaFree(workspace));
}

CASE(async_free_overtakes_other_stream) {
    free_beside_launch();
}

__global__ void read_first(float *out, const float *tensor, int n, bool test_size) {
    float value = 0;
    if (!test_size || n > 0)
        value = tensor[0]; // fault: read_from_empty_tensor
    *out = value;
}

CASE(read_from_empty_tensor) {
    float *out = buffer(1), *empty = nullptr;
    CHECK(cudaMalloc(&empty, 0));
    read_first<<<1, 1>>>(out, empty, 0, !bad);
    show(out, 1);
    CHECK(cudaFree(empty));
}

struct Owner {
    float *data;
    ~Owner() {
        REFUSED_IF_BAD(cudaFree(data)); // fault: free_then_destructor
    }
};

CASE(free_then_destructor) {
    Owner owner;
    CHECK(cudaMalloc(&owner.data, 1000));
    CHECK(cudaFree(owner.data));
    if (!bad)
        owner.data = nullptr;
}
