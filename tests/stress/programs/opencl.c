/* The stress program on PoCL. $STRESS_SOURCE and $STRESS_OPTIONS replace the kernel's. */
#include "stress.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdlib.h>
#include <string.h>

enum { UNSUPPORTED = 77, ITEMS = 256, GROUP = 64 };

struct Worker {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem out;
};

static const char *const fill = "kernel void fill(global float *out, int n) {\n"
                                "    if (get_global_id(0) < n)\n"
                                "        out[get_global_id(0)] = get_global_id(0);\n"
                                "}\n";
static cl_device_id device;
static cl_context context;
static cl_program program;

static void find_device(void) {
    cl_platform_id platforms[8];
    cl_uint count = 0;
    clGetPlatformIDs(8, platforms, &count);
    for (cl_uint i = 0; i < count && i < 8; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable") &&
            !clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL))
            return;
    }
    exit(UNSUPPORTED);
}

void api_open(void) {
    const char *source = getenv("STRESS_SOURCE");
    source = source ? source : fill;
    find_device();
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(!clBuildProgram(program, 1, &device, getenv("STRESS_OPTIONS"), NULL, NULL));
}

void api_close(void) {
    REQUIRE(!clReleaseProgram(program) && !clReleaseContext(context));
}

Worker *api_join(void) {
    Worker *worker = malloc(sizeof *worker);
    if (!worker)
        abort();
    worker->queue = clCreateCommandQueue(context, device, 0, NULL);
    worker->kernel = clCreateKernel(program, "fill", NULL);
    return worker;
}

void api_leave(Worker *worker) {
    REQUIRE(!clReleaseKernel(worker->kernel) && !clReleaseCommandQueue(worker->queue));
    free(worker);
}

void api_start(Worker *worker, int count) {
    size_t items = count > ITEMS ? (size_t)count : ITEMS, group = GROUP;
    size_t size = count > ITEMS ? items * sizeof(float) : BYTES;
    worker->out = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    REQUIRE(!clSetKernelArg(worker->kernel, 0, sizeof worker->out, (void *)&worker->out));
    REQUIRE(!clSetKernelArg(worker->kernel, 1, sizeof count, &count));
    REQUIRE(!clEnqueueNDRangeKernel(worker->queue, worker->kernel, 1, NULL, &items, &group, 0, NULL,
                                    NULL));
    REQUIRE(!clFlush(worker->queue));
}

void api_finish(Worker *worker) {
    float numbers[COUNT];
    REQUIRE(
        !clEnqueueReadBuffer(worker->queue, worker->out, true, 0, BYTES, numbers, 0, NULL, NULL));
    for (int i = 0; i < COUNT; i++)
        REQUIRE(numbers[i] == (float)i);
    REQUIRE(!clReleaseMemObject(worker->out));
}

void api_poke(Worker *worker) {
    REQUIRE(!clRetainKernel(worker->kernel));
    REQUIRE(!clSetKernelArg(worker->kernel, 1, sizeof(int), &(int){COUNT}));
    REQUIRE(!clReleaseKernel(worker->kernel));
}

/* It takes PoCL's device without threads, since those of the other are the parent's. */
void api_go_on(void) {
    api_open();
    Worker *worker = api_join();
    work(worker, false);
    api_leave(worker);
    api_close();
}
