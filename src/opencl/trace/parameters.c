/* Asks the driver for the names and types of a kernel's parameters, and packs their values. */
#include "opencl/settings.h"
#include "opencl/trace/tracing.h"

#include <stdio.h>

enum { LONGEST_NAME = 256 };

static const char *qualifier_of(cl_kernel handle, cl_uint index, const char *type) {
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_access_qualifier access = 0;
    cl_kernel_arg_type_qualifier more = 0;
    ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                           NULL);
    ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access,
                           NULL);
    ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof more, &more, NULL);
    if (!strchr(type, '*'))
        return access == CL_KERNEL_ARG_ACCESS_READ_ONLY    ? "read_only "
               : access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY ? "write_only "
                                                           : "";
    return space == CL_KERNEL_ARG_ADDRESS_LOCAL      ? "local "
           : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? "constant "
           : more & CL_KERNEL_ARG_TYPE_CONST && strchr(type, '*') == strrchr(type, '*') ? "const "
                                                                                        : "";
}

typedef struct {
    char name[LONGEST_NAME], spelling[LONGEST_NAME + 16];
} Names;

/* `source` is read when it is first needed. */
static void declare(cl_kernel handle, cl_uint index, Names *names, Text *source,
                    TraceParameter *out) {
    char type[LONGEST_NAME] = "";
    if (!ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_NAME, sizeof names->name - 1,
                                names->name, NULL) &&
        *names->name)
        out->name = names->name;
    if (ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type,
                               NULL) ||
        !*type)
        return;
    snprintf(names->spelling, sizeof names->spelling, "%s%s", qualifier_of(handle, index, type),
             type);
    out->spelling = names->spelling;
    if (strcmp(type, "sampler_t") == 0)
        out->kind = PARAMETER_SAMPLER;
    Type parsed = type_parse(type);
    if (parsed.element || out->kind == PARAMETER_SAMPLER)
        return;
    if (!source->data)
        ocl_program_text(ocl_program_of(handle), NULL, CL_PROGRAM_SOURCE, source);
    if (source->data && type_resolve(source->data, &parsed)) {
        out->element = parsed.element;
        out->lanes = parsed.lanes;
    }
}

static TraceKernel *describe(const KernelObject *kernel) {
    TraceParameter *parameters = calloc(kernel->count + 1, sizeof *parameters);
    Names *names = calloc(kernel->count + 1, sizeof *names);
    TraceKernel *traced = NULL;
    Text source = {0};
    if (parameters && names) {
        ocl_lock();
        for (cl_uint i = 0; kernel->settings && i < kernel->count; i++)
            parameters[i] = (TraceParameter){kernel->settings[i].kind,
                                             .size = (uint32_t)kernel->settings[i].bytes.size};
        ocl_unlock();
        for (cl_uint i = 0; i < kernel->count; i++)
            declare(kernel->object.handle, i, &names[i], &source, &parameters[i]);
        traced = trace_kernel(API_OPENCL, kernel->model, parameters, kernel->count);
    }
    text_free(&source);
    free(names);
    free(parameters);
    return traced;
}

/* The sizes are the description's, even if another thread has broken the rules and set new ones. */
TraceKernel *ocl_trace_pack(KernelObject *kernel, Text *out) {
    TraceKernel *traced = kernel->traced;
    if (!traced)
        kernel->traced = traced = describe(kernel);
    if (!traced || !vec_grow(&out->data, &out->capacity, traced->size + 1, 1))
        return NULL;
    memset(out->data, 0, out->size = traced->size);
    ocl_lock();
    for (cl_uint i = 0; kernel->settings && i < traced->count; i++) {
        const Text *bytes = &kernel->settings[i].bytes;
        if (bytes->size)
            memcpy(out->data + traced->parameters[i].offset, bytes->data,
                   MIN(bytes->size, traced->parameters[i].size));
    }
    ocl_unlock();
    return traced;
}
