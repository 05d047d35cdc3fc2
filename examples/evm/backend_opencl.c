/* Runs the machines in an OpenCL kernel, one in each work-item. */
#define CL_TARGET_OPENCL_VERSION 120
#include "backend.h"

#include <CL/cl.h>
#include <stdlib.h>

/* gpuvet/steps.h and the machine's headers, one after the other. */
static const unsigned char source[] = {
#include "evm_source.inc"
    0};

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem block;
static size_t group;

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS)
        fail(EVM_STATUS_FAILED, "%s: OpenCL error %d", what, status);
}

/* A GPU if there is one, on a platform with $EVM_PLATFORM in its name. */
static cl_device_id find_device(void) {
    enum { MOST = 16 };
    const char *wanted = getenv("EVM_PLATFORM");
    cl_platform_id platforms[MOST];
    cl_uint count = 0;
    clGetPlatformIDs(MOST, platforms, &count);
    for (int takes_any = 0; takes_any < 2; takes_any++) {
        for (cl_uint i = 0; i < count && i < MOST; i++) {
            char name[256] = "";
            cl_device_id device;
            clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
            if (strstr(name, wanted ? wanted : "") &&
                !clGetDeviceIDs(platforms[i], takes_any ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_GPU,
                                1, &device, NULL))
                return device;
        }
    }
    fail(EVM_STATUS_NO_DEVICE, "no OpenCL device%s",
         wanted ? " on the platform that EVM_PLATFORM names" : "");
}

static void build(cl_device_id device) {
    cl_int status;
    program =
        clCreateProgramWithSource(context, 1, &(const char *){(const char *)source}, NULL, &status);
    check(status, "cannot create the program");
    if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
        fail(EVM_STATUS_FAILED, "cannot build the kernel:\n%s", log);
    }
    kernel = clCreateKernel(program, "evm", &status);
    check(status, "cannot create the kernel");
}

static Device open_device(void) {
    cl_device_id device = find_device();
    cl_device_type type = 0;
    cl_ulong room = 0;
    cl_int status;
    clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof room, &room, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "cannot create a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "cannot create a queue");
    build(device);
    int is_gpu = !(type & CL_DEVICE_TYPE_CPU);
    group = is_gpu ? EVM_GROUP : 1;
    return (Device){GPUVET_OPENCL, queue, is_gpu || room < EVM_HOST_ROOM ? room : EVM_HOST_ROOM,
                    is_gpu ? 32 : 1};
}

static void allocate(size_t size) {
    cl_int status;
    block = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
    check(status, "cannot allocate the machines' memory");
}

static void write_block(size_t offset, const void *from, size_t size) {
    check(clEnqueueWriteBuffer(queue, block, CL_TRUE, offset, size, from, 0, NULL, NULL),
          "cannot copy the input");
}

static void read_block(void *to, size_t offset, size_t size) {
    check(clEnqueueReadBuffer(queue, block, CL_TRUE, offset, size, to, 0, NULL, NULL),
          "cannot copy the outcomes");
}

static void run(const Job *job, void *channel) {
    size_t items = (job->count + group - 1) / group * group;
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&block),
          "cannot pass the memory");
    check(clSetKernelArg(kernel, 1, sizeof *job, job), "cannot pass the job");
    check(clSetKernelArg(kernel, 2, sizeof(cl_mem), (const void *)&channel),
          "cannot pass the channel");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL),
          "cannot launch the kernel");
    check(clFinish(queue), "the kernel failed");
}

static void close_device(void) {
    clReleaseMemObject(block);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

const Backend opencl_backend = {"opencl",   open_device, allocate,    write_block,
                                read_block, run,         close_device};
