/* The memory trace, for both APIs. Each context has a *meter*, which keeps the counters that probes
 * add to, and reads them out. A launch has a *ticket* from before it is made until it has ended.
 * Nothing here waits for the program's work. Thread-safe.
 *
 * A meter holds its lock while the driver copies for it, so those copies must depend on nothing
 * that the program has queued. */
#ifndef GPUVET_TOOLS_METER_METER_H
#define GPUVET_TOOLS_METER_METER_H

#include "device/probe.h"
#include "manifest/manifest.h"
#include "model/model.h"

#define METER_FLUSH_KERNEL "__gpuvet_flush"

typedef struct Meter Meter;
typedef struct Ticket Ticket;

/* What a front lends. A device without warps needs only `front`, `sees` and `shared`. */
typedef struct {
    void *front;
    /* Whether kernels can reach a buffer by its address. */
    bool (*sees)(void *front, const Buffer *buffer);
    uint64_t (*allocate)(void *front, size_t size); /* 0 on failure */
    void (*release)(void *front, uint64_t address); /* may be NULL */
    bool (*write)(void *front, uint64_t to, const void *from, size_t size);
    bool (*read)(void *front, void *to, uint64_t from, size_t size);
    /* Zeroed memory of meter_shared_size bytes, as the host and as kernels address it. */
    void *shared;
    uint64_t shared_on_device;
} MeterDevice;

/* What the passes are to add, or NULL outside a memory trace. */
const Probing *meter_probing(void);
void meter_add_to_key(CacheKey *key);

size_t meter_shared_size(bool has_warps);
/* NULL on failure. */
Meter *meter_open(const MeterDevice *device, bool has_warps);
/* Reads nothing out. False if its shared memory is still in use, and must be left alone. */
bool meter_close(Meter *meter);
void meter_forked(void);
/* For a full trace with warps, the argument of the kernel that must follow each launch, in
 * GV_STAGES groups of one warp; else 0. */
uint64_t meter_pipe(const Meter *meter);

typedef struct {
    Buffer buffer; /* with the id 0 if there is none */
    uint64_t bias; /* of a loose one: the pointer's offset in it */
    uint32_t argument, name;
} MeterArgument;

typedef struct {
    Launch launch; /* at LEVEL_NONE it is left out */
    const Manifest *manifest;
    const ManifestKernel *described; /* both are NULL for machine code */
    uint64_t code_size;              /* of that */
    RecordWarped shown;              /* its context, stream, code, shared memory and registers */
    bool has_free_group;             /* so the grid counts work-items */
    /* The first are *loose*: only the kernel knows their addresses. */
    const MeterArgument *arguments;
    size_t argument_count, loose_count;
    /* Adds what only the front knows of a site. May be NULL. */
    void (*refine)(const void *front, const ManifestProbe *probe, RecordSite *site);
    const void *front;
} Metered;

/* One launch, or those of a graph. NULL if memory ran out, or the driver failed. */
Ticket *meter_begin(Meter *meter, const Metered *launches, size_t count);
/* The device's address of that launch's GvWatch. */
uint64_t meter_watch(const Ticket *ticket, size_t nth);

typedef enum { METERED_WELL, METERED_BADLY, METERED_NEVER } MeteredHow;
/* Its work has ended, or was never started. Frees the ticket. */
void meter_end(Ticket *ticket, MeteredHow how);
/* Records the totals, if that is due or `is_last`; then it waits for the full trace too. */
void meter_settle(Meter *meter, bool is_last);

#define METER_FAILURE "gpuvet has no memory for its counters on the device"

#endif
