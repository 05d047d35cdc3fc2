/* Keeps the twins of each program, through its builds, compilations and links. */
#include "opencl/inline/twins.h"

#include "base/map.h"
#include "base/settings.h"

#include <stdio.h>

typedef VEC(cl_device_id) Devices;

bool ocl_twins_wanted(void) {
    return settings.mode != MODE_GUARD && !settings_trace();
}

Twin *ocl_twin_new(Context *context, cl_device_id device) {
    Twin *twin = malloc(sizeof *twin);
    if (twin)
        *twin = (Twin){1, ocl_object_hold(context), device, .lock = PTHREAD_MUTEX_INITIALIZER};
    return twin;
}

void ocl_twin_drop(Twin *twin) {
    if (!twin || --twin->holds)
        return;
    if (twin->program) {
        twin->context->hidden--;
        ocl.clReleaseProgram(twin->program);
    }
    ocl_object_drop(twin->context);
    manifest_free(&twin->manifest);
    text_free(&twin->options);
    text_free(&twin->units);
    free(twin);
}

void ocl_twin_fail(Twin *twin, const char *cause) {
    char reason[sizeof(Error) + 64];
    snprintf(reason, sizeof reason, "its program cannot be %s: %s",
             settings_check() ? "checked inline" : "rewritten", cause);
    twin->failure = model_string(reason);
}

bool ocl_twin_build(Twin *twin, cl_program original) {
    pthread_mutex_lock(&twin->lock);
    if (!twin->program && !twin->failure) {
        Error error;
        if (twin->context->is_nvidia ? ocl_ptx_build(twin, original, &error)
                                     : ocl_spir_build(twin, &error))
            twin->context->hidden++;
        else
            ocl_twin_fail(twin, error.text);
        text_free(&twin->manifest.code);
    }
    bool is_built = twin->program;
    pthread_mutex_unlock(&twin->lock);
    return is_built;
}

Twins ocl_twins_share(const Twins *twins) {
    Twins copy = {0};
    ocl_lock();
    VEC_EACH (twin, twins)
        (*twin)->holds += vec_push(&copy, *twin);
    ocl_unlock();
    return copy;
}

void ocl_twins_free(Twins *twins) {
    VEC_EACH (twin, twins)
        ocl_twin_drop(*twin);
    vec_free(twins);
}

Twin *ocl_twins_find(const Twins *twins, cl_device_id device) {
    while (device && twins->count) {
        VEC_EACH (twin, twins)
            if ((*twin)->device == device)
                return *twin;
        if (ocl.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id),
                                (void *)&device, NULL))
            break;
    }
    return NULL;
}

/* The devices that a call is for, without those that the driver will reject. */
static Devices devices_of(const BuildRequest *request, const Context *context) {
    Devices all = {0}, chosen = {0};
    size_t size = 0;
    if (!ocl.clGetProgramInfo(request->handle, CL_PROGRAM_DEVICES, 0, NULL, &size) &&
        vec_reserve(&all, size / sizeof(cl_device_id) + context->devices) &&
        !ocl.clGetProgramInfo(request->handle, CL_PROGRAM_DEVICES, size, (void *)all.items, NULL))
        all.count = size / sizeof(cl_device_id);
    if (!request->devices || !all.items)
        return all;
    /* A context lists sub-devices where a program may list their parent. */
    if (!ocl.clGetContextInfo(context->object.handle, CL_CONTEXT_DEVICES,
                              context->devices * sizeof(cl_device_id),
                              (void *)(all.items + all.count), NULL))
        all.count += context->devices;
    for (cl_uint i = 0; i < request->device_count; i++) {
        size_t at = 0;
        while (at < all.count && all.items[at] != request->devices[i])
            at++;
        if (at < all.count)
            (void)vec_push(&chosen, all.items[at]);
    }
    vec_free(&all);
    return chosen;
}

static void add_source(Twin *twin, cl_program handle, const char *name) {
    Text source;
    char own[32];
    ocl_program_text(handle, NULL, CL_PROGRAM_SOURCE, &source);
    snprintf(own, sizeof own, "<source-%04x>",
             (unsigned)hash_bytes(source.data, source.size, 0) & 0xffff);
    units_add(&twin->units, (Unit){span_of(name ? name : own), .text = text_span(&source)});
    text_free(&source);
}

static void take_source(Twin *twin, const BuildRequest *request) {
    add_source(twin, request->handle, request->only_compiles ? NULL : SOURCE_NAME);
    for (cl_uint i = 0; request->parts && request->header_names && i < request->part_count; i++)
        if (request->header_names[i] && ocl_is_alive(CLASS_PROGRAM, request->parts[i]))
            add_source(twin, request->parts[i], request->header_names[i]);
    Error error;
    if (!twin->context->is_nvidia && !ocl_spir_compile(twin, request->options, &error))
        ocl_twin_fail(twin, error.text);
}

/* A program that was loaded has what was remembered of it, and a linked one what its parts have. */
static void take_units(Twin *twin, cl_program handle) {
    Program *part = ocl_object_find(CLASS_PROGRAM, handle);
    Twins twins = part ? ocl_twins_share(&part->twins) : (Twins){0};
    Twin *from = ocl_twins_find(&twins, twin->device);
    if (from) {
        pthread_mutex_lock(&from->lock);
        twin->failure = twin->failure ? twin->failure : from->failure;
        pthread_mutex_unlock(&from->lock);
        text_append(&twin->units, from->units.data, from->units.size);
        if (!twin->options.size && !twin->context->is_nvidia)
            text_append(&twin->options, from->options.data, from->options.size);
    } else if (!twin->context->is_nvidia) {
        ocl_twin_fail(twin, "it was given as a binary, and not as source");
    }
    ocl_twins_free(&twins);
    ocl_object_drop(part);
}

static Twin *make_twin(const Program *program, const BuildRequest *request, cl_device_id device) {
    Twin *twin = ocl_twin_new(program->context, device);
    if (!twin)
        return NULL;
    if (program->context->is_nvidia && request->options)
        text_puts(&twin->options, request->options);
    if (program->from_source)
        take_source(twin, request);
    else if (!request->parts || request->only_compiles)
        take_units(twin, request->handle);
    else
        for (cl_uint i = 0; i < request->part_count; i++)
            take_units(twin, request->parts[i]);
    if (twin->units.failed || twin->options.failed)
        ocl_twin_fail(twin, "out of memory");
    return twin;
}

static Twins exchange(Program *program, Twins twins) {
    ocl_lock();
    Twins former = program->twins;
    program->twins = twins;
    ocl_unlock();
    return former;
}

static bool has_device(const Devices *devices, cl_device_id device) {
    VEC_EACH (each, devices)
        if (*each == device)
            return true;
    return false;
}

Twins ocl_twins_replace(const BuildRequest *request) {
    Program *program = ocl_twins_wanted() ? ocl_object_find(CLASS_PROGRAM, request->handle) : NULL;
    Twins twins = {0};
    if (program && program->context) {
        Devices devices = devices_of(request, program->context);
        VEC_EACH (device, &devices) {
            Twin *twin =
                vec_reserve(&twins, twins.count + 1) ? make_twin(program, request, *device) : NULL;
            if (twin)
                twins.items[twins.count++] = twin;
        }
        Twins others = ocl_twins_share(&program->twins);
        VEC_EACH (other, &others)
            (*other)->holds += !has_device(&devices, (*other)->device) && vec_push(&twins, *other);
        ocl_twins_free(&others);
        vec_free(&devices);
        twins = exchange(program, twins);
    }
    ocl_object_drop(program);
    return twins;
}

void ocl_twins_settle(cl_program handle, Twins former, cl_int status) {
    Program *program = ocl_twins_wanted() ? ocl_object_find(CLASS_PROGRAM, handle) : NULL;
    if (program && status != CL_SUCCESS) {
        former = exchange(program, former);
    } else if (program) {
        Twins twins = ocl_twins_share(&program->twins);
        VEC_EACH (twin, &former)
            (*twin)->is_outdated |= ocl_twins_find(&twins, (*twin)->device) != *twin;
        ocl_twins_free(&twins);
    }
    ocl_twins_free(&former);
    ocl_object_drop(program);
}

void ocl_twins_link(const BuildRequest *request) {
    ocl_twins_settle(request->handle, ocl_twins_replace(request), CL_SUCCESS);
}
