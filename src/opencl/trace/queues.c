/* Turns profiling on in the program's queues, and answers its queries as if it were off. */
#include "base/settings.h"
#include "opencl/trace/tracing.h"

static bool wants_times(cl_command_queue_properties flags) {
    return settings_trace() && settings.times != TIMES_NONE &&
           !(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
}

static cl_command_queue add(cl_command_queue handle, cl_context context, bool is_hidden,
                            const cl_queue_properties *given, size_t count) {
    if (handle)
        ocl_queue_add(handle, context);
    Queue *queue = is_hidden ? ocl_object_find(CLASS_QUEUE, handle) : NULL;
    if (queue) {
        queue->hides_times = true;
        queue->given_count = count;
        for (size_t i = 0; i < count; i++)
            queue->given[i] = given[i];
    }
    ocl_object_drop(queue);
    return handle;
}

cl_command_queue ocl_queue_create(Call *call, cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties) {
    bool is_hidden = wants_times(properties);
    properties |= is_hidden ? CL_QUEUE_PROFILING_ENABLE : 0;
    return add(ocl.clCreateCommandQueue(context, device, properties, &call->status), context,
               is_hidden, NULL, 0);
}

cl_command_queue ocl_queue_create_with(Call *call, cl_context context, cl_device_id device,
                                       const cl_queue_properties *properties) {
    cl_queue_properties own[MOST_QUEUE_PROPERTIES + 3] = {0};
    size_t count = 0, flags = SIZE_MAX;
    for (; settings_trace() && properties && properties[count] && count + 2 < MOST_QUEUE_PROPERTIES;
         count += 2) {
        own[count] = properties[count];
        own[count + 1] = properties[count + 1];
        flags = own[count] == CL_QUEUE_PROPERTIES ? count : flags;
    }
    flags = MIN(flags, count);
    bool is_hidden = wants_times(own[flags + 1]) && !(properties && properties[count]);
    own[flags] = CL_QUEUE_PROPERTIES;
    own[flags + 1] |= CL_QUEUE_PROFILING_ENABLE;
    return add(ocl.clCreateCommandQueueWithProperties(context, device, is_hidden ? own : properties,
                                                      &call->status),
               context, is_hidden, properties, properties ? count + 1 : 0);
}

cl_int ocl_queue_info(Call *call, cl_command_queue handle, cl_command_queue_info name, size_t room,
                      void *value, size_t *size) {
    (void)call;
    Queue *queue = ocl_object_find(CLASS_QUEUE, handle);
    bool hides = queue && queue->hides_times;
    bool is_list = hides && name == CL_QUEUE_PROPERTIES_ARRAY;
    size_t unused;
    cl_int status = is_list ? ocl.clGetCommandQueueInfo(handle, name, 0, NULL, &unused)
                            : ocl.clGetCommandQueueInfo(handle, name, room, value, size);
    if (is_list && status == CL_SUCCESS)
        status =
            ocl_answer(queue->given, queue->given_count * sizeof *queue->given, room, value, size);
    if (hides && name == CL_QUEUE_PROPERTIES && value && status == CL_SUCCESS)
        *(cl_command_queue_properties *)value &= ~CL_QUEUE_PROFILING_ENABLE;
    ocl_object_drop(queue);
    return status;
}

cl_int ocl_event_times(Call *call, cl_event handle, cl_profiling_info name, size_t room,
                       void *value, size_t *size) {
    if (!ocl_usable(call, CLASS_EVENT, handle))
        return call->status;
    cl_command_queue owner = NULL;
    if (settings_trace())
        ocl.clGetEventInfo(handle, CL_EVENT_COMMAND_QUEUE, sizeof owner, (void *)&owner, NULL);
    Queue *queue = ocl_object_find(CLASS_QUEUE, owner);
    bool hides = queue && queue->hides_times;
    ocl_object_drop(queue);
    return hides ? CL_PROFILING_INFO_NOT_AVAILABLE
                 : ocl.clGetEventProfilingInfo(handle, name, room, value, size);
}
