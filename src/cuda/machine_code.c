/* Calls the driver's own compiler, whose library has the interface of nvPTXCompiler.h. The driver's
 * linker would return machine code too, but other code than it makes of a whole module. */
#include "cuda/machine_code.h"

#include "base/loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MANY_KERNELS = 128 };

/* Each returns 0 for success. */
typedef struct {
    int (*create)(void **job, size_t size, const char *ptx);
    int (*compile)(void *job, int count, const char *const *options);
    int (*get_size)(void *job, size_t *size);
    int (*get)(void *job, void *code);
    int (*destroy)(void **job);
} Compiler;

static bool open_compiler(Compiler *out) {
    static const char *const names[] = {"nvPTXCompilerCreate", "nvPTXCompilerCompile",
                                        "nvPTXCompilerGetCompiledProgramSize",
                                        "nvPTXCompilerGetCompiledProgram", "nvPTXCompilerDestroy"};
    void *entries[COUNT_OF(names)];
    _Static_assert(sizeof entries == sizeof *out, "one entry for each name");
    void *library = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_LAZY);
    size_t found = 0;
    while (library && found < COUNT_OF(names) &&
           (entries[found] = loader_symbol(library, names[found])))
        found++;
    dlerror();
    return found == COUNT_OF(names) && memcpy(out, (void *)entries, sizeof entries);
}

static void compile_into_cache(const Source *source, const CacheKey *key) {
    Compiler compiler;
    void *job = NULL;
    if (!open_compiler(&compiler) || compiler.create(&job, source->ptx.size, source->ptx.data))
        return;
    char device[32];
    snprintf(device, sizeof device, "--gpu-name=sm_%u", source->arch);
    const char *options[] = {device, "--split-compile=0"};
    size_t size = 0;
    bool is_compiled =
        !compiler.compile(job, 1 + source->may_split, options) && !compiler.get_size(job, &size);
    void *code = is_compiled && size ? malloc(size) : NULL;
    if (code && !compiler.get(job, code))
        cache_put(key, code, size);
    free(code);
    compiler.destroy(&job);
}

/* Any other target, such as one for debugging, takes options that only the driver knows. */
static bool has_plain_target(const char *ptx) {
    static const char directive[] = "\n.target sm_";
    const char *found = strstr(ptx, directive);
    const char *number = found ? found + strlen(directive) : NULL;
    return number && number[strspn(number, "0123456789")] == '\n';
}

bool machine_code_get(const Source *source, Span *out) {
    if (source->code->manifest.kernels.count < MANY_KERNELS || !has_plain_target(source->ptx.data))
        return false;
    char folder[PATH_MAX];
    const char *library = driver_path();
    if (!library || !cache_folder(folder, NULL))
        return false;
    CacheKey key = source->code->key;
    cache_key_add_file(&key, library);
    if (cache_map(&key, out))
        return true;
    compile_into_cache(source, &key);
    return cache_map(&key, out);
}
