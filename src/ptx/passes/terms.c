/* Writes integer instructions as the prover's steps. What it does not know is PROOF_UNKNOWN. */
#include "ptx/passes/outline.h"

enum { SHARED_ADDRESS_BITS = 30, ADDRESS_BITS = 57 };

static const PtxType word = {.bits = 64};

uint32_t terms_add(Outline *outline, ProofStep step) {
    spend(outline->routine, PTX_VISIT);
    arena_push(outline->routine->arena, &outline->steps, step);
    return (uint32_t)outline->steps.count - 1;
}

/* A leaf is made once, since two would stand for numbers that may differ. */
static uint32_t leaf(Outline *outline, uint32_t *known, ProofStep step) {
    return *known = *known ? *known : terms_add(outline, step);
}

uint32_t terms_number(Outline *outline, int64_t number) {
    return terms_add(outline, (ProofStep){PROOF_NUMBER, .number = number});
}

static uint32_t unknown(Outline *outline, unsigned bits) {
    return terms_add(outline, (ProofStep){PROOF_UNKNOWN, .bits = (uint8_t)MAX(MIN(bits, 64), 1)});
}

uint32_t terms_apply(Outline *outline, ProofOp op, PtxType type, uint32_t a, uint32_t b) {
    return terms_add(outline, (ProofStep){op, (uint8_t)type.bits, type.is_signed, .in = {a, b}});
}

uint32_t terms_not(Outline *outline, uint32_t condition) {
    return terms_apply(outline, PROOF_NOT, word, condition, 0);
}

uint32_t terms_both(Outline *outline, uint32_t a, uint32_t b) {
    return a && b ? terms_apply(outline, PROOF_BOTH, word, a, b) : a + b;
}

static uint32_t either(Outline *outline, uint32_t a, uint32_t b) {
    a = terms_not(outline, a);
    return terms_not(outline, terms_both(outline, a, terms_not(outline, b)));
}

static uint32_t extended(Outline *outline, uint32_t step, PtxType type) {
    return type.bits < 64 ? terms_apply(outline, PROOF_EXTEND, type, step, 0) : step;
}

uint32_t terms_value(Outline *outline, const PtxValue *value, unsigned bits) {
    uint32_t step = value ? outline->values[value->id] : 0;
    /* Wrong types are for ptxas to refuse, but a condition must not pass for a number. */
    bool fits = step && (value->reg->bits == 1) == (bits == 1) && value->reg->bits >= bits;
    return fits ? step : unknown(outline, bits);
}

uint32_t terms_guard(Outline *outline, const PtxStatement *statement) {
    uint32_t guard = statement->guard ? terms_value(outline, statement->guard->value, 1) : 0;
    return statement->guard_negated ? terms_not(outline, guard) : guard;
}

uint32_t terms_variable(Outline *outline, const PtxSymbol *variable) {
    spend(outline->routine, outline->bases.count);
    VEC_EACH (known, &outline->bases) {
        if (known->variable == variable)
            return known->step;
    }
    uint64_t grain = variable->align | PROOF_GRAIN << 5;
    uint32_t step = terms_add(
        outline,
        (ProofStep){PROOF_BASE, variable->space == PTX_SHARED ? SHARED_ADDRESS_BITS : ADDRESS_BITS,
                    .number = variable->align ? (int64_t)(grain & -grain) : 1});
    arena_push(outline->routine->arena, &outline->bases, (struct OutlineBase){variable, step});
    return step;
}

uint32_t terms_window(Outline *outline, PtxSpace space) {
    if (space == PTX_GLOBAL)
        return terms_number(outline, 0);
    return leaf(outline, &outline->windows[space],
                (ProofStep){PROOF_BASE, ADDRESS_BITS, .number = PROOF_GRAIN});
}

uint32_t terms_shared_size(Outline *outline) {
    return leaf(outline, &outline->sizes[OUTLINE_SIZES - 1],
                (ProofStep){PROOF_SHARED_SIZE, .bits = 32});
}

void terms_slot(Outline *outline, unsigned slot) {
    if (outline->addresses[slot])
        return;
    uint32_t address = terms_add(outline, (ProofStep){PROOF_ADDRESS, 64, .detail = slot});
    uint32_t before = terms_add(outline, (ProofStep){PROOF_BEFORE, 64, .detail = slot});
    outline->lengths[slot] = terms_add(outline, (ProofStep){PROOF_LENGTH, 64, .detail = slot});
    outline->addresses[slot] = terms_apply(outline, PROOF_POINTER, word, address, 0);
    outline->befores[slot] = before;
}

static uint32_t special(Outline *outline, const PtxOperand *operand, unsigned bits) {
    static const char *const names[] = {"%ntid", "%nctaid", "%tid", "%ctaid"};
    static const char *const axes[] = {".x", ".y", ".z"};
    if (ptx_is(operand->first, "%laneid"))
        return terms_apply(outline, PROOF_INDEX, word, terms_number(outline, 32), 0);
    if (ptx_is(operand->first, "%dynamic_smem_size"))
        return terms_shared_size(outline);
    for (unsigned i = 0; i < COUNT_OF(names) * 3 && operand->end == operand->first + 2; i++) {
        if (!ptx_is(operand->first, names[i / 3]) || !ptx_is(operand->first + 1, axes[i % 3]))
            continue;
        uint32_t size =
            leaf(outline, &outline->sizes[i % 6],
                 (ProofStep){i % 6 < 3 ? PROOF_BLOCK_SIZE : PROOF_GRID_SIZE, 32, .number = i % 3});
        return i < 6 ? size
                     : leaf(outline, &outline->indices[i % 6],
                            (ProofStep){PROOF_INDEX, .in = {size}});
    }
    return unknown(outline, bits);
}

uint32_t terms_operand(Outline *outline, const PtxOperand *operand, unsigned bits) {
    if (operand->kind == OPERAND_REGISTER)
        return terms_value(outline, ptx_value(operand), bits);
    if (operand->kind == OPERAND_NUMBER)
        return terms_number(outline, bits == 1 ? operand->offset != 0 : operand->offset);
    if (bits == 1)
        return unknown(outline, bits);
    if (operand->kind == OPERAND_SPECIAL)
        return special(outline, operand, bits);
    const PtxSymbol *named = operand->base ? operand->base->symbol : NULL;
    bool is_variable = named && named->kind == SYMBOL_VARIABLE && named->space < PTX_PARAM;
    if ((operand->kind != OPERAND_ADDRESS && operand->kind != OPERAND_SYMBOL) ||
        !(is_variable || ptx_value(operand)))
        return unknown(outline, bits);
    uint32_t base = is_variable ? terms_variable(outline, named)
                                : terms_value(outline, ptx_value(operand), bits);
    return operand->offset ? terms_apply(outline, PROOF_ADD, (PtxType){.bits = bits}, base,
                                         terms_number(outline, operand->offset))
                           : base;
}

/* An instruction whose first type is an integer or a predicate. */
typedef struct {
    Outline *outline;
    const PtxStatement *statement;
    PtxType type;
} Source;

static uint32_t nth(const Source *it, unsigned place, unsigned bits) {
    return place < it->statement->operand_count
               ? terms_operand(it->outline, &it->statement->operands[place], bits)
               : unknown(it->outline, bits);
}

static bool is_number(const Outline *outline, uint32_t step, int64_t number) {
    const ProofStep *source = &outline->steps.items[step];
    return source->op == PROOF_NUMBER && source->number == number;
}

static bool is_same(const Outline *outline, uint32_t a, uint32_t b) {
    const ProofStep *first = &outline->steps.items[a];
    const ProofStep *second = &outline->steps.items[b];
    return a == b || (first->op == PROOF_NUMBER && second->op == PROOF_NUMBER &&
                      first->number == second->number);
}

/* Compilers write a % c as a - a / c * c. Returns the division if `b` is such a product. */
static const ProofStep *division_behind(const Source *it, uint32_t a, uint32_t b) {
    const ProofStep *steps = it->outline->steps.items;
    for (unsigned i = 0; i < 2 && steps[b].op == PROOF_MUL && steps[b].bits == it->type.bits; i++) {
        const ProofStep *division = &steps[steps[b].in[i]];
        if (division->op == PROOF_DIV && division->bits == it->type.bits && division->in[0] == a &&
            is_same(it->outline, division->in[1], steps[b].in[1 - i]))
            return division;
    }
    return NULL;
}

static void mark_counting(Outline *outline, uint32_t at, unsigned depth) {
    ProofStep *step = &outline->steps.items[at];
    bool has_cases = step->op == PROOF_DIV || step->op == PROOF_SHR || step->op == PROOF_MIN ||
                     step->op == PROOF_MAX;
    spend(outline->routine, 1);
    if (!depth || !(has_cases || step->op == PROOF_ADD || step->op == PROOF_SUB))
        return;
    step->detail = has_cases;
    mark_counting(outline, step->in[0], depth - 1);
    mark_counting(outline, step->in[1], depth - 1);
}

/* The rounds left over from an unrolled loop are (quotient + 1) & mask. */
static void note_mask(Outline *outline, uint32_t masked) {
    enum { DEEPEST_COUNT = 7 };
    const ProofStep *sum = &outline->steps.items[masked];
    if (sum->op == PROOF_ADD && is_number(outline, sum->in[1], 1))
        mark_counting(outline, sum->in[0], DEEPEST_COUNT);
}

/* A shift of mul.hi becomes one shift of the whole product. Returns 0 for any other. */
static uint32_t shifted_product(const Source *it, uint32_t a, uint32_t b) {
    Outline *outline = it->outline;
    ProofStep high = outline->steps.items[a];
    ProofStep by = outline->steps.items[b];
    const ProofStep *product = &outline->steps.items[high.in[0]];
    if (it->type.bits != 32 || high.op != PROOF_SHR || high.bits != 64 ||
        high.is_signed != it->type.is_signed || product->op != PROOF_MUL ||
        !is_number(outline, high.in[1], 32) || by.op != PROOF_NUMBER || by.number < 0 ||
        by.number > 30)
        return 0;
    high.in[1] = terms_number(outline, 32 + by.number);
    return terms_add(outline, high);
}

static uint32_t binary(const Source *it, ProofOp op) {
    uint32_t a = nth(it, 1, it->type.bits);
    uint32_t b = nth(it, 2, op == PROOF_SHL || op == PROOF_SHR ? 32 : it->type.bits);
    uint32_t whole = op == PROOF_SHR ? shifted_product(it, a, b) : 0;
    if (whole)
        return whole;
    if (op == PROOF_AND)
        note_mask(it->outline, a);
    const ProofStep *division = op == PROOF_SUB ? division_behind(it, a, b) : NULL;
    if (division)
        return terms_add(it->outline, (ProofStep){PROOF_REM, division->bits, division->is_signed,
                                                  .in = {a, division->in[1]}});
    return terms_apply(it->outline, op, it->type, a, b);
}

static uint32_t product(const Source *it) {
    Outline *outline = it->outline;
    bool is_high = ptx_has(it->statement, ".hi");
    PtxType type = {it->type.bits << !ptx_has(it->statement, ".lo"),
                    .is_signed = it->type.is_signed};
    if (type.bits > 64)
        return 0;
    uint32_t of[2];
    for (unsigned i = 0; i < 2; i++) {
        of[i] = nth(it, 1 + i, it->type.bits);
        of[i] = type.bits > it->type.bits ? extended(outline, of[i], it->type) : of[i];
    }
    uint32_t result = terms_apply(outline, PROOF_MUL, type, of[0], of[1]);
    if (is_high)
        result =
            terms_apply(outline, PROOF_SHR, type, result, terms_number(outline, it->type.bits));
    type = is_high ? it->type : type;
    return ptx_does(it->statement, OP_MAD)
               ? terms_apply(outline, PROOF_ADD, type, result, nth(it, 3, type.bits))
               : result;
}

static uint32_t conversion(const Source *it, const PtxValue *value) {
    PtxType from = ptx_type(it->statement, 1);
    if (from.is_float || from.bits < 8 || from.bits > 64 || it->statement->operand_count != 2)
        return 0;
    uint32_t result = nth(it, 1, from.bits);
    result = from.bits < it->type.bits ? extended(it->outline, result, from) : result;
    return it->type.bits < value->reg->bits ? extended(it->outline, result, it->type) : result;
}

static uint32_t respaced(const Source *it) {
    PtxSpace space = ptx_space(it->statement, 0);
    if (space == PTX_GENERIC || space >= PTX_PARAM || it->type.bits != 64 ||
        ptx_has(it->statement, ".shared::cluster"))
        return 0;
    uint32_t address = nth(it, 1, 64);
    return terms_apply(it->outline, ptx_has(it->statement, ".to") ? PROOF_SUB : PROOF_ADD, it->type,
                       address, terms_window(it->outline, space));
}

static uint32_t argument(const Source *it, const PtxValue *value) {
    const Routine *routine = it->outline->routine;
    int64_t offset;
    const PtxSymbol *from = ptx_fixed_address(&it->statement->operands[1], &offset);
    if (!routine->function->is_kernel || ptx_space(it->statement, 0) != PTX_PARAM || !from ||
        from->parameter < 0 || offset < 0 || offset > INT32_MAX)
        return 0;
    offset += ptx_lane_offset(it->statement, value->token);
    if ((uint64_t)offset + it->type.bits / 8 > from->size)
        return 0;
    VEC_EACH (slot, &routine->slots) {
        if ((*slot)->origin->symbol == from && (*slot)->origin->offset == offset &&
            it->type.bits == 64) {
            terms_slot(it->outline, (unsigned)(*slot)->slot);
            return it->outline->addresses[(*slot)->slot];
        }
    }
    return terms_add(it->outline,
                     (ProofStep){PROOF_ARGUMENT, (uint8_t)it->type.bits,
                                 .detail = (uint32_t)from->parameter, .number = offset});
}

static uint32_t loaded(const Source *it, const PtxValue *value) {
    uint32_t result = argument(it, value);
    result = result ? result : unknown(it->outline, it->type.bits);
    return it->type.bits < value->reg->bits ? extended(it->outline, result, it->type) : result;
}

/* x >= 0 && y >= 0 is compiled as (x | y) > -1. Returns the step for x or y being negative. */
static uint32_t is_negative(const Source *it, uint32_t step, unsigned depth) {
    Outline *outline = it->outline;
    ProofStep source = outline->steps.items[step];
    if (source.op != PROOF_OR || source.bits != it->type.bits || !depth)
        return terms_apply(outline, PROOF_LESS, it->type, step, terms_number(outline, 0));
    uint32_t first = is_negative(it, source.in[0], depth - 1);
    return either(outline, first, is_negative(it, source.in[1], depth - 1));
}

static uint32_t less(const Source *it, uint32_t a, uint32_t b) {
    enum { DEEPEST_OR = 2 };
    if (it->type.is_signed && is_number(it->outline, b, 0))
        return is_negative(it, a, DEEPEST_OR);
    if (it->type.is_signed && is_number(it->outline, a, -1))
        return terms_not(it->outline, is_negative(it, b, DEEPEST_OR));
    return terms_apply(it->outline, PROOF_LESS, it->type, a, b);
}

static uint32_t comparison(const Source *it) {
    static const struct {
        const char *name;
        bool is_order, swaps, negates;
    } tests[] = {{".eq", 0, 0, 0}, {".ne", 0, 0, 1}, {".lt", 1, 0, 0},
                 {".ge", 1, 0, 1}, {".gt", 1, 1, 0}, {".le", 1, 1, 1}};
    if (!ptx_is(it->statement->name, "setp") || it->statement->operand_count != 3)
        return 0;
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (!ptx_has(it->statement, tests[i].name))
            continue;
        uint32_t a = nth(it, 1 + tests[i].swaps, it->type.bits);
        uint32_t b = nth(it, 2 - tests[i].swaps, it->type.bits);
        uint32_t test = tests[i].is_order ? less(it, a, b)
                                          : terms_apply(it->outline, PROOF_EQUAL, it->type, a, b);
        return tests[i].negates ? terms_not(it->outline, test) : test;
    }
    return 0;
}

static uint32_t logic(const Source *it) {
    Outline *outline = it->outline;
    uint32_t a = nth(it, 1, 1);
    int64_t number;
    switch (it->statement->opcode->operation) {
    case OP_MOV:
        return a;
    case OP_NOT:
        return terms_not(outline, a);
    case OP_AND:
        return terms_both(outline, a, nth(it, 2, 1));
    case OP_OR:
        return either(outline, a, nth(it, 2, 1));
    case OP_XOR:
        if (!ptx_constant(&it->statement->operands[2], &number))
            return 0;
        return number ? terms_not(outline, a) : a;
    default:
        return 0;
    }
}

static uint32_t chosen(Outline *outline, unsigned bits, uint32_t a, uint32_t b,
                       uint32_t condition) {
    return terms_add(outline, (ProofStep){PROOF_SELECT, (uint8_t)bits, .in = {a, b, condition}});
}

static uint32_t bit_field(const Source *it) {
    Outline *outline = it->outline;
    const PtxOperand *operands = it->statement->operands;
    int64_t start, length;
    if (it->statement->operand_count != 4 || !ptx_constant(&operands[2], &start) ||
        !ptx_constant(&operands[3], &length) || start < 0 || length < 1 || start > 64 ||
        length > 64 || start + length > it->type.bits)
        return 0;
    uint32_t source = nth(it, 1, it->type.bits);
    source = terms_apply(outline, PROOF_SHR, it->type, source, terms_number(outline, start));
    if (it->type.is_signed)
        return extended(outline, source, (PtxType){(uint32_t)length, true, false});
    return terms_apply(outline, PROOF_AND, it->type, source,
                       terms_number(outline, (int64_t)(UINT64_MAX >> (64 - length))));
}

static uint32_t subtracted_from(const Source *it, int64_t number) {
    uint32_t first = terms_number(it->outline, number);
    return terms_apply(it->outline, PROOF_SUB, it->type, first, nth(it, 1, it->type.bits));
}

static uint32_t by_name(const Source *it) {
    const PtxToken *name = it->statement->name;
    if (ptx_is(name, "bfe"))
        return bit_field(it);
    if (ptx_is(name, "abs")) {
        uint32_t negated = subtracted_from(it, 0);
        return terms_apply(it->outline, PROOF_MAX, it->type, negated, nth(it, 1, it->type.bits));
    }
    if ((ptx_is(name, "min") || ptx_is(name, "max")) && it->statement->operand_count == 3)
        return binary(it, ptx_is(name, "min") ? PROOF_MIN : PROOF_MAX);
    return 0;
}

static uint32_t computed(const Source *it, const PtxValue *value) {
    static const uint8_t binaries[OP_COUNT] = {
        [OP_ADD] = PROOF_ADD, [OP_SUB] = PROOF_SUB, [OP_DIV] = PROOF_DIV,
        [OP_REM] = PROOF_REM, [OP_SHL] = PROOF_SHL, [OP_SHR] = PROOF_SHR,
        [OP_AND] = PROOF_AND, [OP_OR] = PROOF_OR,   [OP_XOR] = PROOF_XOR};
    PtxOperation operation = it->statement->opcode->operation;
    switch (operation) {
    case OP_MOV:
        return nth(it, 1, it->type.bits);
    case OP_NEG:
    case OP_NOT:
        return subtracted_from(it, operation == OP_NEG ? 0 : -1);
    case OP_MUL:
    case OP_MAD:
        return product(it);
    case OP_CVT:
        return conversion(it, value);
    case OP_CVTA:
        return respaced(it);
    case OP_SELP: {
        uint32_t a = nth(it, 1, it->type.bits);
        uint32_t b = nth(it, 2, it->type.bits);
        return chosen(it->outline, it->type.bits, a, b, nth(it, 3, 1));
    }
    default:
        return binaries[operation] ? binary(it, binaries[operation]) : by_name(it);
    }
}

static uint32_t written(Outline *outline, const PtxStatement *statement, const PtxValue *value) {
    Source it = {outline, statement, ptx_type(statement, 0)};
    unsigned bits = value->reg->bits;
    if (!it.type.bits || it.type.bits > 64 || it.type.is_float || bits > 64 ||
        value->reg->is_vector || ptx_has(statement, ".sat") || ptx_has(statement, ".relu") ||
        ptx_has(statement, ".pack"))
        return 0;
    if (ptx_does(statement, OP_LD))
        return it.type.bits > 1 && bits >= it.type.bits ? loaded(&it, value) : 0;
    if (statement->operands->kind != OPERAND_REGISTER || (it.type.bits == 1 && bits > 1))
        return 0;
    if (bits == 1)
        return it.type.bits == 1 ? logic(&it) : comparison(&it);
    bool is_wide = ptx_has(statement, ".wide");
    bool fits = bits == it.type.bits << is_wide || ptx_does(statement, OP_CVT);
    return fits ? computed(&it, value) : 0;
}

void terms_define(Outline *outline, const PtxStatement *statement) {
    PTX_EACH_VALUE (token, statement) {
        const PtxValue *value = token->value;
        if (!ptx_defines(token) || !value->uses)
            continue;
        unsigned bits = value->reg->bits;
        uint32_t step = statement->guard && bits == 1 ? 0 : written(outline, statement, value);
        if (step && statement->guard) {
            uint32_t kept = terms_value(outline, value->kept, bits);
            step = chosen(outline, bits, step, kept, terms_guard(outline, statement));
        }
        outline->values[value->id] = step ? step : unknown(outline, bits);
    }
}
