// Ways in which ordinary kernels find their elements. test_proofs.py has a launch for each.
#define KERNEL extern "C" __global__ void

__device__ static int thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL grid_stride(float *out, const float *in, int n) {
    for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x)
        out[i] = 2 * in[i];
}

KERNEL unrolled_grid_stride(float *out, const float *in, int n) {
#pragma unroll 4
    for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x)
        out[i] = 2 * in[i];
}

KERNEL chunks(float *out, const float *in, int n, int chunk) {
    int start = thread_number() * chunk, end = min(start + chunk, n);
#pragma unroll 1
    for (int i = start; i < end; i++)
        out[i] = in[i] + 1;
}

KERNEL row_and_column(float *out, const float *in, int rows, int columns, int pitch) {
    int i = thread_number();
    if (i < rows * columns)
        out[i] = in[i / columns * pitch + i % columns];
}

KERNEL channels(float *out, const float *in, int pixels) {
    int i = thread_number();
    if (i < pixels * 3)
        out[i % 3 * pixels + i / 3] = in[i];
}

KERNEL zero_padding(float *out, const float *in, int width, int height) {
    int x = thread_number(), y = blockIdx.y;
    float sum = 0;
    for (int row = y - 1; row <= y + 1; row++)
        for (int column = x - 1; column <= x + 1; column++)
            if (row >= 0 && column >= 0 && row < height && column < width)
                sum += in[row * width + column];
    if (x < width)
        out[y * width + x] = sum;
}

KERNEL periodic(float *out, const float *in, int n) {
    int i = thread_number();
    if (i < n)
        out[i] = in[(i + n - 1) % n] + in[i + 1 == n ? 0 : i + 1];
}

KERNEL halo(float *out, const float *in, int n) {
    __shared__ float tile[18][18];
    for (int i = threadIdx.y * 16 + threadIdx.x; i < 18 * 18; i += 256) {
        int row = min(blockIdx.y * 16 + i / 18, n - 1),
            column = min(blockIdx.x * 16 + i % 18, n - 1);
        tile[i / 18][i % 18] = in[row * n + column];
    }
    __syncthreads();
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x < n && y < n)
        out[y * n + x] = tile[threadIdx.y][threadIdx.x] + tile[threadIdx.y + 2][threadIdx.x + 2];
}

KERNEL bitonic(float *values, int j, int k) {
    unsigned i = thread_number(), other = i ^ j;
    if (other > i && (values[i] > values[other]) == !(i & k))
        values[i] = values[other];
}

KERNEL warp_per_row(float *out, const float *in, int rows, int columns) {
    int row = thread_number() / 32;
    if (row >= rows)
        return;
    float sum = 0;
    for (int column = threadIdx.x % 32; column < columns; column += 32)
        sum += in[row * columns + column];
    out[row] = sum;
}

KERNEL triangle(float *out, const float *in, int n) {
    int row = thread_number();
    if (row >= n)
        return;
    float sum = 0;
#pragma unroll 1
    for (int column = 0; column <= row; column++)
        sum += in[row * n + column];
    out[row] = sum;
}

KERNEL vectors_and_tail(float *out, const float *in, int n) {
    int i = thread_number();
    if (i < n / 4)
        ((float4 *)out)[i] = ((const float4 *)in)[i];
    if (i < n % 4)
        out[n - 1 - i] = in[n - 1 - i];
}

KERNEL walking_pointer(float *out, const float *in, int n) {
    float sum = 0;
    for (const float *at = in + thread_number() * n, *end = at + n; at < end; at++)
        sum += *at;
    out[thread_number()] = sum;
}

KERNEL up_sweep(float *values) {
    extern __shared__ float tree[];
    tree[2 * threadIdx.x] = tree[2 * threadIdx.x + 1] = values[threadIdx.x];
    for (int count = blockDim.x, gap = 1; count > 0; count /= 2, gap *= 2) {
        __syncthreads();
        if (threadIdx.x < count)
            tree[gap * (2 * threadIdx.x + 2) - 1] += tree[gap * (2 * threadIdx.x + 1) - 1];
    }
    values[threadIdx.x] = tree[threadIdx.x];
}

KERNEL checked_index(float *out, const int *indices, int n) {
    int at = indices[thread_number()];
    if (at >= 0 && at < n)
        out[at] = 1;
}

KERNEL optional_bias(float *out, const float *bias, size_t n, size_t width) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = bias ? bias[i % width] : 0;
}
