/* work_cuda.cu has the same kernels. -DPLANT makes a mistake in one, and -DFUZZ rounds otherwise.
 */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#ifdef EXTRA
#include "extra.h"
#endif

typedef float real;
typedef struct {
    long count;
    ulong data;
} Span;

kernel void scale(global float *out, global const float *in, float k, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = k * in[i];
}

kernel void add(global float *sum, global const float *a, global const float *b) {
    int i = get_global_id(0);
    sum[i] = a[i] + b[i];
#ifdef PLANT
    sum[i] += i == 700 ? 1 : 0;
#endif
#ifdef FUZZ
    sum[i] = nextafter(sum[i], i % 3 ? MAXFLOAT : -MAXFLOAT);
#endif
}

kernel void divide(global float *out, global const float *a, global const float *b) {
    int i = get_global_id(0);
    out[i] = a[i] / b[i];
}

kernel void reverse(global float *data, local float *tile) {
    int i = get_local_id(0);
    tile[i] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - i];
}

kernel void halve(global real *data, real k) {
    data[get_global_id(0)] *= k;
}

/* The second array of the table gets the first one's values, plus 1. */
kernel void follow(global const ulong *table) {
    int i = get_global_id(0);
    ((global float *)table[1])[i] = ((global float *)table[0])[i] + 1;
}

kernel void count_up(Span span) {
    if (get_global_id(0) < span.count)
        ((global float *)span.data)[get_global_id(0)] += 1;
}

kernel void mixed(global float *values, global int *marks) {
    values[get_global_id(0)] = 1;
    marks[get_global_id(0)] = -1;
}

kernel void triples(global float3 *out) {
    ((global float4 *)out)[get_global_id(0)] = (float4)(1, 2, 3, NAN);
}

kernel void crash(global float *out, global const float *in) {
#ifndef MENDED
    *(global volatile float *)(ulong)(in[1] * 64) = out[0];
#endif
}

#define MARK(name, type, bits_type)                                                                \
    kernel void mark_##name(global type *out, int index, ulong bits) {                             \
        ((global bits_type *)out)[index] = bits;                                                   \
    }
MARK(half, half, ushort)
MARK(float, float, uint)
MARK(double, double, ulong)
MARK(bytes, void, ushort)

kernel void blur(write_only image2d_t out, read_only image2d_t in, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, sampler, at) + read_imagef(in, sampler, at + 1));
}
