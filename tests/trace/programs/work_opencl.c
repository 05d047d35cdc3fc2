/* The steps of work.c through OpenCL. WORK_OPTIONS has the build options. A buffer's kind is "svm",
 * "ro", "wo" or "hidden" (from the host). Its own steps are "fail", "queries" and "images". */
#include "platform.h"
#include "work.h"

enum { STREAMS = 2 };

static const char source[] = {
#include "work.inc"
    0};

cl_context context;
cl_program program;
cl_int status;
cl_device_id device;
static cl_command_queue queues[STREAMS];
static cl_event gate;

void require(cl_int result, const char *call) {
    if (result == CL_SUCCESS)
        return;
    fprintf(stderr, "%s failed with %d\n", call, result);
    exit(3);
}

void device_open(void) {
    OK(clGetDeviceIDs(choose_platform(clGetPlatformIDs, clGetPlatformInfo), CL_DEVICE_TYPE_ALL, 1,
                      &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    queues[0] = clCreateCommandQueue(context, device, 0, &status);
    queues[1] = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, &status);
    OK(clBuildProgram(program, 1, &device, getenv("WORK_OPTIONS"), NULL, NULL));
}

void device_close(void) {
    clReleaseProgram(program);
    for (int i = 0; i < STREAMS; i++)
        clReleaseCommandQueue(queues[i]);
    clReleaseContext(context);
}

Memory device_new(size_t size, const char *kind) {
    if (strcmp(kind, "svm") == 0)
        return (Memory){NULL, clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0), size};
    cl_mem_flags flags = strcmp(kind, "ro") == 0       ? CL_MEM_READ_ONLY
                         : strcmp(kind, "wo") == 0     ? CL_MEM_WRITE_ONLY
                         : strcmp(kind, "hidden") == 0 ? CL_MEM_HOST_NO_ACCESS
                                                       : CL_MEM_READ_WRITE;
    return (Memory){clCreateBuffer(context, flags, size, NULL, &status), NULL, size};
}

Memory device_part(const Memory *whole, size_t offset, size_t size) {
    if (whole->address)
        return (Memory){NULL, whole->address + offset, size};
    return (Memory){clCreateSubBuffer(whole->handle, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                      &(cl_buffer_region){offset, size}, &status),
                    NULL, size};
}

void device_free(const Memory *memory) {
    device_finish();
    if (memory->address)
        clSVMFree(context, memory->address);
    else
        OK(clReleaseMemObject(memory->handle));
}

void device_write(const Memory *memory, size_t offset, const void *bytes, size_t size) {
    OK(memory->address
           ? clEnqueueSVMMemcpy(queues[0], CL_TRUE, memory->address + offset, bytes, size, NOW)
           : clEnqueueWriteBuffer(queues[0], memory->handle, CL_TRUE, offset, size, bytes, NOW));
}

void device_read(const Memory *memory, void *bytes) {
    device_finish();
    OK(memory->address
           ? clEnqueueSVMMemcpy(queues[0], CL_TRUE, bytes, memory->address, memory->size, NOW)
           : clEnqueueReadBuffer(queues[0], memory->handle, CL_TRUE, 0, memory->size, bytes, NOW));
}

void device_copy(const Memory *to, const Memory *from) {
    OK(clEnqueueCopyBuffer(queues[0], from->handle, to->handle, 0, 0, from->size, NOW));
}

void device_clear(const Memory *memory) {
    OK(clEnqueueFillBuffer(queues[0], memory->handle, "", 1, 0, memory->size, NOW));
}

static cl_int set(cl_kernel kernel, cl_uint index, const Argument *argument) {
    const Memory *memory = argument->memory;
    if (memory && memory->address)
        return clSetKernelArgSVMPointer(kernel, index, memory->address);
    if (memory)
        return clSetKernelArg(kernel, index, sizeof memory->handle, &memory->handle);
    return clSetKernelArg(kernel, index, argument->local + argument->size,
                          argument->local ? NULL : argument->bytes);
}

void device_run(const Run *run) {
    cl_kernel kernel = clCreateKernel(program, run->kernel, &status);
    for (int i = 0; i < run->count; i++)
        OK(set(kernel, i, &run->arguments[i]));
    size_t items = run->groups * (run->group ? run->group : 1);
    cl_int result = clEnqueueNDRangeKernel(queues[run->stream], kernel, 1, NULL, &items,
                                           run->group ? &run->group : NULL, NOW);
    if (result)
        printf("the launch failed\n");
    clReleaseKernel(kernel);
}

void device_finish(void) {
    for (int i = 0; i < STREAMS; i++)
        OK(clFinish(queues[i]));
}

void device_gate(bool is_shut) {
    if (is_shut) {
        gate = clCreateUserEvent(context, &status);
        OK(clEnqueueBarrierWithWaitList(queues[0], 1, &gate, NULL));
    } else {
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        clReleaseEvent(gate);
    }
}

static void show_queries(cl_command_queue own) {
    cl_command_queue_properties flags;
    size_t listed = 0;
    cl_event event;
    cl_ulong time;
    OK(clGetCommandQueueInfo(own, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    SHOW(clGetCommandQueueInfo(own, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &listed));
    OK(clEnqueueMarkerWithWaitList(own, 0, NULL, &event));
    OK(clWaitForEvents(1, &event));
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    printf("properties %d, in %zu bytes\n", (int)flags, listed);
    clReleaseEvent(event);
}

static void use_images(void) {
    enum { SIDE = 8 };
    float pixels[SIDE * SIDE * 4];
    for (int i = 0; i < SIDE * SIDE * 4; i++)
        pixels[i] = (float)i;
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_mem in = clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape,
                              pixels, &status);
    cl_mem out = clCreateImage(context, CL_MEM_WRITE_ONLY, &format, &shape, NULL, &status);
    cl_sampler sampler =
        clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, &status);
    cl_kernel kernel = clCreateKernel(program, "blur", &status);
    SET(kernel, 0, out);
    SET(kernel, 1, in);
    SET(kernel, 2, sampler);
    OK(clEnqueueNDRangeKernel(queues[0], kernel, 2, SIZES(0, 0), SIZES(SIDE, SIDE), SIZES(4, 2),
                              NOW));
    device_finish();
    clReleaseKernel(kernel);
    clReleaseSampler(sampler);
    clReleaseMemObject(in);
    clReleaseMemObject(out);
}

bool device_step(const char *name) {
    if (strcmp(name, "fail") == 0)
        clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, &status);
    else if (strcmp(name, "images") == 0)
        use_images();
    else if (strcmp(name, "queries") != 0)
        return false;
    for (int i = 0; *name == 'q' && i < STREAMS; i++)
        show_queries(queues[i]);
    return true;
}
