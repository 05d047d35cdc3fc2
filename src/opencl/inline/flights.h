/* Launches of checked kernels, and the place in each context to which they report. Thread-safe. */
#ifndef GPUVET_OPENCL_INLINE_FLIGHTS_H
#define GPUVET_OPENCL_INLINE_FLIGHTS_H

#include "opencl/inline/twins.h"
#include "opencl/kernels.h"
#include "opencl/launch.h"
#include "opencl/queues.h"
#include "tools/channel.h"
#include "tools/meter/meter.h"

/* Memory that the host and the device use at the same time, by the same address. */
typedef struct {
    void *address;
    cl_mem pinned; /* NULL for SVM */
} Shared;

/* The context's SVM blocks at one moment, as listed_find reads them. */
typedef struct {
    atomic_uint holds;
    uint64_t version;
    Shared shared;
} Table;

/* A launch, from before it is made until it has ended. */
typedef struct Flight {
    TAILQ_ENTRY(Flight) link;
    Station *station;
    Launch launch;
    size_t offset[3];
    KernelObject *kernel; /* held, like the next three */
    Arguments arguments;
    Twin *twin;
    Table *table;
    const ManifestKernel *described;
    Spare *spare;   /* until the launch is made */
    Ticket *ticket; /* in a memory trace */
    MeteredHow how;
} Flight;

struct Station {
    LIST_ENTRY(Station) link;
    Context *context;
    cl_command_queue queue; /* on NVIDIA's platform, like the next two */
    GvState *state;
    atomic_uint salts;
    Shared channel;
    Meter *meter; /* in a memory trace, with the memory that it shares */
    Shared metered;
    Table *table; /* the latest; under the front's lock */
    TAILQ_HEAD(, Flight) flights;
    Collected collected[GV_REPORTS];
};

/* flights.c. Readies the twin of a kernel for a launch on the call's queue, whose context the
 * caller is using. Returns NULL, with the launch's reason set, if there is none. */
Flight *ocl_flight_prepare(const Call *call, KernelObject *kernel, const LaunchRequest *request,
                           Launch *launch);
cl_int ocl_flight_launch(Flight *flight, const Call *call, LaunchRequest request, cl_event *event);
/* Reads what it has reported, and frees it. Takes NULL. */
void ocl_flight_end(Flight *flight);
/* For a kernel that is retired. */
void ocl_flights_forget(KernelObject *kernel);

/* hidden.c. Gives the twin's kernel the program's arguments, and then its hidden ones. */
bool ocl_flight_set_arguments(const Flight *flight, const Call *call, cl_kernel handle);

/* meters.c: the OpenCL side of a memory trace. */
bool ocl_meter_open(Station *station);
void ocl_meter_close(Station *station);
/* Gives the flight its ticket. */
bool ocl_meter_begin(Flight *flight, const Call *call, const LaunchRequest *request);
/* Enqueues what must follow its launch, and returns the event of that; or NULL. */
cl_event ocl_meter_follow(const Flight *flight, const Call *call, cl_event launched);

/* findings.c. The first is NULL for no file. */
const char *ocl_flight_file(const Manifest *manifest, ManifestSite site);
uint32_t ocl_flight_variable(const Manifest *manifest, uint32_t offset);
void ocl_flight_report(const Flight *flight, const GvReport *report, uint64_t *finding);

/* stations.c. The caller must be using the context. */
Station *ocl_station_open(Context *context, Error *error);
void ocl_station_close(Context *context);
void ocl_station_add(Flight *flight);
/* Reads the channel first. */
void ocl_station_remove(Flight *flight);
void ocl_stations_collect(void);
/* Has every meter record all that it has. */
void ocl_stations_settle(void);
void ocl_stations_forked(void);

/* shared.c. It is zeroed, and its address is NULL on failure. */
Shared ocl_shared_new(const Station *station, size_t size);
void ocl_shared_free(const Station *station, Shared shared);
/* Sets `out` to a held table, or to NULL if there has been no SVM. False if memory ran out. */
bool ocl_table_take(Station *station, Table **out);
void ocl_table_drop(const Station *station, Table *table);

#endif
