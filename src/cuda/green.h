/* Green contexts. Each has a handle of its own, but is a part of its device's primary context, and
 * what is allocated or loaded in it outlives it. Thread-safe. */
#ifndef GPUVET_CUDA_GREEN_H
#define GPUVET_CUDA_GREEN_H

#include "cuda/driver.h"

void green_created(void *green, CUdevice device);
/* Whether there has ever been one. */
bool green_any(void);
/* The primary context's handle for a green one's, and any other as it is. */
CUcontext green_whole(CUcontext handle);
/* Before it is destroyed. False if it is not known. */
bool green_forget(const void *green, CUdevice *device);
/* That context is gone, and its green ones with it. */
void green_forget_within(CUcontext primary);

#endif
