/* Small jobs for the driver that both routes have. */
#include "opencl/events.h"
#include "opencl/inline/twins.h"

void driver_device_text(cl_device_id device, cl_device_info name, Text *out) {
    size_t size = 0;
    ocl.clGetDeviceInfo(device, name, 0, NULL, &size);
    if (!text_reserve(out, size))
        return;
    if (size && !ocl.clGetDeviceInfo(device, name, size, out->data + out->size, NULL))
        out->size += strnlen(out->data + out->size, size);
    out->data[out->size] = '\0';
}

bool driver_build(cl_program *program, cl_device_id device, const char *options, Error *error) {
    if (!*program)
        return error_set(error, "the driver does not take the checked code");
    cl_int status = ocl_program_build_own(*program, device, options);
    if (status == CL_SUCCESS)
        return true;
    Text log;
    ocl_program_text(*program, device, CL_PROGRAM_BUILD_LOG, &log);
    const char *line = log.size ? strcasestr(log.data, "error") : NULL;
    line = line ? line : log.size ? log.data : ocl_status_name(status);
    size_t size = strcspn(line, "\n");
    /* A line that ends in a colon is only a heading. */
    if (size > 2 && line[size] && line[size + 1] && memchr(line + size - 2, ':', 2)) {
        line += size + 1;
        size = strcspn(line, "\n");
    }
    error_describe(error, "the driver says: %.*s", (int)size, line);
    text_free(&log);
    ocl.clReleaseProgram(*program);
    *program = NULL;
    return false;
}

cl_program driver_load(const Twin *twin, Span binary) {
    return ocl.clCreateProgramWithBinary(twin->context->object.handle, 1, &twin->device,
                                         &binary.size, (const unsigned char **)&binary.data, NULL,
                                         NULL);
}

static WorkState ask(void *event) {
    return ocl_event_state(event);
}

bool driver_await(cl_command_queue queue, cl_int status, const cl_event *event) {
    if (status != CL_SUCCESS)
        return false;
    ocl.clFlush(queue);
    bool has_ended = patience_await(ask, *event, false);
    if (has_ended)
        ocl.clReleaseEvent(*event);
    return has_ended;
}
