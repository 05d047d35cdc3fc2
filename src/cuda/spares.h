/* Stream-ordered blocks that have left the quarantine, kept for the next allocation of their size
 * in their stream. That saves two calls of the driver, and writing their canaries. Thread-safe. */
#ifndef GPUVET_CUDA_SPARES_H
#define GPUVET_CUDA_SPARES_H

#include "cuda/guard/guard.h"
#include "cuda/marks.h"
#include "tools/quarantine.h"

/* A block that the program has freed in a stream. */
typedef struct Held {
    Quarantined freed; /* first, so that it stands for the whole */
    Context *context;
    uint64_t serial, stream_id;
    Mark mark; /* of its free */
    Canaries canaries;
    uint64_t key;               /* of its queue among the spares */
    struct Held *next;          /* in a list of the caller's, or among the spares of its size */
    struct Held *older, *newer; /* among all spares */
} Held;

/* Not cleared; NULL when memory runs out. */
Held *spares_new(void);
void spares_delete(Held *held);
/* Returns a list of blocks that must go back to the driver: this one, or some older ones. */
Held *spares_keep(Held *held);
/* The oldest block of this size that was freed in this stream, or NULL. */
Held *spares_take(uint64_t serial, uint64_t stream_id, uint64_t size);
/* Returns them all as a list. */
Held *spares_drain(void);

#endif
