/* What each instruction does to the forms of its operands. */
#include "ptx/trace.h"

/* A mask or a modulus below this leaves an offset, not an address. */
enum { SMALL_NUMBER = 4096 };

static const Form integer;
static const Form tainted = {.kind = FORM_TAINTED};
static const Form hidden = {.kind = FORM_HIDDEN};

PtxOrigin *trace_root(PtxTrace *trace, PtxValue *value, PtxOriginKind kind) {
    Fact *fact = &trace->facts[value->id];
    if (!fact->root) {
        fact->root = arena_new(trace->arena, PtxOrigin, 1);
        *fact->root = (PtxOrigin){.kind = kind, .value = value};
    }
    return fact->root;
}

static Form named_root(PtxTrace *trace, PtxOrigin model) {
    ptx_spend(trace->module, trace->named.count);
    VEC_EACH (known, &trace->named) {
        if ((*known)->symbol == model.symbol && (*known)->offset == model.offset &&
            (*known)->size == model.size)
            return form_of(*known);
    }
    PtxOrigin *origin = arena_new(trace->arena, PtxOrigin, 1);
    *origin = model;
    arena_push(trace->arena, &trace->named, origin);
    return form_of(origin);
}

static Form variable_part(PtxTrace *trace, PtxSymbol *symbol, int64_t offset, uint64_t size) {
    return named_root(trace, (PtxOrigin){ORIGIN_VARIABLE, .symbol = symbol, .offset = offset,
                                         .size = size, .sure = true});
}

static Form symbol_form(PtxTrace *trace, PtxSymbol *symbol) {
    if (symbol->kind != SYMBOL_VARIABLE || symbol->space == PTX_OPAQUE)
        return integer;
    if (symbol->space == PTX_PARAM || symbol->scope > 1)
        return hidden;
    if (!symbol->size && symbol->space != PTX_SHARED)
        return tainted;
    return variable_part(trace, symbol, 0, symbol->size);
}

static Form token_form(PtxTrace *trace, const PtxToken *token) {
    if (token->value)
        return trace->facts[token->value->id].form;
    if (token->symbol)
        return symbol_form(trace, token->symbol);
    /* In OpenCL these hold the offsets and sizes of the launch. */
    return span_starts(ptx_text(token), "%envreg") && !trace->is_opencl ? hidden : integer;
}

Form trace_operand(PtxTrace *trace, const PtxOperand *operand) {
    if (operand->kind != OPERAND_OTHER && operand->kind != OPERAND_LIST)
        return operand->base ? token_form(trace, operand->base) : integer;
    Form form = integer;
    for (const PtxToken *token = operand->first; token < operand->end; token++)
        form = form_add(form, form_scramble(token_form(trace, token)), 1);
    return form;
}

void trace_used_as_pointer(PtxTrace *trace, const Form *form) {
    if (form->count == 1 && form->signs[0] > 0 && !form->roots[0]->sure)
        trace->changed = form->roots[0]->sure = true;
}

static Form source(PtxTrace *trace, const PtxValue *value, unsigned nth) {
    return trace_operand(trace, &value->statement->operands[nth]);
}

static Form scrambled(PtxTrace *trace, PtxValue *value) {
    Form form = integer;
    for (uint32_t i = 1; i < value->statement->operand_count; i++)
        form = form_add(form, form_scramble(source(trace, value, i)), 1);
    return form;
}

static Form loaded(PtxTrace *trace, PtxValue *value) {
    return value->reg->bits == 64 ? form_of(trace_root(trace, value, ORIGIN_LOADED)) : integer;
}

/* A pointer put together from pieces, or written under a predicate, is known by its bits. */
static Form assembled(PtxTrace *trace, PtxValue *value) {
    Form pieces = scrambled(trace, value);
    return value->reg->bits == 64 && pieces.kind != FORM_HIDDEN ? loaded(trace, value) : pieces;
}

static PtxStatement *call_that_wrote(const PtxStatement *load, const PtxSymbol *result) {
    for (PtxStatement *at = (PtxStatement *)load; at-- > load->block->first;) {
        ptx_spend(load->block->module, 1);
        if (ptx_does(at, OP_CALL))
            return at->operands->kind == OPERAND_LIST && at->operands->first[1].symbol == result
                       ? at
                       : NULL;
    }
    return NULL;
}

static Form result_form(PtxTrace *trace, PtxValue *value, const PtxSymbol *result) {
    PtxStatement *call = call_that_wrote(value->statement, result);
    if (!call)
        return loaded(trace, value);
    const PtxSymbol *callee = ptx_callee(call)->first->symbol;
    if (callee && callee->kind == SYMBOL_FUNCTION && !callee->function)
        return ptx_heap_call(callee) ? loaded(trace, value) : hidden;
    trace_root(trace, value, ORIGIN_RESULT)->call = call;
    return form_of(trace->facts[value->id].root);
}

static Form load_form(PtxTrace *trace, PtxValue *value) {
    const PtxStatement *load = value->statement;
    if (ptx_type(load, 0).bits != 64 || value->reg->bits != 64)
        return integer;
    int64_t offset;
    PtxSymbol *from = ptx_fixed_address(&load->operands[1], &offset);
    if (!from || from->space != PTX_PARAM || load->guard ||
        (!trace->function->is_kernel && ptx_space(load, 0) != PTX_PARAM))
        return loaded(trace, value);
    if (from->parameter < 0)
        return result_form(trace, value, from);
    offset += ptx_lane_offset(load, value->token);
    if (offset < 0 || (uint64_t)offset + 8 > from->size)
        return loaded(trace, value);
    return named_root(trace, (PtxOrigin){ORIGIN_PARAMETER, .symbol = from, .offset = offset,
                                         .sure = from->is_pointer});
}

bool trace_frame_start(const PtxStatement *statement, int64_t *start) {
    if (!ptx_does(statement, OP_ADD) || statement->operands[2].kind != OPERAND_NUMBER)
        return false;
    const PtxToken *frame = statement->operands[1].first;
    *start = statement->operands[2].offset;
    return ptx_is(frame, "%SP") || ptx_is(frame, "%SPL");
}

/* The local arrays share one variable, and each reaches to the start of the next. */
static Form local_array(PtxTrace *trace, PtxSymbol *depot, int64_t start) {
    int64_t end = (int64_t)depot->size;
    ptx_spend(trace->module, trace->frame_starts.count);
    VEC_EACH (other, &trace->frame_starts) {
        end = *other > start ? MIN(end, *other) : end;
    }
    return start >= 0 && start < end ? variable_part(trace, depot, start, (uint64_t)(end - start))
                                     : tainted;
}

static Form difference(Form left, Form right) {
    for (unsigned i = 0; i < right.count; i++)
        right.roots[i]->subtracted = true;
    return form_add(left, right, -1);
}

static Form sum_form(PtxTrace *trace, PtxValue *value) {
    Form left = source(trace, value, 1);
    int64_t start;
    if (trace_frame_start(value->statement, &start) && left.count == 1 &&
        left.roots[0]->kind == ORIGIN_VARIABLE &&
        span_starts(left.roots[0]->symbol->name, "__local_depot"))
        return local_array(trace, left.roots[0]->symbol, start);
    Form right = source(trace, value, 2);
    return ptx_does(value->statement, OP_SUB) ? difference(left, right) : form_add(left, right, 1);
}

/* Compilers write b - a - 1 as b + ~a. */
static Form negated_form(PtxTrace *trace, PtxValue *value) {
    return difference(integer, source(trace, value, 1));
}

static Form product_sum_form(PtxTrace *trace, PtxValue *value) {
    Form product =
        form_add(form_scramble(source(trace, value, 1)), form_scramble(source(trace, value, 2)), 1);
    return form_add(product, source(trace, value, 3), 1);
}

static Form moved_form(PtxTrace *trace, PtxValue *value) {
    return value->statement->operands[1].kind == OPERAND_LIST ? assembled(trace, value)
                                                              : source(trace, value, 1);
}

static Form converted_form(PtxTrace *trace, PtxValue *value) {
    PtxType to = ptx_type(value->statement, 0);
    PtxType from = ptx_type(value->statement, 1);
    if (from.is_float || from.bits < 32 || to.bits < 32)
        return scrambled(trace, value);
    return to.bits < from.bits ? form_narrow(source(trace, value, 1)) : source(trace, value, 1);
}

static Form respaced_form(PtxTrace *trace, PtxValue *value) {
    if (ptx_space(value->statement, 0) == PTX_PARAM ||
        ptx_has(value->statement, ".shared::cluster"))
        return hidden;
    Form form = source(trace, value, 1);
    trace_used_as_pointer(trace, &form);
    return form;
}

static bool constant_operand(const PtxValue *value, int64_t *number) {
    if (!ptx_constant(&value->statement->operands[2], number))
        return false;
    *number = value->reg->bits == 32 ? (int32_t)*number : *number;
    return true;
}

static Form masked_form(PtxTrace *trace, PtxValue *value) {
    int64_t mask;
    if (!constant_operand(value, &mask))
        return scrambled(trace, value);
    if (mask < 0)
        return source(trace, value, 1); /* aligned downwards */
    if (mask < SMALL_NUMBER)
        return integer;
    return mask > UINT32_MAX ? assembled(trace, value) /* a tag is removed */
                             : scrambled(trace, value);
}

static Form remainder_form(PtxTrace *trace, PtxValue *value) {
    int64_t modulus;
    bool small = constant_operand(value, &modulus) && modulus > 0 && modulus <= SMALL_NUMBER;
    return small ? integer : scrambled(trace, value);
}

/* Compilers add with `or` where bits cannot overlap, and swizzles flip low bits. */
static Form flipped_form(PtxTrace *trace, PtxValue *value) {
    Form left = source(trace, value, 1);
    Form right = source(trace, value, 2);
    int64_t bits;
    bool low = value->reg->bits == 32 ||
               (constant_operand(value, &bits) && bits >= 0 && bits <= UINT32_MAX);
    if (low && (form_is_integer(&left) || form_is_integer(&right)))
        return form_add(left, right, 1);
    return scrambled(trace, value);
}

/* A difference of pointers is divided by the size of an element. */
static Form quotient_form(PtxTrace *trace, PtxValue *value) {
    Form dividend = source(trace, value, 1);
    return ptx_type(value->statement, 0).is_signed && form_is_difference(&dividend)
               ? tainted
               : scrambled(trace, value);
}

static Form (*const transfers[OP_COUNT])(PtxTrace *, PtxValue *) = {
    [OP_ADD] = sum_form,       [OP_SUB] = sum_form,         [OP_NEG] = negated_form,
    [OP_MOV] = moved_form,     [OP_MAD] = product_sum_form, [OP_CVT] = converted_form,
    [OP_CVTA] = respaced_form, [OP_AND] = masked_form,      [OP_REM] = remainder_form,
    [OP_OR] = flipped_form,    [OP_XOR] = flipped_form,     [OP_DIV] = quotient_form,
    [OP_SHR] = quotient_form,  [OP_NOT] = negated_form,
};

static Form written_form(PtxTrace *trace, PtxValue *value) {
    const PtxStatement *statement = value->statement;
    const PtxOpcode *opcode = statement->opcode;
    if (opcode->flags & OPCODE_HIDDEN_ADDRESS)
        return hidden;
    if ((value->reg->bits != 32 && value->reg->bits != 64) || value->reg->is_vector ||
        ptx_type(statement, 0).is_float || opcode->operation == OP_SETP)
        return integer;
    if (opcode->operation == OP_LD)
        return load_form(trace, value);
    if (opcode->flags & OPCODE_MEMORY)
        return loaded(trace, value);
    if (!(opcode->flags & OPCODE_PURE) || !ptx_definition(value))
        return assembled(trace, value);
    return transfers[opcode->operation] ? transfers[opcode->operation](trace, value)
                                        : scrambled(trace, value);
}

Form trace_statement(PtxTrace *trace, PtxValue *value) {
    ptx_spend(trace->module, (uint64_t)(value->statement->end - value->statement->first));
    Form form = written_form(trace, value);
    /* With 64 bits, a guarded result is looked up whichever way it went. */
    if (value->kept && value->reg->bits == 32)
        form = form_add(form, form_scramble(trace->facts[value->kept->id].form), 1);
    return form;
}

static unsigned number_zeros(uint64_t number) {
    return number ? (unsigned)__builtin_ctzll(number) : 64;
}

static unsigned operand_zeros(const PtxTrace *trace, const PtxOperand *operand) {
    unsigned zeros = number_zeros((uint64_t)operand->offset);
    if (operand->kind == OPERAND_SYMBOL && operand->base->symbol &&
        operand->base->symbol->kind == SYMBOL_VARIABLE)
        return MIN(zeros, number_zeros(operand->base->symbol->align));
    if (ptx_value(operand))
        return trace->facts[ptx_value(operand)->id].zeros;
    return operand->kind == OPERAND_NUMBER ? zeros : 0;
}

unsigned trace_zeros(const PtxTrace *trace, const PtxValue *value) {
    const PtxStatement *statement = ptx_definition(value);
    if (!statement || ptx_type(statement, 0).is_float || ptx_type(statement, 1).is_float ||
        ptx_has(statement, ".hi") || ptx_has(statement, ".sat"))
        return 0;
    unsigned of[4] = {0};
    for (uint32_t i = 1; i < MIN(statement->operand_count, COUNT_OF(of)); i++)
        of[i] = operand_zeros(trace, &statement->operands[i]);
    int64_t shift;
    switch (statement->opcode->operation) {
    case OP_MOV:
    case OP_CVT:
    case OP_CVTA:
    case OP_NEG:
        return of[1];
    case OP_ADD:
    case OP_SUB:
    case OP_OR:
    case OP_XOR:
    case OP_SELP:
        return MIN(of[1], of[2]);
    case OP_AND:
        return MAX(of[1], of[2]);
    case OP_MUL:
        return MIN(of[1] + of[2], 64);
    case OP_MAD:
        return MIN(of[1] + of[2], of[3]);
    case OP_SHL:
        return ptx_constant(&statement->operands[2], &shift) ? MIN(of[1] + (shift & 63), 64)
                                                             : of[1];
    default:
        return 0;
    }
}
