/* What launches.cu and digest.cu measure, through OpenCL, on a GPU if there is one.
 *   opencl time BATCHES   prints "launch MICROSECONDS" for four set arguments and a launch
 *   opencl flood COUNT    makes that many launches
 *   opencl digest         prints "digest NAME GB_PER_SECOND" for a copy and for each type */
#include "opencl_device.h"

enum { BATCH = 100, DIGEST_REPEATS = 15 };

static const char *source =
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "kernel void add(global float *sum, global const float *a, global const float *b, int n) {\n"
    "    int i = get_global_id(0);\n"
    "    if (i < n) sum[i] = a[i] + b[i];\n"
    "}\n"
    "kernel void fill(global uint *words) {\n"
    "    words[get_global_id(0)] = ((uint)get_global_id(0) * 0x9e3779b1u & 0x8fff8fffu) | "
    "0x30003000u;\n"
    "}\n"
    "#define TAKE(type) kernel void take_##type(global const type *data) {}\n"
    "TAKE(half) TAKE(float) TAKE(double) TAKE(int)\n";

static cl_kernel kernel;
static cl_mem buffers[3];
static size_t size;

static void open_device(int wants_large) {
    cl_ulong largest = 0;
    clGetDeviceInfo(start(CL_DEVICE_TYPE_GPU, source), CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest,
                    &largest, NULL);
    for (size = wants_large ? (size_t)2 << 30 : 128; size > largest / 2;)
        size /= 2;
    for (int i = 0; i < 3 - wants_large; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
        CHECK(
            clEnqueueFillBuffer(queue, buffers[i], &(int){0}, sizeof(int), 0, size, 0, NULL, NULL));
    }
}

static void use_kernel(const char *name) {
    if (kernel)
        clReleaseKernel(kernel);
    kernel = clCreateKernel(program, name, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]));
}

static void launch(size_t items) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static void launch_batch(void) {
    for (int i = 0; i < BATCH; i++) {
        for (int argument = 0; argument < 3; argument++)
            CHECK(clSetKernelArg(kernel, argument, sizeof(cl_mem), &buffers[(i + argument) % 3]));
        CHECK(clSetKernelArg(kernel, 3, sizeof(int), &(int){32}));
        launch(32);
    }
}

static void launch_one(void) {
    launch(1);
    CHECK(clFinish(queue));
}

static void copy(void) {
    CHECK(clEnqueueCopyBuffer(queue, buffers[0], buffers[1], 0, 0, size, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

static void measure_digests(void) {
    static const char *const kernels[] = {"take_half", "take_float", "take_double", "take_int"};
    use_kernel("fill");
    launch(size / 4);
    printf("digest copy %.1f\n", 2e-9 * (double)size / median_seconds(copy, DIGEST_REPEATS));
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
        use_kernel(kernels[i]);
        printf("digest %s %.1f\n", kernels[i] + strlen("take_"),
               1e-9 * (double)size / median_seconds(launch_one, DIGEST_REPEATS));
    }
}

int main(int argc, char **argv) {
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    int digests = argc == 2 && strcmp(argv[1], "digest") == 0;
    int floods = count > 0 && strcmp(argv[1], "flood") == 0;
    if (!digests && !floods &&
        (count < 1 || count > MOST_REPEATS || strcmp(argv[1], "time") != 0)) {
        fprintf(stderr, "usage: opencl time BATCHES | opencl flood COUNT | opencl digest\n");
        return 2;
    }
    open_device(digests);
    use_kernel("add");
    if (digests)
        measure_digests();
    else if (!floods)
        printf("launch %.3f\n", 1e6 * median_seconds(launch_batch, count) / BATCH);
    for (long done = 0; floods && done < count; done += BATCH) {
        launch_batch();
        CHECK(clFinish(queue));
    }
    CHECK(clFinish(queue));
    return 0;
}
