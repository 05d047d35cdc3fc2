/* Lends a station to its meter, and describes its launches. */
#include "opencl/inline/flights.h"
#include "opencl/settings.h"

#include <limits.h>

static bool sees(void *front, const Buffer *buffer) {
    return buffer->kind == OBJECT_CL_SVM && buffer->owner == ((Station *)front)->context;
}

static uint64_t allocate(void *front, size_t size) {
    const Station *station = front;
    return (uintptr_t)ocl.clSVMAlloc(station->context->object.handle, CL_MEM_READ_WRITE, size, 0);
}

static void release(void *front, uint64_t address) {
    ocl.clSVMFree(((const Station *)front)->context->object.handle, (void *)address);
}

/* The station's queue has nothing of the program's. */
static bool read_from(void *front, void *to, uint64_t from, size_t size) {
    return !ocl.clEnqueueSVMMemcpy(((const Station *)front)->queue, CL_TRUE, to, (const void *)from,
                                   size, 0, NULL, NULL);
}

static bool write_to(void *front, uint64_t to, const void *from, size_t size) {
    return read_from(front, (void *)to, (uintptr_t)from, size);
}

bool ocl_meter_open(Station *station) {
    bool has_warps = station->context->is_nvidia;
    size_t size = meter_shared_size(has_warps);
    if (size && !(station->metered = ocl_shared_new(station, size)).address)
        return false;
    void *shared = station->metered.address;
    station->meter = meter_open(&(MeterDevice){station, sees, allocate, release, write_to,
                                               read_from, shared, (uintptr_t)shared},
                                has_warps);
    return station->meter;
}

void ocl_meter_close(Station *station) {
    if (station->meter)
        meter_settle(station->meter, true);
    if (meter_close(station->meter))
        ocl_shared_free(station, station->metered);
}

static void refine(const void *front, const ManifestProbe *probe, RecordSite *site) {
    const Flight *flight = front;
    const Manifest *manifest = &flight->twin->manifest;
    site->file = model_string(ocl_flight_file(manifest, probe->site));
    site->name = site->argument && site->argument <= flight->kernel->count
                     ? flight->kernel->parameters[site->argument - 1].name_id
                     : ocl_flight_variable(manifest, probe->site.variable);
    Span line = site->file ? units_line(text_span(&flight->twin->units),
                                        manifest_string(manifest, probe->site.file), site->line)
                           : (Span){0};
    char *text = line.size ? strndup(line.data, MIN(line.size, PIPE_BUF)) : NULL;
    site->source = model_string(text);
    free(text);
}

/* A sub-buffer counts as a part of its parent. */
static MeterArgument describe_argument(const Flight *flight, uint32_t index) {
    const Argument *argument = ocl_arguments_find(&flight->arguments, index + 1);
    Memory *memory = argument ? argument->memory : NULL;
    if (!memory)
        return (MeterArgument){0};
    const Memory *root = ocl_memory_root(memory);
    return (MeterArgument){root->buffer, root == memory ? 0 : memory->origin, index + 1,
                           flight->kernel->parameters[index].name_id};
}

bool ocl_meter_begin(Flight *flight, const Call *call, const LaunchRequest *request) {
    const Manifest *manifest = &flight->twin->manifest;
    const ManifestParameter *parameters =
        manifest->parameters.items + flight->described->first_parameter;
    MeterArgument *arguments = calloc(flight->kernel->count + 1, sizeof *arguments);
    Setting *settings = ocl_settings_copy(flight->kernel);
    Metered launch = {flight->launch,
                      manifest,
                      flight->described,
                      .shown = {.context = (uintptr_t)flight->station->context->object.handle,
                                .stream = (uintptr_t)call->queue->object.handle,
                                .registers = flight->described->registers},
                      .has_free_group = !request->local && !request->task,
                      arguments,
                      .refine = refine,
                      flight};
    for (uint32_t i = 0; arguments && settings && i < flight->kernel->count; i++) {
        if (settings[i].kind == PARAMETER_LOCAL)
            launch.shown.shared += (uint32_t)ocl_setting_word(&settings[i]);
        if (parameters[i].pointer != POINTER_TO_BUFFER)
            continue;
        MeterArgument *argument = &arguments[launch.loose_count++];
        *argument = describe_argument(flight, i);
        if (argument->buffer.base)
            argument->bias = ocl_setting_word(&settings[i]) - argument->buffer.base;
    }
    launch.argument_count = launch.loose_count;
    flight->ticket = arguments && settings ? meter_begin(flight->station->meter, &launch, 1) : NULL;
    free(settings);
    free(arguments);
    return flight->ticket;
}

cl_event ocl_meter_follow(const Flight *flight, const Call *call, cl_event launched) {
    cl_ulong pipe = flight->ticket ? meter_pipe(flight->station->meter) : 0;
    cl_kernel flush =
        pipe ? ocl.clCreateKernel(flight->twin->program, METER_FLUSH_KERNEL, NULL) : NULL;
    cl_event flushed = NULL;
    size_t lanes = 32, items = GV_STAGES * lanes;
    if (pipe && (!flush || ocl.clSetKernelArg(flush, 0, sizeof pipe, &pipe) ||
                 ocl.clEnqueueNDRangeKernel(call->queue->object.handle, flush, 1, NULL, &items,
                                            &lanes, 1, &launched, &flushed)))
        model_note(NOTE_LOSS, 1, "the driver did not run the kernel that completes the full trace");
    if (flush)
        ocl.clReleaseKernel(flush);
    return flushed;
}
