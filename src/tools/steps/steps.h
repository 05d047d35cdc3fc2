/* The agent's side of gpuvet/steps.h: gives each batch its channel, and keeps what arrives.
 * Thread-safe. */
#ifndef GPUVET_TOOLS_STEPS_STEPS_H
#define GPUVET_TOOLS_STEPS_STEPS_H

#include "base/error.h"
#include "gpuvet/steps.h"

/* One batch's memory. The tool sets the queue and the sizes, and the device the rest. */
typedef struct {
    void *queue; /* the program's */
    bool has_warps;
    uint64_t unused; /* bytes of the device's memory */
    size_t size, port_size;
    void *channel; /* as the program names it */
    void *port;    /* zeroed host memory, which kernels reach by its address in `head` */
    GpuvetChannel head;
    void *own[2];
} StepsMemory;

/* What a front lends. */
typedef struct StepsDevice {
    GpuvetApi api;
    /* Sets `has_warps` and `unused`. */
    bool (*measure)(StepsMemory *memory, Error *error);
    /* Makes the port, and a channel that starts with the head. */
    bool (*allocate)(StepsMemory *memory, Error *error);
    /* For the program's kernels. */
    void (*await)(StepsMemory *memory);
    /* Also after a failure to allocate. */
    void (*release)(StepsMemory *memory);
} StepsDevice;

extern const StepsDevice steps_host;

#define STEPS_HOST_MEMORY (UINT64_C(2) << 30)
#define STEPS_NO_MEMORY "cannot allocate %zu bytes (%s); choose fewer with --instance or --buffer"

/* Zeroed host memory, or NULL; which the second takes too. */
void *steps_map(size_t size);
void steps_unmap(void *memory, size_t size);

/* Returns the channel, or NULL. `device` is NULL for an API that this build lacks. */
void *steps_open(const StepsDevice *device, void *queue, const GpuvetVm *vm, uint32_t instances);
void steps_close(const void *channel);
/* At exit: keeps what has arrived of the batches that are still open. */
void steps_finish(void);
void steps_forked(void);

#endif
