/* Makes a twin with gpuvet-spir, for any device that takes SPIR or SPIR-V. */
#include "base/cache.h"
#include "base/loader.h"
#include "base/parts.h"
#include "base/pipe.h"
#include "opencl/inline/twins.h"
#include "tools/meter/meter.h"

#include <stdio.h>
#include <unistd.h>

/* The helper gets no more of the environment than this, so it is not checked itself. */
static const char *const inherited[] = {"PATH=", "TMPDIR=", "GPUVET_CLANG=", "GPUVET_LLVM_SPIRV="};

static bool ask_helper(char *verb, char *operand, Span request, bool is_cached, Text *answer,
                       Error *error) {
    char path[PATH_MAX];
    if (!loader_own_path(path, "gpuvet-spir") || access(path, X_OK))
        return error_set(error, "this gpuvet was built without clang-15 and llvm-15-dev");
    char *environment[COUNT_OF(inherited) + 1] = {0};
    CacheKey key = cache_key_new(operand ? operand : verb);
    for (size_t i = 0, count = 0; i < COUNT_OF(inherited); i++) {
        char **entry = environ;
        while (entry && *entry && !starts_with(*entry, inherited[i]))
            entry++;
        if (entry && *entry)
            environment[count++] = *entry;
        if (entry && *entry && starts_with(*entry, "GPUVET"))
            cache_key_add(&key, *entry, strlen(*entry));
    }
    cache_key_add_file(&key, path);
    cache_key_add(&key, request.data, request.size);
    if (is_cached && cache_get(&key, answer))
        return true;
    if (!pipe_through((char *[]){path, verb, operand, NULL}, environment, request, answer, error))
        return false;
    if (is_cached)
        cache_put(&key, answer->data, answer->size);
    return true;
}

/* The newest version of SPIR-V that the device and the translator share; empty for SPIR. */
static bool choose_format(cl_device_id device, char version[4], Error *error) {
    Text extensions = {0}, languages = {0};
    cl_uint bits = 0;
    driver_device_text(device, CL_DEVICE_EXTENSIONS, &extensions);
    driver_device_text(device, CL_DEVICE_IL_VERSION, &languages);
    ocl.clGetDeviceInfo(device, CL_DEVICE_ADDRESS_BITS, sizeof bits, &bits, NULL);
    text_puts(&extensions, " ");
    bool takes_spir = !extensions.failed && strstr(extensions.data, "cl_khr_spir ");
    *version = '\0';
    for (int minor = 0; minor <= 4 && languages.size && !takes_spir; minor++) {
        char name[16];
        snprintf(name, sizeof name, "SPIR-V_1.%d", minor);
        if (strstr(languages.data, name))
            memcpy(version, name + strlen("SPIR-V_"), 4);
    }
    text_free(&extensions);
    text_free(&languages);
    if (bits != 64)
        return error_set(error, "the device has 32-bit addresses");
    return takes_spir || *version || error_set(error, "the device takes neither SPIR nor SPIR-V");
}

/* What is on disk may change, so a source that may read from there is compiled each time. */
static bool may_include(Span source) {
    for (const char *at = source.data, *end = at + source.size;
         (at = memmem(at, (size_t)(end - at), "include", strlen("include"))); at++) {
        const char *before = at;
        while (before > source.data && (before[-1] == ' ' || before[-1] == '\t'))
            before--;
        if (before > source.data && strchr("#_/\n", before[-1]))
            return true;
    }
    return false;
}

static bool compile(Twin *twin, const Options *options, Span prelude, Error *error) {
    Text request = {0}, bitcode = {0}, units = {0};
    parts_add(&request, text_span(&options->clang));
    parts_add(&request, prelude);
    Span rest = text_span(&twin->units);
    Unit unit = {0};
    while (units_next(&rest, &unit)) {
        parts_add(&request, unit.name);
        parts_add(&request, unit.text);
    }
    rest = text_span(&twin->units);
    bool done = request.failed || !units_next(&rest, &unit)
                    ? error_set(error, "out of memory")
                    : ask_helper("compile", NULL, text_span(&request), !may_include(unit.text),
                                 &bitcode, error);
    if (done) {
        units_add(&units, (Unit){unit.name, unit.text, text_span(&bitcode)});
        text_append(&units, rest.data, rest.size);
        text_free(&twin->units);
        twin->units = units;
    }
    text_free(&request);
    text_free(&bitcode);
    return done;
}

bool ocl_spir_compile(Twin *twin, const char *given, Error *error) {
    Options options = {0};
    Text prelude = {0};
    char version[4];
    bool done = choose_format(twin->device, version, error) &&
                options_translate(given, &options, error) &&
                dialect_adopt(twin, &options, &prelude, error);
    text_append(&prelude, options.macros.data, options.macros.size);
    text_append(&twin->options, options.driver.data, options.driver.size);
    if (prelude.failed || options.macros.failed || options.clang.failed || options.driver.failed)
        done = error_set(error, "out of memory");
    done = done && compile(twin, &options, text_span(&prelude), error);
    options_free(&options);
    text_free(&prelude);
    return done;
}

static bool instrument(Twin *twin, char *target, Error *error) {
    Text request = {0}, saved = {0};
    Span rest = text_span(&twin->units);
    for (Unit unit; units_next(&rest, &unit);)
        if (unit.bitcode.size)
            parts_add(&request, unit.bitcode);
    bool done = request.failed
                    ? error_set(error, "out of memory")
                    : ask_helper("instrument", target, text_span(&request), true, &saved, error) &&
                          (manifest_load(&twin->manifest, text_span(&saved)) ||
                           error_set(error, "the answer of gpuvet-spir is damaged"));
    text_free(&request);
    text_free(&saved);
    return done;
}

bool ocl_spir_build(Twin *twin, Error *error) {
    char version[4], target[96];
    cl_uint floats = 0;
    ocl.clGetDeviceInfo(twin->device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof floats, &floats,
                        NULL);
    if (!choose_format(twin->device, version, error))
        return false;
    int size = snprintf(target, sizeof target, "%d,%u,%s", twin->context->pocl, MAX(floats, 4) * 4,
                        *version ? version : "spir");
    const Probing *probing = meter_probing();
    if (probing)
        snprintf(target + size, sizeof target - (size_t)size, ",%u,%u,%u", probing->spaces,
                 probing->first_instruction, probing->last_instruction);
    if (!instrument(twin, target, error))
        return false;
    Span code = text_span(&twin->manifest.code);
    Text options = {0};
    text_printf(&options, "%s%.*s", *version ? "" : "-x spir -spir-std=1.2",
                SPAN_ARGS(text_span(&twin->options)));
    twin->program = *version ? ocl.clCreateProgramWithIL(twin->context->object.handle, code.data,
                                                         code.size, NULL)
                             : driver_load(twin, code);
    bool done = driver_build(&twin->program, twin->device, options.data, error);
    text_free(&options);
    return done;
}
