/* Growable arrays on the heap. A zeroed one is empty. Not thread-safe. */
#ifndef GPUVET_BASE_VEC_H
#define GPUVET_BASE_VEC_H

#include "base/util.h"

#include <stdlib.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items. False, with the array unchanged, when memory runs out. */
bool vec_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

#define vec_reserve(v, wanted) vec_grow(&(v)->items, &(v)->capacity, wanted, sizeof *(v)->items)
#define vec_push(v, ...)                                                                           \
    (vec_reserve(v, (v)->count + 1) && ((v)->items[(v)->count++] = (__VA_ARGS__), true))
#define vec_free(v) (free((v)->items), memset(v, 0, sizeof *(v)))
#define VEC_EACH(item, v)                                                                          \
    for (__typeof__((v)->items + 0) item = (v)->items; item && item < (v)->items + (v)->count;     \
         item++)

#endif
