/* Proves a kernel's outline for one launch, and remembers the answer. Thread-safe. */
#ifndef GPUVET_PROOF_LAUNCH_H
#define GPUVET_PROOF_LAUNCH_H

#include "gpuvet/abi.h"
#include "proof/proof.h"

typedef struct {
    const uint32_t *grid, *block;
    uint32_t shared;
    void *const *arguments;   /* the bytes of each parameter */
    const uint64_t *pointers; /* by slot, as the bounds are */
    const GvBounds *bounds;
} ProofLaunch;

/* Whether all claims hold. */
bool proof_for_launch(const ProofStep *steps, size_t count, const ProofLaunch *launch);
/* The same from memory where it can be, for steps that are never freed. So that proofs take little
 * of a program's time, it may also say no without a look. */
bool proof_recall(const ProofStep *steps, size_t count, const ProofLaunch *launch);

#endif
