/* The modules and libraries that the program has loaded, and their kernels. Thread-safe. */
#ifndef GPUVET_CUDA_MODULES_H
#define GPUVET_CUDA_MODULES_H

#include "cuda/code.h"
#include "cuda/context.h"
#include "tools/trace.h"

/* Any of the calls that load code. */
typedef struct {
    void **handle; /* CUmodule or CUlibrary */
    const void *image;
    const char *path;
    const void *caller;
    bool is_library, is_fat_binary;
    JitOptions jit;
    struct {
        unsigned count;
        CUlibraryOption *options;
        void **values;
    } own;
} Load;

typedef struct {
    void *handle;
    bool is_library;
    const Code *code; /* NULL if it runs as it was */
    uint32_t reason;  /* string: why */
    Context *home;    /* of a module, or of a library's part; NULL for a whole library */
    Span image;       /* from cache_map, if the driver reads it until the library is unloaded */
} Module;

/* load.c */
CUresult modules_load(const Load *load);
/* Why no code at all is rewritten, or NULL. */
const char *modules_obstacle(void);
void modules_stop_rewriting(void);

/* modules.c. False if memory ran out. */
bool modules_add(Module module);
bool modules_any(void);
CUresult modules_unload(void *handle, bool is_library);
void modules_forget_context(Context *context);
bool modules_find(void *handle, Module *out);
/* The rewritten library of which `module` is a part, most likely the current context's. */
bool modules_find_library(CUmodule module, const char *kernel, Module *out);
/* Before a launch: tells the model of the module's variables in this context. */
void modules_enter(const Module *module, Context *context);
CUresult modules_get_global(CUdeviceptr *address, size_t *size, CUmodule module, const char *name);
CUresult modules_get_library_global(CUdeviceptr *address, size_t *size, CUlibrary library,
                                    const char *name);
CUresult modules_get_managed(CUdeviceptr *address, size_t *size, CUlibrary library,
                             const char *name);

/* kernels.c. A handle is a CUfunction or a CUkernel. */
typedef struct {
    Module module;
    const ManifestKernel *rewritten; /* NULL if it takes no hidden parameter */
    Kernel *model;
    uint32_t reason;                     /* string: why it does not */
    const ManifestParameter *parameters; /* the program's own; NULL if the driver does not tell */
    uint32_t parameter_count;
    bool writes_unseen;      /* it is rewritten, but has stores that only the guard can see */
    const Context *ready_in; /* where it was last made ready */
    TraceKernel *traced;     /* only in a trace */
} CudaKernel;

/* Also makes it ready to run in `context`, or at its home if it has one; but not for NULL. */
CudaKernel kernels_find(void *handle, Context *context);
Kernel *kernels_model(const Code *code, const ManifestKernel *kernel);
/* Handles may be given out again. */
void kernels_forget(void);
/* The index to ask the driver for, so that the hidden parameter stays hidden. */
size_t kernels_real_index(void *handle, size_t index);

#endif
