/* The kernels that opencl_kernels.c times. Each has the same arguments, and `n` is a power of two.
 */
#define ARGUMENTS                                                                                  \
    global float *out, global const float *a, global const float *b, global const int *index, int n
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
enum { TILE = 16, GROUP = 256, TAPS = 9, ROW_LENGTH = 16, BINS = 256 };

kernel void triad(ARGUMENTS) {
    if (X < n)
        out[X] = a[X] + 3 * b[X];
}

kernel void vectors(ARGUMENTS) {
    vstore4(vload4(X, a) * vload4(X, b), X, out);
}

kernel void stencil(ARGUMENTS) {
    int at = Y * n + X;
    if (X > 0 && Y > 0 && X < n - 1 && Y < n - 1)
        out[at] = a[at - 1] + a[at + 1] + a[at - n] + a[at + n] - 4 * a[at];
}

kernel void convolve(ARGUMENTS) {
    float sum = 0;
    for (int i = 0; i < TAPS; i++)
        sum += b[i] * a[min(X + i, n - 1)];
    out[X] = sum;
}

kernel void matmul_naive(ARGUMENTS) {
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[Y * n + k] * b[k * n + X];
    out[Y * n + X] = sum;
}

kernel void matmul_tiled(ARGUMENTS) {
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[Y * n + start + x];
        right[y][x] = b[(start + y) * n + X];
        SYNC;
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        SYNC;
    }
    out[Y * n + X] = sum;
}

kernel void transpose(ARGUMENTS) {
    local float tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = a[Y * n + X];
    SYNC;
    out[(X - x + y) * n + Y - y + x] = tile[x][y];
}

kernel void reduce(ARGUMENTS, local float *sums) {
    int own = get_local_id(0);
    sums[own] = a[X];
    for (int step = GROUP / 2; step; step /= 2) {
        SYNC;
        if (own < step)
            sums[own] += sums[own + step];
    }
    if (!own)
        out[get_group_id(0)] = sums[0];
}

kernel void spmv(ARGUMENTS) {
    float sum = 0;
    for (int at = X * ROW_LENGTH; at < (X + 1) * ROW_LENGTH; at++)
        sum += a[at] * b[index[at] / ROW_LENGTH];
    out[X] = sum;
}

kernel void histogram(ARGUMENTS) {
    local int counts[BINS];
    counts[get_local_id(0)] = 0;
    SYNC;
    atomic_inc(&counts[index[X] % BINS]);
    SYNC;
    out[X] = counts[get_local_id(0)];
}

kernel void nbody(ARGUMENTS) {
    float4 own = vload4(X, a), pull = 0;
    for (int other = 0; other < n; other++) {
        float4 apart = vload4(other, a) - own;
        float inverse = rsqrt(dot(apart, apart) + 0.01f);
        pull += apart * (inverse * inverse * inverse);
    }
    vstore4(pull, X, out);
}
