/* Tracks contexts. */
#include "opencl/contexts.h"

#include "opencl/checker.h"
#include "opencl/inline/flights.h"
#include "opencl/results.h"
#include "opencl/trace/tracing.h"
#include "tools/quarantine.h"

static void retire(Object *object) {
    quarantine_flush(object);
    ocl_trace_collect();
    ocl_helpers_close((Context *)object);
    ocl_checker_close((Context *)object);
    ocl_station_close((Context *)object);
}

static const ObjectType context_type = {
    .class = CLASS_CONTEXT,
    .noun = "context",
    .invalid = CL_INVALID_CONTEXT,
    .size = sizeof(Context),
    .retire = retire,
};

#define DEVICE_INFO(device, name, type)                                                            \
    ({                                                                                             \
        type answer = 0;                                                                           \
        ocl.clGetDeviceInfo(device, name, sizeof answer, &answer, NULL);                           \
        answer;                                                                                    \
    })

static int pocl_version(cl_device_id device) {
    char version[512] = "";
    ocl.clGetPlatformInfo(DEVICE_INFO(device, CL_DEVICE_PLATFORM, cl_platform_id),
                          CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    const char *name = strcasestr(version, " pocl ");
    return name ? (int)strtol(name + strlen(" pocl "), NULL, 10) : 0;
}

/* Other platforms drive its GPUs too. */
static bool is_nvidia(cl_device_id device) {
    char name[512] = "";
    ocl.clGetPlatformInfo(DEVICE_INFO(device, CL_DEVICE_PLATFORM, cl_platform_id), CL_PLATFORM_NAME,
                          sizeof name - 1, name, NULL);
    return starts_with(name, "NVIDIA");
}

static void suit_device(Context *context, cl_device_id device) {
    uint64_t alignment = DEVICE_INFO(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN, cl_uint) / 8;
    uint64_t buffer = DEVICE_INFO(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong);
    size_t group = DEVICE_INFO(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t);
    cl_device_type type = DEVICE_INFO(device, CL_DEVICE_TYPE, cl_device_type);
    cl_bitfield svm = DEVICE_INFO(device, CL_DEVICE_SVM_CAPABILITIES, cl_bitfield);
    context->alignment = MAX(context->alignment, alignment);
    context->largest_buffer = MIN(context->largest_buffer, buffer);
    context->largest_group = MIN(context->largest_group, MAX(group, 1));
    context->on_host &= (type & CL_DEVICE_TYPE_CPU) != 0;
    context->system_svm |= (svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0;
    context->shared_svm &= svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER && svm & CL_DEVICE_SVM_ATOMICS;
}

void ocl_context_add(cl_context handle) {
    Context *context = ocl_object_new(&context_type, handle);
    if (!context)
        return;
    context->object.lent = true; /* by the queries of every object in it */
    size_t size = 0;
    ocl.clGetContextInfo(handle, CL_CONTEXT_DEVICES, 0, NULL, &size);
    cl_device_id *devices = size ? malloc(size) : NULL;
    if (devices && !ocl.clGetContextInfo(handle, CL_CONTEXT_DEVICES, size, devices, NULL)) {
        context->first_device = devices[0];
        context->devices = size / sizeof *devices;
        context->largest_buffer = context->largest_group = SIZE_MAX;
        context->on_host = context->shared_svm = true;
        context->is_nvidia = is_nvidia(devices[0]);
        context->pocl = pocl_version(devices[0]);
        for (size_t i = 0; i < context->devices; i++)
            suit_device(context, devices[i]);
    }
    free(devices);
    ocl_object_add(&context->object);
}

cl_int ocl_context_info(Call *call, cl_context handle, cl_context_info name, size_t room,
                        void *value, size_t *size) {
    (void)call;
    Context *context = NULL;
    if (name == CL_CONTEXT_REFERENCE_COUNT && value)
        context = ocl_object_find(CLASS_CONTEXT, handle);
    if (context) {
        ocl_results_gather();
        quarantine_flush(context);
    }
    cl_int status = ocl.clGetContextInfo(handle, name, room, value, size);
    if (context && status == CL_SUCCESS) {
        /* A driver that counts no objects at all answers with the program's own references. */
        cl_uint *count = value, hidden = context->hidden;
        ocl_lock();
        if (*count >= context->object.refs + hidden)
            *count -= hidden;
        ocl_unlock();
    }
    ocl_object_drop(context);
    return status;
}
