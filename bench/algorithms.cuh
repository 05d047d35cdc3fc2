// Longer kernels that are timed: tuned matrix products, a graph search and a solver with calls.
// Each gives the same bits on every run, so that checksums can be compared.
#pragma once

#include <cuda_fp16.h>
#include <mma.h>

constexpr int THREADS = 256;
constexpr int GEMM_TILE = 128;
constexpr int SGEMM_DEPTH = 8, PATCH = 8;
constexpr int WMMA_DEPTH = 32, FRAGMENT = 16, SKEW = 8;
constexpr int UNSEEN = -1;
constexpr int MOST_UNKNOWNS = 8;

// c = a b, where a has k columns and b has n. Each thread keeps a patch of c in registers. All
// sizes are multiples of the tile's.
__global__ void __launch_bounds__(THREADS) sgemm(float *__restrict__ c, const float *__restrict__ a,
                                                 const float *__restrict__ b, int n, int k) {
    __shared__ __align__(16) float tile_a[SGEMM_DEPTH][GEMM_TILE]; // transposed
    __shared__ __align__(16) float tile_b[SGEMM_DEPTH][GEMM_TILE];
    int t = threadIdx.x;
    int row = t / (GEMM_TILE / PATCH) * PATCH, column = t % (GEMM_TILE / PATCH) * PATCH;
    int a_row = t / (SGEMM_DEPTH / 4), a_column = t % (SGEMM_DEPTH / 4) * 4;
    int b_row = t / (GEMM_TILE / 4), b_column = t % (GEMM_TILE / 4) * 4;
    a += blockIdx.y * GEMM_TILE * k;
    b += blockIdx.x * GEMM_TILE;
    c += blockIdx.y * GEMM_TILE * n + blockIdx.x * GEMM_TILE;
    float sums[PATCH][PATCH] = {};
    for (int start = 0; start < k; start += SGEMM_DEPTH) {
        float4 four = *(const float4 *)&a[a_row * k + start + a_column];
        tile_a[a_column][a_row] = four.x;
        tile_a[a_column + 1][a_row] = four.y;
        tile_a[a_column + 2][a_row] = four.z;
        tile_a[a_column + 3][a_row] = four.w;
        *(float4 *)&tile_b[b_row][b_column] = *(const float4 *)&b[(start + b_row) * n + b_column];
        __syncthreads();
#pragma unroll
        for (int step = 0; step < SGEMM_DEPTH; step++) {
            float left[PATCH], right[PATCH];
            for (int i = 0; i < PATCH; i++) {
                left[i] = tile_a[step][row + i];
                right[i] = tile_b[step][column + i];
            }
            for (int i = 0; i < PATCH; i++)
                for (int j = 0; j < PATCH; j++)
                    sums[i][j] += left[i] * right[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < PATCH; i++)
        for (int j = 0; j < PATCH; j += 4)
            *(float4 *)&c[(row + i) * n + column + j] =
                make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}

// The block copies a tile, eight elements at a time. The skew keeps its rows in different banks.
template <int ROWS, int COLUMNS>
__device__ void load_tile(half (*tile)[COLUMNS + SKEW], const half *from, int stride) {
    for (int i = threadIdx.x; i < ROWS * COLUMNS / 8; i += THREADS) {
        int row = i / (COLUMNS / 8), column = i % (COLUMNS / 8) * 8;
        *(int4 *)&tile[row][column] = *(const int4 *)&from[row * stride + column];
    }
}

// As sgemm, on tensor cores. The warps lie four by two, and each has two by four fragments of c.
__global__ void __launch_bounds__(THREADS)
    wmma_gemm(float *c, const half *a, const half *b, int n, int k) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tile_a[GEMM_TILE][WMMA_DEPTH + SKEW];
    __shared__ __align__(32) half tile_b[WMMA_DEPTH][GEMM_TILE + SKEW];
    int warp = threadIdx.x / 32, row = warp / 2 * 2 * FRAGMENT, column = warp % 2 * 4 * FRAGMENT;
    int top = blockIdx.y * GEMM_TILE, side = blockIdx.x * GEMM_TILE;
    fragment<matrix_a, FRAGMENT, FRAGMENT, FRAGMENT, half, row_major> left[2];
    fragment<matrix_b, FRAGMENT, FRAGMENT, FRAGMENT, half, row_major> right[4];
    fragment<accumulator, FRAGMENT, FRAGMENT, FRAGMENT, float> sums[2][4];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
            fill_fragment(sums[i][j], 0.0f);
    for (int start = 0; start < k; start += WMMA_DEPTH) {
        load_tile<GEMM_TILE, WMMA_DEPTH>(tile_a, &a[top * k + start], k);
        load_tile<WMMA_DEPTH, GEMM_TILE>(tile_b, &b[start * n + side], n);
        __syncthreads();
        for (int step = 0; step < WMMA_DEPTH; step += FRAGMENT) {
            for (int i = 0; i < 2; i++)
                load_matrix_sync(left[i], &tile_a[row + i * FRAGMENT][step], WMMA_DEPTH + SKEW);
            for (int j = 0; j < 4; j++)
                load_matrix_sync(right[j], &tile_b[step][column + j * FRAGMENT], GEMM_TILE + SKEW);
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 4; j++)
                    mma_sync(sums[i][j], left[i], right[j], sums[i][j]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
            store_matrix_sync(&c[(top + row + i * FRAGMENT) * n + side + column + j * FRAGMENT],
                              sums[i][j], n, mem_row_major);
}

__global__ void bfs_start(int *levels, int source, int vertices) {
    int vertex = blockIdx.x * blockDim.x + threadIdx.x;
    if (vertex < vertices)
        levels[vertex] = vertex == source ? 0 : UNSEEN;
}

// Threads that race for a vertex all write the same level.
__global__ void bfs_step(int *levels, const int *first_edge, const int *targets, int level,
                         int vertices) {
    int vertex = blockIdx.x * blockDim.x + threadIdx.x;
    if (vertex >= vertices || levels[vertex] != level)
        return;
    for (int edge = first_edge[vertex]; edge < first_edge[vertex + 1]; edge++) {
        int target = targets[edge];
        if (levels[target] == UNSEEN)
            levels[target] = level + 1;
    }
}

__device__ __noinline__ void subtract(float *row, const float *other, float factor, int count) {
    for (int j = 0; j < count; j++)
        row[j] -= factor * other[j];
}

__device__ __noinline__ void choose_pivot(const float *a, int *order, int column, int n) {
    int best = column;
    for (int i = column + 1; i < n; i++)
        if (fabsf(a[order[i] * n + column]) > fabsf(a[order[best] * n + column]))
            best = i;
    int pivot = order[best];
    order[best] = order[column];
    order[column] = pivot;
}

__device__ __noinline__ void clear_column(float *a, float *b, const int *order, int column, int n) {
    const float *pivot = &a[order[column] * n + column];
    for (int i = column + 1; i < n; i++) {
        float *row = &a[order[i] * n + column];
        float factor = *row / *pivot;
        subtract(row, pivot, factor, n - column);
        b[order[i]] -= factor * b[order[column]];
    }
}

__device__ __noinline__ void eliminate(float *a, float *b, int *order, int n) {
    for (int column = 0; column < n - 1; column++) {
        choose_pivot(a, order, column, n);
        clear_column(a, b, order, column, n);
    }
}

__device__ __noinline__ void solve_system(float *x, float *a, float *b, int n) {
    int order[MOST_UNKNOWNS];
    for (int i = 0; i < n; i++)
        order[i] = i;
    eliminate(a, b, order, n);
    for (int i = n - 1; i >= 0; i--) {
        const float *row = &a[order[i] * n];
        float rest = b[order[i]];
        for (int j = i + 1; j < n; j++)
            rest -= row[j] * x[j];
        x[i] = rest / row[i];
    }
}

// Each thread solves a x = b by Gaussian elimination. The systems' elements are interleaved.
__global__ void solve(float *x, const float *a, const float *b, int n, int systems) {
    int system = blockIdx.x * blockDim.x + threadIdx.x;
    if (system >= systems)
        return;
    float own_a[MOST_UNKNOWNS * MOST_UNKNOWNS], own_b[MOST_UNKNOWNS], own_x[MOST_UNKNOWNS];
    for (int i = 0; i < n * n; i++)
        own_a[i] = a[i * systems + system];
    for (int i = 0; i < n; i++)
        own_b[i] = b[i * systems + system];
    solve_system(own_x, own_a, own_b, n);
    for (int i = 0; i < n; i++)
        x[i * systems + system] = own_x[i];
}
