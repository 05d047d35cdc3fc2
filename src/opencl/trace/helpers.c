/* Makes and keeps the agent's own queues, so that its reads never stand behind the program's work.
 */
#include "opencl/trace/tracing.h"

#include <stdio.h>

static const char device_code[] = {
#include "digest.inc"
    0};

Helper *ocl_helper_take(Context *context, cl_command_queue queue) {
    if (!context)
        return NULL;
    cl_device_id device = context->first_device;
    if (queue)
        ocl.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, (void *)&device, NULL);
    ocl_lock();
    Helper **link = &context->helpers;
    while (*link && (*link)->device != device)
        link = &(*link)->next;
    Helper *helper = *link;
    if (helper)
        *link = helper->next;
    ocl_unlock();
    if (helper || !(helper = malloc(sizeof *helper)))
        return helper;
    *helper = (Helper){.context = context,
                       .device = device,
                       .queue = ocl.clCreateCommandQueue(context->object.handle, device, 0, NULL)};
    context->hidden += helper->queue != NULL;
    if (helper->queue)
        return helper;
    free(helper);
    return NULL;
}

void ocl_helper_give(Helper *helper) {
    if (!helper)
        return;
    ocl_lock();
    helper->next = helper->context->helpers;
    helper->context->helpers = helper;
    ocl_unlock();
}

static cl_kernel build(const Helper *helper) {
    const char *source = device_code;
    cl_program program =
        ocl.clCreateProgramWithSource(helper->context->object.handle, 1, &source, NULL, NULL);
    if (!program)
        return NULL;
    char options[32];
    snprintf(options, sizeof options, "-w -DTHREADS=%zu", helper->group);
    cl_kernel kernel = ocl_program_build_own(program, helper->device, options)
                           ? NULL
                           : ocl.clCreateKernel(program, "gpuvet_digest", NULL);
    ocl.clReleaseProgram(program);
    return kernel;
}

bool ocl_helper_can_digest(Helper *helper) {
    Context *context = helper->context;
    if (helper->has_tried)
        return helper->digest && helper->parts;
    helper->has_tried = true;
    /* A CPU runs a group's work-items one after the other, and is quickest on adjoining words. */
    helper->group = context->on_host ? 1 : DIGEST_GROUP;
    while (helper->group > context->largest_group)
        helper->group /= 2;
    cl_device_fp_config doubles = 0;
    ocl.clGetDeviceInfo(helper->device, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof doubles, &doubles, NULL);
    helper->digest = doubles ? build(helper) : NULL;
    if (helper->digest)
        helper->parts = ocl.clCreateBuffer(
            context->object.handle, CL_MEM_READ_WRITE,
            sizeof(DigestPart) * DIGEST_SECTIONS * DIGEST_MOST_SHARES, NULL, NULL);
    else
        model_note(NOTE_INFO, 1, "the device %s, so the host makes the digests",
                   doubles ? "cannot build the digest's kernel" : "has no double precision");
    context->hidden += (helper->digest != NULL) + (helper->parts != NULL);

    return helper->digest && helper->parts;
}

void ocl_helpers_close(Context *context) {
    ocl_lock();
    Helper *helper = context->helpers;
    context->helpers = NULL;
    ocl_unlock();
    for (Helper *next; helper; helper = next) {
        next = helper->next;
        context->hidden -= 1 + (helper->digest != NULL) + (helper->parts != NULL);
        if (helper->digest)
            ocl.clReleaseKernel(helper->digest);
        if (helper->parts)
            ocl.clReleaseMemObject(helper->parts);
        ocl.clReleaseCommandQueue(helper->queue);
        free(helper);
    }
}
