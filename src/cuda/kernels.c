/* Finds what a kernel's handle stands for, by asking the driver once. */
#include "cuda/modules.h"

#include "base/latch.h"
#include "base/map.h"
#include "base/settings.h"
#include "base/slab.h"
#include "cuda/trace/familiar.h"
#include "cuda/trace/tracing.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for `signatures` */
static HOT_DATA Latch latch;
static HOT_DATA Map known;
static Slab copies;
static Map signatures; /* by their hash; never freed */

Kernel *kernels_model(const Code *code, const ManifestKernel *kernel) {
    const Manifest *manifest = &code->manifest;
    return model_kernel(API_CUDA, manifest_string(manifest, kernel->name),
                        kernel->uncovered ? manifest_string(manifest, kernel->uncovered) : NULL);
}

static const char *name_and_module(void *handle, Module *module) {
    const char *name = NULL;
    CUlibrary library;
    CUmodule part;
    if (!driver.cuKernelGetName(&name, handle)) {
        if (!driver.cuKernelGetLibrary(&library, handle))
            modules_find(library, module);
    } else if (!driver.cuFuncGetName(&name, handle) && !driver.cuFuncGetModule(&part, handle) &&
               !modules_find(part, module)) {
        modules_find_library(part, name, module);
    }
    return name;
}

static const ManifestParameter *intern(const ManifestParameter *parameters, size_t count) {
    size_t size = count * sizeof *parameters;
    uint64_t key = hash_bytes(parameters, size, 0);
    pthread_mutex_lock(&lock);
    ManifestParameter *kept = map_get(&signatures, key);
    ManifestParameter *copy = kept ? NULL : slab_carve(size + 1);
    if (copy && map_put(&signatures, key, copy))
        kept = memcpy(copy, parameters, size);
    pthread_mutex_unlock(&lock);
    return kept;
}

/* The driver tells how many parameters there are only by refusing the next. */
static void ask_for_parameters(void *handle, CudaKernel *kernel) {
    const char *name;
    bool is_function = driver.cuKernelGetName(&name, handle);
    VEC(ManifestParameter) found = {0};
    CUresult result = vec_reserve(&found, 1) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    while (!result) {
        size_t offset;
        size_t size;
        result = is_function ? driver.cuFuncGetParamInfo(handle, found.count, &offset, &size)
                             : driver.cuKernelGetParamInfo(handle, found.count, &offset, &size);
        if (!result &&
            !vec_push(&found, (ManifestParameter){(uint32_t)offset, .size = (uint32_t)size}))
            result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (result == CUDA_ERROR_INVALID_VALUE) {
        kernel->parameters = intern(found.items, found.count);
        kernel->parameter_count = (uint32_t)found.count;
    }
    vec_free(&found);
}

static bool writes_unseen(const char *uncovered) {
    return strstr(uncovered, "wmma.store") || strstr(uncovered, ".bulk");
}

static COLD CudaKernel identify(void *handle, const Context *context) {
    CudaKernel kernel = {0};
    Aside aside =
        driver_step_aside(context && context != context_known(NULL) ? context->handle : NULL);
    const char *name = handle ? name_and_module(handle, &kernel.module) : NULL;
    const Code *code = kernel.module.code;
    const ManifestKernel *described = code && name ? manifest_kernel(&code->manifest, name) : NULL;
    if (name && (!described || described->refusal))
        ask_for_parameters(handle, &kernel);
    driver_step_back(aside);
    if (described && !described->refusal) {
        kernel.rewritten = described;
        kernel.parameters = code->manifest.parameters.items + described->first_parameter;
        kernel.parameter_count = described->parameter_count;
        kernel.writes_unseen =
            writes_unseen(manifest_string(&code->manifest, described->uncovered));
        kernel.model = kernels_model(code, described);
        return kernel;
    }
    kernel.model = model_kernel(API_CUDA, name ? name : "an unnamed kernel", NULL);
    kernel.reason = described ? model_string(manifest_string(&code->manifest, described->refusal))
                              : kernel.module.reason;
    const char *general = kernel.reason ? NULL : modules_obstacle();
    if (!kernel.reason)
        kernel.reason = model_string(general ? general : "its module was not rewritten");
    kernel.traced = settings_trace() ? tracing_kernel(&kernel) : NULL;
    return kernel;
}

static COLD void remember(void *handle, const CudaKernel *kernel) {
    if (!latch_take(&latch))
        return;
    CudaKernel *copy = map_get(&known, (uintptr_t)handle);
    if (copy) {
        *copy = *kernel;
    } else if ((copy = slab_take(&copies, sizeof *copy))) {
        *copy = *kernel;
        if (!map_put(&known, (uintptr_t)handle, copy))
            slab_give(&copies, copy);
    }
    latch_give(&latch);
}

HOT CudaKernel kernels_find(void *handle, Context *context) {
    bool is_held = handle && latch_take(&latch);
    const CudaKernel *found = is_held ? map_get(&known, (uintptr_t)handle) : NULL;
    CudaKernel kernel = found ? *found : (CudaKernel){0};
    if (is_held)
        latch_give(&latch);
    if (found && (!context || kernel.ready_in == context))
        return kernel;
    if (!found)
        kernel = identify(handle, context);
    if (kernel.rewritten && context)
        modules_enter(&kernel.module, kernel.module.home ? kernel.module.home : context);
    kernel.ready_in = context;
    if (handle && (context || kernel.module.handle))
        remember(handle, &kernel);
    return kernel;
}

void kernels_forget(void) {
    familiar_forget();
    if (!latch_take(&latch))
        return;
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&known, &cursor));)
        slab_give(&copies, slot->value);
    map_free(&known);
    latch_give(&latch);
}

size_t kernels_real_index(void *handle, size_t index) {
    const ManifestKernel *rewritten = kernels_find(handle, NULL).rewritten;
    return index + (rewritten && index == rewritten->parameter_count);
}
