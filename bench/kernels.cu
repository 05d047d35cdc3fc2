// Times the kernels of kernels.cuh.
#include "kernels.cuh"
#include "timing.cuh"

constexpr int STREAM_LENGTH = 1 << 25; // several times the largest cache
constexpr int STRIDE_BLOCKS = 2048;    // for kernels that loop over their input
constexpr int IMAGE = 4096, MATRIX = 1024;

static int blocks_for(int n) {
    return (n + BLOCK - 1) / BLOCK;
}

static dim3 grid_for(int n, dim3 block) {
    return dim3(n / block.x, n / block.y);
}

static void run_triad() {
    int n = STREAM_LENGTH;
    float *a = zeros<float>(n), *b = randoms<float>(n), *c = randoms<float>(n);
    measure(a, n, [=] { triad<<<blocks_for(n), BLOCK>>>(a, b, c, 3, n); });
}

static void run_saxpy() {
    int n = STREAM_LENGTH;
    float *out = zeros<float>(n), *x = randoms<float>(n), *y = randoms<float>(n);
    measure(out, n, [=] { saxpy<<<STRIDE_BLOCKS, BLOCK>>>(out, x, y, 3, n); });
}

static void run_image(void (*kernel)(float *, const float *, int, int)) {
    int n = IMAGE;
    float *out = zeros<float>(n * n), *in = randoms<float>(n * n);
    dim3 block(32, 8);
    measure(out, n * n, [=] { kernel<<<grid_for(n, block), block>>>(out, in, n, n); });
}

static void run_stencil5() {
    run_image(stencil5);
}

static void run_stencil7() {
    int n = 384;
    float *out = zeros<float>(n * n * n), *in = randoms<float>(n * n * n);
    dim3 block(32, 4);
    measure(out, n * n * n, [=] { stencil7<<<grid_for(n, block), block>>>(out, in, n); });
}

static void run_convolve() {
    float *weights = randoms<float>(sizeof filter / sizeof(float));
    CHECK(cudaMemcpyToSymbol(filter, weights, sizeof filter, 0, cudaMemcpyDeviceToDevice));
    run_image(convolve);
}

static void run_matmul(void (*kernel)(float *, const float *, const float *, int), dim3 block) {
    int n = MATRIX;
    float *c = zeros<float>(n * n), *a = randoms<float>(n * n), *b = randoms<float>(n * n);
    measure(c, n * n, [=] { kernel<<<grid_for(n, block), block>>>(c, a, b, n); });
}

static void run_matmul_naive() {
    run_matmul(matmul_naive, dim3(16, 16));
}

static void run_matmul_tiled() {
    run_matmul(matmul_tiled, dim3(TILE, TILE));
}

static void run_transpose() {
    int n = IMAGE;
    float *out = zeros<float>(n * n), *in = randoms<float>(n * n);
    dim3 grid(n / TILE, n / TILE), block(TILE, TILE_ROWS);
    measure(out, n * n, [=] { transpose<<<grid, block>>>(out, in, n); });
}

static void run_reduce() {
    int n = 2 * STREAM_LENGTH;
    float *sums = zeros<float>(STRIDE_BLOCKS), *in = randoms<float>(n);
    measure(sums, STRIDE_BLOCKS,
            [=] { reduce<<<STRIDE_BLOCKS, BLOCK, BLOCK * sizeof(float)>>>(sums, in, n); });
}

static void run_scan() {
    int n = STREAM_LENGTH / 2;
    float *out = zeros<float>(n), *in = randoms<float>(n);
    measure(out, n, [=] { scan<<<blocks_for(n), BLOCK>>>(out, in, n); });
}

static void run_spmv() {
    int rows = 1 << 20;
    std::vector<int> starts(rows + 1);
    for (int row = 0; row < rows; row++)
        starts[row + 1] = starts[row] + 4 + mix(row) % 24;
    int *row_start = upload(zeros<int>(rows + 1), starts);
    int *columns = randoms<int>(starts[rows], rows);
    float *values = randoms<float>(starts[rows]);
    float *x = randoms<float>(rows), *y = zeros<float>(rows);
    measure(y, rows,
            [=] { spmv_csr<<<blocks_for(rows), BLOCK>>>(y, row_start, columns, values, x, rows); });
}

static void run_histogram() {
    int n = 2 * STREAM_LENGTH;
    unsigned *counts = zeros<unsigned>(BINS);
    unsigned char *data = randoms<unsigned char>(n, BINS);
    measure(counts, BINS, [=] { histogram<<<STRIDE_BLOCKS, BLOCK>>>(counts, data, n); });
}

static void run_gather() {
    int n = STREAM_LENGTH / 2, entries = 1 << 22;
    float *out = zeros<float>(n), *table = randoms<float>(entries);
    int *index = randoms<int>(n, entries);
    measure(out, n, [=] { gather<<<blocks_for(n), BLOCK>>>(out, table, index, n); });
}

// The nodes of every list are scattered over one pool.
static void run_chase() {
    uint32_t lists = 1 << 18, length = 16, count = lists * length;
    Node *pool = zeros<Node>(count);
    std::vector<Node> nodes(count);
    std::vector<Node *> firsts(lists);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = i * 0x9e3779b1U % count; // an odd factor permutes a power of two
        nodes[place] = {firsts[i / length], (float)(i % 100)};
        firsts[i / length] = pool + place;
    }
    upload(pool, nodes);
    Node **heads = upload(zeros<Node *>(lists), firsts);
    float *sums = zeros<float>(lists);
    measure(sums, lists, [=] { chase<<<blocks_for(lists), BLOCK>>>(sums, heads, lists); });
}

static void run_nbody() {
    int n = 1 << 16;
    float4 *accelerations = zeros<float4>(n), *bodies = (float4 *)randoms<float>(4 * n);
    measure(accelerations, n, [=] { nbody<<<n / BLOCK, BLOCK>>>(accelerations, bodies, n); });
}

static void run_mandelbrot() {
    int n = IMAGE, *steps = zeros<int>(n * n);
    dim3 block(16, 16);
    measure(steps, n * n, [=] { mandelbrot<<<grid_for(n, block), block>>>(steps, n, 256); });
}

static const std::vector<Benchmark> BENCHMARKS = {
    {"triad", run_triad},
    {"saxpy", run_saxpy},
    {"stencil5", run_stencil5},
    {"stencil7", run_stencil7},
    {"convolve", run_convolve},
    {"matmul_naive", run_matmul_naive},
    {"matmul_tiled", run_matmul_tiled},
    {"transpose", run_transpose},
    {"reduce", run_reduce},
    {"scan", run_scan},
    {"spmv_csr", run_spmv},
    {"histogram", run_histogram},
    {"gather", run_gather},
    {"chase", run_chase},
    {"nbody", run_nbody},
    {"mandelbrot", run_mandelbrot},
};

int main(int argc, char **argv) {
    return run_benchmarks(BENCHMARKS, argc, argv);
}
