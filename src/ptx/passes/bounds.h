/* The bounds pass: rewrites a PTX module so that every access is checked against the buffer that
 * its pointer came from. docs/cuda.md explains the code that it writes. For a memory trace it adds
 * probes instead. Keeps no state. */
#ifndef GPUVET_PTX_PASSES_BOUNDS_H
#define GPUVET_PTX_PASSES_BOUNDS_H

#include "base/error.h"
#include "manifest/manifest.h"

typedef struct {
    /* The registers that a kernel takes as it is, or 0 if that is not known. The rewritten kernel
     * is held to a number that lets as many threads run. May be NULL. */
    unsigned (*registers)(void *data, const char *kernel);
    void *data;
    bool is_opencl;         /* it is from NVIDIA's OpenCL compiler; see opencl.c */
    const Probing *probing; /* NULL for checks */
    bool no_shortcuts;      /* no proofs and no guards: each access is judged precisely */
} BoundsOptions;

/* Fills a zeroed manifest, which the caller frees either way. Fails if the PTX is malformed, or is
 * of a kind that cannot be rewritten. */
bool bounds_rewrite(Span ptx, const BoundsOptions *options, Manifest *out, Error *error);

/* The PTX of the kernel __gpuvet_flush, without a head. In OpenCL each module has it. */
extern const char flush_runtime[];

#endif
