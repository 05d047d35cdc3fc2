/* Hands the hidden parameter from function to function, with the bounds of pointer arguments, and
 * widens a returned pointer so that its bounds come back with it. */
#include "ptx/passes/routine.h"

#define WIDE_RESULT ".param .align 8 .b8 %.*s[24]"

static size_t hidden_size(const Routine *routine) {
    size_t slots = routine ? routine->slots.count + !!routine->outline.count : 0;
    return sizeof(GvHidden) + slots * sizeof(GvBounds);
}

static void put_tokens(Text *out, const PtxToken *first, const PtxToken *end) {
    text_printf(out, "%.*s", SPAN_ARGS(ptx_span(first, end)));
}

/* From its first token up to its directives. A prototype has no symbol. */
void calls_signature(const PtxFunction *function, Text *out) {
    const Routine *routine = routine_of(function->symbol);
    const PtxToken *rest = function->first;
    if (routine && routine->returns_bounds) {
        put_tokens(out, rest, function->results_open + 1);
        text_printf(out, WIDE_RESULT, SPAN_ARGS(function->results.items[0]->name));
        rest = function->results_close;
    }
    put_tokens(out, rest,
               function->parameters_close ? function->parameters_close : function->directives);
    text_printf(out, "%s\n\t.param .align 8 .b8 %s[%zu]\n)\n",
                !function->parameters_close  ? "("
                : function->parameters.count ? ","
                                             : "",
                function->symbol ? HIDDEN : "_", hidden_size(routine));
}

void calls_flush(Routine *routine) {
    VEC_EACH (store, &routine->arguments) {
        emit_statement(routine, *store, note_of(routine, *store)->saved);
    }
    routine->arguments.count = 0;
}

static Bounds argument_bounds(Routine *routine, const PtxStatement *call, const Shadow *slot) {
    PtxStatement *store;
    const PtxToken *argument = demand_argument(call, slot->origin, &store);
    if (!argument)
        return (Bounds){"0", "0"};
    Operand saved = note_of(routine, store)->saved[argument - store->first];
    return shadow_passed(routine, call, argument->value,
                         saved ? saved : emit_name(routine, argument->symbol));
}

/* The words of the callee's hidden parameter; NULL for those that it does not read. */
static Operand *hidden_words(Routine *routine, const PtxStatement *call, const Routine *callee) {
    Operand *words = arena_new(routine->arena, Operand, hidden_size(callee) / 8);
    if (routine->watch) {
        words[offsetof(GvHidden, state) / 8] = routine->watch;
        words[offsetof(GvHidden, stamp) / 8] = routine->sheet;
        words[offsetof(GvHidden, link) / 8] = "0";
        return words;
    }
    for (size_t i = 0; callee && i < callee->slots.count; i++) {
        Bounds bounds = argument_bounds(routine, call, callee->slots.items[i]);
        words[sizeof(GvHidden) / 8 + 2 * i] = bounds.lo;
        words[sizeof(GvHidden) / 8 + 2 * i + 1] = bounds.hi;
    }
    Operand link = runtime_link(routine, call);
    /* The heap's routines need no frame, but the rest of their call's site. */
    if (ptx_heap_call(ptx_callee(call)->first->symbol)) {
        words[offsetof(GvHidden, state) / 8] = runtime_state(routine);
        words[offsetof(GvHidden, stamp) / 8] = routine->stamp;
        link = emit_plus(routine, 64,
                         emit_value(routine, 64, "and.b64", "%s, 0xffffffff00000000", link),
                         routine->pass->manifest->facts.tag);
    } else {
        runtime_lend_frame(routine);
    }
    words[offsetof(GvHidden, link) / 8] = link;
    return words;
}

static void emit_call_with(Routine *routine, const PtxStatement *call, const char *extra) {
    const PtxOperand *list = ptx_callee(call) + 1;
    bool listed = list < call->operands + call->operand_count && list->kind == OPERAND_LIST;
    const PtxToken *split = listed ? list->end - 1 : ptx_callee(call)->end;
    Text *out = emit_text(routine);
    text_puts(out, "\t");
    Operand *names = emit_names(routine, call);
    names[ptx_callee(call)->first - call->first] = ptx_heap_call(ptx_callee(call)->first->symbol);
    emit_tokens(routine, call, call->first, split, names);
    text_printf(out, "%s%s%s",
                !listed                   ? ", ("
                : split > list->first + 1 ? ", "
                                          : "",
                extra, listed ? "" : ")");
    emit_tokens(routine, call, split, call->end, NULL);
    text_puts(out, "\n");
}

/* Nothing may branch between a call and the stores of its arguments, so those are held back. */
static void emit_call(Routine *routine, const PtxStatement *call) {
    const PtxSymbol *target = ptx_callee(call)->first->symbol;
    if (target->kind == SYMBOL_FUNCTION && target->is_extern &&
        (routine->watch || !ptx_heap_call(target))) {
        calls_flush(routine);
        emit_statement(routine, call, NULL);
        return;
    }
    shadow_settle(routine);
    const Routine *callee = routine_of(target);
    const Operand *words = hidden_words(routine, call, callee);
    const char *name = arena_printf(routine->arena, HIDDEN "%u", routine->labels++);
    calls_flush(routine);
    emit(routine, ".param .align 8 .b8 %s[%zu];", name, hidden_size(callee));
    for (size_t i = 0; i < hidden_size(callee) / 8; i++)
        if (words[i])
            emit(routine, "st.param.b64 [%s+%zu], %s;", name, i * 8, words[i]);
    emit_call_with(routine, call, name);
}

static void emit_result(Routine *routine, const PtxStatement *store) {
    const PtxToken *result = demand_result(routine, store);
    shadow_settle(routine);
    Bounds bounds = shadow_passed(routine, store, result ? result->value : NULL,
                                  result ? emit_name(routine, result->symbol) : NULL);
    Span name = routine->function->results.items[0]->name;
    emit_statement(routine, store, NULL);
    emit(routine, "st.param.b64 [%.*s+8], %s; st.param.b64 [%.*s+16], %s;", SPAN_ARGS(name),
         bounds.lo, SPAN_ARGS(name), bounds.hi);
}

static bool emit_store(Routine *routine, PtxStatement *store) {
    const PtxSymbol *to = ptx_parameter_named(store);
    if (!to || to->parameter >= 0)
        return false;
    if (to->name_at > routine->function->body) {
        emit_saved_operands(routine, store);
        arena_push(routine->arena, &routine->arguments, store);
        return true;
    }
    if (routine->returns_bounds)
        emit_result(routine, store);
    return routine->returns_bounds;
}

static bool emit_declaration(Routine *routine, const PtxStatement *declaration) {
    for (const PtxToken *token = declaration->first; token < declaration->end; token++) {
        if (token->symbol && token->symbol->scope && routine->wide[token->symbol->id]) {
            emit(routine, WIDE_RESULT ";", SPAN_ARGS(token->symbol->name));
            return true;
        }
    }
    return false;
}

static void emit_prototype(Routine *routine, const PtxStatement *statement) {
    PtxFunction *signature = statement->signature;
    signature->first = statement->first;
    calls_signature(signature, emit_text(routine));
    emit(routine, "%.*s", SPAN_ARGS(ptx_span(signature->directives, statement->end)));
}

bool calls_statement(Routine *routine, PtxStatement *statement) {
    if (statement->kind == STATEMENT_VARIABLES)
        return emit_declaration(routine, statement);
    if (ptx_does(statement, OP_ST))
        return emit_store(routine, statement);
    if (statement->kind == STATEMENT_PROTOTYPE)
        emit_prototype(routine, statement);
    else if (ptx_does(statement, OP_CALL))
        emit_call(routine, statement);
    else
        return false;
    routine->epoch++;
    return true;
}
