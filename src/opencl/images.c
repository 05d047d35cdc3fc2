/* Tracks images, and makes them over guarded buffers even where a driver takes no sub-buffer. */
#include "opencl/aliases.h"
#include "opencl/buffers.h"
#include "opencl/trace/tracing.h"

typedef struct {
    cl_context context;
    bool with_properties; /* it came through clCreateImageWithProperties */
    const cl_mem_properties *properties;
    cl_mem_flags flags;
    const cl_image_format *format;
    void *host;
} Request;

static cl_mem allocate(const Request *r, const cl_image_desc *shape, cl_int *status) {
    cl_mem handle;
    do
        handle = r->with_properties
                     ? ocl.clCreateImageWithProperties(r->context, r->properties, r->flags,
                                                       r->format, shape, r->host, status)
                     : ocl.clCreateImage(r->context, r->flags, r->format, shape, r->host, status);
    while (ocl_retry(*status));
    return handle;
}

static cl_mem create(Call *call, const Request *request, const cl_image_desc *shape) {
    cl_mem source = shape ? shape->buffer : NULL;
    if (!ocl_usable(call, CLASS_MEMORY, source))
        return NULL;
    Memory *parent = ocl_object_find(CLASS_MEMORY, source);
    cl_mem handle = allocate(request, shape, &call->status);
    cl_mem alias = handle ? NULL : ocl_alias_of(parent);
    if (alias && shape) {
        cl_image_desc over_alias = *shape;
        over_alias.buffer = alias;
        handle = allocate(request, &over_alias, &call->status);
    }
    Memory *memory = ocl_memory_adopt(handle, request->context, parent, NULL);
    if (memory)
        memory->aliased = alias != NULL;
    ocl_object_drop(memory);
    ocl_object_drop(parent);
    if (!request->properties || !request->properties[0])
        ocl_trace_fill(handle, CLASS_MEMORY, request->host);
    return handle;
}

cl_mem ocl_image_create(Call *call, cl_context context, cl_mem_flags flags,
                        const cl_image_format *format, const cl_image_desc *shape, void *host) {
    return create(call, &(Request){context, false, NULL, flags, format, host}, shape);
}

cl_mem ocl_image_create_with(Call *call, cl_context context, const cl_mem_properties *properties,
                             cl_mem_flags flags, const cl_image_format *format,
                             const cl_image_desc *shape, void *host) {
    return create(call, &(Request){context, true, properties, flags, format, host}, shape);
}

cl_int ocl_image_info(Call *call, cl_mem handle, cl_image_info name, size_t room, void *value,
                      size_t *size) {
    if (!ocl_usable(call, CLASS_MEMORY, handle))
        return call->status;
    cl_int status = ocl.clGetImageInfo(handle, name, room, value, size);
    if (status != CL_SUCCESS || name != CL_IMAGE_BUFFER || !value)
        return status;
    Memory *memory = ocl_object_find(CLASS_MEMORY, handle);
    if (memory && memory->aliased)
        *(cl_mem *)value = memory->parent->object.handle;
    ocl_object_drop(memory);
    return status;
}
