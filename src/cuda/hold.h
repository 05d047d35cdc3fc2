/* CUDA's part of a snapshot. */
#ifndef GPUVET_CUDA_HOLD_H
#define GPUVET_CUDA_HOLD_H

#include "cuda/context.h"
#include "tools/hold.h"

extern const HoldFront cuda_hold;

/* Loads its kernel now. At exit, parts of the driver that loading needs may have been torn down. */
void hold_set_up(Context *context);

#endif
