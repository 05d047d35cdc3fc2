/* Machine code for rewritten modules with many kernels, kept on disk. The driver has a cache of its
 * own, but takes long to read a large module from it. Thread-safe. */
#ifndef GPUVET_CUDA_MACHINE_CODE_H
#define GPUVET_CUDA_MACHINE_CODE_H

#include "cuda/code.h"

typedef struct {
    const Code *code;
    Span ptx;
    unsigned arch;
    bool may_split; /* its kernels may be compiled side by side */
} Source;

/* False if the driver should get the PTX. The caller gives `out` to cache_unmap. */
bool machine_code_get(const Source *source, Span *out);

#endif
