/* Objects of one size that lie close together, on large pages where the system has those. A program
 * empties the processor's cache of pages between two calls, and malloc scatters objects over many.
 *
 * The memory never goes back, and serves no other slab. So an object that was given back may still
 * be read, and is unchanged but for its first word. A zeroed slab is empty. Not thread-safe. */
#ifndef GPUVET_BASE_SLAB_H
#define GPUVET_BASE_SLAB_H

#include "base/util.h"

typedef struct {
    void *spare;
} Slab;

enum { SLAB_FETCHED = 256 };

/* Such memory, zeroed, for something that is never given back; or NULL. This is thread-safe. */
void *slab_carve(size_t size);

/* Always with the same size. It is not cleared; NULL when memory runs out. */
static inline void *slab_take(Slab *slab, size_t size) {
    void *object = slab->spare;
    if (!object)
        return slab_carve(size);
    memcpy(&slab->spare, object, sizeof slab->spare);
    fetch_ahead(slab->spare, MIN(size, SLAB_FETCHED));
    return object;
}

static inline void slab_give(Slab *slab, void *object) {
    memcpy(object, &slab->spare, sizeof slab->spare);
    slab->spare = object;
}

#endif
