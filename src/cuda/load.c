/* Gives the driver a rewritten module in place of the program's, or else the program's own. */
#include "cuda/modules.h"

#include "base/file.h"
#include "base/settings.h"
#include "cuda/deep.h"
#include "cuda/guard/guard.h"
#include "cuda/hooks.h"
#include "cuda/machine_code.h"
#include "cuda/memory.h"
#include "cuda/trace/tracing.h"

enum {
    OLDEST_DRIVER = 12050, /* that tells which library a kernel is from */
    SPLITTING_DRIVER = 13000,
    MOST_OPTIONS = 64,
};

static atomic_bool stopped;

static bool is_in_closed_library(const void *address) {
    static const char *const closed[] = {
        "libcublas",   "libcudnn",   "libcufft",   "libcurand", "libcusolver", "libcusparse",
        "libcutensor", "libcudss",   "libcufile",  "libnpp",    "libnvjpeg",   "libnvinfer",
        "libnvoptix",  "libnvcuvid", "libnvshmem", "libnccl",   "libnvidia-",  NULL};
    return driver_file_at(address, closed) != NULL;
}

static bool devices_differ(void) {
    int count = 0;
    driver.cuDeviceGetCount(&count);
    for (CUdevice device = 1; device < count; device++)
        if (driver_arch(device) != driver_arch(0))
            return true;
    return false;
}

void modules_stop_rewriting(void) {
    stopped = true;
}

const char *modules_obstacle(void) {
    if (settings_trace())
        return "a trace leaves CUDA kernels as they are";
    if (settings.mode == MODE_GUARD)
        return "--mode guard leaves CUDA kernels as they are";
    if (settings.probes == PROBES_DEEP)
        return "--mode deep was given";
    if (driver_version() < OLDEST_DRIVER)
        return "the driver is older than CUDA 12.5";
    return stopped ? "the program uses calls that are newer than this gpuvet" : NULL;
}

/* A rewritten kernel cannot be launched without its context's state. A library may be loaded before
 * its context is ready, so for that only an earlier failure tells. */
static bool lacks_context(const Load *load) {
    return (load->is_library || !context_current()) && context_failed();
}

static const char *obstacle(const Load *load) {
    const char *general = modules_obstacle();
    if (general)
        return general;
    if (lacks_context(load))
        return "checks cannot be set up in its context";
    if (is_in_closed_library(load->caller) || is_in_closed_library(load->image))
        return "NVIDIA's libraries are not rewritten";
    if (load->is_library && devices_differ())
        return "the GPUs differ in architecture; choose one kind with CUDA_VISIBLE_DEVICES";
    if (load->jit.count >= MOST_OPTIONS || load->own.count >= MOST_OPTIONS ||
        (load->jit.count && (!load->jit.options || !load->jit.values)) ||
        (load->own.count && (!load->own.options || !load->own.values)))
        return "its module was loaded with unusual options";
    return NULL;
}

static CUresult load_as_given(const Load *load) {
    const JitOptions *jit = &load->jit;
    CUlibrary *library = (CUlibrary *)load->handle;
    CUmodule *module = (CUmodule *)load->handle;
    if (load->is_library && load->path)
        return driver.cuLibraryLoadFromFile(library, load->path, jit->options, jit->values,
                                            jit->count, load->own.options, load->own.values,
                                            load->own.count);
    if (load->is_library)
        return driver.cuLibraryLoadData(library, load->image, jit->options, jit->values, jit->count,
                                        load->own.options, load->own.values, load->own.count);
    if (load->path)
        return driver.cuModuleLoad(module, load->path);
    if (load->is_fat_binary)
        return driver.cuModuleLoadFatBinary(module, load->image);
    return jit->count ? driver.cuModuleLoadDataEx(module, load->image, jit->count, jit->options,
                                                  jit->values)
                      : driver.cuModuleLoadData(module, load->image);
}

typedef struct {
    CUjit_option jit[MOST_OPTIONS];
    void *jit_values[MOST_OPTIONS];
    CUlibraryOption own[MOST_OPTIONS];
    void *own_values[MOST_OPTIONS];
} OptionCopies;

static bool has_option(const JitOptions *jit, CUjit_option option) {
    for (unsigned i = 0; i < jit->count; i++)
        if (jit->options[i] == option)
            return true;
    return false;
}

/* Compiling kernels side by side is much quicker, but the compiler's remarks then go to the
 * program's standard error. It remarks on checks beside these instructions. */
static bool may_split(const Load *given, const char *ptx) {
    return driver_version() >= SPLITTING_DRIVER &&
           !has_option(&given->jit, (CUjit_option)JIT_SPLIT_COMPILE) && !strstr(ptx, "wgmma.") &&
           !strstr(ptx, "setmaxnreg.");
}

/* The driver writes into the values, and must not leave the program those of a failed attempt. */
static Load load_for(const Load *given, const char *image, bool splits, OptionCopies *copies) {
    Load load = {given->handle, image, .is_library = given->is_library,
                 .jit = {0, copies->jit, copies->jit_values},
                 .own = {0, copies->own, copies->own_values}};
    for (; load.jit.count < given->jit.count; load.jit.count++) {
        copies->jit[load.jit.count] = given->jit.options[load.jit.count];
        copies->jit_values[load.jit.count] = given->jit.values[load.jit.count];
    }
    if (splits) {
        copies->jit[load.jit.count] = (CUjit_option)JIT_SPLIT_COMPILE;
        copies->jit_values[load.jit.count++] = NULL; /* on all cores */
    }
    for (unsigned i = 0; i < given->own.count; i++) {
        copies->own[load.own.count] = given->own.options[i];
        copies->own_values[load.own.count] = given->own.values[i];
        load.own.count += given->own.options[i] != CU_LIBRARY_BINARY_IS_PRESERVED;
    }
    return load;
}

static void *value_of(const JitOptions *jit, CUjit_option option) {
    for (unsigned i = 0; i < jit->count; i++)
        if (jit->options[i] == option)
            return jit->values[i];
    return NULL;
}

static void empty_log(const JitOptions *jit, CUjit_option buffer, CUjit_option size) {
    char *log = value_of(jit, buffer);
    if (log && (unsigned)(uintptr_t)value_of(jit, size))
        *log = '\0';
}

/* A library is compiled when it is first used, which would be too late to fall back. */
static CUresult load_at_once(const Load *load, const Code *code, CUdevice device) {
    CUresult result = WITH_ROOM(load_as_given(load));
    const Manifest *manifest = &code->manifest;
    if (!result && load->is_library && manifest->kernels.count) {
        code_registers(*load->handle, manifest_string(manifest, manifest->kernels.items->name),
                       device, &result);
        if (result)
            driver.cuLibraryUnload(*load->handle);
    }
    return result;
}

/* A program's options are for the driver's compiler to see. The driver copies all of an image,
 * unless it is a library's and will last. */
static bool load_machine_code(const Load *given, const Source *source, CUdevice device,
                              Span *kept) {
    Span image;
    if (given->jit.count || !machine_code_get(source, &image))
        return false;
    OptionCopies copies;
    Load load = load_for(given, image.data, false, &copies);
    copies.own[load.own.count] = CU_LIBRARY_BINARY_IS_PRESERVED;
    copies.own_values[load.own.count++] = (void *)1;
    CUresult result = load_at_once(&load, source->code, device);
    if (!result && load.is_library)
        *kept = image;
    else
        cache_unmap(image);
    return !result;
}

static bool load_rewritten(const Load *given, const Code *code, const Text *ptx, CUdevice device,
                           Span *kept, Error *error) {
    Source source = {code, text_span(ptx), driver_arch(device), may_split(given, ptx->data)};
    if (load_machine_code(given, &source, device, kept))
        return true;
    OptionCopies copies;
    Load load = load_for(given, ptx->data, source.may_split, &copies);
    CUresult result = load_at_once(&load, code, device);
    if (result) {
        empty_log(&given->jit, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
        empty_log(&given->jit, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
        return error_set(error, "the driver refused the rewritten code: %s",
                         driver_error_name(result));
    }
    /* Values that the driver only reads may be in constant memory. */
    for (unsigned i = 0; i < given->jit.count; i++)
        if (given->jit.values[i] != copies.jit_values[i])
            given->jit.values[i] = copies.jit_values[i];
    return true;
}

static bool open_image(const Load *load, unsigned arch, Image *image, Error *error) {
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    bool force_ptx = forced && strcmp(forced, "1") == 0;
    if (!load->path)
        return image_open(load->image, IMAGE_UNKNOWN_SIZE, arch, force_ptx, image, error);
    Text file = {0};
    bool opened = file_read(load->path, &file, error) &&
                  image_open(file.data, file.size, arch, force_ptx, image, error);
    text_free(&file);
    return opened;
}

/* Sets module->code, or else module->reason. */
static void try_rewriting(const Load *load, Module *module) {
    CUdevice device = 0;
    driver.cuCtxGetDevice(&device);
    unsigned arch = driver_arch(device);
    Image image = {0};
    Text ptx = {0};
    Error error;
    const Code *code = NULL;
    if (open_image(load, arch, &image, &error) && !image.ptx.size) {
        module->reason = model_string(image.why_no_ptx);
    } else if (image.ptx.size &&
               (code = code_rewrite(&image, device, arch, &load->jit, &ptx, &error)) &&
               load_rewritten(load, code, &ptx, device, &module->image, &error)) {
        module->code = code;
    } else {
        Error reason;
        error_set(&reason, "a module cannot be rewritten: %s", error.text);
        module->reason = model_string(reason.text);
        model_note(NOTE_INFO, 1, "%s", reason.text);
    }
    text_free(&ptx);
    image_free(&image);
}

CUresult modules_load(const Load *load) {
    if (!load->handle || (!load->image && !load->path) || !driver_arch(0))
        return load_as_given(load);
    model_api_used(API_CUDA);
    const char *why_not = obstacle(load);
    Module module = {.is_library = load->is_library, .reason = model_string(why_not)};
    if (!why_not)
        try_rewriting(load, &module);
    if (!module.code && !deep_is_on() && settings_check())
        guard_expect();
    CUresult result = module.code ? CUDA_SUCCESS : WITH_ROOM(load_as_given(load));
    module.handle = result ? NULL : *load->handle;
    module.home = result || load->is_library ? NULL : context_current();
    if (!result && !modules_add(module) && module.code) {
        /* Its kernels would be launched without their hidden parameter. */
        load->is_library ? driver.cuLibraryUnload(module.handle)
                         : driver.cuModuleUnload(module.handle);
        cache_unmap(module.image);
        result = load_as_given(load);
    }
    if (!result && settings.capture)
        tracing_loaded(load);
    return hooks_finish(load->is_library ? "loading a library" : "loading a module", result);
}
