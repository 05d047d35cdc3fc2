/* A proof depends only on its inputs, so their hash names it. */
#include "proof/launch.h"

#include "base/clock.h"
#include "base/map.h"

#include <stdatomic.h>

enum { BUDGET = 1 << 19, REMEMBERED = 1 << 12, TIME_SHARE = 50 };
#define ADVANCE (30 * NS_PER_MS)

static _Atomic uint64_t answers[REMEMBERED]; /* a hash, with the answer as its lowest bit */
static _Atomic uint64_t paid_off;            /* when the proofs so far will have been their share */

static int64_t input_of(const ProofStep *step, const ProofLaunch *launch) {
    if (step->op == PROOF_BLOCK_SIZE || step->op == PROOF_GRID_SIZE)
        return (step->op == PROOF_BLOCK_SIZE ? launch->block : launch->grid)[step->number];
    if (step->op == PROOF_SHARED_SIZE)
        return launch->shared;
    if (step->op == PROOF_ARGUMENT) {
        int64_t word = 0;
        memcpy(&word, (const char *)launch->arguments[step->detail] + step->number, step->bits / 8);
        return word;
    }
    GvBounds bounds = launch->bounds[step->detail];
    uint64_t pointer = launch->pointers[step->detail];
    bool has_buffer = bounds.hi > bounds.lo;
    if (step->op == PROOF_ADDRESS)
        return proof_address((int64_t)pointer, has_buffer);
    return !has_buffer ? 0
                       : (int64_t)((step->op == PROOF_BEFORE ? pointer : bounds.hi) - bounds.lo);
}

/* Returns the number of words, of which the first tells the outline. */
static size_t read_inputs(const ProofStep *steps, size_t count, const ProofLaunch *launch,
                          int64_t inputs[PROOF_MOST_INPUTS]) {
    size_t at = 1;
    inputs[0] = (intptr_t)steps;
    for (; at < count && proof_is_input(steps[at].op); at++)
        inputs[at] = input_of(&steps[at], launch);
    return at;
}

bool proof_for_launch(const ProofStep *steps, size_t count, const ProofLaunch *launch) {
    int64_t inputs[PROOF_MOST_INPUTS];
    read_inputs(steps, count, launch, inputs);
    return proof_follow(&(Proof){steps, count, inputs, KNOWS_ALL, .budget = BUDGET});
}

bool proof_recall(const ProofStep *steps, size_t count, const ProofLaunch *launch) {
    int64_t inputs[PROOF_MOST_INPUTS];
    size_t size = read_inputs(steps, count, launch, inputs) * sizeof *inputs;
    uint64_t key = hash_bytes(inputs, size, 0) << 1;
    _Atomic uint64_t *answer = &answers[key / 2 % REMEMBERED];
    uint64_t known = atomic_load_explicit(answer, memory_order_relaxed);
    if ((known ^ key) <= 1)
        return known & 1;
    uint64_t start = clock_ns();
    uint64_t due = MAX(atomic_load_explicit(&paid_off, memory_order_relaxed), start);
    if (due > start + ADVANCE * TIME_SHARE)
        return false;
    bool holds = proof_for_launch(steps, count, launch);
    atomic_store_explicit(answer, key | holds, memory_order_relaxed);
    atomic_store_explicit(&paid_off, due + (clock_ns() - start) * TIME_SHARE, memory_order_relaxed);
    return holds;
}
