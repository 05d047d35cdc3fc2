/* The CUDA driver's own entry points, which bypass the agent's wrappers. Thread-safe. */
#ifndef GPUVET_CUDA_DRIVER_H
#define GPUVET_CUDA_DRIVER_H

#include "base/util.h"
#include "cuda/layouts.h"
#include "tools/patience.h"

/* A call that the driver lacks fails with CUDA_ERROR_NOT_SUPPORTED. */
typedef struct {
#define USE(name, parameters) CUresult(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#define HOOK(name, parameters, arguments, body) USE(name, parameters)
#include "cuda/calls.def"
#undef USE
#undef HOOK
} Driver;

extern Driver driver;

/* Fills `driver`, once: from the library that holds `symbol`, if that is a libcuda, or for NULL
 * from the one that the loader finds. */
void driver_open(const void *symbol);
/* The path of the library at `address`, if its name has one of `prefixes`, which end in NULL. */
const char *driver_file_at(const void *address, const char *const *prefixes);
/* Of the driver's own library, or NULL. */
const char *driver_path(void);
/* As 12050 for 12.5. */
int driver_version(void);
/* As 90 for sm_90; 0 if there is no such device. */
unsigned driver_arch(CUdevice device);
const char *driver_error_name(CUresult result);

/* What a stream means in a call's per-thread twin. */
static inline CUstream driver_own_stream(CUstream stream) {
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static inline bool driver_is_legacy(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY;
}

/* Of a query's result. */
static inline WorkState driver_state(CUresult result) {
    return result == CUDA_ERROR_NOT_READY ? WORK_RUNNING : result ? WORK_FAILED : WORK_DONE;
}

bool driver_is_capturing(CUstream stream);
uint64_t driver_stream_id(CUstream stream);

/* Between these, the agent's own calls neither fail because of a capture nor break one. `context`
 * is made current, unless it is NULL. */
typedef struct {
    CUstreamCaptureMode mode;
    bool pushed;
} Aside;
Aside driver_step_aside(CUcontext context);
void driver_step_back(Aside aside);

#endif
