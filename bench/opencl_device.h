/* What the OpenCL benchmarks share. */
#ifndef GPUVET_BENCH_OPENCL_DEVICE_H
#define GPUVET_BENCH_OPENCL_DEVICE_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_REPEATS = 1000, NO_DEVICE = 77 };

static cl_context context;
static cl_command_queue queue;
static cl_program program;

#define CHECK(call) check(call, #call)
static void check(cl_int status, const char *call) {
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "%s failed with %d\n", call, status);
    exit(1);
}

static cl_device_id choose_device(cl_device_type preferred) {
    const cl_device_type types[] = {preferred, CL_DEVICE_TYPE_ALL};
    cl_platform_id platforms[8];
    cl_device_id device;
    cl_uint count = 0;
    clGetPlatformIDs(8, platforms, &count);
    for (size_t type = 0; type < 2; type++)
        for (cl_uint i = 0; i < count && i < 8; i++)
            if (clGetDeviceIDs(platforms[i], types[type], 1, &device, NULL) == CL_SUCCESS)
                return device;
    fprintf(stderr, "there is no OpenCL device\n");
    exit(NO_DEVICE);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_seconds(void (*work)(void), long repeats) {
    static double times[MOST_REPEATS];
    for (long i = 0; i < repeats; i++) {
        CHECK(clFinish(queue));
        double before = now();
        work();
        times[i] = now() - before;
    }
    qsort(times, repeats, sizeof *times, by_value);
    return times[repeats / 2];
}

/* Prints the device's name, and builds the program. */
static cl_device_id start(cl_device_type preferred, const char *text) {
    cl_device_id device = choose_device(preferred);
    char name[256] = "";
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    printf("device %s\n", name);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "-w", NULL, NULL));
    return device;
}

#endif
