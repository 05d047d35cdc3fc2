/* Bounds of a sum under linear facts. Taking a multiple of a fact from a sum can only lower it, so
 * any bound of what is left holds; a short search looks for the multiples that cancel atoms. */
#include "proof/prover.h"

enum { RANGE_DEPTH = 2, PROOF_DEPTH = 4, MOST_TRIES = 128, FACT_COST = 4 };

Range facts_box(const Sum *sum) {
    Range range = {sum->constant, sum->constant};
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        Wide a = (Wide)term->factor * term->atom->lo;
        Wide b = (Wide)term->factor * term->atom->hi;
        if (MIN(a, b) < -ENDLESS / 256 || MAX(a, b) > ENDLESS / 256)
            return (Range){-ENDLESS, ENDLESS};
        range.lo += MIN(a, b);
        range.hi += MAX(a, b);
    }
    return range;
}

static uint64_t magnitude(int64_t number) {
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static uint64_t gcd(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static uint64_t marks_of(const Sum *sum) {
    uint64_t marks = 0;
    for (unsigned i = 0; i < sum->count; i++)
        marks |= sum->terms[i].atom->mark;
    return marks;
}

/* A sum that is >= 0 for the same integers, with the smallest factors. */
static Sum reduced(const Sum *sum) {
    uint64_t divisor = 0;
    for (unsigned i = 0; i < sum->count; i++)
        divisor = gcd(magnitude(sum->terms[i].factor), divisor);
    Sum result = *sum;
    if (divisor < 2 || divisor > INT64_MAX)
        return result;
    result.constant = (int64_t)floor_div(sum->constant, divisor);
    for (unsigned i = 0; i < sum->count; i++)
        result.terms[i].factor /= (int64_t)divisor;
    return result;
}

/* A sum that is at most `scale` times the one in question. */
typedef struct Lead {
    Sum sum;
    int64_t scale;
    const Fact *by; /* the last fact that went into it */
    unsigned depth;
} Lead;

typedef struct {
    Prover *prover;
    Wide best, goal;
    Lead *leads;
    unsigned count;
} Search;

static void cancel(Search *search, const Lead *lead, const Fact *fact, int64_t own, int64_t other) {
    int64_t divisor = (int64_t)gcd(magnitude(own), magnitude(other));
    if (own == INT64_MIN || other == INT64_MIN || !divisor || search->count == MOST_TRIES)
        return;
    int64_t scale = (int64_t)magnitude(other) / divisor;
    Lead *next = &search->leads[search->count];
    next->sum.constant = next->sum.count = 0;
    next->by = fact;
    next->depth = lead->depth - 1;
    prover_spend(search->prover, 1);
    if (__builtin_mul_overflow(lead->scale, scale, &next->scale) ||
        !sum_combine(&next->sum, &lead->sum, scale) ||
        !sum_combine(&next->sum, &fact->sum, -(int64_t)magnitude(own) / divisor))
        return;
    Wide lowest = facts_box(&next->sum).lo;
    if (lowest != -ENDLESS)
        search->best = MAX(search->best, -floor_div(-lowest, next->scale));
    search->count += next->depth && next->sum.count;
}

static void try_fact(Search *search, const Lead *lead, const Fact *fact) {
    Wide tried[2] = {0, 1}; /* the last ratio; a fact's atoms mostly give the same */
    for (const Term *own = lead->sum.terms; own < lead->sum.terms + lead->sum.count; own++) {
        for (const Term *other = fact->sum.terms; other < fact->sum.terms + fact->sum.count;
             other++) {
            if (own->atom != other->atom || (own->factor < 0) != (other->factor < 0) ||
                tried[0] * other->factor == tried[1] * own->factor)
                continue;
            tried[0] = own->factor;
            tried[1] = other->factor;
            cancel(search, lead, fact, own->factor, other->factor);
        }
    }
}

static void try_facts(Search *search, const Lead *lead, const Fact *facts) {
    uint64_t marks = marks_of(&lead->sum);
    prover_spend(search->prover, facts ? facts->depth / 16 : 0);
    for (const Fact *fact = facts; fact && search->best < search->goal; fact = fact->older)
        if (fact->marks & marks && fact != lead->by)
            try_fact(search, lead, fact);
}

/* A lower bound of `sign` times the sum. It stops at one that is as high as `goal`. */
static Wide lowest(Prover *prover, const Sum *sum, int sign, Wide goal, unsigned depth) {
    Range box = facts_box(sum);
    Search search = {prover, sign > 0 ? box.lo : -box.hi, goal, prover->leads, 1};
    if (search.best >= goal || !sum->count)
        return search.best;
    if (!search.leads)
        search.leads = prover->leads = arena_new(&prover->arena, Lead, MOST_TRIES);
    search.leads[0] = (Lead){.scale = 1, .depth = depth};
    if (!sum_combine(&search.leads->sum, sum, sign))
        return search.best;
    for (const Lead *lead = search.leads; lead < search.leads + search.count && search.best < goal;
         lead++) {
        try_facts(&search, lead, prover->facts);
        for (unsigned i = 0; i < lead->sum.count; i++)
            try_facts(&search, lead, lead->sum.terms[i].atom->definition);
    }
    return search.best;
}

Range facts_range(Prover *prover, const Sum *sum) {
    return (Range){lowest(prover, sum, 1, ENDLESS, RANGE_DEPTH),
                   -lowest(prover, sum, -1, ENDLESS, RANGE_DEPTH)};
}

bool facts_imply(Prover *prover, const Sum *sum) {
    if (facts_box(sum).lo >= 0)
        return true;
    Sum goal = reduced(sum);
    return lowest(prover, &goal, 1, 0, PROOF_DEPTH) >= 0;
}

const Fact *facts_with(Prover *prover, const Fact *older, const Sum *sum) {
    prover_spend(prover, FACT_COST);
    Fact *fact = arena_new(&prover->arena, Fact, 1);
    *fact = (Fact){older, older ? older->depth + 1 : 1, marks_of(sum), reduced(sum)};
    return fact;
}

/* A bound that falls between two tiles says nothing of the place in a tile. Without those terms it
 * rounds to whole tiles, and so holds for a mask's neighbours too. */
static Sum in_tiles(const Sum *sum) {
    for (const Term *least = sum->terms; least < sum->terms + sum->count; least++) {
        Sum tiles = {0};
        Sum rest = sum_number(sum->constant);
        uint64_t size = 0;
        for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
            bool is_large = magnitude(term->factor) >= magnitude(least->factor);
            Sum *part = is_large ? &tiles : &rest;
            part->terms[part->count++] = *term;
            size = is_large ? gcd(magnitude(term->factor), size) : size;
        }
        Range range = facts_box(&rest);
        tiles.constant = (int64_t)range.lo;
        if (rest.count && size && tiles.constant == range.lo &&
            floor_div(range.lo, size) == floor_div(range.hi, size))
            return tiles;
    }
    return *sum;
}

bool facts_add(Prover *prover, const Sum *sum) {
    if (facts_box(sum).lo >= 0)
        return true;
    if (lowest(prover, sum, -1, 1, RANGE_DEPTH) > 0)
        return is_trial(prover);
    Sum rounded = in_tiles(sum);
    prover->facts = facts_with(prover, prover->facts, &rounded);
    /* What is learnt of an atom says something of its operands too. */
    for (unsigned i = 0; i < sum->count; i++)
        for (const Fact *tie = sum->terms[i].atom->definition; tie; tie = tie->older)
            prover->facts = facts_with(prover, prover->facts, &tie->sum);
    return true;
}

const Fact *facts_common(Prover *prover, const Fact *a, const Fact *b) {
    while (a && b && a != b) {
        prover_spend(prover, 1);
        if (a->depth > b->depth)
            a = a->older;
        else
            b = b->older;
    }
    return a == b ? a : NULL;
}
