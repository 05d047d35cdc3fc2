/* Tracks programs through their builds. */
#include "opencl/programs.h"

#include "opencl/additions.h"
#include "opencl/inline/twins.h"

enum { NOT_TRIED, GIVEN, WITHHELD };

static void retire(Object *object) {
    Program *program = (Program *)object;
    ocl_lock();
    Twins twins = program->twins;
    program->twins = (Twins){0};
    ocl_unlock();
    ocl_twins_free(&twins);
}

static void destroy(Object *object) {
    text_free(&((Program *)object)->recipe);
    ocl_object_drop(((Program *)object)->context);
}

static const ObjectType program_type = {
    .class = CLASS_PROGRAM,
    .kind = OBJECT_CL_PROGRAM,
    .noun = "program",
    .invalid = CL_INVALID_PROGRAM,
    .size = sizeof(Program),
    .retire = retire,
    .destroy = destroy,
};

void ocl_program_add(cl_program handle, cl_context context, bool from_source) {
    Program *program = ocl_object_new(&program_type, handle);
    if (!program)
        return;
    program->context = ocl_object_find(CLASS_CONTEXT, context);
    program->from_source = from_source;
    ocl_object_add(&program->object);
}

/* PoCL can fail a build while another process puts the same program into its cache. */
cl_int ocl_program_build_own(cl_program handle, cl_device_id device, const char *options) {
    cl_int status = CL_BUILD_PROGRAM_FAILURE;
    for (int tries = 2; tries && status == CL_BUILD_PROGRAM_FAILURE; tries--)
        status = ocl.clBuildProgram(handle, device != NULL, device ? &device : NULL, options, NULL,
                                    NULL);
    return status;
}

/* Some drivers give argument information unasked, and PoCL does if there are no options at all. */
static int try_without_option(const Context *context, bool with_options) {
    const char *source = "kernel void gpuvet_trial(global int *p) { *p = 0; }";
    cl_program program =
        ocl.clCreateProgramWithSource(context->object.handle, 1, &source, NULL, NULL);
    if (!program)
        return GIVEN;
    ocl_program_build_own(program, NULL, with_options ? "-w" : NULL);
    cl_kernel kernel = ocl.clCreateKernel(program, "gpuvet_trial", NULL);
    size_t size;
    bool withheld = kernel && ocl.clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, 0, NULL,
                                                     &size) == CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    if (kernel)
        ocl.clReleaseKernel(kernel);
    ocl.clReleaseProgram(program);
    return withheld ? WITHHELD : GIVEN;
}

bool ocl_program_hides_arguments(const Program *program) {
    if (!program || !(program->added & ADDED_NAMES) || !program->context)
        return false;
    bool with_options = program->had_options;
    atomic_int *known = &program->context->argument_info[with_options];
    if (*known == NOT_TRIED)
        *known = try_without_option(program->context, with_options);
    return *known == WITHHELD;
}

static cl_int build(Call *call, const BuildRequest *request, ProgramNotify notify, void *data) {
    if (!ocl_usable(call, CLASS_PROGRAM, request->handle))
        return call->status;
    Program *program = ocl_object_find(CLASS_PROGRAM, request->handle);
    Twins former = ocl_twins_replace(request);
    cl_int status = additions_build(program, request, notify, data);
    ocl_twins_settle(request->handle, former, status);
    ocl_object_drop(program);
    return status;
}

cl_int ocl_program_build(Call *call, cl_program handle, cl_uint count, const cl_device_id *devices,
                         const char *options, ProgramNotify notify, void *data) {
    return build(call, &(BuildRequest){handle, count, devices, .options = options}, notify, data);
}

cl_int ocl_program_compile(Call *call, cl_program handle, cl_uint count,
                           const cl_device_id *devices, const char *options, cl_uint header_count,
                           const cl_program *headers, const char **header_names,
                           ProgramNotify notify, void *data) {
    BuildRequest request = {handle, count,        devices, options,
                            true,   header_count, headers, header_names};
    return build(call, &request, notify, data);
}

cl_program ocl_program_link(Call *call, cl_context context, cl_uint count,
                            const cl_device_id *devices, const char *options, cl_uint part_count,
                            const cl_program *parts, ProgramNotify notify, void *data) {
    for (cl_uint i = 0; parts && i < part_count; i++)
        if (!ocl_usable(call, CLASS_PROGRAM, parts[i]))
            return NULL;
    BuildRequest request = {NULL,          count, devices, options, .part_count = part_count,
                            .parts = parts};
    additions_ready_link(context, &request);
    unsigned added = parts && part_count ? ADDED_NAMES : 0;
    for (cl_uint i = 0; added && i < part_count; i++) {
        Program *part = ocl_object_find(CLASS_PROGRAM, parts[i]);
        added &= part ? part->added : 0;
        ocl_object_drop(part);
    }
    if (notify) /* which may use the new program before the agent knows of it */
        ocl_objects_distrust(CLASS_PROGRAM);
    cl_program handle = ocl.clLinkProgram(context, count, devices, options, part_count, parts,
                                          notify, data, &call->status);
    if (handle)
        ocl_program_add(handle, context, false);
    Program *program = ocl_object_find(CLASS_PROGRAM, handle);
    if (program) {
        program->added = added;
        program->had_options = options != NULL;
    }
    request.handle = handle;
    if (program && call->status == CL_SUCCESS)
        ocl_twins_link(&request);
    ocl_object_drop(program);
    return handle;
}

/* Drivers tidy the options, so the answer is the driver's own with the agent's cut out. */
static cl_int answer_options(const Program *program, cl_device_id device, size_t room, void *value,
                             size_t *size) {
    cl_program handle = program->object.handle;
    size_t length = 0;
    cl_int status =
        ocl.clGetProgramBuildInfo(handle, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &length);
    if (status != CL_SUCCESS)
        return status;
    char *options = calloc(1, length + 1);
    if (!options)
        return CL_OUT_OF_HOST_MEMORY;
    ocl.clGetProgramBuildInfo(handle, device, CL_PROGRAM_BUILD_OPTIONS, length, options, NULL);
    length -= additions_hide(program, options);
    status = ocl_answer(options, length, room, value, size);
    free(options);
    return status;
}

cl_int ocl_program_build_info(Call *call, cl_program handle, cl_device_id device,
                              cl_program_build_info name, size_t room, void *value, size_t *size) {
    if (!ocl_usable(call, CLASS_PROGRAM, handle))
        return call->status;
    Program *program =
        name == CL_PROGRAM_BUILD_OPTIONS ? ocl_object_find(CLASS_PROGRAM, handle) : NULL;
    cl_int status = program && program->added
                        ? answer_options(program, device, room, value, size)
                        : ocl.clGetProgramBuildInfo(handle, device, name, room, value, size);
    ocl_object_drop(program);
    return status;
}

cl_program ocl_program_of(cl_kernel kernel) {
    cl_program handle = NULL;
    ocl.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof handle, (void *)&handle, NULL);
    return handle;
}

static cl_int ask(cl_program handle, cl_device_id device, cl_uint name, size_t room, void *value,
                  size_t *size) {
    return device ? ocl.clGetProgramBuildInfo(handle, device, name, room, value, size)
                  : ocl.clGetProgramInfo(handle, name, room, value, size);
}

void ocl_program_text(cl_program handle, cl_device_id device, cl_uint name, Text *out) {
    size_t size = 0;
    ask(handle, device, name, 0, NULL, &size);
    char *text = calloc(1, size + 1);
    if (text && size)
        ask(handle, device, name, size, text, NULL);
    *out = (Text){text, text ? strlen(text) : 0, text ? size + 1 : 0, false};
}
