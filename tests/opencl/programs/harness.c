/* Runs one case: opencl-cases NAME faulty|correct. */
#include "platform.h"

enum { MOST = 256 };

bool faulty;
cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;
cl_program program;
cl_int status;

static const char kernels_source[] = {
#include "kernels.inc"
    0};

static struct {
    const char *name;
    void (*run)(void);
} cases[MOST];
static cl_mem memories[MOST];
static cl_kernel kernels[MOST];
static cl_command_queue queues[MOST];
static cl_event events[MOST];
static size_t case_count, memory_count, kernel_count, queue_count, event_count;

void add_case(const char *name, void (*run)(void)) {
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void require(cl_int result, const char *call) {
    if (result == CL_SUCCESS)
        return;
    fprintf(stderr, "%s failed with %d\n", call, result);
    exit(1);
}

void need(cl_device_info name, cl_bitfield bits) {
    cl_bitfield answer = 0;
    clGetDeviceInfo(device, name, sizeof answer, &answer, NULL);
    if (answer & bits)
        return;
    fprintf(stderr, "the device lacks the feature 0x%x\n", name);
    exit(UNSUPPORTED);
}

cl_mem keep(cl_mem memory) {
    return memories[memory_count++] = memory;
}

cl_kernel kernel_named(const char *name) {
    kernels[kernel_count] = clCreateKernel(program, name, &status);
    OK(status);
    return kernels[kernel_count++];
}

cl_command_queue new_queue(cl_command_queue_properties properties) {
    if (properties)
        need(CL_DEVICE_QUEUE_PROPERTIES, properties);
    queues[queue_count] = clCreateCommandQueue(context, device, properties, &status);
    OK(status);
    return queues[queue_count++];
}

cl_event *new_event(void) {
    return &events[event_count++];
}

cl_mem new_buffer(size_t size, cl_mem_flags flags) {
    unsigned char *bytes = malloc(size);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (unsigned char)i;
    cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, size, bytes, &status);
    free(bytes);
    OK(status);
    return buffer;
}

cl_mem new_sub_buffer(cl_mem parent, size_t origin, size_t size) {
    cl_buffer_region region = {origin, size};
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    OK(status);
    return part;
}

cl_mem new_image(cl_image_desc shape) {
    need(CL_DEVICE_IMAGE_SUPPORT, CL_TRUE);
    cl_image_format format = {CL_R, CL_SIGNED_INT32};
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, &status);
    OK(status);
    return image;
}

cl_int *new_svm(size_t size) {
    need(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    cl_int *block = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    OK(clEnqueueSVMMemFill(queue, block, &(char){1}, 1, size, NOW));
    OK(clFinish(queue));
    return block;
}

cl_program new_program(const char *source, const char *options) {
    cl_program made = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    OK(clBuildProgram(made, 1, &device, options, NULL, NULL));
    return made;
}

cl_kernel store_to(cl_mem out, cl_long first) {
    cl_kernel kernel = kernel_named("store");
    SET(kernel, 0, out);
    SET(kernel, 1, first);
    return kernel;
}

cl_kernel store_to_svm(void *out, cl_long first) {
    cl_kernel kernel = kernel_named("store");
    OK(clSetKernelArgSVMPointer(kernel, 0, out));
    SET(kernel, 1, first);
    return kernel;
}

/* One size of group, since PoCL compiles a kernel anew for each. */
cl_int launch_on(cl_command_queue on, cl_kernel kernel, size_t items, const cl_event *after,
                 cl_event *event) {
    return clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, SIZES(1), after != NULL, after,
                                  event);
}

cl_int launch(cl_kernel kernel, size_t items) {
    return launch_on(queue, kernel, items, NULL, NULL);
}

void show_bytes(const void *data, size_t size) {
    unsigned hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 31 + ((const unsigned char *)data)[i];
    printf("%zu bytes: %08x\n", size, hash);
}

void show_buffer(cl_mem buffer) {
    size_t size;
    OK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    void *data = malloc(size);
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, data, NOW));
    show_bytes(data, size);
    free(data);
}

void show_svm(const void *block, size_t size) {
    void *data = malloc(size);
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, data, block, size, NOW));
    show_bytes(data, size);
    free(data);
}

static void set_up(void) {
    platform = choose_platform(clGetPlatformIDs, clGetPlatformInfo);
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    OK(status);
    queue = new_queue(0);
    program = new_program(kernels_source, "-w");
}

static void tear_down(void) {
    while (queue_count) {
        OK(clFinish(queues[--queue_count]));
        OK(clReleaseCommandQueue(queues[queue_count]));
    }
    while (event_count)
        if (events[--event_count])
            OK(clReleaseEvent(events[event_count]));
    while (kernel_count)
        OK(clReleaseKernel(kernels[--kernel_count]));
    while (memory_count)
        OK(clReleaseMemObject(memories[--memory_count]));
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
}

/* Exported, for the build of the cases as a plug-in. */
__attribute__((visibility("default"))) int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc == 3 && i < case_count; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        faulty = strcmp(argv[2], "faulty") == 0;
        set_up();
        cases[i].run();
        tear_down();
        puts("done");
        return 0;
    }
    for (size_t i = 0; i < case_count; i++)
        puts(cases[i].name);
    return 2;
}
