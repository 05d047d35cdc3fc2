/* What the files of the meter share. Unless a comment says otherwise, the caller holds the meter's
 * lock, and failures are for want of memory or the driver's. */
#ifndef GPUVET_TOOLS_METER_STATE_H
#define GPUVET_TOOLS_METER_STATE_H

#include "base/map.h"
#include "record/warps.h"
#include "tools/meter/meter.h"

#include <pthread.h>

typedef struct Outlet Outlet;
typedef struct Lanes Lanes;

/* Some of the device's memory. */
typedef struct {
    uint64_t address;
    size_t size;
} Plot;

/* The counters of one kernel. */
typedef struct {
    Plot plot;
    uint32_t places, copies;
    uint32_t first_site;
    uint32_t *models;  /* by place, as in ManifestProbe */
    GvSums *recorded;  /* so far, by place */
    RecordSite *sites; /* likewise; in machine code with the id 0 until a key is there */
    RecordSite model;  /* what the sites of machine code start from */
    uint64_t code;     /* its start; 0 if it has been rewritten */
    bool is_changed;
} Sheet;

typedef struct {
    RecordLedger record;
    Plot plot;
    GvEntry entry;
    uint64_t recorded_bytes;
    unsigned holds; /* by tables */
    bool is_changed;
} Ledger;

/* The buffers that a launch can reach. Constant on the device, but for the loose ones' `lo`. */
typedef struct {
    unsigned holds;
    uint64_t version;
    Plot plot;
    VEC(Ledger *) ledgers; /* by entry; NULL for a loose one without a buffer */
    size_t loose_count;
} Buffers;

struct Meter {
    MeterDevice device;
    pthread_mutex_t lock;
    Lanes *lanes;   /* NULL if the device has warps */
    Outlet *outlet; /* NULL outside a full trace */
    uint64_t pipe;

    VEC(uint64_t) slabs, spares[48]; /* the second by the logarithm of their size */
    Plot rest;                       /* of the latest slab */

    Map sheets, ledgers; /* the second by buffer */
    Buffers *buffers;    /* the latest without loose ones */
    uint64_t ledger_bytes, swept_version;
    uint64_t unsettled; /* launches that have ended well since the last readout */
    uint64_t next_readout;
};

/* plots.c. A new one has these bytes, or zeros for NULL. Its address is 0 on failure. */
Plot plots_take(Meter *meter, size_t size, const void *bytes);
void plots_give(Meter *meter, Plot plot);
/* The caller frees it. NULL on failure. */
void *plots_read(Meter *meter, uint64_t address, size_t size);
void plots_close(Meter *meter);
/* Makes the device's memory that of the host. */
void plots_keep_on_host(MeterDevice *device);

/* sheets.c */
Sheet *sheets_find(Meter *meter, const Metered *launch);
void sheets_describe(const Sheet *sheet, GvWatch *watch);
bool sheets_record(Meter *meter);
void sheets_close(Meter *meter);

/* ledgers.c. With one hold. */
Buffers *ledgers_list(Meter *meter, const Metered *launch);
void ledgers_describe(const Buffers *buffers, GvWatch *watch);
void ledgers_name(Meter *meter, const Metered *launch);
/* After a launch: takes the loose ones' addresses if they are wanted, and drops the hold. */
void ledgers_used(Meter *meter, Buffers *buffers, bool has_run);
/* Those of buffers that are gone, and with `all` the others too. */
bool ledgers_record(Meter *meter, bool all);
void ledgers_close(Meter *meter);

/* outlets.c: a thread drains every outlet of the process. None of this needs a meter's lock. */
Outlet *outlets_open(GvOutlet *shared);
bool outlets_close(Outlet *outlet);
/* Waits until all that has arrived is taken, or nothing more will be. */
void outlets_finish(void);
void outlets_launch_ended(uint64_t index);
void outlets_forked(void);
/* The host in the device's place. One thread at a time sends through an outlet. */
void outlets_send(Outlet *outlet, const WarpRecord *record);
void outlets_flush(Outlet *outlet);

/* lanes.c: lines up the steps of work-items. Each call takes the lanes' own lock. */
Lanes *lanes_open(GvPost *post, Outlet *outlet);
void lanes_close(Lanes *lanes);
bool lanes_expect(Lanes *lanes, uint64_t launch, GvWatch *watch, const Sheet *sheet);
/* Counts what is left of a launch that has ended. */
void lanes_conclude(Lanes *lanes, uint64_t launch);
/* Keeps the counters still. Takes NULL. */
void lanes_hold(Lanes *lanes, bool is_held);

/* costs.c: as device/probe.cuh does, in the host's memory. */
void costs_count(const GvWatch *watch, const RecordSite *site, const WarpRecord *request);

#endif
