/* Remembers on disk what each binary that the program reads was made from. A later run that loads
 * the binary can then make its twin, and still knows its source lines. */
#include "base/cache.h"
#include "base/parts.h"
#include "opencl/inline/twins.h"

static CacheKey key_of(const unsigned char *binary, size_t size) {
    CacheKey key = cache_key_new("OpenCL binary");
    cache_key_add(&key, binary, size);
    return key;
}

static void remember(Twin *twin, const unsigned char *binary, size_t size) {
    if (!twin || !binary || !size || !twin->units.size)
        return;
    pthread_mutex_lock(&twin->lock);
    bool has_failed = twin->failure;
    pthread_mutex_unlock(&twin->lock);
    Text entry = {0};
    parts_add(&entry, text_span(&twin->options));
    parts_add(&entry, text_span(&twin->units));
    CacheKey key = key_of(binary, size);
    if (!has_failed && !entry.failed)
        cache_put(&key, entry.data, entry.size);
    text_free(&entry);
}

static void remember_all(const Program *program, unsigned char *const *binaries, size_t count) {
    cl_program handle = program->object.handle;
    size_t *sizes = calloc(count, sizeof *sizes);
    cl_device_id *devices = calloc(count, sizeof(cl_device_id));
    Twins twins = ocl_twins_share(&program->twins);
    if (sizes && devices &&
        !ocl.clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes,
                              NULL) &&
        !ocl.clGetProgramInfo(handle, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id),
                              (void *)devices, NULL))
        for (size_t i = 0; i < count; i++)
            remember(ocl_twins_find(&twins, devices[i]), binaries[i], sizes[i]);
    ocl_twins_free(&twins);
    free((void *)devices);
    free(sizes);
}

cl_int ocl_program_info(Call *call, cl_program handle, cl_program_info name, size_t room,
                        void *value, size_t *size) {
    if (!ocl_usable(call, CLASS_PROGRAM, handle))
        return call->status;
    cl_int status = ocl.clGetProgramInfo(handle, name, room, value, size);
    bool is_saved = status == CL_SUCCESS && name == CL_PROGRAM_BINARIES && value &&
                    room >= sizeof(char *) && ocl_twins_wanted();
    Program *program = is_saved ? ocl_object_find(CLASS_PROGRAM, handle) : NULL;
    if (program)
        remember_all(program, value, room / sizeof(char *));
    ocl_object_drop(program);
    return status;
}

static void recall(Program *program, cl_device_id device, const unsigned char *binary,
                   size_t size) {
    CacheKey key = key_of(binary, size);
    Text entry = {0};
    Span rest = cache_get(&key, &entry) ? text_span(&entry) : (Span){0}, options, units;
    Twin *twin = parts_next(&rest, &options) && parts_next(&rest, &units)
                     ? ocl_twin_new(program->context, device)
                     : NULL;
    if (twin) {
        text_append(&twin->options, options.data, options.size);
        text_append(&twin->units, units.data, units.size);
        ocl_lock();
        bool is_kept =
            !twin->options.failed && !twin->units.failed && vec_push(&program->twins, twin);
        ocl_unlock();
        if (!is_kept)
            ocl_twin_drop(twin);
    }
    text_free(&entry);
}

void ocl_binaries_recall(cl_program handle, cl_uint count, const cl_device_id *devices,
                         const size_t *sizes, const unsigned char **binaries) {
    Program *program = ocl_twins_wanted() ? ocl_object_find(CLASS_PROGRAM, handle) : NULL;
    for (cl_uint i = 0; program && program->context && i < count; i++)
        recall(program, devices[i], binaries[i], sizes[i]);
    ocl_object_drop(program);
}
