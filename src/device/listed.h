/* Finds what an OpenCL kernel's pointer of unknown origin points into. Buffers have no addresses on
 * the host, so the kernel lists its own arguments and arrays, and the host only its SVM blocks. It
 * compiles as OpenCL C and as CUDA. */
#ifndef GPUVET_DEVICE_LISTED_H
#define GPUVET_DEVICE_LISTED_H

#include "gpuvet/abi.h"

#ifdef __CUDACC__
#define LISTED_SHARED
#define LISTED_FUNCTION static __device__
#define LISTED_LOOP _Pragma("unroll 1")
#else
#define LISTED_SHARED __global
#define LISTED_FUNCTION static
#define LISTED_LOOP
#endif

enum { WIDEST_VECTOR = 128 };

typedef struct {
    uint64_t lo, size, origin, distance;
    bool holds, is_near, is_freed;
} GvNearest;

/* Of two that hold the access, the larger counts: it may be the parent of the other. */
LISTED_FUNCTION void listed_consider(GvNearest *best, GvListed each, uint64_t address,
                                     uint64_t bytes) {
    uint64_t offset = address - each.lo, space = GV_ORIGIN_SPACE(each.origin);
    bool holds = offset <= each.size && bytes <= each.size - offset;
    uint64_t distance = holds               ? 0
                        : address < each.lo ? each.lo - address
                                            : offset + bytes - each.size;
    /* Nothing but the kernel's own arrays and arguments lies in the other spaces. */
    bool is_near =
        holds || distance < each.near + bytes || (space != GV_GLOBAL && distance < GV_NEAR_ARRAY);
    if (!each.size || !is_near ||
        (best->is_near &&
         (distance > best->distance || (distance == best->distance && each.size <= best->size))))
        return;
    best->lo = each.lo;
    best->size = each.size;
    best->origin = each.origin;
    best->distance = distance;
    best->holds = holds;
    best->is_near = true;
    best->is_freed = GV_ORIGIN_NUMBER(each.origin) == GV_FREED_BLOCK;
}

/* `table` may be NULL. Its first entry's size is the number of the rest, which are in order. */
LISTED_FUNCTION GvNearest listed_find(const GvListed *list, uint32_t count,
                                      LISTED_SHARED const GvListed *table, uint32_t space,
                                      uint64_t address, uint64_t bytes) {
    GvNearest best = {0, 0, 0, 0, false, false, false};
    LISTED_LOOP
    for (uint32_t i = 0; i < count; i++)
        if (space == GV_ANY_SPACE || space == GV_ORIGIN_SPACE(list[i].origin))
            listed_consider(&best, list[i], address, bytes);
    if (best.holds || !table || (space != GV_GLOBAL && space != GV_ANY_SPACE))
        return best;
    uint64_t last = table->size, after = 1;
    for (uint64_t end = last + 1; after < end;) {
        uint64_t middle = (after + end) / 2;
        if (table[middle].lo <= address)
            after = middle + 1;
        else
            end = middle;
    }
    LISTED_LOOP
    for (uint64_t i = after > 1 ? after - 1 : 1; i <= after && i <= last; i++)
        listed_consider(&best, table[i], address, bytes);
    return best;
}

/* A vector that is partly inside is still read, since the program may use only that part. */
LISTED_FUNCTION bool listed_overlaps(uint64_t site, uint64_t bytes, uint64_t offset,
                                     uint64_t size) {
    return (site >> GV_SITE_ACCESS_SHIFT & 3) == GV_READ && bytes <= WIDEST_VECTOR && size &&
           offset + bytes - 1 < size + bytes - 1;
}

/* The GvFault of an access that is known by its address alone, or 0. */
LISTED_FUNCTION uint32_t listed_fault(const GvNearest *found, uint32_t space, uint64_t address) {
    if (found->is_near)
        return found->is_freed ? GV_FAULT_FREED : found->holds ? 0 : GV_FAULT_BOUNDS;
    bool is_low = address + GV_NEAR_BUFFER < 2 * GV_NEAR_BUFFER;
    return is_low && space != GV_SHARED ? GV_FAULT_NULL : GV_FAULT_UNTRACKED;
}

#endif
