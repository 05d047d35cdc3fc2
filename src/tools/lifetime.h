/* Checks of host calls against the model's buffers: frees, copies and fills. Thread-safe. */
#ifndef GPUVET_TOOLS_LIFETIME_H
#define GPUVET_TOOLS_LIFETIME_H

#include "model/model.h"

#define KIND_BIT(kind) (1U << (kind))

typedef enum {
    FREE_DONE,    /* `out` is the buffer, now marked freed; the front gives it back or holds it */
    FREE_REFUSED, /* reported as a double or invalid free; the driver must not see the call */
    FREE_UNKNOWN, /* not in any buffer: forward it, and call lifetime_free_failed if that fails */
} FreeVerdict;

/* Judges a free of `address` by `call`, which may free the kinds in `kinds` (KIND_BITs). */
FreeVerdict lifetime_free(const char *call, uint64_t address, unsigned kinds, Buffer *out);
/* Reports a free of an unknown address: a double free if the model recalls it, else invalid. */
void lifetime_free_failed(const char *call, uint64_t address);

/* Checks `size` bytes at `offset` in a buffer. False, with a finding, if they are out of range or
 * the buffer is freed: the front then refuses the call. */
bool lifetime_check_offset(const char *call, const Buffer *buffer, int64_t offset, uint64_t size,
                           Access access);
/* The same by address. Memory that is in no buffer or is registered passes, and so do 0 bytes. */
bool lifetime_check_range(const char *call, uint64_t address, uint64_t size, Access access);

#endif
