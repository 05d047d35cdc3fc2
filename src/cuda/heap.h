/* The host's part in checking the device heap; src/device/heap.cu has the rest. Thread-safe. */
#ifndef GPUVET_CUDA_HEAP_H
#define GPUVET_CUDA_HEAP_H

#include "cuda/context.h"

/* Before a launch of code that uses the heap: makes room for red zones and records. */
void heap_prepare(Context *context);
/* Launches the check of all blocks' canaries, whose damage is laid at this launch's door. */
void heap_sweep(const Context *context, CUkernel kernel, CUstream stream, uint64_t launch);
/* For each live block, until `visit` returns false. */
bool heap_visit(Context *context, bool (*visit)(void *data, const GvHeapBlock *block), void *data);
/* The context's work has ended for good. */
void heap_count_leaks(Context *context);

#endif
