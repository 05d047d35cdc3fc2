/* Puts red zones around SVM blocks, and checks their frees and copies. */
#include "opencl/svm.h"

#include "base/settings.h"
#include "opencl/trace/tracing.h"
#include "tools/lifetime.h"

static const ObjectType svm_type = {
    .class = CLASS_SVM,
    .noun = "SVM block",
    .invalid = CL_INVALID_VALUE,
    .size = sizeof(Memory),
    .retire = ocl_memory_retire,
    .destroy = ocl_memory_destroy,
    .describe = ocl_memory_describe,
};

Memory *ocl_svm_find(const void *address) {
    Buffer buffer;
    uintptr_t at = (uintptr_t)address;
    if (!model_buffer_find(at, &buffer) || buffer.kind != OBJECT_CL_SVM ||
        at >= buffer.base + buffer.size + buffer.back)
        return NULL;
    return ocl_object_find(CLASS_SVM, (void *)buffer.base);
}

bool ocl_svm_gone(const Call *call, const Memory *memory) {
    ocl_lock();
    bool gone = !ocl_object_alive(&memory->object) ||
                (call->queue && call->queue == memory->freeing_on && call->queue->in_order);
    ocl_unlock();
    return gone;
}

/* A driver does not say why it failed, so the quarantine is given back in any case. */
static void *allocate(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    void *block;
    do
        block = ocl.clSVMAlloc(context, flags, size, alignment);
    while (!block && ocl_retry(CL_MEM_OBJECT_ALLOCATION_FAILURE));
    return block;
}

void *ocl_svm_alloc(Call *call, cl_context handle, cl_svm_mem_flags flags, size_t size,
                    cl_uint alignment) {
    (void)call;
    Context *context = ocl_object_find(CLASS_CONTEXT, handle);
    if (!context) {
        ocl_objects_distrust(CLASS_SVM);
        return ocl.clSVMAlloc(handle, flags, size, alignment);
    }
    Guard guard;
    char *block = NULL;
    if (settings_check() &&
        guard_plan(&guard, size, MAX(alignment, context->alignment), context->largest_buffer))
        block = allocate(handle, ocl_block_flags(flags), guard_total(&guard), alignment);
    ocl_object_drop(context);
    if (!block) {
        guard = (Guard){0};
        block = allocate(handle, flags, size, alignment);
    }
    if (!block)
        return NULL;
    Memory *memory = ocl_memory_new(&svm_type, block + guard.front, handle);
    if (!memory) {
        ocl.clSVMFree(handle, block);
        return ocl.clSVMAlloc(handle, flags, size, alignment);
    }
    memory->flags = flags;
    memory->guard = guard;
    memory->svm = block;
    memory->unguarded = guard.size ? NULL : "an SVM block is too large to have red zones";
    ocl_memory_add(memory, OBJECT_CL_SVM, size);
    ocl_trace_fill(block + guard.front, CLASS_SVM, NULL);
    return block + guard.front;
}

/* Judges the free of an address that starts no block. True if the driver should see it. */
static bool is_foreign(Call *call, void *address) {
    Buffer buffer;
    if (!address)
        return true;
    if (lifetime_free(call->name, (uintptr_t)address, 0, &buffer) == FREE_UNKNOWN) {
        if (ocl_objects_distrusted(CLASS_SVM))
            return true;
        lifetime_free_failed(call->name, (uintptr_t)address);
    }
    ocl_refuse(call, CL_INVALID_VALUE);
    return false;
}

void ocl_svm_free(Call *call, cl_context context, void *address) {
    Object *object = ocl_object_find(CLASS_SVM, address);
    if (object)
        ocl_object_release(call, object, NULL);
    else if (is_foreign(call, address))
        ocl.clSVMFree(context, address);
    ocl_object_drop(object);
}

/* The blocks of one clEnqueueSVMFree, used until it runs. NULL stands for a foreign one. */
typedef struct {
    cl_context context;
    Memory *blocks[];
} Freeing;

static void end_freeing(Freeing *freeing, cl_uint count) {
    for (cl_uint i = 0; i < count; i++)
        ocl_object_unuse(freeing->blocks[i]);
    free(freeing);
}

static void CL_CALLBACK free_in_order(cl_command_queue queue, cl_uint count, void **addresses,
                                      void *data) {
    (void)queue;
    Freeing *freeing = data;
    for (cl_uint i = 0; i < count; i++)
        if (!freeing->blocks[i])
            ocl.clSVMFree(freeing->context, addresses[i]);
    end_freeing(freeing, count);
}

/* Returns the block, released by the program but still used; or NULL. */
static Memory *begin_freeing(Call *call, void *address) {
    Memory *found = ocl_object_find(CLASS_SVM, address);
    Memory *memory = ocl_object_use(found);
    if (!found) {
        is_foreign(call, address);
    } else if (!ocl_object_release(call, &found->object, NULL)) {
        ocl_object_unuse(memory);
        memory = NULL;
    }
    ocl_object_drop(found);
    return memory;
}

static void settle_freeing(const Call *call, Memory *memory, bool enqueued) {
    if (!memory)
        return;
    ocl_lock();
    if (enqueued)
        memory->freeing_on = ocl_object_hold(call->queue);
    else
        memory->object.refs++;
    ocl_unlock();
    if (enqueued) /* no leak, even if the program ends before the command runs */
        model_object_release(memory->buffer.id);
    ocl_object_drop(memory);
}

cl_int ocl_svm_enqueue_free(Call *call, cl_command_queue queue, cl_uint count, void **addresses,
                            SvmFreeFunction function, void *data, cl_event *event) {
    if (function || !count || !addresses) /* the program's function calls clSVMFree */
        return ocl.clEnqueueSVMFree(queue, count, addresses, function, data, call->waits,
                                    call->after, event);
    /* The command may run, and take `freeing` with it, before the driver's call returns. */
    Freeing *freeing = calloc(1, sizeof *freeing + count * sizeof(Memory *));
    Memory **blocks = calloc(count, sizeof(Memory *));
    cl_int status = CL_OUT_OF_HOST_MEMORY;
    if (freeing && blocks) {
        ocl.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &freeing->context,
                                  NULL);
        for (cl_uint i = 0; i < count; i++)
            blocks[i] = ocl_object_hold(freeing->blocks[i] = begin_freeing(call, addresses[i]));
        status = call->refused ? call->status
                               : ocl.clEnqueueSVMFree(queue, count, addresses, free_in_order,
                                                      freeing, call->waits, call->after, event);
        for (cl_uint i = 0; i < count; i++)
            settle_freeing(call, blocks[i], status == CL_SUCCESS);
    }
    if (freeing && status != CL_SUCCESS)
        end_freeing(freeing, count);
    free(blocks);
    return status;
}

bool ocl_svm_range(Call *call, Access access, const void *address, size_t size) {
    Memory *memory = ocl_svm_find(address);
    if (!memory)
        return true;
    int64_t offset = (int64_t)((uintptr_t)address - memory->buffer.base);
    if (ocl_svm_gone(call, memory))
        ocl_memory_report(call, memory, access, offset, size);
    else if (!lifetime_check_offset(call->name, &memory->buffer, offset, size, access))
        ocl_refuse(call, CL_INVALID_VALUE);
    ocl_object_drop(memory);
    return !call->refused;
}

bool ocl_svm_list(Call *call, cl_uint count, const void **addresses, const size_t *sizes,
                  bool discards) {
    for (cl_uint i = 0; addresses && i < count; i++) {
        if (!ocl_svm_range(call, ACCESS_NONE, addresses[i], sizes ? sizes[i] : 0))
            return false;
        Memory *memory = discards ? ocl_svm_find(addresses[i]) : NULL;
        ocl_memory_disarm(memory);
        ocl_object_drop(memory);
    }
    return true;
}
