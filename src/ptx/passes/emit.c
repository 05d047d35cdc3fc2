/* Writes instructions, new and old. */
#include "ptx/passes/routine.h"

Text *emit_text(const Routine *routine) {
    return &routine->pass->lines[routine->pass->depth];
}

void emit(Routine *routine, const char *format, ...) {
    va_list args;
    size_t before = emit_text(routine)->size;
    va_start(args, format);
    text_puts(emit_text(routine), "\t");
    text_vprintf(emit_text(routine), format, args);
    text_puts(emit_text(routine), "\n");
    va_end(args);
    spend(routine, emit_text(routine)->size - before);
}

Operand emit_register(Routine *routine, unsigned bits) {
    Width width = bits == 1 ? WIDTH_1 : bits == 16 ? WIDTH_16 : bits == 32 ? WIDTH_32 : WIDTH_64;
    uint32_t number = routine->registers[width]++;
    return arena_printf(routine->arena, "%%gv%c%u", "phrd"[width], number);
}

Operand emit_value(Routine *routine, unsigned bits, const char *opcode, const char *format, ...) {
    Operand result = emit_register(routine, bits);
    va_list args;
    size_t before = emit_text(routine)->size;
    va_start(args, format);
    text_printf(emit_text(routine), "\t%s %s, ", opcode, result);
    text_vprintf(emit_text(routine), format, args);
    text_puts(emit_text(routine), ";\n");
    va_end(args);
    spend(routine, emit_text(routine)->size - before);
    return result;
}

Operand emit_number(Routine *routine, int64_t number) {
    spend(routine, PTX_VISIT);
    return arena_printf(routine->arena, "%" PRId64, number);
}

/* Most braces are dropped, so the registers and labels in them need names of their own. So do
 * the labels of a second copy. */
static bool is_renamed(const Routine *routine, const PtxSymbol *symbol) {
    if (routine->in_proven_copy && symbol && symbol->kind == SYMBOL_LABEL)
        return symbol->at->kind != STATEMENT_PROTOTYPE;
    return symbol && symbol->scope > 1 &&
           (symbol->kind == SYMBOL_REGISTER || (symbol->kind == SYMBOL_LABEL && symbol->jumped_to &&
                                                symbol->at->kind == STATEMENT_LABEL));
}

Operand emit_name(Routine *routine, const PtxSymbol *symbol) {
    spend(routine, symbol->name.size);
    if (is_renamed(routine, symbol))
        return arena_printf(routine->arena, "%s%u",
                            symbol->kind != SYMBOL_LABEL ? "%gvs"
                            : routine->in_proven_copy    ? "$gvp"
                                                         : "$gvs",
                            symbol->id);
    return arena_printf(routine->arena, "%.*s", SPAN_ARGS(symbol->name));
}

Operand emit_plus(Routine *routine, unsigned bits, Operand operand, int64_t number) {
    if (!number)
        return operand;
    return emit_value(routine, bits, bits == 64 ? "add.s64" : "add.s32", "%s, %" PRId64, operand,
                      number);
}

Operand emit_resized(Routine *routine, Operand operand, unsigned from, unsigned to) {
    if (from == to)
        return operand;
    return emit_value(routine, to, arena_printf(routine->arena, "cvt.u%u.u%u", to, from), "%s",
                      operand);
}

Operand emit_either(Routine *routine, Operand a, Operand b) {
    if (!a || !b)
        return a ? a : b;
    return emit_value(routine, 1, "or.pred", "%s, %s", a, b);
}

Operand emit_or_if(Routine *routine, Operand so_far, const char *test, const char *type, Operand a,
                   Operand b) {
    const char *opcode =
        arena_printf(routine->arena, "setp.%s%s.%s", test, so_far ? ".or" : "", type);
    return emit_value(routine, 1, opcode, "%s, %s%s%s", a, b, so_far ? ", " : "",
                      so_far ? so_far : "");
}

Operand emit_runs(Routine *routine, const PtxStatement *statement) {
    if (!statement->guard)
        return NULL;
    Operand guard = emit_name(routine, statement->guard->symbol);
    return statement->guard_negated ? emit_value(routine, 1, "not.pred", "%s", guard) : guard;
}

Operand emit_new_label(Routine *routine) {
    return arena_printf(routine->arena, "$gv%u", routine->labels++);
}

void emit_label(Routine *routine, Operand label) {
    text_printf(emit_text(routine), "%s:\n", label);
    routine->epoch++;
}

void emit_detour(Routine *routine, Operand condition) {
    Operand label = emit_new_label(routine);
    emit(routine, "@%s bra %s;", condition, label);
    if (++routine->pass->depth == DEEPEST_DETOUR)
        arena_fail(routine->arena, "checks are nested too deeply");
    emit_label(routine, label);
}

void emit_return(Routine *routine, Operand label) {
    emit(routine, "bra %s;", label);
    Text *detour = emit_text(routine);
    if (detour->failed)
        arena_fail(routine->arena, "out of memory");
    text_append(&routine->pass->cold, detour->data, detour->size);
    detour->size = 0;
    routine->pass->depth--;
    routine->epoch++;
}

Operand *emit_names(Routine *routine, const PtxStatement *statement) {
    spend(routine, (size_t)(statement->end - statement->first) * sizeof(Operand));
    return arena_new(routine->arena, Operand, (size_t)(statement->end - statement->first));
}

void emit_tokens(Routine *routine, const PtxStatement *statement, const PtxToken *first,
                 const PtxToken *end, const Operand *names) {
    Text *out = emit_text(routine);
    spend(routine, ptx_span(first, end).size);
    for (const PtxToken *token = first; token < end; token++) {
        if (token > first && token[-1].text + token[-1].size != token->text)
            text_puts(out, " ");
        if (names && names[token - statement->first])
            text_puts(out, names[token - statement->first]);
        else if (is_renamed(routine, token->symbol))
            text_puts(out, emit_name(routine, token->symbol));
        else
            text_append(out, token->text, token->size);
    }
}

void emit_statement(Routine *routine, const PtxStatement *statement, const Operand *names) {
    text_puts(emit_text(routine), statement->kind == STATEMENT_LABEL ? "" : "\t");
    emit_tokens(routine, statement, statement->first, statement->end, names);
    text_puts(emit_text(routine), "\n");
}

/* A register that is declared as `reg` is. */
static Operand register_like(Routine *routine, const PtxSymbol *reg) {
    if (!reg->is_vector && reg->bits != 8 && reg->bits <= 64)
        return emit_register(routine, reg->bits);
    arena_push(routine->arena, &routine->unusual, reg);
    return arena_printf(routine->arena, "%%gvc%zu", routine->unusual.count - 1);
}

static void copy_register(Routine *routine, Operand to, const PtxSymbol *from) {
    static const char *const components[] = {".x", ".y", ".z", ".w"};
    const char *opcode = from->bits == 1   ? "mov.pred"
                         : from->bits == 8 ? "cvt.u8.u8"
                                           : arena_printf(routine->arena, "mov.b%u", from->bits);
    size_t lanes = from->is_vector && from->bits ? from->size * 8 / from->bits : 1;
    for (size_t i = 0; i < MIN(lanes, COUNT_OF(components)); i++) {
        const char *component = from->is_vector ? components[i] : "";
        emit(routine, "%s %s%s, %s%s;", opcode, to, component, emit_name(routine, from), component);
    }
}

const Operand *emit_saved_operands(Routine *routine, const PtxStatement *statement) {
    Note *note = note_of(routine, statement);
    if (!note->saved)
        note->saved = emit_names(routine, statement);
    PTX_EACH_VALUE (token, statement) {
        if (ptx_defines(token) || ptx_is_stable(token->value))
            continue;
        Operand *copy = &note->saved[token - statement->first];
        *copy = *copy ? *copy : register_like(routine, token->symbol);
        copy_register(routine, *copy, token->symbol);
    }
    return note->saved;
}
