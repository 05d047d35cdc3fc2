// A short test: it launches a few of the KERNELS distinct kernels in its module, and checks them.
#include "support.cuh"

#include <utility>

constexpr int LAUNCHED = 4, LENGTH = 1000, BLOCK = 256;

using Kernel = void (*)(int *, const int *, int);

template <int N> __global__ void combine(int *out, const int *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = N * in[i] + in[(i + N) % n];
}

template <int... N> static std::vector<Kernel> all_kernels(std::integer_sequence<int, N...>) {
    return {combine<N + 1>...};
}

int main() {
    print_device();
    std::vector<Kernel> kernels = all_kernels(std::make_integer_sequence<int, KERNELS>());
    std::vector<int> values(LENGTH);
    for (int i = 0; i < LENGTH; i++)
        values[i] = i;
    int *in, *out;
    CHECK(cudaMalloc(&in, LENGTH * sizeof(int)));
    CHECK(cudaMalloc(&out, LENGTH * sizeof(int)));
    CHECK(cudaMemcpy(in, values.data(), LENGTH * sizeof(int), cudaMemcpyHostToDevice));
    for (int n = 1; n <= KERNELS; n += KERNELS / LAUNCHED) {
        kernels[n - 1]<<<(LENGTH + BLOCK - 1) / BLOCK, BLOCK>>>(out, in, LENGTH);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpy(values.data(), out, LENGTH * sizeof(int), cudaMemcpyDeviceToHost));
        for (int i = 0; i < LENGTH; i++) {
            if (values[i] != n * i + (i + n) % LENGTH) {
                fprintf(stderr, "kernel %d gave a wrong result at %d\n", n, i);
                return 1;
            }
        }
    }
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
    return 0;
}
