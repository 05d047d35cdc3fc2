/* Sets up each context's channel, and reads it: when a launch has ended, and meanwhile from a
 * thread, so that a kernel which hangs or ends the process has still reported. */
#include "base/thread.h"
#include "opencl/inline/flights.h"

#include <time.h>

/* For the list, and for the flights and the reports of each. No driver is called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Station) stations;
static bool is_watched;

void ocl_stations_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    LIST_INIT(&stations);
    is_watched = false;
}

static void take_report(void *data, const GvReport *report, uint64_t *finding) {
    const Station *station = data;
    const Flight *flight = TAILQ_FIRST(&station->flights);
    while (flight && flight->launch.index != channel_launch(report))
        flight = TAILQ_NEXT(flight, link);
    if (flight)
        ocl_flight_report(flight, report, finding);
    else if (report->fault != GV_FAULT_UNTRACKED)
        channel_note_damage();
}

static void collect(Station *station) {
    GvChannel *channel = station->channel.address;
    if (channel_take_news(channel))
        channel_collect(channel, station->collected, take_report, station);
}

void ocl_stations_collect(void) {
    pthread_mutex_lock(&lock);
    for (Station *each = LIST_FIRST(&stations); each; each = LIST_NEXT(each, link))
        if (!TAILQ_EMPTY(&each->flights))
            collect(each);
    pthread_mutex_unlock(&lock);
}

/* A context that is in use keeps its station. */
void ocl_stations_settle(void) {
    VEC(Context *) contexts = {0};
    pthread_mutex_lock(&lock);
    for (Station *each = LIST_FIRST(&stations); each; each = LIST_NEXT(each, link))
        if (each->meter && vec_push(&contexts, each->context))
            ocl_object_hold(each->context);
    pthread_mutex_unlock(&lock);
    VEC_EACH (context, &contexts) {
        if (ocl_object_use(*context)) {
            Station *station = (*context)->station;
            if (station)
                meter_settle(station->meter, true);
            ocl_object_unuse(*context);
        }
        ocl_object_drop(*context);
    }
    vec_free(&contexts);
}

static void *watch(void *unused) {
    thread_own_descriptors();
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = CHANNEL_POLL_NANOSECONDS}, NULL);
        ocl_stations_collect();
    }
    return unused;
}

void ocl_station_add(Flight *flight) {
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&flight->station->flights, flight, link);
    pthread_mutex_unlock(&lock);
}

void ocl_station_remove(Flight *flight) {
    pthread_mutex_lock(&lock);
    collect(flight->station);
    TAILQ_REMOVE(&flight->station->flights, flight, link);
    pthread_mutex_unlock(&lock);
    const volatile GvSpirChannel *channel = flight->station->channel.address;
    if (channel->ended_launch == (uint32_t)flight->launch.index)
        model_note(NOTE_INFO, 1, "gpuvet ended work-items of %s that went on faulting without end",
                   flight->kernel->name);
}

static void free_station(Station *station) {
    if (!station)
        return;
    ocl_meter_close(station);
    ocl_table_drop(station, station->table);
    ocl_shared_free(station, station->channel);
    if (station->state)
        ocl.clSVMFree(station->context->object.handle, station->state);
    if (station->queue) {
        station->context->hidden--;
        ocl.clReleaseCommandQueue(station->queue);
    }
    free(station);
}

/* What the routines in rewritten PTX keep in the device's own memory. */
static bool add_state(Station *station) {
    static const uint64_t zero;
    cl_event done;
    station->state =
        ocl.clSVMAlloc(station->context->object.handle, CL_MEM_READ_WRITE, sizeof(GvState), 0);
    return station->state &&
           !ocl.clEnqueueSVMMemFill(station->queue, station->state, &zero, sizeof zero,
                                    sizeof(GvState), 0, NULL, NULL) &&
           driver_await(station->queue,
                        ocl.clEnqueueSVMMemFill(station->queue, &station->state->channel,
                                                (const void *)&station->channel.address,
                                                sizeof zero, sizeof zero, 0, NULL, &done),
                        &done);
}

static Station *make_station(Context *context) {
    Station *station = calloc(1, sizeof *station);
    if (!station)
        return NULL;
    station->context = context;
    TAILQ_INIT(&station->flights);
    if (context->is_nvidia)
        station->queue =
            ocl.clCreateCommandQueue(context->object.handle, context->first_device, 0, NULL);
    context->hidden += station->queue != NULL;
    if (station->queue || !context->is_nvidia)
        station->channel = ocl_shared_new(station, sizeof(GvSpirChannel));
    if (station->channel.address && (!context->is_nvidia || add_state(station)) &&
        (!meter_probing() || ocl_meter_open(station)))
        return station;
    free_station(station);
    return NULL;
}

/* Threads that race here each make one, so that none waits for another's driver call. */
Station *ocl_station_open(Context *context, Error *error) {
    if (context->is_nvidia && context->devices > 1) {
        error_describe(error, "its context has several GPUs");
        return NULL;
    }
    Station *made = context->station || context->station_failed ? NULL : make_station(context);
    if (made) {
        pthread_mutex_lock(&lock);
        if (!context->station) {
            LIST_INSERT_HEAD(&stations, made, link);
            context->station = made;
            made = NULL;
        }
        is_watched = is_watched || thread_start(NULL, 0, watch, NULL);
        pthread_mutex_unlock(&lock);
        free_station(made);
    }
    context->station_failed = !context->station;
    if (!context->station)
        error_describe(error, "the device has no memory in which kernels can report to the host");
    return context->station;
}

void ocl_station_close(Context *context) {
    ocl_lock();
    Station *station = context->object.users ? NULL : atomic_exchange(&context->station, NULL);
    ocl_unlock();
    pthread_mutex_lock(&lock);
    /* After a fork it is the parent's. */
    Station *each = LIST_FIRST(&stations);
    while (each && each != station)
        each = LIST_NEXT(each, link);
    if (each)
        LIST_REMOVE(each, link);
    pthread_mutex_unlock(&lock);
    free_station(each);
}
