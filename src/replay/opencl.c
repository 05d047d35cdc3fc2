/* Replays a case through OpenCL. */
#include "opencl/status.h"
#include "replay/session.h"

// clang-format off
#define FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
    X(clCreateContext) X(clReleaseContext) X(clCreateCommandQueue) X(clReleaseCommandQueue) \
    X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) \
    X(clGetProgramBuildInfo) X(clReleaseProgram) X(clCreateKernel) X(clGetKernelInfo) \
    X(clReleaseKernel) X(clCreateBuffer) X(clCreateSubBuffer) X(clCreateImage) \
    X(clGetImageInfo) X(clCreateSampler) X(clReleaseSampler) X(clReleaseMemObject) \
    X(clSVMAlloc) X(clSVMFree) X(clEnqueueSVMMemcpy) X(clEnqueueReadBuffer) \
    X(clEnqueueWriteBuffer) X(clEnqueueReadImage) X(clEnqueueWriteImage) X(clSetKernelArg) \
    X(clSetKernelArgSVMPointer) X(clSetKernelExecInfo) X(clEnqueueNDRangeKernel) \
    X(clWaitForEvents) X(clGetEventProfilingInfo) X(clReleaseEvent)
// clang-format on
#define AS_FIELD(name) __typeof__(name) *name;
#define AS_NAME(name) #name,

enum { MOST_DEVICES = 32, NAME_SIZE = 128 };

static struct { FUNCTIONS(AS_FIELD) } cl;

/* These last from case to case, while the device is the same. */
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

/* These are one case's. */
static cl_kernel kernel;
static VEC(cl_mem) memories;
static VEC(cl_sampler) samplers;
static VEC(void *) blocks;

static bool succeeds(Session *session, const char *what, cl_int status) {
    return status == CL_SUCCESS || error_set(session->error, "%s failed with %s (%d)", what,
                                             ocl_status_name(status), status);
}

static void finish(void) {
    if (queue)
        cl.clReleaseCommandQueue(queue);
    if (context)
        cl.clReleaseContext(context);
    queue = NULL;
    context = NULL;
    device = NULL;
}

/* 0 rules it out. The captured device is best, and then any GPU. */
static int rate(const Session *session, cl_platform_id platform, cl_device_id candidate) {
    char name[NAME_SIZE] = "", maker[NAME_SIZE] = "";
    cl_device_type type = 0;
    const char *wanted = session->options->device, *captured = session->launch.device;
    cl.clGetDeviceInfo(candidate, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    cl.clGetDeviceInfo(candidate, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof maker - 1, maker, NULL);
    if (wanted && !strcasestr(name, wanted) && !strcasestr(maker, wanted))
        return 0;
    return captured && strcmp(name, captured) == 0 ? 3 : type & CL_DEVICE_TYPE_GPU ? 2 : 1;
}

static cl_device_id choose_device(const Session *session) {
    cl_platform_id platforms[MOST_DEVICES];
    cl_device_id devices[MOST_DEVICES], best = NULL;
    cl_uint platform_count = 0;
    int best_rating = 0;
    cl.clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count);
    for (cl_uint i = 0; i < MIN(platform_count, MOST_DEVICES); i++) {
        cl_uint count = 0;
        cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
        for (cl_uint j = 0; j < MIN(count, MOST_DEVICES); j++) {
            int rating = rate(session, platforms[i], devices[j]);
            best = rating > best_rating ? devices[j] : best;
            best_rating = MAX(rating, best_rating);
        }
    }
    return best;
}

static bool open_device(Session *session) {
    static const char *const names[] = {FUNCTIONS(AS_NAME)};
    if (!cl.clGetPlatformIDs &&
        !session_load("libOpenCL.so.1", names, &cl, sizeof cl, session->error))
        return false;
    cl_device_id chosen = choose_device(session);
    if (!chosen)
        return error_set(session->error, "there is no OpenCL device%s; `gpuvet doctor` lists them",
                         session->options->device ? " with that name" : "");
    cl.clGetDeviceInfo(chosen, CL_DEVICE_NAME, sizeof session->outcome->device - 1,
                       session->outcome->device, NULL);
    if (chosen == device)
        return true;
    finish();
    cl_int status;
    context = cl.clCreateContext(NULL, 1, &chosen, NULL, NULL, &status);
    queue = context ? cl.clCreateCommandQueue(context, chosen, CL_QUEUE_PROFILING_ENABLE, &status)
                    : NULL;
    device = queue ? chosen : NULL;
    return succeeds(session, "opening the device", status);
}

static void tell_build_log(Session *session, cl_program program) {
    size_t size = 0;
    cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(1, size + 1);
    if (log)
        cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    for (char *rest = log; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line)
            session_remark(session, "%s", line);
    }
    free(log);
}

/* Sets `kernel`, unless the code builds and has no such kernel. */
static bool build(Session *session, const Text *code, bool is_binary) {
    const char *options =
        session->options->options ? session->options->options : session->launch.options;
    const char *bytes = code->data;
    cl_int status;
    cl_program program =
        is_binary ? cl.clCreateProgramWithBinary(context, 1, &device, &code->size,
                                                 (const unsigned char **)&bytes, NULL, &status)
                  : cl.clCreateProgramWithSource(context, 1, &bytes, NULL, &status);
    if (!program)
        return succeeds(session, "loading the code", status);
    status = cl.clBuildProgram(program, 1, &device, options, NULL, NULL);
    if (status == CL_SUCCESS)
        kernel = cl.clCreateKernel(program, session->launch.kernel, NULL);
    else
        tell_build_log(session, program);
    cl.clReleaseProgram(program);
    return succeeds(session, "building the code", status);
}

static bool is_for_opencl(const Session *session) {
    return session->options->code && !session_new_code_is(session, ".cu") &&
           !session_new_code_is(session, ".cubin") && !session_new_code_is(session, ".fatbin") &&
           !session_new_code_is(session, ".ptx");
}

/* A check can look into NVIDIA's binaries alone. This may fail, as when a header is gone. */
static void try_source_for_a_check(Session *session) {
    Text source = {0};
    if (getenv("GPUVET_RECORDING") && session->launch.code &&
        !starts_with(session->outcome->device, "NVIDIA") &&
        session_read_code(session, session->launch.code, &source) &&
        !build(session, &source, false))
        session_remark(session, "its source cannot be built here, so its binary runs");
    text_free(&source);
}

static bool open_kernel(Session *session) {
    const Case *launch = &session->launch;
    Text code = {0};
    bool good =
        !is_for_opencl(session) || (session_read_new_code(session, &code) &&
                                    build(session, &code, session_new_code_is(session, ".bin")));
    session->outcome->used_new_code = !good || kernel;
    text_free(&code);
    bool is_at_home = launch->device && strcmp(launch->device, session->outcome->device) == 0 &&
                      !session->options->options;
    bool is_binary = launch->binary && (is_at_home || !launch->code);
    if (good && !kernel && is_binary)
        try_source_for_a_check(session);
    if (good && !kernel && (launch->code || is_binary))
        good = session_read_code(session, is_binary ? launch->binary : launch->code, &code) &&
               build(session, &code, is_binary);
    text_free(&code);
    cl_uint count = 0;
    if (!good || !kernel)
        return good && error_set(session->error, "its code has no kernel %.200s", launch->kernel);
    cl.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    return count == launch->arguments.count ||
           error_set(session->error, "the kernel takes %u arguments, and %zu were captured", count,
                     launch->arguments.count);
}

static bool keep_memory(Session *session, cl_mem memory, cl_int status) {
    return succeeds(session, "making a buffer", status) &&
           (vec_push(&memories, memory) || error_set(session->error, "out of memory"));
}

static cl_mem make_image(const CaseBuffer *buffer, cl_int *status) {
    const uint64_t *facts = buffer->image;
    cl_image_format format = {(cl_channel_order)facts[IMAGE_ORDER],
                              (cl_channel_type)facts[IMAGE_CHANNEL]};
    cl_image_desc shape = {.image_type = facts[IMAGE_TYPE] == CL_MEM_OBJECT_IMAGE1D_BUFFER
                                             ? CL_MEM_OBJECT_IMAGE1D
                                             : (cl_mem_object_type)facts[IMAGE_TYPE],
                           .image_width = facts[IMAGE_WIDTH],
                           .image_height = facts[IMAGE_HEIGHT],
                           .image_depth = facts[IMAGE_DEPTH],
                           .image_array_size = facts[IMAGE_LAYERS]};
    return cl.clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, status);
}

static bool make_buffer(Session *session, const CaseBuffer *buffer, Held *held) {
    cl_int status;
    if (buffer->address) {
        void *block =
            cl.clSVMAlloc ? cl.clSVMAlloc(context, CL_MEM_READ_WRITE, buffer->size, 0) : NULL;
        held->address = (uintptr_t)block;
        return (block && vec_push(&blocks, block)) ||
               error_set(session->error, "the device gives no shared virtual memory");
    }
    held->handle = buffer->image[IMAGE_TYPE]
                       ? make_image(buffer, &status)
                       : cl.clCreateBuffer(context, CL_MEM_READ_WRITE, buffer->size, NULL, &status);
    return keep_memory(session, held->handle, status);
}

static bool open_case(Session *session) {
    bool good = open_device(session) && open_kernel(session);
    for (size_t i = 0; good && i < session->launch.buffers.count; i++)
        good = make_buffer(session, &session->launch.buffers.items[i], &session->held[i]);
    return good;
}

static cl_int copy_image(const CaseBuffer *buffer, cl_mem image, const void *from, void *to) {
    const uint64_t *facts = buffer->image;
    size_t origin[3] = {0},
           region[] = {facts[IMAGE_WIDTH], MAX(facts[IMAGE_HEIGHT], 1), MAX(facts[IMAGE_DEPTH], 1)},
           pixel = 0;
    if (facts[IMAGE_TYPE] == CL_MEM_OBJECT_IMAGE1D_ARRAY ||
        facts[IMAGE_TYPE] == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        region[facts[IMAGE_TYPE] == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : 2] = facts[IMAGE_LAYERS];
    cl.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel, &pixel, NULL);
    if (pixel * region[0] * region[1] * region[2] != buffer->size)
        return CL_INVALID_IMAGE_SIZE;
    return from ? cl.clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0, 0, from, 0, NULL,
                                         NULL)
                : cl.clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, to, 0, NULL,
                                        NULL);
}

static bool copy(Session *session, size_t index, const void *from, void *to) {
    const CaseBuffer *buffer = &session->launch.buffers.items[index];
    const Held *held = &session->held[index];
    void *block = (void *)held->address;
    cl_int status = block ? cl.clEnqueueSVMMemcpy(queue, CL_TRUE, to ? to : block,
                                                  from ? from : block, buffer->size, 0, NULL, NULL)
                    : buffer->image[IMAGE_TYPE] ? copy_image(buffer, held->handle, from, to)
                    : from ? cl.clEnqueueWriteBuffer(queue, held->handle, CL_TRUE, 0, buffer->size,
                                                     from, 0, NULL, NULL)
                           : cl.clEnqueueReadBuffer(queue, held->handle, CL_TRUE, 0, buffer->size,
                                                    to, 0, NULL, NULL);
    return succeeds(session, "copying a buffer", status);
}

static cl_int set_buffer(Session *session, cl_uint index, const CaseArgument *argument) {
    const Held *held = argument->buffer ? &session->held[argument->buffer - 1] : NULL;
    if (held && held->address)
        return cl.clSetKernelArgSVMPointer(kernel, index,
                                           (void *)(held->address + argument->offset));
    cl_mem memory = held ? held->handle : NULL;
    cl_int status = CL_SUCCESS;
    if (held && argument->size != held->input.size) {
        memory =
            cl.clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                 &(cl_buffer_region){argument->offset, argument->size}, &status);
        status = keep_memory(session, memory, status) || status ? status : CL_OUT_OF_HOST_MEMORY;
    }
    return status ? status : cl.clSetKernelArg(kernel, index, sizeof memory, (const void *)&memory);
}

static cl_int set_sampler(cl_uint index, const uint64_t *facts) {
    cl_int status;
    cl_sampler sampler = cl.clCreateSampler(context, (cl_bool)facts[SAMPLER_NORMALIZED],
                                            (cl_addressing_mode)facts[SAMPLER_ADDRESSING],
                                            (cl_filter_mode)facts[SAMPLER_FILTER], &status);
    if (sampler && !vec_push(&samplers, sampler))
        return CL_OUT_OF_HOST_MEMORY;
    return sampler ? cl.clSetKernelArg(kernel, index, sizeof sampler, (const void *)&sampler)
                   : status;
}

/* A driver would take an address for a buffer's handle. */
static cl_int set_value(cl_uint index, const CaseArgument *argument, Mapping value) {
    if (argument->type && strchr(argument->type, '*') && value.size == sizeof(void *) &&
        cl.clSetKernelArgSVMPointer)
        return cl.clSetKernelArgSVMPointer(kernel, index, *(void **)value.bytes);
    return cl.clSetKernelArg(kernel, index, value.size, value.bytes);
}

static bool bind(Session *session) {
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; !status && i < session->launch.arguments.count; i++) {
        const CaseArgument *argument = &session->launch.arguments.items[i];
        status = argument->kind == PARAMETER_BUFFER    ? set_buffer(session, i, argument)
                 : argument->kind == PARAMETER_SAMPLER ? set_sampler(i, argument->sampler)
                 : argument->kind == PARAMETER_LOCAL
                     ? cl.clSetKernelArg(kernel, i, argument->size, NULL)
                     : set_value(i, argument, session->values[i]);
    }
    if (!status && blocks.count)
        status = cl.clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                        blocks.count * sizeof(void *), (const void *)blocks.items);
    return succeeds(session, "setting the arguments", status);
}

static bool launch(Session *session, uint64_t *nanoseconds) {
    const Case *captured = &session->launch;
    cl_event event;
    cl_ulong start = 0, end = 0;
    if (!succeeds(session, "the launch",
                  cl.clEnqueueNDRangeKernel(queue, kernel, (cl_uint)captured->dimensions,
                                            captured->origin, captured->global,
                                            captured->free_group ? NULL : captured->block, 0, NULL,
                                            &event)))
        return false;
    cl_int status = cl.clWaitForEvents(1, &event);
    cl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    cl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    cl.clReleaseEvent(event);
    *nanoseconds = MAX(end, start) - start;
    return succeeds(session, "the launch", status);
}

static void close_case(void) {
    if (kernel)
        cl.clReleaseKernel(kernel);
    kernel = NULL;
    while (memories.count)
        cl.clReleaseMemObject(memories.items[--memories.count]);
    while (samplers.count)
        cl.clReleaseSampler(samplers.items[--samplers.count]);
    while (blocks.count)
        cl.clSVMFree(context, blocks.items[--blocks.count]);
}

const Backend replay_opencl = {open_case, bind, copy, launch, close_case, finish};
