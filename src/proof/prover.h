/* What the prover's files share. All lives in one arena, and giving up ends in arena_fail. */
#ifndef GPUVET_PROOF_PROVER_H
#define GPUVET_PROOF_PROVER_H

#include "base/arena.h"
#include "proof/proof.h"

__extension__ typedef __int128 Wide;

/* With both ends. Those of a sum that is too large to work out are at ENDLESS. */
typedef struct {
    Wide lo, hi;
} Range;
#define ENDLESS ((Wide)1 << 110)

typedef struct Fact Fact;

/* A number that may differ from thread to thread. */
typedef struct {
    int64_t lo, hi;
    uint64_t ones;          /* the bits that may be set */
    uint64_t mark;          /* one bit, by which facts about other atoms are passed over */
    const Fact *definition; /* what ties it to the operands that it is made from */
    bool is_base;           /* of a buffer or an array */
} Atom;

enum { MOST_TERMS = 8 };

typedef struct {
    const Atom *atom;
    int64_t factor;
} Term;

/* A true integer. It stands for a register if both have the same low bits, and is *exact* if it
 * also lies in the range of the register's type. */
typedef struct {
    int64_t constant;
    unsigned count;
    Term terms[MOST_TERMS];
} Sum;

/* `sum` >= 0, and all older facts. */
struct Fact {
    const Fact *older;
    uint32_t depth;
    uint64_t marks;
    Sum sum;
};

typedef struct {
    Sum sum;
    const Fact *facts; /* of a block's inbox */
    bool is_full;
} Slot;

typedef struct {
    Proof *proof;
    Arena arena;
    Slot *slots;        /* by step */
    const Fact *facts;  /* that hold for each thread which gets here */
    struct Lead *leads; /* room for a search among facts */
    unsigned atoms;
    /* A step with two cases may be taken to have one, if another pass takes the other. */
    unsigned forks, most_forks, choices;
} Prover;

static inline void prover_spend(Prover *prover, uint64_t steps) {
    if (steps > prover->proof->budget)
        arena_fail(&prover->arena, "the budget is spent");
    prover->proof->budget -= steps;
}

static inline bool is_trial(const Prover *prover) {
    return prover->proof->knowledge == KNOWS_SAMPLES;
}

static inline Sum *operand_of(const Prover *prover, const ProofStep *step, unsigned nth) {
    return &prover->slots[step->in[nth]].sum;
}

static inline Wide floor_div(Wide a, Wide positive) {
    return a / positive - (a % positive < 0);
}

static inline uint64_t low_bits(unsigned bits) {
    return bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
}

/* All bits up to the highest that is set. */
static inline uint64_t filled(uint64_t word) {
    return word ? UINT64_MAX >> __builtin_clzll(word) : 0;
}

/* sums.c */
static inline Sum sum_number(int64_t number) {
    return (Sum){.constant = number};
}
/* The largest power of two that divides every factor, within reason. */
int64_t sum_grain(const Sum *sum);
/* A new number in `range` that is `rest` more than a multiple of `grain`, a power of two. */
Sum sum_within(Prover *prover, Range range, int64_t grain, int64_t rest);
/* The same, with no bits set but `ones`. */
Sum sum_of_bits(Prover *prover, Range range, uint64_t ones);
Sum sum_unknown(Prover *prover, unsigned bits);
Sum sum_base(Prover *prover, Range range, int64_t grain);
/* a += factor * b, as true integers. False if that cannot be written. */
bool sum_combine(Sum *a, const Sum *b, int64_t factor);
/* a + factor * b, in 64 bits. */
Sum sum_add(Prover *prover, const Sum *a, const Sum *b, int64_t factor);
Sum sum_times(Prover *prover, const Sum *sum, int64_t factor);
/* Gives it the smallest factors with the same low bits. */
void sum_wrap(Sum *sum, unsigned bits);
/* False if it wraps for some threads only, or is unsigned and may not fit 63 bits. */
bool sum_try_exact(Prover *prover, Sum *sum, unsigned bits, bool is_signed);
/* For 64 unsigned bits it may be negative. */
Sum sum_exact(Prover *prover, const Sum *sum, unsigned bits, bool is_signed);
/* What is `a` for threads with `a_facts`, and `b` for those with `b_facts`. */
Sum sum_join(Prover *prover, const Sum *a, const Fact *a_facts, const Sum *b, const Fact *b_facts);

/* facts.c */
/* Without a look at the facts. */
Range facts_box(const Sum *sum);
Range facts_range(Prover *prover, const Sum *sum);
/* Whether `sum` >= 0 for all threads. */
bool facts_imply(Prover *prover, const Sum *sum);
/* Adds that `sum` >= 0. False if no thread is left. */
bool facts_add(Prover *prover, const Sum *sum);
const Fact *facts_with(Prover *prover, const Fact *older, const Sum *sum);
const Fact *facts_common(Prover *prover, const Fact *a, const Fact *b);

/* conditions.c. Adds that a step is true, or false, and returns false if no thread is left. */
bool conditions_assume(Prover *prover, uint32_t step, bool truth);
/* `a` where a step is true, and `b` elsewhere. */
Sum conditions_select(Prover *prover, uint32_t step, const Sum *a, const Sum *b);
/* Changes as a loop's counter nears its end. It is 0 for a condition on unknown data. */
uint64_t conditions_gauge(Prover *prover, uint32_t step);

/* arithmetic.c: the steps from PROOF_ADD to PROOF_MAX. */
Sum arithmetic_result(Prover *prover, const ProofStep *step);

#endif
