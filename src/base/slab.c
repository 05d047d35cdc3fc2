/* Carves objects from one area, and from the heap once that is used up. */
#include "base/slab.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LINE = 64, LARGE_PAGE = 2 << 20, ROOM = 3 * LARGE_PAGE };

/* It is among our variables, since searches for leaks take those for neither garbage nor the
 * program's. */
static char area[ROOM + LARGE_PAGE];
static atomic_size_t used;

void *slab_carve(size_t size) {
    size = round_up(size, LINE);
    char *start = area + -(uintptr_t)area % LARGE_PAGE;
    size_t at = atomic_fetch_add(&used, size);
    int saved_errno = errno;
    if (!at)
        madvise(start, ROOM, MADV_HUGEPAGE);
    void *object = at + size <= ROOM ? start + at : calloc(1, size);
    errno = saved_errno;
    return object;
}
