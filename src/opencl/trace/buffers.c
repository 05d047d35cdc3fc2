/* Traces OpenCL's buffers and copies. */
#include "base/settings.h"
#include "opencl/ranges.h"
#include "opencl/svm.h"
#include "opencl/trace/tracing.h"

/* The API tells a device's size, but not how much of that is free. */
static void record_device(Context *context) {
    if (!context || atomic_exchange(&context->is_recorded, true))
        return;
    char name[256] = "";
    cl_ulong total = 0;
    ocl.clGetDeviceInfo(context->first_device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    ocl.clGetDeviceInfo(context->first_device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof total, &total,
                        NULL);
    RecordMemory record = {total, total, API_OPENCL, 0, model_string(name), MEMORY_FREE_UNKNOWN};
    model_record(RECORD_MEMORY, &record, sizeof record, (Span){0});
}

void ocl_trace_created(Memory *memory) {
    cl_mem handle = memory->svm ? NULL : memory->object.handle;
    size_t origin = 0;
    if (handle)
        ocl.clGetMemObjectInfo(handle, CL_MEM_FLAGS, sizeof memory->flags, &memory->flags, NULL);
    if (handle && memory->parent)
        ocl.clGetMemObjectInfo(handle, CL_MEM_OFFSET, sizeof origin, &origin, NULL);
    record_device(memory->context);
    calls_buffer((RecordBuffer){memory->buffer.id, (uintptr_t)handle,
                                memory->parent ? memory->parent->buffer.id : 0, origin,
                                .flags = (memory->flags & BUFFER_API_FLAGS) |
                                         (memory->flags > BUFFER_API_FLAGS ? BUFFER_FOREIGN : 0)});
}

static bool read_host(void *address, void *to, size_t size) {
    memcpy(to, address, size);
    return true;
}

static cl_int clear(const Helper *helper, const Memory *memory) {
    static const cl_uint zeros[4];
    cl_mem handle = memory->object.handle;
    size_t size = memory->buffer.size, pattern = size % sizeof zeros ? 1 : sizeof zeros, region[3];
    if (memory->svm)
        return ocl.clEnqueueSVMMemFill(helper->queue, memory->svm, zeros, pattern, size, 0, NULL,
                                       NULL);
    if (memory->buffer.kind == OBJECT_CL_BUFFER)
        return ocl.clEnqueueFillBuffer(helper->queue, handle, zeros, pattern, 0, size, 0, NULL,
                                       NULL);
    ocl_image_region(handle, region);
    return ocl.clEnqueueFillImage(helper->queue, handle, zeros, (size_t[3]){0}, region, 0, NULL,
                                  NULL);
}

void ocl_trace_fill(void *handle, Class class, const void *host) {
    Memory *memory = settings_trace() ? ocl_object_find(class, handle) : NULL;
    if (!memory)
        return;
    if (host && memory->flags & CL_MEM_COPY_HOST_PTR)
        calls_copy(
            (RecordCopy){{memory->buffer.id, 0}, {0, (uintptr_t)host}, .size = memory->buffer.size},
            memory->buffer.kind == OBJECT_CL_BUFFER ? read_host : NULL, (void *)host);
    if (!host && !memory->parent && memory->flags <= BUFFER_API_FLAGS && trace_clears_buffers()) {
        Helper *helper = ocl_helper_take(memory->context, NULL);
        if (!helper || clear(helper, memory) || ocl.clFinish(helper->queue))
            model_note(NOTE_INFO, 1, "a new buffer could not be filled with zeros");
        ocl_helper_give(helper);
    }
    ocl_object_drop(memory);
}

typedef struct {
    const Call *call;
    const Memory *memory; /* or NULL */
    uint64_t offset;      /* or the address */
} CopySource;

static bool read_source(void *data, void *to, size_t size) {
    const CopySource *source = data;
    if (!ocl_queue_await_turn(source->call))
        return false;
    return source->memory ? ocl_trace_read(source->call, &source->memory->buffer,
                                           source->offset - source->memory->buffer.base, size, to)
                          : read_host((void *)source->offset, to, size);
}

/* The caller drops the memory, which may be NULL. */
static RecordPlace place_of(Side side, Memory **memory) {
    *memory = side.memory ? ocl_object_find(CLASS_MEMORY, side.memory)
                          : ocl_svm_find((void *)side.offset);
    if (side.memory)
        return *memory ? (RecordPlace){(*memory)->buffer.id, side.offset} : (RecordPlace){0};
    return (RecordPlace){0, side.offset};
}

bool ocl_trace_copy(const Call *call, CopyKind kind, Side to, Side from, size_t size) {
    Memory *target, *source;
    RecordCopy copy = {place_of(to, &target), place_of(from, &source), size, .kind = kind};
    bool is_readable = call->queue && call->queue->context &&
                       (source ? source->buffer.kind != OBJECT_CL_IMAGE : copy.from.offset != 0);
    calls_copy(copy, is_readable ? read_source : NULL, &(CopySource){call, source, from.offset});
    ocl_object_drop(target);
    ocl_object_drop(source);
    return true;
}
