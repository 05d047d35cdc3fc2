/* Sums of atoms, and the step from a register's bits to the integer that it means. */
#include "proof/prover.h"

enum { LARGEST_GRAIN = 1 << 30 };

int64_t sum_grain(const Sum *sum) {
    uint64_t all = LARGEST_GRAIN;
    for (unsigned i = 0; i < sum->count; i++)
        all |= (uint64_t)sum->terms[i].factor;
    return (int64_t)(all & -all);
}

static Sum new_sum(Prover *prover, Range range, int64_t grain, int64_t rest, Atom model) {
    if (range.lo < INT64_MIN || range.hi > INT64_MAX)
        range = (Range){INT64_MIN, INT64_MAX};
    rest &= grain - 1;
    model.lo = (int64_t)-floor_div(rest - range.lo, grain);
    model.hi = (int64_t)floor_div(range.hi - rest, grain);
    if (model.lo >= model.hi) /* if it is greater, no thread gets here */
        return sum_number((int64_t)((uint64_t)model.lo * (uint64_t)grain + (uint64_t)rest));
    model.ones = model.lo < 0 ? UINT64_MAX : filled((uint64_t)model.hi) & model.ones;
    model.mark = UINT64_C(1) << prover->atoms++ % 64;
    Atom *atom = arena_new(&prover->arena, Atom, 1);
    *atom = model;
    return (Sum){rest, 1, {{atom, grain}}};
}

Sum sum_within(Prover *prover, Range range, int64_t grain, int64_t rest) {
    return new_sum(prover, range, grain, rest, (Atom){.ones = UINT64_MAX});
}

Sum sum_of_bits(Prover *prover, Range range, uint64_t ones) {
    int zeros = __builtin_ctzll(ones | LARGEST_GRAIN);
    range.hi = MIN(range.hi, (Wide)ones);
    return new_sum(prover, range, INT64_C(1) << zeros, 0, (Atom){.ones = ones >> zeros});
}

static Range type_range(unsigned bits, bool is_signed) {
    Wide half = (Wide)1 << (bits - 1);
    return is_signed ? (Range){-half, half - 1} : (Range){0, MIN(2 * half - 1, (Wide)INT64_MAX)};
}

Sum sum_unknown(Prover *prover, unsigned bits) {
    return sum_within(prover, type_range(bits, bits > 1), 1, 0);
}

Sum sum_base(Prover *prover, Range range, int64_t grain) {
    return new_sum(prover, range, grain, 0, (Atom){.ones = UINT64_MAX, .is_base = true});
}

static void drop_zeros(Sum *sum) {
    unsigned kept = 0;
    for (unsigned i = 0; i < sum->count; i++)
        if (sum->terms[i].factor)
            sum->terms[kept++] = sum->terms[i];
    sum->count = kept;
}

static bool accumulate(int64_t *total, int64_t a, int64_t b) {
    Wide exact = *total + (Wide)a * b;
    *total = (int64_t)exact;
    return *total == exact;
}

typedef enum { MERGED, WRAPPED, TOO_LONG } Merge;

static Merge merge(Sum *a, const Sum *b, int64_t factor) {
    bool is_exact = accumulate(&a->constant, b->constant, factor);
    for (const Term *term = b->terms; term < b->terms + b->count; term++) {
        unsigned at = 0;
        while (at < a->count && a->terms[at].atom != term->atom)
            at++;
        if (at == MOST_TERMS)
            return TOO_LONG;
        if (at == a->count)
            a->terms[a->count++] = (Term){term->atom, 0};
        is_exact &= accumulate(&a->terms[at].factor, term->factor, factor);
    }
    drop_zeros(a);
    return is_exact ? MERGED : WRAPPED;
}

bool sum_combine(Sum *a, const Sum *b, int64_t factor) {
    return merge(a, b, factor) == MERGED;
}

/* One atom in place of all that are no bases, which must still cancel. */
static Sum shortened(Prover *prover, const Sum *sum) {
    Sum bases = {0};
    Sum rest = sum_number(sum->constant);
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        Sum *part = term->atom->is_base ? &bases : &rest;
        part->terms[part->count++] = *term;
    }
    rest = sum_within(prover, facts_range(prover, &rest), sum_grain(&rest), rest.constant);
    return merge(&bases, &rest, 1) == TOO_LONG ? *sum : bases;
}

Sum sum_add(Prover *prover, const Sum *a, const Sum *b, int64_t factor) {
    Sum total = *a;
    if (merge(&total, b, factor) != TOO_LONG)
        return total;
    total = shortened(prover, a);
    Sum other = shortened(prover, b);
    return merge(&total, &other, factor) == TOO_LONG ? sum_unknown(prover, 64) : total;
}

Sum sum_times(Prover *prover, const Sum *sum, int64_t factor) {
    return sum_add(prover, &(Sum){0}, sum, factor);
}

static int64_t wrapped(int64_t number, unsigned bits) {
    return (int64_t)((uint64_t)number << (64 - bits)) >> (64 - bits);
}

void sum_wrap(Sum *sum, unsigned bits) {
    sum->constant = wrapped(sum->constant, bits);
    for (unsigned i = 0; i < sum->count; i++)
        sum->terms[i].factor = wrapped(sum->terms[i].factor, bits);
    drop_zeros(sum);
}

/* Adds the multiple of 2^bits that takes all of `range` into `type`, if there is one. */
static bool shift_into(Sum *sum, Range range, Range type, unsigned bits) {
    Wide shift = -((range.lo - type.lo) >> bits) * ((Wide)1 << bits);
    Wide constant = sum->constant + shift;
    if (range.lo == -ENDLESS || range.hi + shift > type.hi || constant != (int64_t)constant)
        return false;
    sum->constant = (int64_t)constant;
    return true;
}

bool sum_try_exact(Prover *prover, Sum *sum, unsigned bits, bool is_signed) {
    Range type = type_range(bits, is_signed);
    sum_wrap(sum, bits);
    return shift_into(sum, facts_box(sum), type, bits) ||
           shift_into(sum, facts_range(prover, sum), type, bits);
}

Sum sum_exact(Prover *prover, const Sum *sum, unsigned bits, bool is_signed) {
    Sum exact = *sum;
    is_signed |= bits == 64;
    if (sum_try_exact(prover, &exact, bits, is_signed))
        return exact;
    return sum_within(prover, type_range(bits, is_signed), sum_grain(&exact), exact.constant);
}

static bool has_term(const Sum *sum, const Term *term) {
    for (unsigned i = 0; i < sum->count; i++)
        if (sum->terms[i].atom == term->atom)
            return sum->terms[i].factor == term->factor;
    return false;
}

/* Takes away the terms that `other` has too, and returns them. */
static Sum take_common(Sum *sum, const Sum *other) {
    Sum common = {0};
    for (Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        if (has_term(other, term)) {
            common.terms[common.count++] = *term;
            term->factor = 0;
        }
    }
    drop_zeros(sum);
    return common;
}

static Range range_with(Prover *prover, const Sum *sum, const Fact *facts) {
    const Fact *own = prover->facts;
    prover->facts = facts;
    Range range = facts_range(prover, sum);
    prover->facts = own;
    return range;
}

Sum sum_join(Prover *prover, const Sum *a, const Fact *a_facts, const Sum *b, const Fact *b_facts) {
    Sum a_rest = *a;
    Sum b_rest = *b;
    Sum common = take_common(&a_rest, b);
    take_common(&b_rest, a);
    if (!a_rest.count && !b_rest.count && a->constant == b->constant)
        return *a;
    Range first = range_with(prover, &a_rest, a_facts);
    Range second = range_with(prover, &b_rest, b_facts);
    uint64_t all = (uint64_t)(sum_grain(&a_rest) | sum_grain(&b_rest)) |
                   ((uint64_t)a->constant - (uint64_t)b->constant);
    Sum rest = sum_within(prover, (Range){MIN(first.lo, second.lo), MAX(first.hi, second.hi)},
                          (int64_t)(all & -all), a->constant);
    /* Not sum_add, which could rely on the facts of one side. */
    return merge(&common, &rest, 1) == TOO_LONG ? sum_unknown(prover, 64) : common;
}
