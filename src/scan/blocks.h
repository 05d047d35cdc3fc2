/* The blocks of the GNU C library's allocator, as far as a snapshot shows them. */
#ifndef GPUVET_SCAN_BLOCKS_H
#define GPUVET_SCAN_BLOCKS_H

#include "record/snapshot.h"

/* Both lists are in order. What lies in a heap and in no block is free. */
typedef struct {
    VEC(ScanRange) used, heaps;
} Blocks;

/* False if memory ran out. The caller frees both lists. */
bool blocks_find(const Snapshot *snapshot, Blocks *out);

#endif
