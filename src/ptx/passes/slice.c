/* Cuts an outline down to some of its claims, and to the conditions on the way to them. */
#include "ptx/passes/outline.h"

typedef struct {
    uint32_t moves; /* for an inbox its first move, and for a move the next */
    uint32_t place; /* in the slice */
    bool is_kept;
    bool is_skimmed; /* a loop that no claim depends on, or a phi of its head */
} Mark;

typedef struct {
    Routine *routine;
    const ProofStep *steps;
    size_t count;
    Mark *marks;
    VEC(uint32_t) work;
} Slicer;

static void want(Slicer *slicer, uint32_t step) {
    if (!slicer->marks[step].is_kept)
        arena_push(slicer->routine->arena, &slicer->work, step);
    slicer->marks[step].is_kept = true;
}

static void keep(Slicer *slicer, uint32_t first) {
    for (want(slicer, first); slicer->work.count;) {
        uint32_t at = slicer->work.items[--slicer->work.count];
        const ProofStep *step = &slicer->steps[at];
        for (size_t i = 0; i < COUNT_OF(step->in) && !slicer->marks[at].is_skimmed; i++)
            want(slicer, step->in[i]);
        if (step->op == PROOF_INBOX)
            for (uint32_t move = slicer->marks[at].moves; move; move = slicer->marks[move].moves)
                want(slicer, move);
    }
}

static void skim(Slicer *slicer, uint32_t loop) {
    slicer->marks[loop].is_skimmed = true;
    for (uint32_t at = loop + 1; slicer->steps[at].op != PROOF_EDGE; at++)
        slicer->marks[at].is_skimmed = slicer->steps[at].op == PROOF_PHI;
}

static void skim_idle_loops(Slicer *slicer) {
    uint32_t starts[PROOF_DEEPEST_LOOP] = {0};
    unsigned depth = 0;
    uint32_t last_kept = 0;
    for (uint32_t at = 1; at < slicer->count; at++) {
        ProofOp op = slicer->steps[at].op;
        if (op == PROOF_LOOP)
            starts[depth++] = at;
        else if (op == PROOF_REPEAT && depth && last_kept < starts[--depth])
            skim(slicer, starts[depth]);
        else if (slicer->marks[at].is_kept && !proof_is_leaf(op))
            last_kept = at;
    }
}

static unsigned stage_of(ProofOp op) {
    return op == PROOF_TRUE || proof_is_input(op) ? 0 : proof_is_leaf(op) ? 1 : 2;
}

static ProofSteps gather(const Slicer *slicer) {
    uint32_t count = 0;
    for (unsigned stage = 0; stage < 3; stage++)
        for (size_t at = 0; at < slicer->count; at++)
            if (slicer->marks[at].is_kept && stage_of(slicer->steps[at].op) == stage)
                slicer->marks[at].place = count++;
    ProofSteps out = {arena_new(slicer->routine->arena, ProofStep, count), count, count};
    for (size_t at = 0; at < slicer->count; at++) {
        const Mark *mark = &slicer->marks[at];
        ProofStep step = slicer->steps[at];
        for (size_t i = 0; i < COUNT_OF(step.in); i++)
            step.in[i] = slicer->marks[step.in[i]].place;
        if (mark->is_skimmed)
            step = step.op == PROOF_LOOP ? (ProofStep){PROOF_LOOP, .number = 1}
                                         : (ProofStep){PROOF_UNKNOWN, .bits = step.bits};
        if (mark->is_kept)
            out.items[mark->place] = step;
    }
    return out;
}

ProofSteps slice_outline(const Outline *outline, const bool *wanted) {
    Routine *routine = outline->routine;
    Slicer slicer = {routine, outline->steps.items, outline->steps.count,
                     .marks = arena_new(routine->arena, Mark, outline->steps.count)};
    slicer.marks[0].is_kept = true;
    for (uint32_t at = 1; at < slicer.count; at++) {
        if (slicer.steps[at].op == PROOF_MOVE) {
            slicer.marks[at].moves = slicer.marks[slicer.steps[at].in[0]].moves;
            slicer.marks[slicer.steps[at].in[0]].moves = at;
        }
    }
    for (uint32_t at = 1; at < slicer.count; at++)
        if (slicer.steps[at].op == PROOF_CLAIM && wanted[slicer.steps[at].number])
            keep(&slicer, at);
    skim_idle_loops(&slicer);
    for (uint32_t at = 1; at < slicer.count; at++)
        if (slicer.steps[at].op >= PROOF_LOOP && slicer.steps[at].op <= PROOF_EDGE)
            keep(&slicer, at);
    return gather(&slicer);
}
