/* What the files that replay through CUDA share. */
#ifndef GPUVET_REPLAY_CUDA_CUDA_H
#define GPUVET_REPLAY_CUDA_CUDA_H

#include "cuda/layouts.h"
#include "replay/session.h"

// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2) \
    X(cuCtxSetCurrent) X(cuCtxSynchronize) X(cuModuleLoadDataEx) X(cuModuleUnload) \
    X(cuModuleGetFunction) X(cuModuleGetGlobal_v2) X(cuFuncSetAttribute) X(cuMemAlloc_v2) \
    X(cuMemFree_v2) X(cuMemcpyHtoD_v2) X(cuMemcpyDtoH_v2) X(cuMemGetAllocationGranularity) \
    X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) X(cuMemMap) \
    X(cuMemUnmap) X(cuMemSetAccess) X(cuEventCreate) X(cuEventRecord) X(cuEventElapsedTime) \
    X(cuEventDestroy_v2) X(cuLaunchKernelEx)
// clang-format on

typedef struct {
#define AS_FIELD(name) __typeof__(name) *name;
    CUDA_FUNCTIONS(AS_FIELD)
#undef AS_FIELD
    CUresult (*cuFuncGetParamInfo)(CUfunction, size_t, size_t *,
                                   size_t *); /* NULL before CUDA 12.4 */
} CudaCalls;

extern CudaCalls cu;

bool cuda_succeeds(Session *session, const char *what, CUresult result);

/* addresses.c. Gives every buffer but the variables its memory, at its old address if that can be
 * and is wanted. */
bool addresses_allocate(Session *session, CUdevice device);
void addresses_free(void);

/* compile.c. The fat binary of the user's source, which is made once; or NULL. */
const Text *compile_source(Session *session, unsigned arch);

#endif
