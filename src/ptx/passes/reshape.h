/* Rotates and unrolls small loops, so that the bounds pass can check several rounds at once. */
#ifndef GPUVET_PTX_PASSES_RESHAPE_H
#define GPUVET_PTX_PASSES_RESHAPE_H

#include "base/error.h"
#include "base/text.h"

/* Appends PTX that computes the same to `out`, which the caller frees either way. */
bool reshape_loops(Span ptx, Text *out, Error *error);

#endif
