/* Emits the start and the step of every affine value in a loop. ptxas drops those left unused. */
#include "ptx/passes/affine.h"

static const Affine unknown;

static Amount fixed(const Loop *loop, unsigned bits, uint64_t number) {
    int64_t value = bits == 32 ? (int32_t)number : (int64_t)number;
    return (Amount){emit_number(loop->routine, value), true, value};
}

static Amount computed(const Loop *loop, unsigned bits, const char *opcode, Amount a, Amount b) {
    const char *typed = arena_printf(loop->routine->arena, "%s.s%u", opcode, bits);
    return (Amount){.text = emit_value(loop->routine, bits, typed, "%s, %s", a.text, b.text)};
}

static Amount sum(const Loop *loop, unsigned bits, Amount a, Amount b, bool subtract) {
    if (a.fixed && b.fixed)
        return fixed(loop, bits,
                     (uint64_t)a.number + (subtract ? -(uint64_t)b.number : (uint64_t)b.number));
    return computed(loop, bits, subtract ? "sub" : "add", a, b);
}

static Amount product(const Loop *loop, unsigned bits, Amount a, Amount b) {
    if (a.fixed && b.fixed)
        return fixed(loop, bits, (uint64_t)a.number * (uint64_t)b.number);
    return computed(loop, bits, "mul.lo", a, b);
}

static Amount widened(const Loop *loop, Amount amount, bool is_signed) {
    if (amount.fixed)
        return fixed(loop, 64,
                     is_signed ? (uint64_t)(int32_t)amount.number : (uint32_t)amount.number);
    return (Amount){.text = emit_value(loop->routine, 64, is_signed ? "cvt.s64.s32" : "cvt.u64.u32",
                                       "%s", amount.text)};
}

Affine affine_value(Loop *loop, const PtxValue *value) {
    if (value->block == loop->block)
        return loop->values[value->id - loop->first_id];
    return (Affine){emit_name(loop->routine, value->reg), fixed(loop, 64, 0), NULL};
}

Affine affine_operand(Loop *loop, const PtxOperand *operand) {
    if (operand->kind == OPERAND_REGISTER)
        return ptx_value(operand) ? affine_value(loop, ptx_value(operand)) : unknown;
    Span text = ptx_span(operand->first, operand->end);
    bool steady = operand->kind == OPERAND_NUMBER || operand->kind == OPERAND_SYMBOL ||
                  span_starts(text, "%tid") || span_starts(text, "%ntid") ||
                  span_starts(text, "%ctaid") || span_starts(text, "%nctaid");
    return steady ? (Affine){arena_printf(loop->routine->arena, "%.*s", SPAN_ARGS(text)),
                             fixed(loop, 64, 0), NULL}
                  : unknown;
}

/* The value of an operand that does not change. */
static Amount amount_of(Loop *loop, unsigned bits, const PtxOperand *operand) {
    int64_t number;
    if (ptx_constant(operand, &number))
        return fixed(loop, bits, (uint64_t)number);
    return (Amount){.text = affine_operand(loop, operand).start};
}

/* A 32-bit value stays affine in 64 bits only if it does not wrap before the loop ends. */
static bool widen(const Loop *loop, Affine *affine, bool is_signed) {
    Routine *routine = loop->routine;
    if (!loop->last)
        return false;
    affine->step = widened(loop, affine->step, true);
    Amount start = widened(loop, (Amount){.text = affine->start}, is_signed);
    Operand step = emit_value(routine, 32, "cvt.u32.u64", "%s", affine->step.text);
    Operand end =
        emit_value(routine, 64, "mad.wide.s32", "%s, %s, %s", step, loop->last, start.text);
    Amount kept = widened(loop, (Amount){.text = emit_resized(routine, end, 64, 32)}, is_signed);
    affine->wraps = emit_or_if(routine, affine->wraps, "ne", "b64", end, kept.text);
    return true;
}

typedef struct {
    const PtxStatement *statement;
    unsigned bits; /* of the result */
    Affine of[4];  /* by operand */
} Step;

static bool step_of_product(Loop *loop, Step *step, Amount *out) {
    const PtxStatement *statement = step->statement;
    unsigned moving = affine_is_invariant(step->of[1]) ? 2 : 1;
    PtxType type = ptx_type(statement, 0);
    if (!affine_is_invariant(step->of[3 - moving]) || ptx_has(statement, ".hi") || type.bits < 32)
        return false;
    Amount factor = amount_of(loop, type.bits, &statement->operands[3 - moving]);
    if (type.bits < step->bits && !affine_is_invariant(step->of[moving])) {
        if (!widen(loop, &step->of[moving], type.is_signed))
            return false;
    }
    factor = type.bits < step->bits ? widened(loop, factor, type.is_signed) : factor;
    *out = product(loop, step->bits, step->of[moving].step, factor);
    if (ptx_does(statement, OP_MAD))
        *out = sum(loop, step->bits, *out, step->of[3].step, false);
    return true;
}

static bool step_of_conversion(const Loop *loop, Step *step, Amount *out) {
    PtxType to = ptx_type(step->statement, 0);
    PtxType from = ptx_type(step->statement, 1);
    if (from.is_float || to.bits != step->bits ||
        from.bits != step->statement->operands[1].base->symbol->bits ||
        (from.bits < to.bits && !widen(loop, &step->of[1], from.is_signed)))
        return false;
    *out = step->of[1].step;
    if (to.bits < from.bits)
        *out = out->fixed ? fixed(loop, 32, (uint64_t)out->number)
                          : (Amount){.text = emit_resized(loop->routine, out->text, 64, 32)};
    return true;
}

static bool step_of(Loop *loop, Step *step, Amount *out) {
    const PtxStatement *statement = step->statement;
    int64_t shift;
    switch (statement->opcode->operation) {
    case OP_MOV:
    case OP_CVTA:
        *out = step->of[1].step;
        return true;
    case OP_ADD:
    case OP_SUB:
        *out =
            sum(loop, step->bits, step->of[1].step, step->of[2].step, ptx_does(statement, OP_SUB));
        return true;
    case OP_SHL:
        if (!ptx_constant(&statement->operands[2], &shift) || shift < 0 || shift >= step->bits)
            return false;
        *out = product(loop, step->bits, step->of[1].step, fixed(loop, step->bits, 1ULL << shift));
        return true;
    case OP_MUL:
    case OP_MAD:
        return step_of_product(loop, step, out);
    case OP_CVT:
        return step_of_conversion(loop, step, out);
    default:
        return false;
    }
}

/* The statement itself, on the starts of its operands, gives the start of its result. */
static Operand start_of(Loop *loop, const PtxStatement *statement, unsigned bits) {
    Operand *names = emit_names(loop->routine, statement);
    Operand start = emit_register(loop->routine, bits);
    PTX_EACH_VALUE (token, statement) {
        names[token - statement->first] =
            ptx_defines(token) ? start : affine_value(loop, token->value).start;
    }
    emit_statement(loop->routine, statement, names);
    return start;
}

static Affine solve_statement(Loop *loop, const PtxValue *value) {
    Step step = {.statement = ptx_definition(value), .bits = value->reg->bits};
    const PtxStatement *statement = step.statement;
    if (!statement || (step.bits != 32 && step.bits != 64) || ptx_type(statement, 0).is_float ||
        ptx_has(statement, ".sat") || statement->operand_count > COUNT_OF(step.of))
        return unknown;
    if (ptx_does(statement, OP_LD) && ptx_parameter_named(statement))
        return (Affine){start_of(loop, statement, step.bits), fixed(loop, 64, 0), NULL};
    bool moves = false;
    for (uint32_t i = 1; i < statement->operand_count; i++) {
        step.of[i] = affine_operand(loop, &statement->operands[i]);
        if (!step.of[i].start)
            return unknown;
        moves |= !affine_is_invariant(step.of[i]);
    }
    Affine result = {.step = fixed(loop, 64, 0)};
    if (!(statement->opcode->flags & OPCODE_PURE) || (moves && !step_of(loop, &step, &result.step)))
        return unknown;
    result.start = start_of(loop, statement, step.bits);
    for (uint32_t i = 1; i < statement->operand_count; i++)
        result.wraps = emit_either(loop->routine, result.wraps, step.of[i].wraps);
    return result;
}

/* Follows the value for the next iteration back to the phi, adding up what is added on the way. */
static Affine solve_phi(Loop *loop, const PtxValue *phi) {
    unsigned bits = phi->reg->bits;
    size_t edge = ptx_edge(loop->block, loop->block);
    Amount step = fixed(loop, bits, 0);
    for (const PtxValue *at = phi->incoming[edge]; at != phi;) {
        const PtxStatement *statement = ptx_step_back(at);
        bool adds = ptx_does(statement, OP_ADD) || ptx_does(statement, OP_SUB);
        if ((!adds && !ptx_does(statement, OP_MOV)) || at->block != loop->block ||
            ptx_type(statement, 0).is_float || ptx_has(statement, ".sat"))
            return unknown;
        unsigned moving = 1 + (ptx_does(statement, OP_ADD) &&
                               affine_is_invariant(affine_operand(loop, &statement->operands[1])));
        const PtxOperand *added = &statement->operands[3 - moving];
        if (adds && !affine_is_invariant(affine_operand(loop, added)))
            return unknown;
        if (adds)
            step = sum(loop, bits, step, amount_of(loop, bits, added), ptx_does(statement, OP_SUB));
        at = ptx_value(&statement->operands[moving]);
    }
    return (Affine){emit_name(loop->routine, phi->reg), step, NULL};
}

static void sweep(Loop *loop, bool phis) {
    const PtxFunction *function = loop->routine->function;
    for (size_t id = loop->first_id; id < function->values.count; id++) {
        const PtxValue *value = function->values.items[id];
        if (value->block != loop->block)
            return;
        Affine *affine = &loop->values[id - loop->first_id];
        if (affine->start || (value->reg->bits != 32 && value->reg->bits != 64) ||
            value->reg->is_vector)
            continue;
        *affine = !value->incoming ? solve_statement(loop, value)
                  : phis           ? solve_phi(loop, value)
                                   : unknown;
    }
}

Loop affine_begin(Routine *routine, const PtxBlock *block) {
    const PtxFunction *function = routine->function;
    Loop loop = {routine, block, .first_id = block->phis.items[0]->id};
    size_t end = loop.first_id;
    while (end < function->values.count && function->values.items[end]->block == block)
        end++;
    loop.values = arena_new(routine->arena, Affine, end - loop.first_id);
    sweep(&loop, false);
    sweep(&loop, true);
    return loop;
}

void affine_finish(Loop *loop) {
    sweep(loop, false);
}
