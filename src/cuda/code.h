/* Rewritten modules: one Code for each distinct PTX, kept until the process ends. Thread-safe. */
#ifndef GPUVET_CUDA_CODE_H
#define GPUVET_CUDA_CODE_H

#include "base/cache.h"
#include "cuda/driver.h"
#include "image/image.h"
#include "manifest/manifest.h"

typedef struct {
    unsigned count;
    CUjit_option *options;
    void **values;
} JitOptions;

typedef struct Code {
    struct Code *next;
    CacheKey key;
    Manifest manifest; /* without its PTX */
} Code;

/* Rewrites an image's PTX, or finds that done on disk. The caller frees `ptx`. */
const Code *code_rewrite(const Image *image, CUdevice device, unsigned arch, const JitOptions *jit,
                         Text *ptx, Error *error);
/* The code whose sites have this tag; `likely` if it does, since tags may collide. */
const Code *code_tagged(uint32_t tag, const Code *likely);
/* Has the driver compile a library for a device; 0 if it cannot. */
unsigned code_registers(CUlibrary library, const char *kernel, CUdevice device, CUresult *result);

#endif
