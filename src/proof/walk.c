/* Follows an outline for all threads at once. A loop is gone through round by round for as long as
 * a counter nears its end; after that one more round, with its phis unknown, stands for all. */
#include "proof/prover.h"

enum { MOST_FORKS = 4, TRIAL_ROUNDS = 2, TRIAL_REACH = 1 << 30, MOST_THREADS = 1024 };

typedef struct {
    uint32_t start;
    const Fact *entry_facts, *round_facts;
    uint64_t gauge, last_gauge;
    unsigned rounds;
    bool is_blurred;
    bool is_left;      /* by some thread */
    bool is_scattered; /* and that was in an earlier round */
} Loop;

typedef struct {
    Prover prover;
    uint32_t at;
    bool is_reached, blurs_phis;
    uint64_t reserve; /* of the budget, for getting to the end */
    Loop loops[PROOF_DEEPEST_LOOP];
    unsigned depth;
} Walk;

static Sum input_value(Walk *walk, const ProofStep *step) {
    Prover *prover = &walk->prover;
    if (prover->proof->knowledge >= (step->op == PROOF_BLOCK_SIZE ? KNOWS_BLOCK : KNOWS_ALL))
        return sum_number(prover->proof->inputs[walk->at]);
    if (step->op == PROOF_BLOCK_SIZE || step->op == PROOF_GRID_SIZE)
        return sum_within(prover,
                          (Range){1, step->op == PROOF_GRID_SIZE ? INT32_MAX : MOST_THREADS}, 1, 0);
    return sum_unknown(prover, step->bits);
}

static Sum pointer_value(Prover *prover, const Sum *address) {
    if (address->count || address->constant < PROOF_LOWEST_POINTER ||
        address->constant >= PROOF_LOWEST_POINTER + PROOF_GRAIN)
        return *address;
    Sum pointer =
        sum_base(prover, (Range){PROOF_LOWEST_POINTER, PROOF_HIGHEST_POINTER}, PROOF_GRAIN);
    pointer.constant = address->constant % PROOF_GRAIN;
    return pointer;
}

static Sum value_of(Walk *walk, const ProofStep *step) {
    Prover *prover = &walk->prover;
    const Sum *a = operand_of(prover, step, 0);
    switch (step->op) {
    case PROOF_NUMBER:
        return sum_number(step->number);
    case PROOF_INDEX:
        return sum_within(prover, (Range){0, facts_box(a).hi - 1}, 1, 0);
    case PROOF_BASE:
        return sum_base(prover, (Range){0, (Wide)1 << step->bits}, step->number);
    case PROOF_POINTER:
        return pointer_value(prover, a);
    case PROOF_PHI:
        return walk->blurs_phis ? sum_unknown(prover, step->bits) : *a;
    case PROOF_UNKNOWN:
        return sum_unknown(prover, step->bits);
    case PROOF_EXTEND:
        return sum_exact(prover, a, step->bits, step->is_signed);
    case PROOF_SELECT:
        return conditions_select(prover, step->in[2], a, operand_of(prover, step, 1));
    default:
        break;
    }
    if (proof_is_input(step->op))
        return input_value(walk, step);
    Sum result = arithmetic_result(prover, step);
    sum_wrap(&result, step->bits);
    return result;
}

static bool is_aligned(const Sum *address, unsigned align) {
    return (((uint64_t)sum_grain(address) | (uint64_t)address->constant) & (align - 1)) == 0;
}

static bool holds(Prover *prover, const ProofStep *claim) {
    const Sum *offset = operand_of(prover, claim, 1);
    if (is_trial(prover) && prover->proof->steps[claim->in[2]].op != PROOF_NUMBER) {
        Range range = facts_range(prover, offset);
        return range.lo > -TRIAL_REACH && range.hi < TRIAL_REACH;
    }
    Sum room = sum_number(-(int64_t)claim->detail);
    return is_aligned(operand_of(prover, claim, 0), claim->align) && facts_imply(prover, offset) &&
           sum_combine(&room, operand_of(prover, claim, 2), 1) && sum_combine(&room, offset, -1) &&
           facts_imply(prover, &room);
}

static void judge(Prover *prover, const ProofStep *claim) {
    bool *doubted = prover->proof->doubted;
    if (doubted && doubted[claim->number])
        return;
    const Fact *before = prover->facts;
    bool is_safe = !conditions_assume(prover, claim->in[3], true) || holds(prover, claim);
    prover->facts = before;
    if (!is_safe && !doubted)
        arena_fail(&prover->arena, "a claim may not hold");
    if (!is_safe)
        doubted[claim->number] = true;
}

static void deliver(Prover *prover, const ProofStep *move, const Slot *block) {
    Sum *inbox = operand_of(prover, move, 0);
    Sum value = proof_is_condition(prover->proof->steps[move->in[1]].op)
                    ? conditions_select(prover, move->in[1], &(Sum){.constant = 1}, &(Sum){0})
                    : *operand_of(prover, move, 1);
    *inbox = block->is_full ? sum_join(prover, inbox, block->facts, &value, prover->facts) : value;
}

static void take_edge(Walk *walk, const ProofStep *edge) {
    Prover *prover = &walk->prover;
    const Fact *before = prover->facts;
    uint64_t gauge = edge->number ? conditions_gauge(prover, edge->in[1]) : 0;
    bool is_taken = conditions_assume(prover, edge->in[1], true);
    for (unsigned i = walk->depth - (unsigned)edge->number; i < walk->depth; i++) {
        walk->loops[i].gauge = walk->loops[i].gauge * 31 + gauge;
        walk->loops[i].is_left |= is_taken;
    }
    if (is_taken) {
        Slot *block = &prover->slots[edge->in[0]];
        const ProofStep *end = prover->proof->steps + prover->proof->count;
        for (const ProofStep *move = edge + 1; move < end && move->op == PROOF_MOVE; move++)
            deliver(prover, move, block);
        block->facts =
            block->is_full ? facts_common(prover, block->facts, prover->facts) : prover->facts;
        block->is_full = true;
    }
    prover->facts = before;
}

static void enter_block(Walk *walk, const ProofStep *step) {
    Slot *inbox = &walk->prover.slots[step->in[0]];
    walk->is_reached = inbox->is_full;
    walk->prover.facts = inbox->facts;
    walk->blurs_phis = step[-1].op == PROOF_LOOP && walk->loops[walk->depth - 1].is_blurred;
    inbox->is_full = false;
}

static void enter_loop(Walk *walk, const ProofStep *step) {
    const Fact *facts = walk->prover.slots[step[1].in[0]].facts;
    walk->loops[walk->depth++] =
        (Loop){walk->at, facts, facts,
               .is_blurred = step->number || walk->prover.proof->budget < walk->reserve};
}

/* The slots hold the last round's values, but some threads have left with others. */
static void forget_loop(Walk *walk, const Loop *loop) {
    Prover *prover = &walk->prover;
    prover_spend(prover, walk->at - loop->start);
    for (uint32_t i = loop->start; i < walk->at; i++) {
        const ProofStep *step = &prover->proof->steps[i];
        if (step->op >= PROOF_PHI)
            prover->slots[i].sum = sum_unknown(prover, step->op == PROOF_EXTEND ? 64 : step->bits);
    }
}

/* Keeps only the last round's facts, so that they do not pile up. */
static const Fact *next_facts(Prover *prover, const Loop *loop, const Fact *newest) {
    const Fact *facts = loop->entry_facts;
    for (; !loop->is_blurred && newest && newest != loop->round_facts; newest = newest->older)
        facts = facts_with(prover, facts, &newest->sum);
    return facts;
}

static void repeat(Walk *walk) {
    Prover *prover = &walk->prover;
    const Proof *proof = prover->proof;
    Loop *loop = &walk->loops[walk->depth - 1];
    Slot *inbox = &prover->slots[proof->steps[loop->start + 1].in[0]];
    bool is_counted = loop->gauge != loop->last_gauge && proof->budget >= walk->reserve;
    bool has_tried = is_trial(prover) && is_counted && ++loop->rounds == TRIAL_ROUNDS;
    if (!inbox->is_full || loop->is_blurred || has_tried) {
        if (loop->is_scattered && !has_tried)
            forget_loop(walk, loop);
        inbox->is_full = false;
        walk->depth--;
        return;
    }
    loop->is_blurred = !is_counted;
    loop->is_scattered |= loop->is_left;
    loop->last_gauge = loop->gauge;
    loop->gauge = 0;
    inbox->facts = loop->round_facts = next_facts(prover, loop, inbox->facts);
    walk->at = loop->start;
}

static void take_step(Walk *walk, const ProofStep *step) {
    if (step->op == PROOF_LOOP)
        enter_loop(walk, step);
    else if (step->op == PROOF_REPEAT)
        repeat(walk);
    else if (step->op == PROOF_BLOCK)
        enter_block(walk, step);
    else if (!walk->is_reached)
        return;
    else if (step->op == PROOF_EDGE)
        take_edge(walk, step);
    else if (step->op == PROOF_CLAIM)
        judge(&walk->prover, step);
    else if (step->op < PROOF_INBOX || step->op >= PROOF_PHI)
        walk->prover.slots[walk->at].sum = value_of(walk, step);
}

static void follow(void *data) {
    Walk *walk = data;
    Prover *prover = &walk->prover;
    prover_spend(prover, prover->proof->count);
    prover->slots = arena_new(&prover->arena, Slot, prover->proof->count);
    for (walk->at = 1; walk->at < prover->proof->count; walk->at++) {
        prover_spend(prover, 1);
        take_step(walk, &prover->proof->steps[walk->at]);
    }
}

/* Raises `forks` to the number of places where it could have forked. */
static bool follow_once(Proof *proof, unsigned most_forks, unsigned choices, unsigned *forks) {
    Walk walk = {{proof, .most_forks = most_forks, .choices = choices},
                 .is_reached = true,
                 .reserve = proof->budget / 4};
    Error cause;
    bool is_done = arena_try(&walk.prover.arena, follow, &walk, &cause);
    arena_free(&walk.prover.arena);
    *forks = MIN(MAX(*forks, walk.prover.forks), MOST_FORKS);
    return is_done;
}

bool proof_follow(Proof *proof) {
    unsigned forks = 0;
    if (follow_once(proof, 0, 0, &forks))
        return true;
    if (proof->doubted || !forks)
        return false;
    for (unsigned choices = 0; choices < 1U << forks; choices++)
        if (!follow_once(proof, MOST_FORKS, choices, &forks))
            return false;
    return true;
}
