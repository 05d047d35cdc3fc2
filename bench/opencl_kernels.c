/* Times the kernels of opencl_kernels.cl, from the launch until it has ended.
 *   opencl-kernels cpu|gpu SCALE REPEATS   prints "kernel NAME MILLISECONDS CHECKSUM" for each
 * The buffers hold 2 to the power of SCALE elements. */
#include "opencl_device.h"

enum { TILE = 16, GROUP = 256, SMALLEST_SCALE = 12, LARGEST_SCALE = 28 };

static const char source[] = {
#include "opencl_kernels.inc"
    0};

/* Its `n` is the elements, to the power of `share` twelfths; `per_item` of them go to a work-item.
 */
typedef struct {
    const char *name;
    cl_uint dimensions;
    int share, per_item;
} Shape;

static const Shape shapes[] = {
    {"triad", 1, 12, 1},     {"vectors", 1, 12, 4},     {"stencil", 2, 6, 1},
    {"convolve", 1, 12, 1},  {"matmul_naive", 2, 5, 1}, {"matmul_tiled", 2, 5, 1},
    {"transpose", 2, 6, 1},  {"reduce", 1, 12, 1},      {"spmv", 1, 12, 16},
    {"histogram", 1, 12, 1}, {"nbody", 1, 7, 1},
};

static cl_kernel kernel;
static const Shape *shape;
static size_t items[2], group[2], count;
static cl_mem buffers[4];
static cl_uint *words;

static void make_buffers(void) {
    cl_uint random = 1;
    for (int nth = 0; nth < 4; nth++) {
        for (size_t i = 0; i < count; i++) {
            random = random * 1664525 + 1013904223;
            words[i] = nth == 3 ? (random ^ random >> 15) % count : 0x3f800000 | random >> 9;
        }
        buffers[nth] =
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof *words, words, NULL);
    }
}

static void launch(void) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, shape->dimensions, NULL, items, group, 0, NULL,
                                 NULL));
    CHECK(clFinish(queue));
}

static void measure(long scale, long repeats) {
    cl_int n = 1 << scale * shape->share / 12;
    n = shape->dimensions == 1 && n < GROUP ? GROUP : n;
    items[0] = items[1] = (size_t)(n / shape->per_item);
    group[0] = group[1] = shape->dimensions == 2 ? TILE : GROUP;
    kernel = clCreateKernel(program, shape->name, NULL);
    for (cl_uint i = 0; i < 4; i++)
        CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), (const void *)&buffers[i]));
    CHECK(clSetKernelArg(kernel, 4, sizeof n, &n));
    if (strcmp(shape->name, "reduce") == 0)
        CHECK(clSetKernelArg(kernel, 5, GROUP * sizeof(float), NULL));
    launch();
    double seconds = median_seconds(launch, repeats);
    CHECK(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, count * sizeof *words, words, 0, NULL,
                              NULL));
    cl_uint sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = sum * 31 + words[i];
    printf("kernel %s %.4f %08x\n", shape->name, 1e3 * seconds, sum);
    clReleaseKernel(kernel);
}

int main(int argc, char **argv) {
    long scale = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    long repeats = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (scale < SMALLEST_SCALE || scale > LARGEST_SCALE || repeats < 1 || repeats > MOST_REPEATS) {
        fprintf(stderr, "usage: opencl-kernels cpu|gpu SCALE REPEATS\n");
        return 2;
    }
    cl_device_type wanted = strcmp(argv[1], "gpu") == 0 ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    cl_device_type type = 0;
    clGetDeviceInfo(start(wanted, source), CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (!(type & wanted)) {
        fprintf(stderr, "OpenCL has no %s\n", argv[1]);
        return NO_DEVICE;
    }
    count = (size_t)1 << scale;
    if (!(words = malloc(count * sizeof *words)))
        return 1;
    make_buffers();
    for (shape = shapes; shape < shapes + sizeof shapes / sizeof *shapes; shape++)
        measure(scale, repeats);
    return 0;
}
