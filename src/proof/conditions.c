/* Turns comparisons into facts. A condition is read where it is used, since its operands still hold
 * there, and more may be known of them. */
#include "proof/prover.h"

enum { DEEPEST_CONDITION = 8, WIDEST_COUNTER = 1 << 30 };

/* a - b - gap >= 0 */
static bool add_order(Prover *prover, const Sum *a, const Sum *b, int gap) {
    Sum difference = sum_number(-gap);
    return !sum_combine(&difference, a, 1) || !sum_combine(&difference, b, -1) ||
           facts_add(prover, &difference);
}

static bool add_less(Prover *prover, const Sum *a, const Sum *b, bool truth) {
    return truth ? add_order(prover, b, a, 1) : add_order(prover, a, b, 0);
}

static bool assume_less(Prover *prover, const ProofStep *step, bool truth) {
    Sum a = *operand_of(prover, step, 0);
    Sum b = *operand_of(prover, step, 1);
    if (sum_try_exact(prover, &a, step->bits, step->is_signed) &&
        sum_try_exact(prover, &b, step->bits, step->is_signed))
        return add_less(prover, &a, &b, truth);
    a = sum_exact(prover, &a, step->bits, true);
    b = sum_exact(prover, &b, step->bits, true);
    if (step->is_signed)
        return add_less(prover, &a, &b, truth);
    /* Compilers write 0 <= i && i < n as one unsigned comparison. */
    return !facts_imply(prover, truth ? &b : &a) ||
           (facts_add(prover, truth ? &a : &b) && add_less(prover, &a, &b, truth));
}

static bool assume_zero(Prover *prover, const Sum *sum, bool truth) {
    const Sum zero = {0};
    if (truth)
        return add_order(prover, sum, &zero, 0) && add_order(prover, &zero, sum, 0);
    Range range = facts_range(prover, sum);
    if (range.lo == 0)
        return add_order(prover, sum, &zero, 1);
    return range.hi != 0 || add_order(prover, &zero, sum, 1);
}

static Sum difference_of(Prover *prover, const ProofStep *step) {
    Sum difference = sum_add(prover, operand_of(prover, step, 0), operand_of(prover, step, 1), -1);
    return sum_exact(prover, &difference, step->bits, true);
}

static bool assume(Prover *prover, uint32_t index, bool truth, unsigned depth);

static bool is_possible(Prover *prover, uint32_t index, bool truth, unsigned depth) {
    const Fact *before = prover->facts;
    bool possible = assume(prover, index, truth, depth);
    prover->facts = before;
    return possible;
}

/* That one of two is false is a fact only if the other is sure to be true. */
static bool assume_both(Prover *prover, const ProofStep *step, bool truth, unsigned depth) {
    if (truth)
        return assume(prover, step->in[0], true, depth) && assume(prover, step->in[1], true, depth);
    if (!is_possible(prover, step->in[0], false, depth))
        return assume(prover, step->in[1], false, depth);
    return is_possible(prover, step->in[1], false, depth) ||
           assume(prover, step->in[0], false, depth);
}

static bool assume(Prover *prover, uint32_t index, bool truth, unsigned depth) {
    const ProofStep *step = &prover->proof->steps[index];
    prover_spend(prover, 1);
    if (!depth)
        return true;
    switch (step->op) {
    case PROOF_TRUE:
        return truth;
    case PROOF_NOT:
        return assume(prover, step->in[0], !truth, depth - 1);
    case PROOF_BOTH:
        return assume_both(prover, step, truth, depth - 1);
    case PROOF_LESS:
        return assume_less(prover, step, truth);
    case PROOF_EQUAL: {
        Sum difference = difference_of(prover, step);
        return assume_zero(prover, &difference, truth);
    }
    default:
        return assume_zero(prover, &prover->slots[index].sum, !truth);
    }
}

bool conditions_assume(Prover *prover, uint32_t step, bool truth) {
    return assume(prover, step, truth, 2 * DEEPEST_CONDITION);
}

Sum conditions_select(Prover *prover, uint32_t step, const Sum *a, const Sum *b) {
    const Fact *before = prover->facts;
    bool may_be_a = conditions_assume(prover, step, true);
    const Fact *a_facts = prover->facts;
    prover->facts = before;
    bool may_be_b = may_be_a && conditions_assume(prover, step, false);
    const Fact *b_facts = prover->facts;
    prover->facts = before;
    if (may_be_b)
        return sum_join(prover, a, a_facts, b, b_facts);
    return may_be_a ? *a : *b;
}

static uint64_t gauge(Prover *prover, uint32_t index, unsigned depth) {
    const ProofStep *step = &prover->proof->steps[index];
    prover_spend(prover, 1);
    if (!depth || !proof_is_condition(step->op))
        return 0;
    if (step->op == PROOF_NOT || step->op == PROOF_BOTH)
        return gauge(prover, step->in[0], depth - 1) * 31 + gauge(prover, step->in[1], depth - 1);
    Sum difference = difference_of(prover, step);
    Range range = facts_box(&difference);
    return range.hi - range.lo < WIDEST_COUNTER ? (uint64_t)(range.lo + range.hi) * 2 + 1 : 0;
}

uint64_t conditions_gauge(Prover *prover, uint32_t step) {
    return gauge(prover, step, DEEPEST_CONDITION);
}
