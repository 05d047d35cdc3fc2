/* What integer instructions do to sums. What is not linear becomes a new atom. */
#include "proof/prover.h"

/* An instruction's operands and type. */
typedef struct {
    Prover *prover;
    const ProofStep *step;
    Sum a, b;
    unsigned bits;
    bool is_signed;
} Operation;

static bool is_power_of_two(uint64_t number) {
    return number && !(number & (number - 1));
}

/* A sum as divisor * whole + part. */
typedef struct {
    Sum whole, part;
    Range quotients; /* of the part, rounded down */
} Division;

static Division divide(Prover *prover, const Sum *sum, int64_t divisor) {
    Division out = {.whole.constant = (int64_t)floor_div(sum->constant, divisor)};
    out.part.constant = (int64_t)(sum->constant - (Wide)out.whole.constant * divisor);
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        if (term->factor % divisor)
            out.part.terms[out.part.count++] = *term;
        else
            out.whole.terms[out.whole.count++] = (Term){term->atom, term->factor / divisor};
    }
    Range range = facts_range(prover, &out.part);
    out.quotients = range.lo == -ENDLESS || range.hi == ENDLESS
                        ? (Range){-ENDLESS, ENDLESS}
                        : (Range){floor_div(range.lo, divisor), floor_div(range.hi, divisor)};
    return out;
}

static bool fits(Range range) {
    return range.lo >= INT64_MIN && range.hi <= INT64_MAX;
}

/* The two facts that put part - divisor * quotient below the divisor, and not below 0. */
static bool tie(const Division *division, int64_t divisor, const Sum *quotient, Sum out[2]) {
    out[0] = division->part;
    out[1] = sum_number(divisor - 1);
    return fits(division->quotients) && sum_combine(&out[0], quotient, -divisor) &&
           sum_combine(&out[1], &out[0], -1);
}

/* Attaches a fact to the new atom in `sum`, if it has one. */
static void define(Prover *prover, const Sum *sum, const Sum *fact) {
    Atom *atom = sum->count ? (Atom *)sum->terms->atom : NULL;
    if (atom)
        atom->definition = facts_with(prover, atom->definition, fact);
}

static Sum quotient_of(Prover *prover, const Division *division, int64_t divisor) {
    Sum quotient = sum_within(prover, division->quotients, 1, 0);
    Sum ties[2];
    if (tie(division, divisor, &quotient, ties)) {
        define(prover, &quotient, &ties[0]);
        define(prover, &quotient, &ties[1]);
    }
    return sum_add(prover, &division->whole, &quotient, 1);
}

static Sum floor_quotient(Prover *prover, const Sum *sum, int64_t divisor) {
    if (divisor == 1)
        return *sum;
    Division division = divide(prover, sum, divisor);
    return quotient_of(prover, &division, divisor);
}

static Sum floor_remainder(Prover *prover, const Sum *sum, int64_t divisor) {
    Division division = divide(prover, sum, divisor);
    Sum quotient = sum_number((int64_t)division.quotients.lo);
    if (division.quotients.lo == division.quotients.hi)
        return sum_add(prover, &division.part, &quotient, -divisor);
    int64_t grain = MIN(sum_grain(&division.part), divisor & -divisor);
    return sum_within(prover, (Range){0, divisor - 1}, grain, division.part.constant);
}

/* Compilers unroll a loop by working out each thread's rounds, and only with that number known do
 * the rounds end together. Returns which of two cases to follow, or -1 for both at once. */
static int fork_at(const Operation *it) {
    Prover *prover = it->prover;
    if (!it->step->detail || prover->forks++ >= prover->most_forks)
        return -1;
    return (int)(prover->choices >> (prover->forks - 1) & 1);
}

static Sum forked_quotient(const Operation *it, const Sum *sum, int64_t divisor) {
    Prover *prover = it->prover;
    Division division = divide(prover, sum, divisor);
    int choice = division.quotients.hi - division.quotients.lo == 1 ? fork_at(it) : -1;
    Sum chosen = sum_number((int64_t)(division.quotients.lo + choice));
    Sum ties[2];
    if (choice < 0 || !tie(&division, divisor, &chosen, ties))
        return quotient_of(prover, &division, divisor);
    prover->facts = facts_with(prover, facts_with(prover, prover->facts, &ties[0]), &ties[1]);
    return sum_add(prover, &division.whole, &chosen, 1);
}

/* Of an exact sum. Where no thread gets, the facts may give any range at all. */
static Range word_range(Prover *prover, const Sum *sum) {
    Range range = facts_range(prover, sum);
    return fits(range) && range.lo <= range.hi ? range : (Range){INT64_MIN, INT64_MAX};
}

/* Makes both operands exact. False if one is unsigned and too large for that. */
static bool make_exact(Operation *it, Range *a, Range *b) {
    it->a = sum_exact(it->prover, &it->a, it->bits, it->is_signed);
    it->b = sum_exact(it->prover, &it->b, it->bits, it->is_signed);
    *a = word_range(it->prover, &it->a);
    *b = word_range(it->prover, &it->b);
    return it->is_signed || (a->lo >= 0 && b->lo >= 0);
}

/* Whether it gives a divisor above 0. A trial's made-up inputs easily give none. */
static bool prepare_division(Operation *it, Range *a, Range *b) {
    make_exact(it, a, b);
    if (is_trial(it->prover) && b->lo < 1) {
        *b = (Range){1, MAX(b->hi, 1)};
        return true;
    }
    return b->lo > 0;
}

static Sum quotient(Operation *it) {
    Range a, b;
    if (!prepare_division(it, &a, &b) || (a.lo < 0 && !it->is_signed))
        return sum_unknown(it->prover, it->bits);
    if (a.lo >= 0 && b.lo == b.hi)
        return forked_quotient(it, &it->a, (int64_t)b.lo);
    Range range = {a.lo / (a.lo < 0 ? b.lo : b.hi), a.hi / (a.hi < 0 ? b.hi : b.lo)};
    return sum_within(it->prover, range, 1, 0);
}

static Sum remainder_of(Operation *it) {
    Range a, b;
    if (!prepare_division(it, &a, &b))
        return sum_unknown(it->prover, it->bits);
    if (a.lo >= 0 && a.hi < b.lo)
        return it->a;
    if (a.lo >= 0 && b.lo == b.hi)
        return floor_remainder(it->prover, &it->a, (int64_t)b.lo);
    Range range = {a.lo < 0 && it->is_signed ? 1 - b.hi : 0, b.hi - 1};
    range.hi = a.lo < 0 ? range.hi : MIN(range.hi, a.hi);
    return sum_within(it->prover, range, 1, 0);
}

static int64_t grain_of_all(const Sum *sum) {
    uint64_t all = (uint64_t)sum_grain(sum) | (uint64_t)sum->constant;
    return (int64_t)(all & -all);
}

static Sum product(Operation *it) {
    if (!it->a.count)
        return sum_times(it->prover, &it->b, it->a.constant);
    if (!it->b.count)
        return sum_times(it->prover, &it->a, it->b.constant);
    Range a, b;
    it->is_signed = true;
    make_exact(it, &a, &b);
    Wide corners[] = {a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi};
    Range range = {corners[0], corners[0]};
    for (size_t i = 1; i < COUNT_OF(corners); i++)
        range = (Range){MIN(range.lo, corners[i]), MAX(range.hi, corners[i])};
    return sum_within(it->prover, range, grain_of_all(&it->a) * grain_of_all(&it->b), 0);
}

/* PTX takes a shift's amount as unsigned, and one above the width as the width. */
static Range shift_amounts(Operation *it) {
    Sum amount = sum_exact(it->prover, &it->b, 32, false);
    Range range = facts_range(it->prover, &amount);
    return (Range){MAX(MIN(range.lo, it->bits), 0), MAX(MIN(range.hi, it->bits), 0)};
}

static Sum shifted_left(Operation *it) {
    Range by = shift_amounts(it);
    it->b = sum_within(it->prover, (Range){(Wide)1 << by.lo, (Wide)1 << by.hi}, 1, 0);
    return product(it);
}

/* Compilers divide by a constant with its reciprocal, rounded up, and a shift. */
static Sum scaled_down(const Operation *it, const Sum *exact, unsigned shift) {
    const ProofStep *product = &it->prover->proof->steps[it->step->in[0]];
    int64_t scale = INT64_C(1) << shift;
    const Sum *factor = operand_of(it->prover, product, 1);
    if (it->bits == 64 && product->op == PROOF_MUL && product->bits == 64 && !factor->count &&
        factor->constant > 0) {
        const Sum *dividend = operand_of(it->prover, product, 0);
        Range range = word_range(it->prover, dividend);
        int64_t divisor = (scale - 1) / factor->constant + 1;
        Wide excess = (Wide)divisor * factor->constant - scale;
        if (range.lo >= 0 && range.hi * factor->constant <= INT64_MAX && range.hi * excess < scale)
            return forked_quotient(it, dividend, divisor);
    }
    return forked_quotient(it, exact, scale);
}

static Sum shifted_right(Operation *it) {
    Range by = shift_amounts(it);
    Sum exact = sum_exact(it->prover, &it->a, it->bits, it->is_signed);
    bool is_too_large = it->bits == 64 && !it->is_signed && !facts_imply(it->prover, &exact);
    if (by.lo == by.hi && by.lo < 63 && !is_too_large)
        return scaled_down(it, &exact, (unsigned)by.lo);
    Range a = is_too_large ? (Range){0, UINT64_MAX} : word_range(it->prover, &exact);
    Range range = {a.lo >> (a.lo < 0 ? by.lo : by.hi), a.hi >> (a.hi < 0 ? by.hi : by.lo)};
    return sum_within(it->prover, range, 1, 0);
}

/* The bits of its terms, if no two can have one in common; else all. */
static uint64_t ones_of_terms(const Sum *sum) {
    uint64_t ones = (uint64_t)sum->constant;
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        uint64_t own = term->atom->ones * (uint64_t)term->factor;
        if (!is_power_of_two((uint64_t)term->factor) || own & ones)
            return UINT64_MAX;
        ones |= own;
    }
    return ones;
}

/* The bits that may be set. */
static uint64_t ones_of(const Operation *it, const Sum *sum) {
    uint64_t ones = ones_of_terms(sum) & low_bits(it->bits);
    ones &= -(uint64_t)sum_grain(sum) | (uint64_t)sum->constant;
    Range range = facts_range(it->prover, sum);
    return range.lo >= 0 && range.hi <= INT64_MAX ? ones & filled((uint64_t)range.hi) : ones;
}

static void swap_operands(Operation *it) {
    Sum first = it->a;
    it->a = it->b;
    it->b = first;
}

static Sum masked(Operation *it) {
    if (!it->a.count)
        swap_operands(it);
    uint64_t own = ones_of(it, &it->a);
    uint64_t mask = ones_of(it, &it->b);
    uint64_t ones = own & mask;
    if (!ones || !it->a.count)
        return sum_number((int64_t)ones);
    if (!it->b.count && ones == own)
        return it->a;
    int zeros = MIN(__builtin_ctzll(ones), 62);
    bool keeps_the_rest = ones >> zeros == own >> zeros;
    uint64_t field = (mask >> zeros) + 1;
    if (it->b.count || !(keeps_the_rest || (is_power_of_two(field) && field <= INT64_MAX))) {
        Range range = facts_range(it->prover, &it->a);
        return sum_of_bits(it->prover, (Range){0, range.lo < 0 ? ENDLESS : range.hi}, ones);
    }
    Sum high = floor_quotient(it->prover, &it->a, INT64_C(1) << zeros);
    high = keeps_the_rest ? high : floor_remainder(it->prover, &high, (int64_t)field);
    return sum_times(it->prover, &high, INT64_C(1) << zeros);
}

/* `or` and `xor` leave alone the bits above those of their smaller operand. */
static Sum flipped(Operation *it, bool is_xor) {
    if (!it->a.count && !it->b.count)
        return sum_number(is_xor ? it->a.constant ^ it->b.constant
                                 : it->a.constant | it->b.constant);
    uint64_t a = ones_of(it, &it->a);
    uint64_t b = ones_of(it, &it->b);
    if (!(a & b))
        return sum_add(it->prover, &it->a, &it->b, 1);
    if (a < b)
        swap_operands(it);
    if (is_xor && !it->a.count && MAX(a, b) == low_bits(it->bits))
        return sum_add(it->prover, &it->a, &it->b, -1);
    uint64_t low = filled(MIN(a, b));
    if (low >= INT64_MAX)
        return sum_unknown(it->prover, it->bits);
    Sum rest = sum_of_bits(it->prover, (Range){0, ENDLESS}, (a | b) & low);
    Sum high = floor_quotient(it->prover, &it->a, (int64_t)low + 1);
    return sum_add(it->prover, &rest, &high, (int64_t)low + 1);
}

/* By how much `winner` is the greater, or the lesser. */
static bool lead_of(const Sum *winner, const Sum *other, bool is_max, Sum *out) {
    *out = *(is_max ? winner : other);
    return sum_combine(out, is_max ? other : winner, -1);
}

static Sum extreme(Operation *it, bool is_max) {
    Range a, b;
    if (!make_exact(it, &a, &b)) {
        const Range *small = a.lo >= 0 ? &a : &b;
        return is_max || small->lo < 0 ? sum_unknown(it->prover, it->bits)
                                       : sum_within(it->prover, (Range){0, small->hi}, 1, 0);
    }
    if (a.hi <= b.lo || b.hi <= a.lo)
        return (a.hi <= b.lo) == is_max ? it->b : it->a;
    int choice = fork_at(it);
    if (choice > 0)
        swap_operands(it);
    Sum order;
    if (choice >= 0 && lead_of(&it->a, &it->b, is_max, &order)) {
        it->prover->facts = facts_with(it->prover, it->prover->facts, &order);
        return it->a;
    }
    Range range = is_max ? (Range){MAX(a.lo, b.lo), MAX(a.hi, b.hi)}
                         : (Range){MIN(a.lo, b.lo), MIN(a.hi, b.hi)};
    Sum result = sum_within(it->prover, range, MIN(grain_of_all(&it->a), grain_of_all(&it->b)), 0);
    if (it->a.count && lead_of(&result, &it->a, is_max, &order))
        define(it->prover, &result, &order);
    if (it->b.count && lead_of(&result, &it->b, is_max, &order))
        define(it->prover, &result, &order);
    return result;
}

Sum arithmetic_result(Prover *prover, const ProofStep *step) {
    const Sum *a = operand_of(prover, step, 0);
    const Sum *b = operand_of(prover, step, 1);
    if (step->op == PROOF_ADD || step->op == PROOF_SUB)
        return sum_add(prover, a, b, step->op == PROOF_ADD ? 1 : -1);
    Operation it = {prover, step, *a, *b, step->bits, step->is_signed};
    switch (step->op) {
    case PROOF_MUL:
        return product(&it);
    case PROOF_DIV:
        return quotient(&it);
    case PROOF_REM:
        return remainder_of(&it);
    case PROOF_SHL:
        return shifted_left(&it);
    case PROOF_SHR:
        return shifted_right(&it);
    case PROOF_AND:
        return masked(&it);
    case PROOF_OR:
    case PROOF_XOR:
        return flipped(&it, step->op == PROOF_XOR);
    default:
        return extreme(&it, step->op == PROOF_MAX);
    }
}
