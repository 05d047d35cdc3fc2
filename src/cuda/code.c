/* Runs the bounds pass behind the disk cache. */
#include "cuda/code.h"

#include "base/settings.h"
#include "ptx/passes/bounds.h"
#include "tools/meter/meter.h"

#include <stdatomic.h>

static _Atomic(Code *) all;

unsigned code_registers(CUlibrary library, const char *kernel, CUdevice device, CUresult *result) {
    CUkernel handle;
    int registers = 0;
    *result = driver.cuLibraryGetKernel(&handle, library, kernel);
    if (!*result)
        *result =
            driver.cuKernelGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, handle, device);
    return (unsigned)registers;
}

/* The options that change what the driver's compiler makes, and that write nothing back. */
typedef struct {
    unsigned count;
    CUjit_option options[8];
    void *values[8];
} Shaping;

static Shaping shaping_of(const JitOptions *jit) {
    static const unsigned shaping[] = {CU_JIT_MAX_REGISTERS,      CU_JIT_THREADS_PER_BLOCK,
                                       CU_JIT_OPTIMIZATION_LEVEL, CU_JIT_GENERATE_DEBUG_INFO,
                                       JIT_MIN_CTA_PER_SM,        JIT_MAX_THREADS_PER_BLOCK};
    Shaping found = {0};
    for (unsigned i = 0; i < jit->count && found.count < COUNT_OF(found.options); i++) {
        for (size_t j = 0; j < COUNT_OF(shaping); j++) {
            if (jit->options[i] == shaping[j]) {
                found.options[found.count] = jit->options[i];
                found.values[found.count++] = jit->values[i];
            }
        }
    }
    return found;
}

typedef struct {
    const Image *image;
    CUdevice device;
    Shaping shaping;
    CUlibrary library; /* the original, where it has to be compiled to be measured */
    CUresult failure;
} Original;

static unsigned original_registers(void *data, const char *kernel) {
    Original *original = data;
    unsigned registers =
        original->image->cubin.size ? image_kernel_registers(&original->image->cubin, kernel) : 0;
    if (registers || original->failure)
        return registers;
    Shaping shaping = original->shaping;
    if (!original->library)
        original->failure =
            driver.cuLibraryLoadData(&original->library, original->image->ptx.data, shaping.options,
                                     shaping.values, shaping.count, NULL, NULL, 0);
    return original->failure
               ? 0
               : code_registers(original->library, kernel, original->device, &original->failure);
}

static bool run_pass(Original *original, Manifest *out, Error *error) {
    const Text *ptx = &original->image->ptx;
    bool done = bounds_rewrite((Span){ptx->data, ptx->size},
                               &(BoundsOptions){original_registers, original, false,
                                                meter_probing(), settings.no_shortcuts},
                               out, error);
    if (original->library)
        driver.cuLibraryUnload(original->library);
    return done && (!original->failure || error_set(error, "the driver cannot compile it: %s",
                                                    driver_error_name(original->failure)));
}

static CacheKey key_of(const Original *original, unsigned arch) {
    int64_t facts[] = {arch, driver_version(), (int64_t)settings.no_shortcuts};
    CacheKey key = cache_key_new("CUDA PTX");
    cache_key_add(&key, facts, sizeof facts);
    meter_add_to_key(&key);
    cache_key_add(&key, original->shaping.options, sizeof original->shaping.options);
    cache_key_add(&key, (const void *)original->shaping.values, sizeof original->shaping.values);
    cache_key_add(&key, original->image->ptx.data, original->image->ptx.size);
    cache_key_add(&key, original->image->cubin.data, original->image->cubin.size);
    return key;
}

static bool obtain(Original *original, Code *code, Error *error) {
    if (manifest_recall(&code->manifest, &code->key))
        return true;
    if (!run_pass(original, &code->manifest, error))
        return false;
    manifest_remember(&code->manifest, &code->key);
    return true;
}

const Code *code_rewrite(const Image *image, CUdevice device, unsigned arch, const JitOptions *jit,
                         Text *ptx, Error *error) {
    Original original = {image, device, .shaping = shaping_of(jit)};
    Code *code = calloc(1, sizeof *code);
    if (!code) {
        error_set(error, "out of memory");
        return NULL;
    }
    code->key = key_of(&original, arch);
    bool done = obtain(&original, code, error);
    *ptx = code->manifest.code;
    code->manifest.code = (Text){0};
    Code *same = all;
    while (same && memcmp(&same->key, &code->key, sizeof code->key) != 0)
        same = same->next;
    if (!done || same) {
        manifest_free(&code->manifest);
        free(code);
        return done ? same : NULL;
    }
    code->next = all;
    while (!atomic_compare_exchange_weak(&all, &code->next, code))
        continue;
    return code;
}

const Code *code_tagged(uint32_t tag, const Code *likely) {
    if (likely && likely->manifest.facts.tag == tag)
        return likely;
    const Code *code = all;
    while (code && code->manifest.facts.tag != tag)
        code = code->next;
    return code;
}
