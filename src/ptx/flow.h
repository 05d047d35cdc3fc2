/* A function's basic blocks and dominators, and its registers in static single assignment form.
 * The text is not changed: values are attached to the tokens that name registers. */
#ifndef GPUVET_PTX_FLOW_H
#define GPUVET_PTX_FLOW_H

#include "ptx/module.h"

typedef VEC(PtxBlock *) PtxBlocks;

struct PtxBlock {
    PtxModule *module;
    /* Statements from `tail` on leave the block: a branch, a return, or a conditional branch and
     * the plain one after it. */
    PtxStatement *first, *tail, *end;
    PtxBlocks successors, predecessors; /* predecessors are reachable ones only */
    bool reachable;
    uint32_t rank; /* in reverse postorder */
    PtxBlock *dominator;
    PtxBlocks dominated, frontier;
    uint32_t enter, leave; /* of a walk over the dominator tree */
    VEC(PtxValue *) phis;
};

struct PtxValue {
    uint32_t id;
    PtxSymbol *reg;
    PtxBlock *block;
    PtxStatement *statement; /* NULL for a phi, and for what a register holds on entry */
    PtxToken *token;         /* where the statement writes it */
    PtxValue **incoming;     /* of a phi: one for each predecessor; NULL where undefined */
    PtxValue *kept;          /* the register's last value, if the statement may leave it there */
    uint32_t uses;
};

/* The first block is always an empty entry. Fails through the arena. */
void ptx_flow(PtxModule *module, PtxFunction *function);
void ptx_ssa(PtxModule *module, PtxFunction *function);

/* The place of `from` among the predecessors of `to`. */
size_t ptx_edge(const PtxBlock *from, const PtxBlock *to);

static inline bool ptx_dominates(const PtxBlock *a, const PtxBlock *b) {
    return a->enter <= b->enter && b->leave <= a->leave;
}

/* The value of a register operand, or of an address's base register; else NULL. */
static inline PtxValue *ptx_value(const PtxOperand *operand) {
    return operand->base && (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_ADDRESS)
               ? operand->base->value
               : NULL;
}

/* The statement that computes `value` on its own, always and as a whole register; else NULL. */
static inline PtxStatement *ptx_definition(const PtxValue *value) {
    PtxStatement *statement = value ? value->statement : NULL;
    return statement && !statement->guard && statement->operands->kind == OPERAND_REGISTER &&
                   !ptx_has(statement, ".cc")
               ? statement
               : NULL;
}

/* The same, as one step of a walk along such statements. */
static inline PtxStatement *ptx_step_back(const PtxValue *value) {
    if (value)
        ptx_spend(value->block->module, PTX_VISIT);
    return ptx_definition(value);
}

/* Whether an operand is an integer, written out or moved into a register. */
bool ptx_constant(const PtxOperand *operand, int64_t *number);

/* Visits the tokens of an instruction that hold a value, the guard included. */
#define PTX_EACH_VALUE(token, statement)                                                           \
    for (PtxToken *token = (statement)->first; token < (statement)->end; token++)                  \
        if (token->value)

static inline bool ptx_defines(const PtxToken *token) {
    return token->value->token == token;
}

#endif
