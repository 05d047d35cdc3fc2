/* Checks the whole range of a one-block loop before it starts, so that it can run without guards.
 */
#include "ptx/passes/affine.h"

static const PtxStatement *jump_back(const PtxBlock *block) {
    for (const PtxStatement *jump = block->tail; jump < block->end; jump++)
        if (ptx_does(jump, OP_BRA) && jump->operands->first->symbol->at->block == block)
            return jump;
    return NULL;
}

/* Threads may part between the two copies, so there can be no barrier. Loops marked "nounroll" are
 * mostly the few iterations left over from an unrolled one. */
static bool is_candidate(const Routine *routine, const PtxBlock *block) {
    if (routine->pass->module.debug || routine->pass->options->no_shortcuts || !block->phis.count ||
        !jump_back(block) || !block->tail->guard || block->successors.count != 2)
        return false;
    for (const PtxStatement *at = block->first; at < block->tail; at++)
        if (blocks_is_boundary(routine, at) ||
            (at->kind == STATEMENT_PRAGMA && ptx_is(at->first + 1, "\"nounroll\"")))
            return false;
    for (uint32_t scope = block->first->scope; scope > 1;
         scope = routine->function->scopes.items[scope].parent)
        if (routine->function->scopes.items[scope].declares)
            return false;
    return true;
}

typedef struct {
    const PtxStatement *test;
    bool goes_on_if; /* the test's result */
    unsigned moving; /* the operand that counts */
    unsigned bits;
    Affine counter, limit;
} Exit;

static bool find_exit(Loop *loop, Exit *out) {
    const PtxStatement *branch = loop->block->tail;
    const PtxStatement *test = ptx_definition(branch->guard->value);
    if (!test || !ptx_is(test->name, "setp") || test->operand_count != 3 ||
        test->block != loop->block || ptx_type(test, 0).is_float || ptx_type(test, 0).bits < 32)
        return false;
    unsigned moving = 1 + affine_is_invariant(affine_operand(loop, &test->operands[1]));
    *out = (Exit){test,
                  (jump_back(loop->block) == branch) != branch->guard_negated,
                  moving,
                  ptx_type(test, 0).bits,
                  affine_operand(loop, &test->operands[moving]),
                  affine_operand(loop, &test->operands[3 - moving])};
    int64_t step = out->counter.step.number;
    return out->counter.start && out->counter.step.fixed && step && step > INT32_MIN &&
           step <= INT32_MAX && affine_is_invariant(out->limit);
}

/* Whether the loop goes on when the counter equals the limit. */
static bool includes_limit(const Exit *exit) {
    static const char *const true_when_equal[] = {".eq", ".le", ".ge", ".ls", ".hs"};
    bool result = false;
    for (size_t i = 0; i < COUNT_OF(true_when_equal); i++)
        result |= ptx_has(exit->test, true_when_equal[i]);
    return result == exit->goes_on_if;
}

static Operand typed(Routine *routine, const Exit *exit, const char *opcode, Operand a, Operand b) {
    return emit_value(routine, exit->bits, arena_printf(routine->arena, "%s%u", opcode, exit->bits),
                      "%s, %s", a, b);
}

static Operand guess_last(Routine *routine, const Exit *exit) {
    int64_t step = exit->counter.step.number;
    Operand distance = step > 0
                           ? typed(routine, exit, "sub.s", exit->limit.start, exit->counter.start)
                           : typed(routine, exit, "sub.s", exit->counter.start, exit->limit.start);
    distance = emit_plus(routine, exit->bits, distance, llabs(step) - 1 + includes_limit(exit));
    distance = emit_resized(routine, typed(routine, exit, "max.s", distance, "0"), exit->bits, 32);
    distance = emit_value(routine, 32, "and.b32", "%s, %d", distance, INT32_MAX);
    if (__builtin_popcountll((uint64_t)llabs(step)) == 1)
        return emit_value(routine, 32, "shr.u32", "%s, %d", distance,
                          __builtin_ctzll((uint64_t)step));
    return emit_value(routine, 32, "div.u32", "%s, %lld", distance, llabs(step));
}

/* Whatever wraps or is signed in the guess, the loop's own test says whether it ends there. */
static Operand goes_past(Loop *loop, const Exit *exit) {
    Routine *routine = loop->routine;
    const PtxStatement *test = exit->test;
    Operand end =
        emit_value(routine, exit->bits, exit->bits == 64 ? "mad.wide.s32" : "mad.lo.s32",
                   "%s, %s, %s", loop->last, exit->counter.step.text, exit->counter.start);
    Operand result = emit_register(routine, 1);
    Operand *names = emit_names(routine, test);
    names[test->operands[0].first - test->first] = result;
    names[test->operands[exit->moving].first - test->first] = end;
    if (test->operands[3 - exit->moving].kind == OPERAND_REGISTER)
        names[test->operands[3 - exit->moving].first - test->first] = exit->limit.start;
    emit_statement(routine, test, names);
    return exit->goes_on_if ? result : emit_value(routine, 1, "not.pred", "%s", result);
}

static bool made_in(const PtxOrigin *origin, const PtxBlock *block) {
    return origin->value && origin->value->block == block;
}

static bool can_hoist(Loop *loop, const Check *check) {
    const PtxOrigin *origin = check->origin;
    if (check->is_proven || !check->base || check->statement->guard || check->access.amount ||
        !affine_value(loop, check->base).start)
        return false;
    if (!origin)
        return check->access.space == PTX_SHARED;
    if (origin->kind == ORIGIN_CHOICE)
        return !made_in(origin->parts[0], loop->block) && !made_in(origin->parts[1], loop->block);
    return !made_in(origin, loop->block);
}

/* Fails unless a 64-bit number fits in 32 bits, which it returns. */
static Operand narrowed(Routine *routine, Guard *guard, Operand wide) {
    Operand narrow = emit_resized(routine, wide, 64, 32);
    guard->fails = emit_or_if(routine, guard->fails, "ne", "b64",
                              emit_value(routine, 64, "cvt.s64.s32", "%s", narrow), wide);
    return narrow;
}

/* With both ends in range, and no wrap between them, so is everything else. */
static void guard_ends(Loop *loop, Guard *guard, const Group *group) {
    Routine *routine = loop->routine;
    unsigned bits = group->check->base->reg->bits;
    Affine base = affine_value(loop, group->check->base);
    guard->fails = emit_either(routine, guard->fails, base.wraps);
    guard_range(routine, guard, group, base.start);
    guard_alignment(routine, guard, group, base.start, group->aligned_offset);
    if (affine_is_invariant(base))
        return;
    Operand step =
        emit_value(routine, bits, bits == 64 ? "mov.b64" : "mov.b32", "%s", base.step.text);
    guard_alignment(routine, guard, group, step, 0);
    Operand travel = emit_value(routine, 64, "mul.wide.s32", "%s, %s",
                                bits == 64 ? narrowed(routine, guard, step) : step, loop->last);
    if (bits == 32 || guard_is_narrow(group))
        narrowed(routine, guard, travel);
    guard_range(routine, guard, group,
                emit_value(routine, bits, bits == 64 ? "add.s64" : "add.s32", "%s, %s", base.start,
                           emit_resized(routine, travel, 64, bits)));
}

static Operand check_ranges(Routine *routine, const PtxBlock *block) {
    Loop loop = affine_begin(routine, block);
    Exit exit;
    if (!find_exit(&loop, &exit))
        return NULL;
    loop.last = guess_last(routine, &exit);
    affine_finish(&loop);
    Groups groups = {0};
    for (const PtxStatement *statement = block->first; statement < block->tail; statement++) {
        const Note *note = note_of(routine, statement);
        for (unsigned i = 0; i < note->check_count; i++) {
            note->checks[i].hoisted = can_hoist(&loop, &note->checks[i]);
            if (note->checks[i].hoisted)
                guard_add(routine, &groups, &note->checks[i]);
        }
    }
    Guard guard = {.fails = goes_past(&loop, &exit)};
    VEC_EACH (group, &groups) {
        guard_ends(&loop, &guard, group);
    }
    return groups.count ? guard_finish(routine, &guard) : NULL;
}

Operand loops_check(Routine *routine, const PtxBlock *block) {
    if (!is_candidate(routine, block))
        return NULL;
    size_t before = emit_text(routine)->size;
    Operand fails = check_ranges(routine, block);
    if (!fails)
        emit_text(routine)->size = before;
    return fails;
}
