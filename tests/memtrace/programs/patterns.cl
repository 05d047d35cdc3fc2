/* Kernels whose addresses can be worked out by hand, as memtrace_model.py does. patterns_cuda.cu
 * compiles them as CUDA. A comment names each line that the model knows. */
#ifndef __CUDACC__
#define __global__ kernel
#define GLOBAL global
#define SHARED local
#define SHARED_AT local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ADD atomic_add
#define LOCAL_ID(axis) (int)get_local_id(axis)
#define LOCAL_SIZE(axis) (int)get_local_size(axis)
#define GROUP_ID(axis) (int)get_group_id(axis)
#define GROUPS(axis) (int)get_num_groups(axis)
#endif

#define THREAD ((LOCAL_ID(2) * LOCAL_SIZE(1) + LOCAL_ID(1)) * LOCAL_SIZE(0) + LOCAL_ID(0))
#define GROUP ((GROUP_ID(2) * GROUPS(1) + GROUP_ID(1)) * GROUPS(0) + GROUP_ID(0))
#define INDEX (GROUP * LOCAL_SIZE(0) * LOCAL_SIZE(1) * LOCAL_SIZE(2) + THREAD)

__global__ void where(GLOBAL int *out, GLOBAL const int *in, int n) {
    ((GLOBAL unsigned long *)out)[0] = (unsigned long)out;
    ((GLOBAL unsigned long *)out)[1] = (unsigned long)in;
}

__global__ void strided(GLOBAL int *out, GLOBAL const int *in, int n) {
    int value = in[INDEX];                  /* strided-read */
    out[(INDEX * n) & 0x3ffff] = value + 1; /* strided-write */
}

__global__ void shifted(GLOBAL int *out, GLOBAL const int *in, int n) {
    out[INDEX] = in[INDEX + n]; /* shifted */
}

__global__ void gathered(GLOBAL int *out, GLOBAL const int *in, int n) {
    int place = in[INDEX];  /* gathered-place */
    int value = in[place];  /* gathered-value */
    out[INDEX] = value + n; /* gathered-write */
}

__global__ void divergent(GLOBAL int *out, GLOBAL const int *in, int n) {
    int i = INDEX, value = 0;
    if (i % 3 == 0)
        value = in[i]; /* divergent-then */
    else
        ((GLOBAL char *)out)[8192 + i] = (char)n; /* divergent-else */
    out[i] = value;                               /* divergent-after */
}

__global__ void looped(GLOBAL int *out, GLOBAL const int *in, int n) {
    int i = INDEX, sum = 0;
#pragma unroll 1
    for (int outer = 0; outer < n; outer++) {
#pragma unroll 1
        for (int inner = 0; inner < (i + outer) % 4; inner++)
            sum += in[inner * 256 + i]; /* looped-inner */
        out[outer * 256 + i] = sum;     /* looped-outer */
    }
}

__global__ void broken(GLOBAL int *out, GLOBAL const int *in, int n) {
    int i = INDEX, sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < n; turn++) {
        if ((i + turn) % 2) {
            int value = in[turn * 256 + i]; /* broken-odd */
            if (value % 5 == 0)
                break;
            sum += value;
        }
        out[1024 + turn * 256 + i] = sum; /* broken-all */
    }
    out[i] = sum; /* broken-after */
}

__global__ void neighbours(GLOBAL int *out, GLOBAL const int *in, int n) {
    SHARED int tile[2048];
    SHARED_AT int *own = tile + THREAD * n;
    own[0] = THREAD; /* neighbours-first */
    BARRIER();
    own[2] = n; /* neighbours-second */
    BARRIER();
    int value = own[2]; /* neighbours-read */
    out[INDEX] = value; /* neighbours-out */
}

__global__ void predicated(GLOBAL int *out, GLOBAL const int *in, int n) {
    int i = INDEX;
    if (i % n == 1)
        out[i] = i; /* predicated */
}

__global__ void vectors(GLOBAL int *out, GLOBAL const int *in, int n) {
    ((GLOBAL int4 *)out)[INDEX] = ((GLOBAL const int4 *)in)[INDEX * n]; /* vectors */
}

__global__ void banked(GLOBAL int *out, GLOBAL const int *in, int n) {
    SHARED int tile[2048];
    tile[THREAD * n] = THREAD; /* banked-write */
    BARRIER();
    int value = tile[THREAD / 2 * n]; /* banked-read */
    out[INDEX] = value;               /* banked-out */
}

__global__ void wide_banked(GLOBAL int *out, GLOBAL const int *in, int n) {
    SHARED long tile[1024];
    tile[THREAD * n] = THREAD; /* wide-write */
    BARRIER();
    long value = tile[(THREAD ^ 1) * n]; /* wide-read */
    ((GLOBAL long *)out)[INDEX] = value; /* wide-out */
}

__global__ void counted(GLOBAL int *out, GLOBAL const int *in, int n) {
    ADD(&out[INDEX % n * 16], 1); /* counted */
}

__global__ void either(GLOBAL int *out, GLOBAL const int *in, int n) {
    GLOBAL const int *from = INDEX % n ? in : out + 4096;
    out[INDEX] = from[INDEX]; /* either */
}

/* Makes `n` scattered requests in each warp, and then one write. */
__global__ void flood(GLOBAL int *out, GLOBAL const int *in, int n) {
    int place = INDEX & 0x3ffff;
#pragma unroll 1
    for (int turn = 0; turn < n; turn++)
        place = in[place];        /* flood-read */
    out[INDEX & 0x3ffff] = place; /* flood-write */
}
