/* The lifetime of memory, from the record to the quarantine. */
#include "opencl/memory.h"

#include "base/settings.h"
#include "opencl/trace/tracing.h"
#include "tools/quarantine.h"

static atomic_uint all_disarmed;

const ObjectType ocl_memory_type = {
    .class = CLASS_MEMORY,
    .noun = "memory object",
    .invalid = CL_INVALID_MEM_OBJECT,
    .size = sizeof(Memory),
    .retire = ocl_memory_retire,
    .destroy = ocl_memory_destroy,
    .describe = ocl_memory_describe,
};

Memory *ocl_memory_new(const ObjectType *type, void *handle, cl_context context) {
    Memory *memory = ocl_object_new(type, handle);
    if (!memory)
        return NULL;
    memory->object.reserved = true;
    memory->context = ocl_object_find(CLASS_CONTEXT, context);
    memory->pins = 1;
    return memory;
}

static void count_change(const Memory *memory) {
    if (memory->svm && memory->context)
        memory->context->svm_version++;
}

void ocl_memory_add(Memory *memory, ObjectKind kind, uint64_t size) {
    memory->buffer = (Buffer){
        .kind = kind,
        .base = memory->svm ? (uintptr_t)memory->object.handle : 0,
        .size = size,
        .front = memory->guard.front,
        .back = memory->guard.back,
        .owner = memory->context,
        .handle = memory,
    };
    model_buffer_add(&memory->buffer);
    count_change(memory);
    if (settings_trace())
        ocl_trace_created(memory);
    ocl_object_add(&memory->object);
}

Memory *ocl_memory_adopt(cl_mem handle, cl_context context, Memory *parent, const char *unguarded) {
    Memory *memory = handle ? ocl_memory_new(&ocl_memory_type, handle, context) : NULL;
    if (!memory)
        return NULL;
    cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
    size_t size = 0;
    ocl.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof type, &type, NULL);
    ocl.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof size, &size, NULL);
    bool image = type != CL_MEM_OBJECT_BUFFER && type != CL_MEM_OBJECT_PIPE;
    memory->parent = ocl_object_hold(ocl_object_use(parent));
    memory->unguarded = unguarded;
    ocl_memory_add(ocl_object_hold(memory), image ? OBJECT_CL_IMAGE : OBJECT_CL_BUFFER, size);
    return memory;
}

void ocl_memory_import(cl_mem handle, cl_context context) {
    const char *reason = "a pipe or a buffer shared with graphics cannot have red zones";
    ocl_object_drop(ocl_memory_adopt(handle, context, NULL, reason));
}

void ocl_memory_destroy(Object *object) {
    Memory *memory = (Memory *)object;
    ocl_object_drop(memory->freeing_on);
    ocl_object_drop(memory->parent);
    ocl_object_drop(memory->context);
}

void ocl_memory_describe(const Object *object, RecordFinding *finding) {
    const Memory *memory = (const Memory *)object;
    finding->address = memory->buffer.base + (uint64_t)finding->offset;
    model_buffer_describe(&memory->buffer, finding);
    if (!memory->buffer.base)
        finding->address = 0;
}

void ocl_memory_unpin(Memory *memory) {
    ocl_lock();
    bool last = --memory->pins == 0;
    ocl_unlock();
    if (last && memory->svm)
        ocl.clSVMFree(memory->context->object.handle, memory->svm);
    if (last && memory->whole) {
        memory->context->hidden--;
        ocl.clReleaseMemObject(memory->whole);
    }
}

static void give_back(const Buffer *buffer, void *data) {
    (void)buffer;
    Memory *memory = data;
    count_change(memory);
    ocl_object_bury(&memory->object);
    if (memory->alias)
        ocl.clReleaseMemObject(memory->alias);
    if (!memory->svm)
        ocl.clReleaseMemObject(memory->object.handle);
    ocl_memory_unpin(memory);
    ocl_object_unuse(memory->parent);
    ocl_object_drop(memory);
}

/* Whatever the program could see being held back is given back at once: the host's memory, a
 * parent, a destructor callback, or a context that is otherwise finished. */
void ocl_memory_retire(Object *object) {
    Memory *memory = ocl_object_hold(object);
    model_buffer_free(memory->buffer.id, &(Buffer){0});
    count_change(memory);
    Buffer freed = memory->buffer;
    freed.freed = true;
    bool unseen = (memory->whole || memory->svm) && !memory->watched && settings_check();
    Context *context = unseen ? ocl_object_use(memory->context) : NULL;
    if (context) {
        quarantine_hold(&freed, give_back, memory);
        ocl_object_unuse(context);
    } else {
        model_buffer_forget(freed.id);
        give_back(&freed, memory);
    }
}

cl_mem_flags ocl_block_flags(cl_mem_flags flags) {
    cl_mem_flags access = flags & ACCESS_FLAGS;
    bool limited = access == CL_MEM_READ_ONLY || access == CL_MEM_WRITE_ONLY;
    return limited ? (flags & ~ACCESS_FLAGS) | CL_MEM_READ_WRITE : flags;
}

void ocl_memory_disarm(Memory *memory) {
    if (memory)
        ocl_memory_root(memory)->disarmed++;
}

void ocl_memory_disarm_all(void) {
    all_disarmed++;
}

uint32_t ocl_memory_epoch(const Memory *root) {
    return (root->disarmed + all_disarmed) * 2 + 1;
}

cl_int ocl_memory_retain(Call *call, cl_mem handle) {
    Memory *memory = ocl_object_find(CLASS_MEMORY, handle);
    if (!memory)
        return ocl.clRetainMemObject(handle);
    ocl_lock();
    bool alive = ocl_object_alive(&memory->object), had_any = memory->object.refs > 0;
    memory->object.refs += alive;
    ocl_unlock();
    ocl_object_drop(memory);
    if (!alive)
        return ocl_usable(call, CLASS_MEMORY, handle) ? CL_INVALID_MEM_OBJECT : call->status;
    return had_any ? ocl.clRetainMemObject(handle) : CL_SUCCESS;
}

cl_int ocl_memory_release(Call *call, cl_mem handle) {
    Object *object = ocl_object_find(CLASS_MEMORY, handle);
    bool last = false;
    bool released = !object || ocl_object_release(call, object, &last);
    ocl_object_drop(object);
    return !released || last ? call->status : ocl.clReleaseMemObject(handle);
}

bool ocl_memory_list(Call *call, cl_uint count, const cl_mem *handles, bool discards) {
    for (cl_uint i = 0; handles && i < count; i++) {
        Memory *memory = ocl_object_find(CLASS_MEMORY, handles[i]);
        if (ocl_object_usable(call, memory) && discards)
            ocl_memory_disarm(memory);
        ocl_object_drop(memory);
    }
    return !call->refused;
}

void ocl_memory_report(Call *call, const Memory *memory, Access access, uint64_t offset,
                       uint64_t size) {
    RecordFinding finding = {
        .kind = FINDING_USE_AFTER_FREE, .access = access, .offset = (int64_t)offset, .size = size};
    ocl_object_report(call, &memory->object, finding);
}
