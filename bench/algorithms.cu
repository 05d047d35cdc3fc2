// Times the kernels of algorithms.cuh.
#include "algorithms.cuh"
#include "timing.cuh"

constexpr int BFS_LEVELS = 10; // more than the graph has, so the host need not ask when to stop

static void run_sgemm() {
    int n = 2048;
    float *c = zeros<float>(n * n), *a = randoms<float>(n * n), *b = randoms<float>(n * n);
    dim3 grid(n / GEMM_TILE, n / GEMM_TILE);
    measure(c, n * n, [=] { sgemm<<<grid, THREADS>>>(c, a, b, n, n); });
}

static void run_wmma_gemm() {
    int n = 4096;
    float *c = zeros<float>(n * n);
    half *a = randoms<half>(n * n), *b = randoms<half>(n * n);
    dim3 grid(n / GEMM_TILE, n / GEMM_TILE);
    measure(c, n * n, [=] { wmma_gemm<<<grid, THREADS>>>(c, a, b, n, n); });
}

static void run_bfs() {
    int vertices = 1 << 21, blocks = vertices / THREADS;
    std::vector<int> starts(vertices + 1);
    for (int vertex = 0; vertex < vertices; vertex++)
        starts[vertex + 1] = starts[vertex] + 4 + mix(vertex) % 24;
    int *first_edge = upload(zeros<int>(vertices + 1), starts);
    int *targets = randoms<int>(starts[vertices], vertices), *levels = zeros<int>(vertices);
    measure(levels, vertices, [=] {
        bfs_start<<<blocks, THREADS>>>(levels, 0, vertices);
        for (int level = 0; level < BFS_LEVELS; level++)
            bfs_step<<<blocks, THREADS>>>(levels, first_edge, targets, level, vertices);
    });
}

static void run_solve() {
    int systems = 1 << 18, n = MOST_UNKNOWNS;
    float *x = zeros<float>(systems * n);
    float *a = randoms<float>(systems * n * n), *b = randoms<float>(systems * n);
    measure(x, systems * n, [=] { solve<<<systems / THREADS, THREADS>>>(x, a, b, n, systems); });
}

static const std::vector<Benchmark> BENCHMARKS = {
    {"sgemm", run_sgemm},
    {"wmma_gemm", run_wmma_gemm},
    {"bfs", run_bfs},
    {"solve", run_solve},
};

int main(int argc, char **argv) {
    return run_benchmarks(BENCHMARKS, argc, argv);
}
