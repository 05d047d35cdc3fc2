/* The launches of patterns.c through OpenCL. A name that starts with "part_" gets a sub-buffer from
 * byte 4096 for `out`, and one with "svm_" shared virtual memory. */
#include "patterns.h"
#include "platform.h"

enum { SIZE = WORDS * sizeof(int), PART = 4096 };

static const char source[] = {
#include "patterns.inc"
    0};

cl_context context;
cl_program program;
cl_command_queue queue;
cl_int status;
static cl_mem out, in, part;
static void *svm;

void require(cl_int result, const char *call) {
    if (result != CL_SUCCESS)
        exit(fprintf(stderr, "%s failed with %d\n", call, result) ? 3 : 4);
}

void device_open(const int *words) {
    cl_device_id own;
    cl_platform_id chosen = choose_platform(clGetPlatformIDs, clGetPlatformInfo);
    OK(clGetDeviceIDs(chosen, CL_DEVICE_TYPE_ALL, 1, &own, NULL));
    context = clCreateContext(NULL, 1, &own, NULL, NULL, &status);
    queue = clCreateCommandQueue(context, own, 0, &status);
    program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, &status);
    OK(clBuildProgram(program, 1, &own, NULL, NULL, NULL));
    out = clCreateBuffer(context, CL_MEM_READ_WRITE, SIZE, NULL, &status);
    in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, (void *)words, &status);
    part = clCreateSubBuffer(out, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){PART, PART},
                             &status);
    OK(clEnqueueFillBuffer(queue, out, "", 1, 0, SIZE, NOW));
}

void device_run(const char *name, const size_t grid[3], const size_t block[3], int n) {
    bool is_part = strncmp(name, "part_", 5) == 0, is_svm = strncmp(name, "svm_", 4) == 0;
    cl_kernel kernel =
        clCreateKernel(program, is_part || is_svm ? strchr(name, '_') + 1 : name, &status);
    size_t items[3];
    for (int axis = 0; axis < 3; axis++)
        items[axis] = grid[axis] * (*block ? block[axis] : 1);
    if (is_svm && !svm)
        svm = clSVMAlloc(context, CL_MEM_READ_WRITE, PART, 0);
    OK(is_svm ? clSetKernelArgSVMPointer(kernel, 0, svm)
              : clSetKernelArg(kernel, 0, sizeof(cl_mem), is_part ? &part : &out));
    SET(kernel, 1, in);
    SET(kernel, 2, n);
    if (clEnqueueNDRangeKernel(queue, kernel, 3, NULL, items, *block ? block : NULL, NOW))
        fprintf(stderr, "the launch failed\n");
    clReleaseKernel(kernel);
}

void device_read(int *words) {
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, SIZE, words, NOW));
}

void device_close(void) {
    if (svm)
        clSVMFree(context, svm);
    clReleaseMemObject(part);
    clReleaseMemObject(out);
    clReleaseMemObject(in);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
