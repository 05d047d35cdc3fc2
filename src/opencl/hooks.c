/* The agent's function for each call in calls.def. */
#include "base/settings.h"
#include "opencl/aliases.h"
#include "opencl/buffers.h"
#include "opencl/events.h"
#include "opencl/extensions.h"
#include "opencl/inline/twins.h"
#include "opencl/kernels.h"
#include "opencl/launch.h"
#include "opencl/ranges.h"
#include "opencl/spec.h"
#include "opencl/svm.h"
#include "opencl/trace/tracing.h"

#define READS ACCESS_READ
#define WRITES ACCESS_WRITE

/* What a trace shows of a copy. */
#define TRACES(copy) (!is_traced || (copy))
#define AT(memory, offset) ((Side){memory, offset})
#define HOST(address) AT(NULL, (uintptr_t)(address))
#define NOWHERE HOST(NULL)
#define AREA(region) ((region) ? (region)[0] * (region)[1] * (region)[2] : 0)
#define CORNER(origin, region, row, slice) ocl_rect_offset(origin, region, row, slice)
#define MOVES(to, from, size) ocl_trace_copy(call, COPY_PLAIN, to, from, size)
#define FILLS(to, size) ocl_trace_copy(call, COPY_FILL, to, NOWHERE, size)
#define LENDS(place, flags, size)                                                                  \
    ocl_trace_copy(call, ocl_map_access(flags) == WRITES ? COPY_MAP_TO_WRITE : COPY_MAP_TO_READ,   \
                   place, NOWHERE, size)

static void leave(TracedCall *traced, const Call *call, uint64_t value) {
    if (traced->site->manner == CALL_WAITS)
        ocl_trace_collect();
    calls_leave(traced, call->status, call->status ? ocl_status_name(call->status) : NULL, value);
}

#define AROUND(name, parameters, arguments, body, value)                                           \
    static CallSite site = CALL_SITE(#name, parameters);                                           \
    Call begun = ocl_call_begin(#name), *call = &begun;                                            \
    TracedCall traced;                                                                             \
    bool is_traced = settings_trace();                                                             \
    if (is_traced)                                                                                 \
        CALL_ENTER(&site, arguments);                                                              \
    body;                                                                                          \
    if (is_traced)                                                                                 \
        leave(&traced, call, value);                                                               \
    ocl_call_end(call)
#define ENTRY(type, name, parameters, arguments, body)                                             \
    static type CL_API_CALL hook_##name parameters {                                               \
        type result = 0;                                                                           \
        AROUND(name, parameters, arguments, body,                                                  \
               _Generic(result, cl_int : 0, default                                                \
                        : (uintptr_t)result));                                                     \
        return result;                                                                             \
    }
#define VOID_ENTRY(name, parameters, arguments, body)                                              \
    static void CL_API_CALL hook_##name parameters {                                               \
        AROUND(name, parameters, arguments, body, 0);                                              \
    }
#include "opencl/calls.def"
#undef ENTRY
#undef VOID_ENTRY

#define ENTRY(type, name, ...) .name = hook_##name,
#define VOID_ENTRY(name, ...) .name = hook_##name,
const cl_icd_dispatch ocl_hooks = {
#include "opencl/calls.def" // NOLINT(readability-duplicate-include)
};
