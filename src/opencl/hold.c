/* OpenCL's part of a snapshot. Only SVM has addresses, and the host reads that itself where it can.
 */
#include "tools/hold.h"

#include "opencl/memory.h"

static uint64_t handle_of(const Buffer *buffer) {
    bool is_own = buffer->kind == OBJECT_CL_BUFFER || buffer->kind == OBJECT_CL_IMAGE;
    return is_own && buffer->handle ? (uintptr_t)((const Memory *)buffer->handle)->object.handle
                                    : 0;
}

static void add_handle(void *snapshot, const Object *object) {
    if (object->type->class != CLASS_SVM && ocl_object_alive(object))
        snapshot_add((Snapshot *)snapshot, handles, (uintptr_t)object->handle);
}

static bool copy(void *queue, void *to, uint64_t from, size_t size) {
    return ocl.clEnqueueSVMMemcpy(queue, CL_TRUE, to, (const void *)from, size, 0, NULL, NULL) ==
           CL_SUCCESS;
}

static void gather(Hold *hold, const Buffer *live, size_t count) {
    size_t missed = 0;
    ocl_objects_visit(add_handle, &hold->snapshot);
    for (const Buffer *buffer = live; count--; buffer++) {
        const Context *context = buffer->kind == OBJECT_CL_SVM ? buffer->owner : NULL;
        if (!context || context->on_host)
            continue;
        cl_command_queue queue =
            ocl.clCreateCommandQueue(context->object.handle, context->first_device, 0, NULL);
        missed += !queue || !hold_sift_copy(hold, buffer, copy, queue);
        if (queue)
            ocl.clReleaseCommandQueue(queue);
    }
    if (missed)
        snapshot_add_note(&hold->snapshot, "%zu SVM blocks could not be read", missed);
}

const HoldFront opencl_hold = {handle_of, gather};
