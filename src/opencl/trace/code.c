/* Gives a captured launch its program, its build options, its sizes and its samplers. */
#include "opencl/trace/tracing.h"

/* A program has a binary for each of its devices, and gives only all at once. */
static char *add_binary(cl_program program, cl_device_id device, Capture *capture) {
    enum { MOST_DEVICES = 64 };
    cl_device_id devices[MOST_DEVICES] = {0};
    size_t sizes[MOST_DEVICES] = {0}, listed = 0, own = 0;
    char *binaries[MOST_DEVICES] = {0}, *file = NULL;
    bool good = !ocl.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, (void *)devices,
                                      &listed) &&
                !ocl.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, listed, sizes, NULL);
    for (size_t i = 0; good && i < listed / sizeof *devices; i++) {
        good = (binaries[i] = malloc(sizes[i] + 1));
        own = devices[i] == device ? i : own;
    }
    if (good && sizes[own] &&
        !ocl.clGetProgramInfo(program, CL_PROGRAM_BINARIES, listed, (void *)binaries, NULL))
        file = capture_add_code(capture, ".bin", (Span){binaries[own], sizes[own]});
    for (size_t i = 0; i < MOST_DEVICES; i++)
        free(binaries[i]);
    return file;
}

/* Source that includes other files may not build once they are gone. */
static void add_program(cl_program program, cl_device_id device, Capture *capture, Case *launch) {
    Text source = {0}, options = {0};
    ocl_program_text(program, NULL, CL_PROGRAM_SOURCE, &source);
    ocl_program_text(program, device, CL_PROGRAM_BUILD_OPTIONS, &options);
    launch->options = options.data;
    if (source.size)
        launch->code = capture_add_code(capture, ".cl", (Span){source.data, source.size});
    if (!source.size || strstr(source.data, "include") ||
        (options.data && strstr(options.data, "-include")))
        launch->binary = add_binary(program, device, capture);
    if (!launch->code && !launch->binary && !launch->obstacle)
        launch->obstacle = strdup("the driver gives neither its source nor a binary");
    text_free(&source);
}

static void add_samplers(const TraceLaunch *traced, Case *launch) {
    static const cl_sampler_info facts[SAMPLER_FACTS] = {
        CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE};
    for (size_t i = 0; i < launch->arguments.count; i++) {
        const TraceParameter *parameter = &traced->kernel->parameters[i];
        cl_sampler sampler;
        if (parameter->kind != PARAMETER_SAMPLER || parameter->size != sizeof sampler)
            continue;
        memcpy((void *)&sampler, traced->bytes + parameter->offset, sizeof sampler);
        for (size_t fact = 0; fact < SAMPLER_FACTS; fact++)
            ocl.clGetSamplerInfo(sampler, facts[fact], sizeof(cl_uint),
                                 &launch->arguments.items[i].sampler[fact], NULL);
    }
}

void ocl_trace_describe(void *front, Capture *capture, Case *launch) {
    const Tracing *tracing = front;
    const LaunchRequest *request = tracing->request;
    cl_device_id device = NULL;
    char name[256] = "";
    ocl.clGetCommandQueueInfo(request->queue, CL_QUEUE_DEVICE, sizeof device, (void *)&device,
                              NULL);
    ocl.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    launch->device = strdup(name);
    for (cl_uint axis = 0; axis < 3; axis++) {
        bool is_given = axis < request->dimensions;
        launch->global[axis] = is_given && request->global ? request->global[axis] : 1;
        launch->origin[axis] = is_given && request->offset ? request->offset[axis] : 0;
    }
    add_samplers(tracing->traced, launch);
    add_program(ocl_program_of(request->kernel), device, capture, launch);
}
