/* The deep level: NVIDIA's patching library has machine code call src/device/deep.cu before each
 * access to global memory; in a memory trace, probe_deep.cu before any. Thread-safe. */
#ifndef GPUVET_CUDA_DEEP_H
#define GPUVET_CUDA_DEEP_H

#include "cuda/context.h"

/* Opens the library if the user has asked for this level. Call it before the driver starts. */
void deep_start(void);
bool deep_is_on(void);
/* In a memory trace: why it is not, or NULL. */
const char *deep_obstacle(void);
/* Patches the module of a CUfunction or a CUkernel, once. Returns why it cannot be, or NULL. */
const char *deep_patch(void *kernel, Context *context);
/* Where its machine code is, once it has been patched. */
bool deep_locate(void *kernel, const char *name, Context *context, uint64_t *start, uint64_t *size);

/* The kernel, or the kernel nodes, that this thread launches until deep_launched are checked. For
 * a graph, `index_of` gives a node's launch, or 0 to leave it out. In a memory trace
 * the address of a launch's watch stands for its index. */
void deep_launching(Context *context, uint64_t index);
void deep_launching_graph(Context *context, uint64_t (*index_of)(const void *plan, CUgraphNode),
                          const void *plan);
void deep_launched(CUresult result);

/* An instruction's distance from the start of its kernel. False if it is in no such kernel. */
bool deep_offset_of(uint64_t instruction, uint64_t *offset);

#endif
