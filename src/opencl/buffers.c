/* Puts red zones around buffers, and hides them from the program. */
#include "opencl/buffers.h"

#include "base/settings.h"
#include "opencl/aliases.h"
#include "opencl/svm.h"
#include "opencl/trace/tracing.h"

#define HOST_FLAGS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)

typedef struct {
    cl_context context;
    bool with_properties; /* it came through clCreateBufferWithProperties */
    const cl_mem_properties *properties;
    cl_mem_flags flags;
    size_t size;
    void *host;
} Request;

static cl_mem allocate(const Request *r, cl_int *status) {
    cl_mem handle;
    do
        handle = r->with_properties
                     ? ocl.clCreateBufferWithProperties(r->context, r->properties, r->flags,
                                                        r->size, r->host, status)
                     : ocl.clCreateBuffer(r->context, r->flags, r->size, r->host, status);
    while (ocl_retry(*status));
    return handle;
}

/* Limits on access go on the program's part of the block. Flags that conflict stay, and fail. */
static cl_mem_flags whole_flags(cl_mem_flags flags) {
    cl_mem_flags host = flags & HOST_FLAGS;
    return ocl_block_flags(host & (host - 1) ? flags : flags & ~host);
}

static cl_mem allocate_block(Request request, const Guard *guard) {
    char *contents = NULL;
    if (request.host) {
        contents = calloc(1, guard_total(guard));
        if (!contents)
            return NULL;
        memcpy(contents + guard->front, request.host, request.size);
    }
    request.flags = whole_flags(request.flags);
    request.size = guard_total(guard);
    request.host = contents;
    cl_int status;
    cl_mem whole = allocate(&request, &status);
    free(contents);
    return whole;
}

static cl_uint count_of(cl_mem handle, cl_mem_info name) {
    cl_uint count = 0;
    ocl.clGetMemObjectInfo(handle, name, sizeof count, &count, NULL);
    return count;
}

static cl_mem create_guarded(const Request *request, Context *context, const Guard *guard) {
    cl_mem whole = allocate_block(*request, guard);
    if (!whole)
        return NULL;
    cl_buffer_region region = {guard->front, guard->size};
    cl_mem handle = ocl.clCreateSubBuffer(whole, request->flags & (ACCESS_FLAGS | HOST_FLAGS),
                                          CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    Memory *memory = handle ? ocl_memory_new(&ocl_memory_type, handle, request->context) : NULL;
    if (!memory) {
        if (handle)
            ocl.clReleaseMemObject(handle);
        ocl.clReleaseMemObject(whole);
        return NULL;
    }
    context->hidden++;
    memory->flags = request->flags;
    memory->guard = *guard;
    memory->whole = whole;
    memory->idle_count = count_of(whole, CL_MEM_REFERENCE_COUNT);
    ocl_memory_add(memory, OBJECT_CL_BUFFER, request->size);
    return handle;
}

static const char *plan(const Request *request, const Context *context, Guard *guard) {
    if (!settings_check())
        return "a trace leaves buffers as they are";
    if (request->flags & CL_MEM_USE_HOST_PTR)
        return "a CL_MEM_USE_HOST_PTR buffer cannot have red zones";
    if (request->properties && request->properties[0])
        return "a buffer with properties cannot have red zones";
    if (request->flags >> 16) /* vendors' flags give `host` other meanings */
        return "a buffer with a vendor's flags cannot have red zones";
    if (context && ocl_is_pocl_before(context, POCL_COPIES) && !context->on_host)
        return "before version 7, PoCL allows red zones only on a CPU";
    if (!context || !request->host != !(request->flags & CL_MEM_COPY_HOST_PTR) ||
        !guard_plan(guard, request->size, context->alignment, context->largest_buffer))
        return "a buffer is too large to have red zones";
    return NULL;
}

/* After any trouble the driver gets the program's own request, and so gives its own error. */
static cl_mem create(Call *call, const Request *request) {
    if (!ocl_svm_range(call, ACCESS_READ, request->host, request->size))
        return NULL;
    Context *context = ocl_object_find(CLASS_CONTEXT, request->context);
    Guard guard;
    const char *unguarded = plan(request, context, &guard);
    cl_mem handle = unguarded ? NULL : create_guarded(request, context, &guard);
    if (!handle) {
        handle = allocate(request, &call->status);
        unguarded = unguarded ? unguarded : "the driver had no room for a buffer's red zones";
        ocl_object_drop(ocl_memory_adopt(handle, request->context, NULL, unguarded));
        if (!request->properties || !request->properties[0])
            ocl_trace_fill(handle, CLASS_MEMORY, request->host);
    }
    ocl_object_drop(context);
    return handle;
}

cl_mem ocl_buffer_create(Call *call, cl_context context, cl_mem_flags flags, size_t size,
                         void *host) {
    return create(call, &(Request){context, false, NULL, flags, size, host});
}

cl_mem ocl_buffer_create_with(Call *call, cl_context context, const cl_mem_properties *properties,
                              cl_mem_flags flags, size_t size, void *host) {
    return create(call, &(Request){context, true, properties, flags, size, host});
}

/* What the driver says to such a part of a plain buffer. NVIDIA's lets one reach past its parent.
 */
static cl_int plain_verdict(const Memory *parent, cl_mem_flags flags, cl_buffer_region region) {
    cl_context context = NULL;
    ocl.clGetMemObjectInfo(parent->whole, CL_MEM_CONTEXT, sizeof context, (void *)&context, NULL);
    cl_mem stand_in = ocl.clCreateBuffer(context, parent->flags & (ACCESS_FLAGS | HOST_FLAGS),
                                         parent->buffer.size, NULL, NULL);
    if (!stand_in)
        return CL_INVALID_VALUE;
    cl_int status;
    cl_mem part =
        ocl.clCreateSubBuffer(stand_in, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    if (part)
        ocl.clReleaseMemObject(part);
    ocl.clReleaseMemObject(stand_in);
    return status;
}

/* Sub-buffers cannot nest, so the program's become siblings of its buffer. */
static cl_mem create_sibling(const Memory *parent, cl_mem_flags flags, cl_buffer_region region,
                             cl_int *status) {
    cl_mem_flags allowed = parent->flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    cl_mem_flags host = parent->flags & HOST_FLAGS;
    size_t size = parent->buffer.size;
    if ((allowed && (flags & ACCESS_FLAGS & ~allowed)) ||
        (host && (flags & HOST_FLAGS & ~host & ~CL_MEM_HOST_NO_ACCESS)) ||
        (region.size && (region.origin > size || region.size > size - region.origin))) {
        *status = plain_verdict(parent, flags, region);
        if (*status != CL_SUCCESS)
            return NULL;
    }
    region.origin += parent->guard.front;
    flags |= flags & HOST_FLAGS ? 0 : host;
    return ocl.clCreateSubBuffer(parent->whole, flags | allowed, CL_BUFFER_CREATE_TYPE_REGION,
                                 &region, status);
}

cl_mem ocl_sub_buffer_create(Call *call, cl_mem handle, cl_mem_flags flags,
                             cl_buffer_create_type type, const void *info) {
    if (!ocl_usable(call, CLASS_MEMORY, handle))
        return NULL;
    Memory *parent = ocl_object_find(CLASS_MEMORY, handle);
    const cl_buffer_region *region = type == CL_BUFFER_CREATE_TYPE_REGION ? info : NULL;
    cl_mem created;
    if (parent && parent->whole && region)
        created = create_sibling(parent, flags, *region, &call->status);
    else
        created = ocl.clCreateSubBuffer(parent && parent->whole ? parent->whole : handle, flags,
                                        type, info, &call->status);
    cl_context context = parent && parent->context ? parent->context->object.handle : NULL;
    Memory *memory =
        ocl_memory_adopt(created, context, parent, parent ? parent->unguarded : OCL_UNKNOWN_MEMORY);
    if (memory && region)
        memory->origin = region->origin;
    ocl_object_drop(memory);
    ocl_object_drop(parent);
    return created;
}

/* Corrects the driver's answer about a guarded buffer. */
static void hide_in_buffer(const Memory *memory, cl_mem_info name, void *value) {
    if (name == CL_MEM_OFFSET) {
        *(size_t *)value = 0;
    } else if (name == CL_MEM_HOST_PTR || name == CL_MEM_ASSOCIATED_MEMOBJECT) {
        *(void **)value = NULL;
    } else if (name == CL_MEM_FLAGS) {
        ocl.clGetMemObjectInfo(memory->whole, name, sizeof(cl_mem_flags), value, NULL);
        *(cl_mem_flags *)value ^= whole_flags(memory->flags) ^ memory->flags;
    } else if (name == CL_MEM_MAP_COUNT) { /* some drivers count maps in the parent */
        cl_uint in_parent = count_of(memory->whole, name);
        *(cl_uint *)value = MAX(*(cl_uint *)value, in_parent);
    } else if (name == CL_MEM_REFERENCE_COUNT) { /* and sub-buffers, maps and commands */
        *(cl_uint *)value +=
            count_of(memory->whole, name) - memory->idle_count - (memory->alias != NULL);
    }
}

/* Corrects the driver's answer about a sub-buffer of a guarded buffer, or an image over one. */
static void hide_in_child(const Memory *memory, cl_mem_info name, void *value) {
    const cl_mem_flags placement =
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    if (name == CL_MEM_OFFSET)
        *(size_t *)value = memory->origin;
    else if (name == CL_MEM_HOST_PTR)
        *(void **)value = NULL;
    else if (name == CL_MEM_ASSOCIATED_MEMOBJECT && *(cl_mem *)value)
        *(cl_mem *)value = memory->parent->object.handle;
    else if (name == CL_MEM_FLAGS && memory->aliased)
        *(cl_mem_flags *)value =
            (*(cl_mem_flags *)value & ~placement) | (memory->parent->flags & placement);
}

/* A driver may know an SVM block only by its real start. */
static bool starts_svm_block(cl_mem handle) {
    void *host = NULL;
    ocl.clGetMemObjectInfo(handle, CL_MEM_HOST_PTR, sizeof host, &host, NULL);
    return ocl_is_alive(CLASS_SVM, host);
}

cl_int ocl_memory_info(Call *call, cl_mem handle, cl_mem_info name, size_t room, void *value,
                       size_t *size) {
    if (!ocl_usable(call, CLASS_MEMORY, handle))
        return call->status;
    cl_int status;
    Memory *memory = ocl_object_find(CLASS_MEMORY, handle);
    bool guarded = memory && memory->whole;
    status = ocl.clGetMemObjectInfo(guarded && name == CL_MEM_PROPERTIES ? memory->whole : handle,
                                    name, room, value, size);
    if (memory && value && status == CL_SUCCESS) {
        if (guarded)
            hide_in_buffer(memory, name, value);
        else if (memory->parent && (memory->parent->whole || memory->aliased))
            hide_in_child(memory, name, value);
        else if (name == CL_MEM_USES_SVM_POINTER)
            *(cl_bool *)value |= starts_svm_block(handle);
        ocl_lock();
        if (name == CL_MEM_REFERENCE_COUNT && !memory->object.refs)
            *(cl_uint *)value -= *(cl_uint *)value > 0; /* the release that is held back */
        ocl_unlock();
    }
    ocl_object_drop(memory);
    return status;
}

typedef struct {
    MemoryNotify notify;
    cl_mem handle;
    void *data;
} Watcher;

static void CL_CALLBACK tell_watcher(cl_mem whole, void *data) {
    (void)whole;
    Watcher watcher = *(Watcher *)data;
    free(data);
    watcher.notify(watcher.handle, watcher.data);
}

/* The callback goes on the hidden parent, which outlasts every command on a part of it. */
static cl_int watch_block(const Memory *memory, MemoryNotify notify, void *data) {
    Watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return CL_OUT_OF_HOST_MEMORY;
    *watcher = (Watcher){notify, memory->object.handle, data};
    cl_int status = ocl.clSetMemObjectDestructorCallback(memory->whole, tell_watcher, watcher);
    if (status != CL_SUCCESS)
        free(watcher);
    return status;
}

cl_int ocl_memory_watch(Call *call, cl_mem handle, MemoryNotify notify, void *data) {
    if (!ocl_usable(call, CLASS_MEMORY, handle))
        return call->status;
    cl_int status;
    Memory *memory = ocl_object_find(CLASS_MEMORY, handle);
    if (memory && memory->whole && notify) {
        memory->watched = true;
        status = watch_block(memory, notify, data);
    } else {
        status = ocl.clSetMemObjectDestructorCallback(handle, notify, data);
    }
    ocl_object_drop(memory);
    return status;
}
