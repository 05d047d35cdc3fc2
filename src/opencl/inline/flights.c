/* Launches a kernel's twin in its place. */
#include "opencl/inline/flights.h"

/* A kernel of a twin. It serves one launch at a time. */
struct Spare {
    Twin *twin; /* one of its owner's */
    const ManifestKernel *described;
    Kernel *model;
    cl_kernel handle;
};

static void free_spare(Spare *spare) {
    if (spare && spare->handle)
        ocl.clReleaseKernel(spare->handle);
    free(spare);
}

void ocl_flights_forget(KernelObject *kernel) {
    free_spare(atomic_exchange(&kernel->spare, NULL));
    ocl_twins_free(&kernel->twins);
}

static Spare *make_spare(const KernelObject *kernel, Twin *twin, Error *error) {
    const Manifest *manifest = &twin->manifest;
    const ManifestKernel *described = manifest_kernel(manifest, kernel->name);
    Spare *spare = NULL;
    if (!described || described->parameter_count != kernel->count)
        error_describe(error, "the checked code has no such kernel");
    else if (described->refusal)
        error_describe(error, "%s", manifest_string(manifest, described->refusal));
    else if (!(spare = malloc(sizeof *spare)))
        error_describe(error, "out of memory");
    if (!spare)
        return NULL;
    const char *uncovered =
        described->uncovered ? manifest_string(manifest, described->uncovered) : NULL;
    *spare = (Spare){twin, described, model_kernel(API_OPENCL, kernel->name, uncovered),
                     ocl.clCreateKernel(twin->program, kernel->name, NULL)};
    if (spare->handle)
        return spare;
    error_describe(error, "the driver cannot make the checked kernel");
    free(spare);
    return NULL;
}

static Spare *take_spare(KernelObject *kernel, Twin *twin, Error *error) {
    Spare *spare = atomic_exchange(&kernel->spare, NULL);
    if (spare && spare->twin == twin)
        return spare;
    free_spare(spare);
    return make_spare(kernel, twin, error);
}

static void give_spare(Flight *flight) {
    if (flight->spare)
        free_spare(atomic_exchange(&flight->kernel->spare, flight->spare));
    flight->spare = NULL;
}

static void free_flight(Flight *flight) {
    if (flight->ticket) {
        meter_end(flight->ticket, flight->how);
        meter_settle(flight->station->meter, false);
    }
    give_spare(flight);
    ocl_table_drop(flight->station, flight->table);
    ocl_arguments_free(&flight->arguments);
    ocl_twin_drop(flight->twin);
    ocl_object_drop(flight->kernel);
    free(flight);
}

static bool ready(Flight *flight, const Call *call, const LaunchRequest *request, Error *error) {
    if (!(flight->station = ocl_station_open(call->queue->context, error)) ||
        !(flight->spare = take_spare(flight->kernel, flight->twin, error)))
        return false;
    flight->described = flight->spare->described;
    flight->launch.kernel = flight->spare->model;
    flight->launch.level = LEVEL_INLINE;
    if (!ocl_kernel_arguments(flight->kernel, &flight->arguments) ||
        (flight->described->looks_up && !ocl_table_take(flight->station, &flight->table)))
        return error_set(error, "out of memory");
    if (flight->station->meter && !ocl_meter_begin(flight, call, request))
        return error_set(error, METER_FAILURE);
    return ocl_flight_set_arguments(flight, call, flight->spare->handle) ||
           error_set(error, "the checked kernel does not take its arguments");
}

Flight *ocl_flight_prepare(const Call *call, KernelObject *kernel, const LaunchRequest *request,
                           Launch *launch) {
    Twin *twin = ocl_twins_find(&kernel->twins, call->queue->device);
    if (!twin || !kernel->program || !ocl_twin_build(twin, kernel->program->object.handle)) {
        launch->reason =
            twin ? twin->failure : model_string("gpuvet did not see its program built");
        return NULL;
    }
    Error error = {"out of memory"};
    Flight *flight = malloc(sizeof *flight);
    if (flight) {
        twin->holds++;
        *flight = (Flight){.launch = *launch,
                           .kernel = ocl_object_hold(kernel),
                           .twin = twin,
                           .how = METERED_NEVER};
        for (cl_uint i = 0; request->offset && i < MIN(request->dimensions, 3); i++)
            flight->offset[i] = request->offset[i];
    }
    if (flight && ready(flight, call, request, &error)) {
        flight->launch.reason = 0;
        ocl_station_add(flight);
        return flight;
    }
    if (flight)
        free_flight(flight);
    launch->reason = model_string(error.text);
    return NULL;
}

cl_int ocl_flight_launch(Flight *flight, const Call *call, LaunchRequest request, cl_event *event) {
    request.kernel = flight->spare->handle;
    cl_int status = ocl_launch_forward(call, &request, event);
    give_spare(flight);
    return status;
}

void ocl_flight_end(Flight *flight) {
    if (!flight)
        return;
    ocl_station_remove(flight);
    free_flight(flight);
}
