/* Decodes the instructions that touch memory. */
#include "ptx/access.h"

static bool has_any(const PtxStatement *statement, const char *const *modifiers, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ptx_has(statement, modifiers[i]))
            return true;
    return false;
}

static uint32_t width(const PtxStatement *statement) {
    uint32_t lanes = ptx_has(statement, ".v2")   ? 2
                     : ptx_has(statement, ".v4") ? 4
                     : ptx_has(statement, ".v8") ? 8
                                                 : 1;
    return lanes * ptx_type(statement, 0).bits / 8;
}

bool ptx_is_byte_mask(const PtxStatement *statement) {
    return statement->kind == STATEMENT_PRAGMA && statement->end - statement->first > 1 &&
           span_starts(ptx_text(statement->first + 1), "\"used_bytes_mask");
}

/* The compiler may widen a load, and then says which bytes the program asked for. */
static uint32_t used_bytes(const PtxStatement *load, uint32_t size) {
    const PtxStatement *before = load;
    while (before > load->block->first && before[-1].kind == STATEMENT_LOCATION)
        before--;
    if (before == load->block->first || !ptx_is_byte_mask(before - 1))
        return size;
    /* The string's closing quote ends the number. */
    uint64_t mask = strtoull(before[-1].first[1].text + strlen("\"used_bytes_mask"), NULL, 0);
    return mask ? MIN(size, 64U - (uint32_t)__builtin_clzll(mask)) : size;
}

static unsigned describe_copy(const PtxStatement *copy, PtxAccess out[PTX_MOST_ACCESSES]) {
    int64_t size;
    if (copy->operand_count < 3 || !ptx_constant(&copy->operands[2], &size) ||
        (size != 4 && size != 8 && size != 16))
        return 0;
    out[0] =
        (PtxAccess){&copy->operands[0], NULL, PTX_SHARED, GV_WRITE, (uint32_t)size, (uint32_t)size};
    out[1] =
        (PtxAccess){&copy->operands[1], NULL, PTX_GLOBAL, GV_READ, (uint32_t)size, (uint32_t)size};
    if (copy->operand_count - ptx_has(copy, ".L2::cache_hint") < 4)
        return 2;
    const PtxOperand *amount = &copy->operands[3];
    if (ptx_constant(amount, &size))
        out[1].size = (uint32_t)MIN((uint64_t)size, out[1].size);
    else if (amount->kind == OPERAND_REGISTER)
        out[1].amount = amount;
    else
        return 0;
    return out[1].size ? 2 : 1;
}

static unsigned describe_plain(const PtxStatement *statement, PtxAccess *out) {
    bool has_result = !(statement->opcode->flags & OPCODE_NO_RESULT);
    uint32_t size = width(statement);
    *out = (PtxAccess){.address = &statement->operands[has_result],
                       .space = ptx_space(statement, 0),
                       .kind = ptx_does(statement, OP_ATOM) ? GV_ATOMIC
                               : has_result                 ? GV_READ
                                                            : GV_WRITE,
                       .size = ptx_does(statement, OP_LD) ? used_bytes(statement, size) : size,
                       .align = size};
    return size && size <= GV_SITE_SIZE_MASK && out->space != PTX_PARAM;
}

unsigned ptx_accesses(const PtxStatement *statement, PtxAccess out[PTX_MOST_ACCESSES]) {
    static const char *const other_units[] = {".bulk", ".mbarrier", ".shared::cluster"};
    if (!statement->opcode || !(statement->opcode->flags & OPCODE_MEMORY) ||
        has_any(statement, other_units, COUNT_OF(other_units)))
        return 0;
    unsigned count = 0;
    if (ptx_does(statement, OP_CP))
        count = describe_copy(statement, out);
    else if (statement->opcode->operation != OP_OTHER && !ptx_has(statement, ".async"))
        count = describe_plain(statement, out);
    for (unsigned i = 0; i < count; i++)
        if (out[i].address->kind != OPERAND_ADDRESS)
            return 0;
    return count;
}

static bool reaches_memory(const PtxStatement *statement) {
    if (ptx_has(statement, ".mma_async"))
        return true;
    int64_t offset;
    for (const PtxOperand *operand = statement->operands;
         operand && operand < statement->operands + statement->operand_count; operand++) {
        /* An address may also be written as "array[index]". */
        if (ptx_is(operand->first, "[") || ptx_is(operand->end - 1, "]"))
            return ptx_space(statement, 0) != PTX_PARAM || !ptx_fixed_address(operand, &offset);
    }
    return false;
}

const char *ptx_undescribed(Arena *arena, const PtxStatement *statement) {
    static const char *const telling[] = {".reduce", ".async",    ".bulk",
                                          ".tensor", ".mbarrier", ".load",
                                          ".store",  ".param",    ".shared::cluster"};
    PtxAccess accesses[PTX_MOST_ACCESSES];
    if (!statement->opcode ||
        (*statement->opcode->name && !(statement->opcode->flags & OPCODE_MEMORY)) ||
        !reaches_memory(statement) || ptx_accesses(statement, accesses))
        return NULL;
    const char *name = arena_printf(arena, "%.*s", SPAN_ARGS(ptx_text(statement->name)));
    for (size_t i = 0; i < COUNT_OF(telling) - ptx_does(statement, OP_CP); i++)
        if (ptx_has(statement, telling[i]))
            name = arena_printf(arena, "%s%s", name, telling[i]);
    return name;
}

PtxSymbol *ptx_fixed_address(const PtxOperand *operand, int64_t *offset) {
    for (uint64_t sum = 0;;) {
        sum += (uint64_t)operand->offset;
        if (operand->kind != OPERAND_OTHER && operand->base && operand->base->symbol &&
            operand->base->symbol->kind == SYMBOL_VARIABLE) {
            *offset = (int64_t)sum;
            return operand->base->symbol;
        }
        const PtxStatement *step = ptx_step_back(ptx_value(operand));
        int64_t added = 0;
        if (!ptx_does(step, OP_MOV) && !ptx_does(step, OP_CVTA) &&
            !(ptx_does(step, OP_ADD) && ptx_constant(&step->operands[2], &added)))
            return NULL;
        sum += (uint64_t)added;
        operand = &step->operands[1];
    }
}

PtxSymbol *ptx_parameter_named(const PtxStatement *statement) {
    if (!ptx_does(statement, OP_LD) && !ptx_does(statement, OP_ST))
        return NULL;
    const PtxOperand *address = &statement->operands[ptx_does(statement, OP_LD)];
    PtxSymbol *symbol =
        address->kind == OPERAND_ADDRESS && address->base ? address->base->symbol : NULL;
    return symbol && symbol->kind == SYMBOL_VARIABLE && symbol->space == PTX_PARAM ? symbol : NULL;
}

int64_t ptx_lane_offset(const PtxStatement *statement, const PtxToken *lane) {
    int64_t lanes = 0;
    ptx_spend(statement->block->module, (uint64_t)(lane - statement->first));
    for (const PtxToken *token = statement->operands[ptx_does(statement, OP_ST)].first;
         token < lane; token++)
        lanes += ptx_is(token, ",");
    return lanes * ptx_type(statement, 0).bits / 8;
}
