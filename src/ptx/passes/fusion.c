/* Keeps floating-point results as they were. ptxas fuses a mul into the additions that use it when
 * none of them names a rounding mode, and every use is such an addition. With two register factors
 * it does so only within a span: code without a branch, a call, a fence or an operation that it
 * expands into one of those. With a constant factor it does so anywhere.
 *
 * Where both operands of an addition are such products it takes the one with fewer uses, or else
 * the first, and from then on fuses the other nowhere. Products with one use are settled first.
 *
 * Guards cut spans and the schedule moves statements. So a product that would have been fused is
 * computed again beside each addition, and one that would not is given a rounding mode. */
#include "ptx/passes/routine.h"

/* How a value is used, through any negations and moves. */
typedef struct {
    uint32_t additions, dead;
    bool in_other_span, in_own_block;
} Uses;

static bool is_unrounded(const PtxStatement *statement) {
    static const char *const modes[] = {".rn", ".rz", ".rm", ".rp"};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (ptx_has(statement, modes[i]))
            return false;
    return ptx_type(statement, 0).is_float;
}

static bool is_addition(const PtxStatement *statement) {
    return (ptx_does(statement, OP_ADD) || ptx_does(statement, OP_SUB)) && is_unrounded(statement);
}

/* An approximate division is a product with a reciprocal. */
static bool is_product(const PtxStatement *statement) {
    return (ptx_does(statement, OP_MUL) || ptx_does(statement, OP_DIV)) && is_unrounded(statement);
}

static bool is_passage(const PtxStatement *statement) {
    return (ptx_does(statement, OP_NEG) || ptx_does(statement, OP_MOV)) &&
           ptx_value(&statement->operands[1]);
}

/* ptxas turns a guard on plain arithmetic into a select, and any other into a branch. */
static bool branches(const PtxStatement *statement) {
    if (!statement->guard)
        return false;
    bool arithmetic = (statement->opcode->flags & OPCODE_PURE) || ptx_does(statement, OP_CARRY);
    return !arithmetic || ptx_has(statement, ".cc");
}

static bool ends_span(const PtxStatement *statement) {
    if (branches(statement))
        return true;
    if (ptx_does(statement, OP_FENCE))
        return !ptx_has(statement, ".proxy");
    if (ptx_does(statement, OP_DIV) || ptx_does(statement, OP_REM))
        return !is_unrounded(statement) && !ptx_has(statement, ".u32");
    if (ptx_does(statement, OP_ROOT))
        return !is_unrounded(statement) ||
               (ptx_type(statement, 0).bits == 64 && !ptx_has(statement, ".ftz"));
    return ptx_does(statement, OP_CALL);
}

static uint32_t *number_spans(const Routine *routine) {
    const PtxFunction *function = routine->function;
    uint32_t *spans = arena_new(routine->arena, uint32_t, function->statements.count);
    uint32_t *at_end = arena_new(routine->arena, uint32_t, function->order.count);
    uint32_t count = 0;
    VEC_EACH (each, &function->order) {
        const PtxBlock *block = *each;
        const PtxBlock *before =
            block->predecessors.count == 1 ? block->predecessors.items[0] : NULL;
        uint32_t span = before && before->successors.count == 1 ? at_end[before->rank] : ++count;
        for (const PtxStatement *statement = block->first; statement < block->end; statement++) {
            span = ends_span(statement) ? ++count : span;
            spans[statement - function->statements.items] = span;
        }
        at_end[block->rank] = span;
    }
    return spans;
}

static bool is_constant(const PtxOperand *operand) {
    const PtxStatement *source;
    while (ptx_does(source = ptx_step_back(ptx_value(operand)), OP_MOV) || ptx_does(source, OP_NEG))
        operand = &source->operands[1];
    if (!ptx_value(operand))
        return operand->kind != OPERAND_LIST && operand->kind != OPERAND_SPECIAL;
    source = ptx_value(operand)->statement;
    int64_t offset;
    const PtxSymbol *from =
        ptx_does(source, OP_LD) ? ptx_fixed_address(&source->operands[1], &offset) : NULL;
    return from && (from->space == PTX_CONST || (from->space == PTX_PARAM && from->parameter >= 0));
}

static ProductPlan plan_for(const Routine *routine, const PtxStatement *product, const Uses *uses) {
    bool in_kernel = routine->function->is_kernel;
    bool constant = false;
    for (unsigned i = 1; i < 3 && ptx_does(product, OP_MUL); i++) {
        const PtxValue *factor = ptx_value(&product->operands[i]);
        bool argument = factor && factor->statement && ptx_parameter_named(factor->statement);
        constant |= is_constant(&product->operands[i]) && (in_kernel || !argument);
    }
    if (constant || !uses->in_other_span)
        return PRODUCT_REPEATED;
    return uses->in_own_block && ptx_does(product, OP_MUL) ? PRODUCT_PINNED : PRODUCT_LEFT;
}

/* ptxas drops it before it looks for products. A register in the signature is read by callers. */
static bool is_dead(const Routine *routine, const PtxStatement *statement, const Uses *uses) {
    const PtxValue *result = statement->operand_count ? ptx_value(statement->operands) : NULL;
    return result && ptx_definition(result) == statement &&
           (statement->opcode->flags & OPCODE_PURE) && uses[result->id].dead == result->uses &&
           result->reg->name_at > routine->function->body;
}

/* Goes backwards, so that all of a value's uses are known when its statement is reached. */
static void plan_statement(Routine *routine, const PtxStatement *statement, const uint32_t *spans,
                           Uses *uses) {
    const PtxStatement *all = routine->function->statements.items;
    const PtxValue *result = statement->operand_count ? ptx_value(statement->operands) : NULL;
    if (is_dead(routine, statement, uses)) {
        PTX_EACH_VALUE (token, statement) {
            uses[token->value->id].dead += !ptx_defines(token);
        }
        return;
    }
    Uses own = {0};
    if (!is_addition(statement)) {
        if (ptx_definition(result) != statement || !result->uses ||
            uses[result->id].additions + uses[result->id].dead != result->uses)
            return;
        own = uses[result->id];
        if (is_product(statement))
            note_of(routine, statement)->product = plan_for(routine, statement, &own);
        if (!is_passage(statement))
            return;
    }
    for (uint32_t i = 1; i < statement->operand_count; i++) {
        const PtxValue *used = ptx_value(&statement->operands[i]);
        if (!ptx_definition(used))
            continue;
        uses[used->id].additions++;
        uses[used->id].in_other_span |=
            own.in_other_span || spans[used->statement - all] != spans[statement - all];
        uses[used->id].in_own_block |= used->block == statement->block;
    }
}

enum { LONGEST_PASSAGE = 8 };

/* The statements from a value back to its product, if that is to be repeated; else none. */
static size_t trace_product(const Routine *routine, const PtxValue *value,
                            const PtxStatement *chain[LONGEST_PASSAGE]) {
    for (size_t length = 0; ptx_definition(value) && length < LONGEST_PASSAGE;
         value = ptx_value(&value->statement->operands[1])) {
        chain[length++] = value->statement;
        if (!is_passage(value->statement))
            return note_of(routine, value->statement)->product == PRODUCT_REPEATED ? length : 0;
    }
    return 0;
}

/* An addition, and the products behind its operands. */
typedef struct {
    Note *note, *products[2];
} Contest;
typedef VEC(Contest) Contests;

static Contest contest_at(const Routine *routine, const PtxStatement *addition) {
    Contest contest = {.note = note_of(routine, addition)};
    for (unsigned i = 0; i < 2; i++) {
        const PtxStatement *chain[LONGEST_PASSAGE];
        size_t length = trace_product(routine, ptx_value(&addition->operands[1 + i]), chain);
        contest.products[i] = length ? note_of(routine, chain[length - 1]) : NULL;
    }
    return contest;
}

static Contests list_contests(const Routine *routine, const Uses *uses) {
    Contests contests = {0};
    VEC_EACH (block, &routine->function->order) {
        for (const PtxStatement *at = (*block)->first; at < (*block)->end; at++)
            if (is_addition(at) && !is_dead(routine, at, uses))
                arena_push(routine->arena, &contests, contest_at(routine, at));
    }
    return contests;
}

static bool has_lone_product(const Contest *contest) {
    return (contest->products[0] && contest->products[0]->additions == 1) ||
           (contest->products[1] && contest->products[1]->additions == 1);
}

/* Between two products with one use each ptxas is left to choose, since their copies are alike. */
static void decide(const Contest *contest) {
    uint32_t uses[2];
    for (unsigned i = 0; i < 2; i++) {
        const Note *product = contest->products[i];
        uses[i] = product && !product->outdone ? product->additions : UINT32_MAX;
    }
    unsigned winner = uses[1] < uses[0];
    for (unsigned i = 0; i < 2; i++) {
        contest->note->fuses[i] = uses[i] == 1 || (i == winner && uses[i] != UINT32_MAX);
        if (contest->products[i] && !contest->note->fuses[i])
            contest->products[i]->outdone = true;
    }
}

static void decide_all(const Routine *routine, const Uses *uses) {
    Contests contests = list_contests(routine, uses);
    VEC_EACH (contest, &contests) {
        for (unsigned i = 0; i < 2; i++) {
            if (!contest->products[i])
                continue;
            contest->products[i]->additions++;
            contest->products[i]->outdone |= contest->products[0] == contest->products[1];
        }
    }
    for (int lone = 1; lone >= 0; lone--) {
        VEC_EACH (contest, &contests) {
            if (has_lone_product(contest) == lone)
                decide(contest);
        }
    }
}

/* To spare registers among probes, ptxas computes a product again beside one of its uses, and then
 * fuses that copy. */
static void pin_the_rest(Routine *routine) {
    VEC_EACH (statement, &routine->function->statements) {
        Note *note = note_of(routine, statement);
        if (ptx_does(statement, OP_MUL) && is_unrounded(statement) && note->product == PRODUCT_LEFT)
            note->product = PRODUCT_PINNED;
    }
}

void fusion_plan(Routine *routine) {
    const PtxFunction *function = routine->function;
    if (routine->pass->module.debug)
        return;
    const uint32_t *spans = number_spans(routine);
    Uses *uses = arena_new(routine->arena, Uses, function->values.count);
    for (size_t i = function->order.count; i-- > 0;) {
        const PtxBlock *block = function->order.items[i];
        for (const PtxStatement *statement = block->end; statement > block->first;)
            if ((--statement)->kind == STATEMENT_INSTRUCTION)
                plan_statement(routine, statement, spans, uses);
    }
    decide_all(routine, uses);
    if (routine->pass->options->probing)
        pin_the_rest(routine);
}

static void rename_operand(const PtxStatement *statement, unsigned nth, Operand name,
                           Operand *names) {
    names[statement->operands[nth].first - statement->first] = name;
}

static void copy_names(Operand *to, const Operand *from, const PtxStatement *statement) {
    memcpy((void *)to, (const void *)from,
           (size_t)(statement->end - statement->first) * sizeof *to);
}

/* `source` is the new name of what a negation or a move reads; NULL for the product itself. */
static void repeat(Routine *routine, const PtxStatement *statement, Operand source) {
    Note *note = note_of(routine, statement);
    Operand *names = emit_names(routine, statement);
    if (source)
        rename_operand(statement, 1, source, names);
    else
        copy_names(names, note->saved, statement);
    note->repeated = emit_register(routine, statement->operands->base->symbol->bits);
    note->epoch = routine->epoch;
    rename_operand(statement, 0, note->repeated, names);
    emit_statement(routine, statement, names);
}

/* A register that holds the value as it was computed in this epoch; NULL if it is no product. */
static Operand fresh_product(Routine *routine, const PtxValue *value) {
    const PtxStatement *chain[LONGEST_PASSAGE];
    size_t length = trace_product(routine, value, chain);
    if (!length || !note_of(routine, chain[length - 1])->saved)
        return NULL;
    Operand name = NULL;
    while (length-- > 0) {
        const Note *note = note_of(routine, chain[length]);
        if (note->epoch != routine->epoch)
            repeat(routine, chain[length], name);
        name = note->repeated;
    }
    return name;
}

const Operand *fusion_names(Routine *routine, const PtxStatement *statement) {
    Note *note = note_of(routine, statement);
    routine->epoch += ends_span(statement);
    note->epoch = 0;
    if (note->product == PRODUCT_LEFT && !note->fuses[0] && !note->fuses[1])
        return NULL;
    Operand *names = emit_names(routine, statement);
    if (note->product == PRODUCT_REPEATED)
        copy_names(names, emit_saved_operands(routine, statement), statement);
    if (note->product == PRODUCT_PINNED || (note->outdone && ptx_does(statement, OP_MUL)))
        names[statement->name - statement->first] = "mul.rn";
    for (unsigned i = 1; i <= 2; i++)
        if (note->fuses[i - 1])
            rename_operand(statement, i, fresh_product(routine, ptx_value(&statement->operands[i])),
                           names);
    return names;
}
