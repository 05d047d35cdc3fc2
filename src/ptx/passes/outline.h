/* Makes the outline that the prover follows. */
#ifndef GPUVET_PTX_PASSES_OUTLINE_H
#define GPUVET_PTX_PASSES_OUTLINE_H

#include "proof/proof.h"
#include "ptx/nest.h"
#include "ptx/passes/routine.h"

typedef VEC(ProofStep) ProofSteps;

enum { OUTLINE_SIZES = 7, OUTLINE_INDICES = 6 };

/* The steps of a whole function, with leaves wherever they were first needed. Steps are named by
 * their place, and 0 is none. */
typedef struct {
    Routine *routine;
    ProofSteps steps;
    PtxNest nest;
    VEC(Check *) claims;
    uint32_t *values; /* by id */
    uint32_t sizes[OUTLINE_SIZES], indices[OUTLINE_INDICES], windows[PTX_OPAQUE];
    uint32_t addresses[GV_MOST_SLOTS], lengths[GV_MOST_SLOTS], befores[GV_MOST_SLOTS];
    VEC(struct OutlineBase {
        const PtxSymbol *variable;
        uint32_t step;
    })
    bases;
} Outline;

/* outline.c. False if the function's loops cannot be followed. */
bool outline_build(Outline *outline, Routine *routine);

/* terms.c: the steps for single values. */
uint32_t terms_add(Outline *outline, ProofStep step);
uint32_t terms_number(Outline *outline, int64_t number);
uint32_t terms_apply(Outline *outline, ProofOp op, PtxType type, uint32_t a, uint32_t b);
uint32_t terms_not(Outline *outline, uint32_t condition);
uint32_t terms_both(Outline *outline, uint32_t a, uint32_t b);
/* Whether a statement runs. */
uint32_t terms_guard(Outline *outline, const PtxStatement *statement);
/* `value` may be NULL, for what is undefined. */
uint32_t terms_value(Outline *outline, const PtxValue *value, unsigned bits);
uint32_t terms_operand(Outline *outline, const PtxOperand *operand, unsigned bits);
/* A variable's address in its own space, and where that space lies among generic addresses. */
uint32_t terms_variable(Outline *outline, const PtxSymbol *variable);
uint32_t terms_window(Outline *outline, PtxSpace space);
uint32_t terms_shared_size(Outline *outline);
/* Fills in the steps of a slot. */
void terms_slot(Outline *outline, unsigned slot);
/* Adds the steps for what a statement writes. */
void terms_define(Outline *outline, const PtxStatement *statement);

/* slice.c: only the steps that the claims marked in `wanted` depend on, in the prover's order. */
ProofSteps slice_outline(const Outline *outline, const bool *wanted);

#endif
