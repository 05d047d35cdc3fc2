/* Proves that accesses stay within their bounds, for all threads at once. An outline is a function
 * cut down to its control flow and the integers behind its addresses. The pass follows it with
 * nothing known, and the agent with a launch's sizes and arguments. Keeps no state. */
#ifndef GPUVET_PROOF_PROOF_H
#define GPUVET_PROOF_PROOF_H

#include "base/util.h"

/* An outline has its inputs first, then its other leaves, and then its blocks. a, b, c and d are
 * a step's operands. Integers wrap at `bits`. */
typedef enum {
    PROOF_TRUE, /* the first step, and so an operand that is not given */

    PROOF_BLOCK_SIZE, /* along the axis `number` */
    PROOF_GRID_SIZE,
    PROOF_SHARED_SIZE,
    PROOF_ARGUMENT, /* `bits` at the offset `number` of the parameter `detail` */
    PROOF_ADDRESS,  /* the pointer in the slot `detail`, as proof_address gives it */
    PROOF_BEFORE,   /* the bytes of its buffer before that pointer */
    PROOF_LENGTH,   /* and all of them */

    PROOF_NUMBER,
    PROOF_INDEX,   /* any number below a */
    PROOF_BASE,    /* some address of at most `bits`, and a multiple of `number` */
    PROOF_POINTER, /* for which a stands */
    PROOF_INBOX,   /* holds what edges bring for a block or a phi */

    PROOF_LOOP, /* before a loop's first block; with `number`, its rounds need not be told apart */
    PROOF_REPEAT, /* after its last */
    PROOF_BLOCK,  /* with the inbox a */

    PROOF_EDGE,  /* to the inbox a if b holds, out of `number` loops */
    PROOF_MOVE,  /* after an edge, which brings b to the inbox a */
    PROOF_CLAIM, /* if d holds, the address a is aligned, and the offset b lies in the length c */

    PROOF_LESS,
    PROOF_EQUAL,
    PROOF_BOTH,
    PROOF_NOT,

    PROOF_PHI, /* from the inbox a */
    PROOF_UNKNOWN,
    PROOF_EXTEND, /* a, of `bits`, as 64 bits */
    PROOF_ADD,
    PROOF_SUB,
    PROOF_MUL,
    PROOF_DIV,
    PROOF_REM,
    PROOF_SHL,
    PROOF_SHR,
    PROOF_AND,
    PROOF_OR,
    PROOF_XOR,
    PROOF_MIN,
    PROOF_MAX,
    PROOF_SELECT, /* a if c holds, or else b */
} ProofOp;

typedef struct {
    uint8_t op, bits;
    bool is_signed;
    uint8_t align;   /* of a claim */
    uint32_t detail; /* of a claim: its size; of arithmetic: it counts a loop's rounds */
    uint32_t in[4];  /* steps */
    int64_t number;  /* of a claim: its place in `doubted` */
} ProofStep;

enum { PROOF_DEEPEST_LOOP = 12, PROOF_GRAIN = 32, PROOF_MOST_INPUTS = 256 };

static inline bool proof_is_input(ProofOp op) {
    return op >= PROOF_BLOCK_SIZE && op <= PROOF_LENGTH;
}

static inline bool proof_is_leaf(ProofOp op) {
    return op <= PROOF_INBOX;
}

static inline bool proof_is_condition(ProofOp op) {
    return op >= PROOF_LESS && op <= PROOF_NOT;
}

#define PROOF_LOWEST_POINTER (INT64_C(1) << 16)
#define PROOF_HIGHEST_POINTER (INT64_C(1) << 57)

/* One proof serves all buffers of a size, wherever they lie: a pointer into one is known only by
 * its alignment. Any other word stands for itself. */
static inline int64_t proof_address(int64_t pointer, bool has_buffer) {
    bool is_usual = pointer >= PROOF_LOWEST_POINTER && pointer < PROOF_HIGHEST_POINTER;
    return has_buffer && is_usual ? PROOF_LOWEST_POINTER + pointer % PROOF_GRAIN : pointer;
}

typedef enum {
    KNOWS_NOTHING,
    KNOWS_BLOCK, /* only its size */
    KNOWS_ALL,
    KNOWS_SAMPLES, /* proves nothing, but guesses which claims the real inputs will settle */
} ProofKnowledge;

typedef struct {
    const ProofStep *steps;
    size_t count;
    const int64_t *inputs; /* by step */
    ProofKnowledge knowledge;
    bool *doubted;   /* set for each claim that may not hold; with NULL the first ends the work */
    uint64_t budget; /* steps of work, counted down */
} Proof;

/* False if the budget or the memory ran out, or without `doubted` if a claim may not hold. */
bool proof_follow(Proof *proof);

#endif
