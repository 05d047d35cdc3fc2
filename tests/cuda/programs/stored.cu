// Pointers to shared and local arrays that reach their access through memory.
#include "harness.cuh"

#include <cuda/std/iterator>
#include <cuda/std/span>

__device__ __noinline__ void count_up(float *values, int n) {
    for (int i = 0; i < n; i++)
        values[i] = i;
}

__device__ __noinline__ float total(const float *values, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += values[i];
    return sum;
}

// `volatile` keeps the table in memory.
__global__ void write_one_of_pair(float *out, int which, int i) {
    __shared__ float front[32], back[48];
    float *volatile both[] = {front, back};
    count_up(front, 32);
    count_up(back, 48);
    float *chosen = both[which];
    chosen[i] = -1; // fault: pair
    *out = total(front, 32) + total(back, 48);
}

CASE(shared_pointer_table) {
    float *out = buffer(1);
    write_one_of_pair<<<1, 1>>>(out, 0, 31 + bad);
    show(out, 1);
}

CASE(shared_pointer_table_before_start) {
    float *out = buffer(1);
    write_one_of_pair<<<1, 1>>>(out, 1, -bad);
    show(out, 1);
}

__global__ void read_published_rows(float *out) {
    __shared__ float tile[4][16], after[64];
    __shared__ float *rows[4];
    if (threadIdx.x == 0) {
        count_up(tile[0], 64);
        count_up(after, 64);
        for (int row = 0; row < 4; row++)
            rows[row] = tile[row];
    }
    __syncthreads();
    const float *row = rows[min(threadIdx.x / 16, 3)];
    float value = row[threadIdx.x - min(threadIdx.x / 16, 3) * 16]; // fault: published
    out[threadIdx.x] = value + after[threadIdx.x % 64];
}

CASE(row_published_by_another_thread) {
    float *out = buffer();
    read_published_rows<<<1, 64 + bad>>>(out);
    show(out);
}

struct View {
    float *data;
    size_t size;
    __device__ __noinline__ View(float *start, size_t n) : data(start), size(n) {
    }
    __device__ __noinline__ View from(size_t first) const {
        return View(data + first, size - first);
    }
    __device__ __noinline__ void set(int i) const {
        float *values = data;
        values[i] = -1; // fault: view
    }
};

enum Viewed { SHARED, DYNAMIC, LOCAL, LOCAL_PART, IN_FUNCTION };

__device__ __noinline__ float set_in_own_array(int beyond) {
    float own[20], after[20];
    count_up(own, 20);
    count_up(after, 20);
    View(own, 20).set(19 + beyond);
    return total(own, 20) + total(after, 20);
}

__global__ void set_last(float *out, Viewed viewed, int beyond) {
    __shared__ float shared[32];
    extern __shared__ float dynamic[];
    float local[16], after[16];
    count_up(after, 16);
    View view = viewed == SHARED    ? View(shared, 32)
                : viewed == DYNAMIC ? View(dynamic, 100)
                                    : View(local, 16);
    count_up(view.data, view.size);
    if (viewed == LOCAL_PART)
        view = view.from(5);
    view.set(view.size - 1 + (viewed == IN_FUNCTION ? 0 : beyond));
    *out = total(view.data, view.size) + total(after, 16);
    if (viewed == IN_FUNCTION)
        *out += set_in_own_array(beyond);
}

static void run_view(Viewed viewed) {
    float *out = buffer(1);
    set_last<<<1, 1, 100 * sizeof(float)>>>(out, viewed, bad);
    show(out, 1);
}

CASE(shared_view) {
    run_view(SHARED);
}

CASE(dynamic_shared_view) {
    run_view(DYNAMIC);
}

CASE(local_view) {
    run_view(LOCAL);
}

CASE(part_of_local_view) {
    run_view(LOCAL_PART);
}

CASE(local_view_in_function) {
    run_view(IN_FUNCTION);
}

__device__ void mark(float *values, int i) {
    values[i] = -1; // fault: indirect
}

__device__ void (*marker)(float *, int) = mark;

__global__ void call_marker(float *out, int i) {
    __shared__ float first[32], second[32];
    count_up(first, 32);
    count_up(second, 32);
    marker(first, i);
    *out = total(first, 32) + total(second, 32);
}

CASE(shared_array_through_function_pointer) {
    float *out = buffer(1);
    call_marker<<<1, 1>>>(out, 31 + bad);
    show(out, 1);
}

// The rest are correct, but have stored pointers that are equal and belong to different arrays.
struct Shifted {
    float *base;
    __device__ __noinline__ Shifted(const View &view, int first) : base(view.data - first) {
    }
    __device__ __noinline__ float at(int i) const {
        return base[i];
    }
};

__device__ __noinline__ float read_every_way(const View &view) {
    int n = view.size;
    float sum = Shifted(view, 1).at(n) + Shifted(view, n).at(2 * n - 1) + Shifted(view, -n).at(-n);
    cuda::std::span<float> all(view.data, view.size);
    for (auto at = all.rbegin(); at != all.rend(); ++at)
        sum += *at;
    for (float value : all)
        sum += value;
    return sum + cuda::std::next(all.begin(), cuda::std::distance(all.begin(), all.end()))[-1];
}

__global__ void read_neighbours(float *out) {
    __shared__ float a[32], b[32], c[32];
    float x[8], y[8], z[8];
    View views[] = {{a, 32}, {b, 32}, {c, 32}, {x, 8}, {y, 8}, {z, 8}};
    for (const View &view : views)
        count_up(view.data, view.size);
    __syncthreads();
    float sum = 0;
    for (const View &view : views)
        sum += read_every_way(view);
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

CASE(ends_and_shifts) {
    float *out = buffer(4 * 64);
    read_neighbours<<<4, 64>>>(out);
    show(out, 4 * 64);
}

template <int SIZE> __device__ __noinline__ float view_parts_of_own_arrays() {
    float first[SIZE], second[SIZE], sum = 0;
    for (View view : {View(first, SIZE), View(second, SIZE)}) {
        count_up(view.data, SIZE);
        for (int i = 0; i < SIZE; i++)
            view.from(i).set(SIZE - 1 - i);
        sum += total(view.data, SIZE);
    }
    return sum;
}

__global__ void call_in_turn(float *out) {
    out[threadIdx.x] = view_parts_of_own_arrays<2>() + view_parts_of_own_arrays<24>() +
                       view_parts_of_own_arrays<5>();
}

CASE(frames_share_addresses) {
    float *out = buffer();
    call_in_turn<<<1, N>>>(out);
    show(out);
}
