/* Makes a twin on NVIDIA's platform, where a program's binary is PTX. */
#include "base/cache.h"
#include "base/clock.h"
#include "base/settings.h"
#include "opencl/inline/twins.h"
#include "ptx/passes/bounds.h"
#include "tools/meter/meter.h"

#include <inttypes.h>
#include <unistd.h>

#if GPUVET_WITH_PTX
typedef struct {
    const Twin *twin;
    Text ptx;
    bool is_measured;
    Text log;
} Original;

static bool read_binary(cl_program handle, cl_device_id device, Text *out) {
    cl_uint count = 0;
    ocl.clGetProgramInfo(handle, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
    cl_device_id *devices = calloc(count + 1, sizeof(cl_device_id));
    size_t *sizes = calloc(count + 1, sizeof *sizes), total = 0;
    char **binaries = calloc(count + 1, sizeof *binaries);
    bool done =
        devices && sizes && binaries &&
        !ocl.clGetProgramInfo(handle, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id),
                              (void *)devices, NULL) &&
        !ocl.clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL);
    for (cl_uint i = 0; done && i < count; i++)
        total += sizes[i];
    char *all = done ? malloc(total + 1) : NULL;
    for (cl_uint i = 0; all && i < count; i++)
        binaries[i] = i ? binaries[i - 1] + sizes[i - 1] : all;
    done = all && !ocl.clGetProgramInfo(handle, CL_PROGRAM_BINARIES, count * sizeof *binaries,
                                        (void *)binaries, NULL);
    for (cl_uint i = 0; done && i < count; i++)
        if (devices[i] == device && !out->size)
            text_append(out, binaries[i], strnlen(binaries[i], sizes[i]));
    free(all);
    free((void *)binaries);
    free(sizes);
    free((void *)devices);
    return out->size && !out->failed;
}

/* Only the log tells the registers, and only if the driver's own cache has not seen the code. */
static void measure(Original *original) {
    const Twin *twin = original->twin;
    Text code = {0}, options = {0};
    text_printf(&code, "%s\n// %d %" PRIu64 "\n", original->ptx.data, getpid(), clock_ns());
    text_printf(&options, "-cl-nv-verbose %.*s", SPAN_ARGS(text_span(&twin->options)));
    cl_program program = code.failed ? NULL : driver_load(twin, text_span(&code));
    if (driver_build(&program, twin->device, options.data, NULL)) {
        ocl_program_text(program, twin->device, CL_PROGRAM_BUILD_LOG, &original->log);
        ocl.clReleaseProgram(program);
    }
    original->is_measured = true;
    text_free(&code);
    text_free(&options);
}

static unsigned registers_of(void *data, const char *kernel) {
    Original *original = data;
    if (!original->is_measured)
        measure(original);
    Text heading = {0};
    text_printf(&heading, "entry function '%s'", kernel);
    const char *at =
        original->log.size && !heading.failed ? strstr(original->log.data, heading.data) : NULL;
    text_free(&heading);
    at = at ? strstr(at, "Used ") : NULL;
    return at ? (unsigned)strtoul(at + strlen("Used "), NULL, 10) : 0;
}

static bool rewrite(Original *original, Manifest *out, Error *error) {
    Text saved = {0};
    driver_device_text(original->twin->device, CL_DRIVER_VERSION, &saved);
    CacheKey key = cache_key_new("OpenCL PTX");
    meter_add_to_key(&key);
    cache_key_add(&key, &settings.no_shortcuts, sizeof settings.no_shortcuts);
    cache_key_add(&key, saved.data, saved.size);
    cache_key_add(&key, original->twin->options.data, original->twin->options.size);
    cache_key_add(&key, original->ptx.data, original->ptx.size);
    text_free(&saved);
    if (manifest_recall(out, &key))
        return true;
    if (!bounds_rewrite(
            text_span(&original->ptx),
            &(BoundsOptions){registers_of, original, true, meter_probing(), settings.no_shortcuts},
            out, error))
        return false;
    manifest_remember(out, &key);
    return true;
}

bool ocl_ptx_build(Twin *twin, cl_program handle, Error *error) {
    Original original = {.twin = twin};
    bool done = twin->is_outdated ? error_set(error, "it was built again while it had kernels")
                : read_binary(handle, twin->device, &original.ptx)
                    ? rewrite(&original, &twin->manifest, error)
                    : error_set(error, "the driver gives no PTX for it");
    text_free(&original.ptx);
    text_free(&original.log);
    if (!done)
        return false;
    twin->program = driver_load(twin, text_span(&twin->manifest.code));
    return driver_build(&twin->program, twin->device, twin->options.data, error);
}
#else
bool ocl_ptx_build(Twin *twin, cl_program handle, Error *error) {
    (void)twin, (void)handle;
    return error_set(error, "this gpuvet was built without the CUDA toolkit");
}
#endif
