/* What happens around every intercepted call. */
#include "opencl/call.h"

#include "opencl/results.h"
#include "tools/quarantine.h"

#include <errno.h>

static atomic_bool announced;

Call ocl_call_begin(const char *name) {
    Call call = {.name = name, .saved_errno = errno};
    if (!announced && !atomic_exchange(&announced, true))
        model_api_used(API_OPENCL);
    return call;
}

void ocl_call_end(Call *call) {
    if (call->status != CL_SUCCESS && !call->refused)
        model_note(NOTE_INFO, 1, "%s failed with %s (%d)", call->name,
                   ocl_status_name(call->status), call->status);
    model_break();
    errno = call->saved_errno;
}

void ocl_call_forked(void) {
    announced = false;
}

void ocl_refuse(Call *call, cl_int status) {
    call->refused = true;
    call->status = status;
}

bool ocl_retry(cl_int status) {
    if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE && status != CL_OUT_OF_RESOURCES &&
        status != CL_OUT_OF_HOST_MEMORY)
        return false;
    ocl_results_gather();
    return quarantine_flush(NULL);
}

cl_int ocl_answer(const void *answer, size_t size, size_t room, void *value, size_t *size_out) {
    if (value && room < size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}
