/* Waits for a traced launch, and reads and digests its buffers. */
#include "opencl/events.h"
#include "opencl/ranges.h"
#include "opencl/trace/tracing.h"

static bool wait_for_launch(void *front) {
    const Tracing *tracing = front;
    const Call *call = tracing->call;
    if (!call->queue || !call->queue->context)
        return false;
    return tracing->launched ? ocl_queue_await(call->queue, tracing->launched)
                             : ocl_queue_await_turn(call);
}

/* NULL unless it is a cl_mem. A launch's arguments last as long as its call. */
static Memory *memory_of(const Buffer *buffer) {
    return buffer->kind == OBJECT_CL_BUFFER || buffer->kind == OBJECT_CL_IMAGE ? buffer->handle
                                                                               : NULL;
}

static void locate_image(cl_mem image, Location *out) {
    static const cl_image_info sizes[] = {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH,
                                          CL_IMAGE_ARRAY_SIZE};
    cl_mem_object_type type = 0;
    cl_image_format format = {0};
    size_t region[3];
    ocl.clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL);
    ocl.clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, &format, NULL);
    out->image[IMAGE_TYPE] = type;
    out->image[IMAGE_ORDER] = format.image_channel_order;
    out->image[IMAGE_CHANNEL] = format.image_channel_data_type;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ocl.clGetImageInfo(image, sizes[i], sizeof(size_t), &out->image[IMAGE_WIDTH + i], NULL);
    ocl_image_region(image, region);
    out->size = ocl_region_bytes(image, region);
    switch (format.image_channel_data_type) {
    case CL_FLOAT:
        out->element = ELEMENT_FLOAT;
        break;
    case CL_HALF_FLOAT:
        out->element = ELEMENT_HALF;
        break;
    case CL_SIGNED_INT32:
        out->element = ELEMENT_I32;
        break;
    case CL_UNSIGNED_INT32:
        out->element = ELEMENT_U32;
        break;
    case CL_UNSIGNED_INT16:
    case CL_UNORM_INT16:
        out->element = ELEMENT_U16;
        break;
    default:
        out->element = ELEMENT_U8;
    }
}

static void locate(const Buffer *buffer, Location *out) {
    Memory *memory = memory_of(buffer);
    if (!memory)
        return;
    out->whole = ocl_memory_root(memory)->buffer;
    out->origin = memory->origin;
    out->is_read_only = memory->flags & CL_MEM_READ_ONLY;
    if (buffer->kind == OBJECT_CL_IMAGE)
        locate_image(memory->object.handle, out);
}

/* Copies to a new buffer what the program's flags keep from the host, or from kernels; or NULL. */
static cl_mem stage(const Helper *helper, const Memory *memory, uint64_t offset, uint64_t size,
                    const size_t *region) {
    cl_mem copy =
        ocl.clCreateBuffer(helper->context->object.handle, CL_MEM_READ_WRITE, size, NULL, NULL);
    cl_mem handle = memory->object.handle;
    if (copy && (region ? ocl.clEnqueueCopyImageToBuffer(helper->queue, handle, copy,
                                                         (size_t[3]){0}, region, 0, 0, NULL, NULL)
                        : ocl.clEnqueueCopyBuffer(helper->queue, handle, copy, offset, 0, size, 0,
                                                  NULL, NULL))) {
        ocl.clReleaseMemObject(copy);
        return NULL;
    }
    return copy;
}

static bool read_memory(const Helper *helper, const Memory *memory, uint64_t offset, uint64_t size,
                        void *out) {
    cl_mem handle = memory->object.handle, copy = NULL;
    if (memory->buffer.kind == OBJECT_CL_IMAGE) {
        size_t region[3];
        ocl_image_region(handle, region);
        size_t row = MAX(ocl_region_bytes(handle, (size_t[]){region[0], 1, 1}), 1);
        if (region[2] == 1)
            region[1] = MIN(region[1], round_up(offset + size, row) / row);
        handle = copy = stage(helper, memory, 0, ocl_region_bytes(handle, region), region);
    } else if (memory->flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) {
        handle = copy = stage(helper, memory, offset, size, NULL);
        offset = 0;
    }
    bool done = handle && !ocl.clEnqueueReadBuffer(helper->queue, handle, CL_TRUE, offset, size,
                                                   out, 0, NULL, NULL);
    if (copy)
        ocl.clReleaseMemObject(copy);
    return done;
}

static Helper *helper_for(const Call *call) {
    return ocl_helper_take(call->queue->context, call->queue->object.handle);
}

static bool is_own_svm(const Call *call, const Buffer *buffer) {
    return buffer->kind == OBJECT_CL_SVM && buffer->owner == call->queue->context;
}

bool ocl_trace_read(const Call *call, const Buffer *buffer, uint64_t offset, uint64_t size,
                    void *out) {
    const Memory *memory = memory_of(buffer);
    Helper *helper = size && (memory || is_own_svm(call, buffer)) ? helper_for(call) : NULL;
    bool done = helper && (memory ? read_memory(helper, memory, offset, size, out)
                                  : !ocl.clEnqueueSVMMemcpy(helper->queue, CL_TRUE, out,
                                                            (void *)(buffer->base + offset), size,
                                                            0, NULL, NULL));
    ocl_helper_give(helper);
    return done || !size;
}

static bool read_buffer(void *front, const Buffer *buffer, uint64_t offset, uint64_t size,
                        void *out) {
    return ocl_trace_read(((const Tracing *)front)->call, buffer, offset, size, out);
}

/* The caller has set the kernel's argument for the bytes. */
static bool run_digest(const Helper *helper, cl_ulong offset, const DigestJob *job,
                       DigestPart *parts) {
    size_t groups = (size_t)job->shares * DIGEST_SECTIONS, items = groups * helper->group;
    return !ocl.clSetKernelArg(helper->digest, 0, sizeof *job, job) &&
           !ocl.clSetKernelArg(helper->digest, 2, sizeof offset, &offset) &&
           !ocl.clSetKernelArg(helper->digest, 3, sizeof(cl_mem), (const void *)&helper->parts) &&
           !ocl.clEnqueueNDRangeKernel(helper->queue, helper->digest, 1, NULL, &items,
                                       &helper->group, 0, NULL, NULL) &&
           !ocl.clEnqueueReadBuffer(helper->queue, helper->parts, CL_TRUE, 0,
                                    groups * sizeof *parts, parts, 0, NULL, NULL);
}

static bool digest_memory(const Helper *helper, const Memory *memory, uint64_t offset,
                          const DigestJob *job, DigestPart *parts) {
    bool is_staged = memory->flags & CL_MEM_WRITE_ONLY;
    cl_mem handle =
        is_staged ? stage(helper, memory, offset, job->size, NULL) : memory->object.handle;
    bool done = handle &&
                !ocl.clSetKernelArg(helper->digest, 1, sizeof handle, (const void *)&handle) &&
                run_digest(helper, is_staged ? 0 : offset, job, parts);
    if (is_staged && handle)
        ocl.clReleaseMemObject(handle);
    return done;
}

static bool digest_buffer(void *front, const Buffer *buffer, uint64_t offset, const DigestJob *job,
                          DigestPart *parts) {
    const Call *call = ((const Tracing *)front)->call;
    bool is_svm = is_own_svm(call, buffer);
    Helper *helper = is_svm || buffer->kind == OBJECT_CL_BUFFER ? helper_for(call) : NULL;
    bool done = helper && ocl_helper_can_digest(helper) &&
                (is_svm ? !ocl.clSetKernelArgSVMPointer(helper->digest, 1, (void *)buffer->base) &&
                              run_digest(helper, offset, job, parts)
                        : digest_memory(helper, buffer->handle, offset, job, parts));
    ocl_helper_give(helper);
    return done;
}

const Inspector ocl_inspector = {wait_for_launch, locate, read_buffer, digest_buffer,
                                 ocl_trace_describe};
