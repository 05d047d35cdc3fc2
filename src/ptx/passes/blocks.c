/* Writes a function's body: each run as its setup, a guard and its body, with a precise copy of the
 * body out of the way at the function's end. */
#include "ptx/passes/routine.h"

static bool keeps_braces(const Routine *routine, uint32_t scope) {
    return scope > 1 && routine->function->scopes.items[scope].declares;
}

static bool is_hoisted(const PtxStatement *statement) {
    return statement->kind == STATEMENT_REGISTERS ||
           (statement->kind == STATEMENT_VARIABLES && statement->scope == 1);
}

bool blocks_is_boundary(const Routine *routine, const PtxStatement *statement) {
    if (statement->kind == STATEMENT_OPEN || statement->kind == STATEMENT_CLOSE)
        return keeps_braces(routine, statement->scope);
    if (statement->kind != STATEMENT_INSTRUCTION)
        return !is_hoisted(statement) && statement->kind != STATEMENT_LABEL &&
               statement->kind != STATEMENT_LOCATION && statement->kind != STATEMENT_PRAGMA;
    const PtxSymbol *parameter = ptx_parameter_named(statement);
    if (parameter && (parameter->parameter < 0 || ptx_does(statement, OP_ST)))
        return true;
    /* Groups of asynchronous copies are counted for each warp. */
    return !(statement->opcode->flags & OPCODE_PLAIN) ||
           (ptx_does(statement, OP_CP) && !note_of(routine, statement)->checks);
}

/* Labels within braces are out of reach from the function's end, so their detours stay inside. */
static void close_scope(Routine *routine, uint32_t scope) {
    Text *cold = &routine->pass->cold;
    size_t start = routine->cold_at_scope[scope];
    if (cold->size > start) {
        Operand past = emit_new_label(routine);
        emit(routine, "bra %s;", past);
        spend(routine, (cold->size - start) / PTX_VISIT);
        text_append(emit_text(routine), cold->data + start, cold->size - start);
        cold->size = start;
        emit_label(routine, past);
    }
    emit(routine, "}");
}

/* `again` is for every copy but the first. */
static void emit_directive(Routine *routine, PtxStatement *statement, bool again) {
    bool braced = keeps_braces(routine, statement->scope);
    if (statement->kind == STATEMENT_OPEN && braced) {
        shadow_settle(routine);
        routine->cold_at_scope[statement->scope] = routine->pass->cold.size;
        emit(routine, "{");
    } else if (statement->kind == STATEMENT_CLOSE && braced) {
        calls_flush(routine);
        close_scope(routine, statement->scope);
    }
    bool dropped = statement->kind == STATEMENT_OPEN || statement->kind == STATEMENT_CLOSE ||
                   is_hoisted(statement) || ptx_is_byte_mask(statement) ||
                   ptx_is(statement->first, ";") ||
                   (statement->kind == STATEMENT_LABEL && statement->scope > 1 && !braced &&
                    !statement->first->symbol->jumped_to);
    if (!dropped && !again && !calls_statement(routine, statement))
        emit_statement(routine, statement, NULL);
}

/* `precise` is NULL outside the precise copy of a run. */
static void emit_one(Routine *routine, PtxStatement *statement, Copy copy, Precise *precise) {
    if (statement->kind != STATEMENT_INSTRUCTION) {
        emit_directive(routine, statement, precise || copy == COPY_SLOW);
        return;
    }
    probes_before(routine, statement);
    if (!(precise && precise_statement(routine, precise, statement)) &&
        !calls_statement(routine, statement))
        emit_statement(routine, statement, fusion_names(routine, statement));
    probes_after(routine, statement);
    shadow_note(routine, statement);
    heap_after(routine, statement);
}

static void emit_body(Routine *routine, const Run *run, Copy copy, bool precisely) {
    Precise precise = precisely ? precise_begin(routine, run, copy) : (Precise){0};
    VEC_EACH (statement, &run->body) {
        emit_one(routine, *statement, copy, precisely ? &precise : NULL);
    }
}

static void emit_run(Routine *routine, const Run *run, Copy copy) {
    VEC_EACH (statement, &run->setup) {
        emit_one(routine, *statement, copy, NULL);
    }
    if (run->groups.count)
        shadow_settle(routine);
    if (!run->groups.count || copy == COPY_SLOW || routine->pass->options->no_shortcuts) {
        emit_body(routine, run, copy, run->groups.count);
        return;
    }
    Operand join = emit_new_label(routine);
    emit_detour(routine, guard_groups(routine, &run->groups));
    emit_body(routine, run, copy, true);
    emit_return(routine, join);
    emit_body(routine, run, copy, false);
    emit_label(routine, join);
}

static void emit_stretch(Routine *routine, PtxStatement *first, PtxStatement *end, Copy copy) {
    if (first == end)
        return;
    Runs runs = schedule_runs(routine, first, end, copy);
    VEC_EACH (run, &runs) {
        emit_run(routine, run, copy);
    }
}

/* Labels, locations and pragmas that must stay at the head of their block. */
static PtxStatement *after_heading(const Routine *routine, const PtxBlock *block) {
    PtxStatement *at = block->first;
    while (at < block->tail && at->kind != STATEMENT_INSTRUCTION &&
           !blocks_is_boundary(routine, at))
        at++;
    return at;
}

static void emit_tail(Routine *routine, const PtxBlock *block, Operand own_label) {
    joins_branch(routine, block);
    for (const PtxStatement *jump = block->tail; jump < block->end; jump++) {
        joins_leave(routine, block, jump);
        Operand *names = emit_names(routine, jump);
        if (ptx_does(jump, OP_BRA) && jump->operands->first->symbol->at->block == block)
            names[jump->operands->first - jump->first] = own_label;
        emit_statement(routine, jump, names);
    }
    joins_leave(routine, block, NULL);
    routine->epoch++;
}

static void emit_copy(Routine *routine, const PtxBlock *block, Copy copy, Operand own_label) {
    joins_enter(routine, block);
    shadow_enter(routine, block);
    PtxStatement *first = after_heading(routine, block);
    for (PtxStatement *at = first; at < block->tail; at++) {
        if (stored_is_kept(routine, at)) {
            emit_stretch(routine, first, at, copy);
            stored_keep(routine, at);
            first = at;
        }
        if (!blocks_is_boundary(routine, at))
            continue;
        emit_stretch(routine, first, at, copy);
        emit_one(routine, at, copy, NULL);
        first = at + 1;
    }
    emit_stretch(routine, first, block->tail, copy);
    calls_flush(routine);
    shadow_leave(routine, block);
    emit_tail(routine, block, own_label);
}

static void emit_loop(Routine *routine, const PtxBlock *block, Operand fails) {
    Operand fast = emit_new_label(routine);
    Operand slow = emit_new_label(routine);
    Operand after = emit_new_label(routine);
    emit_detour(routine, fails);
    emit_label(routine, slow);
    emit(routine, ".pragma \"nounroll\";");
    emit_copy(routine, block, COPY_SLOW, slow);
    emit_return(routine, after);
    emit_label(routine, fast);
    emit_copy(routine, block, COPY_FAST, fast);
    emit_label(routine, after);
}

static void emit_block(Routine *routine, const PtxBlock *block) {
    PtxStatement *end = block->reachable ? after_heading(routine, block) : block->end;
    for (PtxStatement *at = block->first; at < end; at++)
        if (at->kind != STATEMENT_INSTRUCTION)
            emit_directive(routine, at, false);
    routine->epoch++;
    if (!block->reachable)
        return;
    Operand fails = loops_check(routine, block);
    if (fails)
        emit_loop(routine, block, fails);
    else
        emit_copy(routine, block, COPY_ONLY, NULL);
}

static void declare_like(const Routine *routine, const PtxSymbol *model, const char *prefix,
                         size_t number, Text *out) {
    Span qualifiers = ptx_span(model->first, model->name_at);
    spend(routine, qualifiers.size);
    text_printf(out, "\t%.*s %s%zu;\n", SPAN_ARGS(qualifiers), prefix, number);
}

static void declare(const Routine *routine, Text *out) {
    static const char *const ours[WIDTH_COUNT] = {".pred %gvp", ".b16 %gvh", ".b32 %gvr",
                                                  ".b64 %gvd"};
    for (Width width = 0; width < WIDTH_COUNT; width++)
        text_printf(out, "\t.reg %s<%u>;\n", ours[width], routine->registers[width] + 1);
    for (size_t i = 0; i < routine->unusual.count; i++)
        declare_like(routine, routine->unusual.items[i], "%gvc", i, out);
    if (routine->function->is_kernel && routine->frame_size)
        text_printf(out, "\t.local .align 16 .b8 " FRAME "[%zu];\n", routine->frame_size);
    VEC_EACH (statement, &routine->function->statements) {
        if (is_hoisted(statement) && statement->scope == 1)
            text_printf(out, "\t%.*s\n", SPAN_ARGS(ptx_span(statement->first, statement->end)));
    }
    VEC_EACH (each, &routine->function->symbols) {
        const PtxSymbol *symbol = *each;
        if (symbol->kind == SYMBOL_REGISTER && symbol->scope > 1 && !symbol->range)
            declare_like(routine, symbol, "%gvs", symbol->id, out);
    }
}

static void move_text(Routine *routine, Text *to, Text *from) {
    if (from->failed)
        arena_fail(routine->arena, "out of memory");
    if (from->size)
        text_append(to, from->data, from->size);
    from->size = 0;
}

/* `end` is the label after all code, which is made if something falls off the last block. */
static void emit_blocks(Routine *routine, Operand *end) {
    const PtxFunction *function = routine->function;
    (routine->pass->options->probing ? probes_prologue : runtime_prologue)(routine);
    if (routine->in_proven_copy)
        emit(routine, "mov.pred %s, 0;", routine->stale);
    shadow_prologue(routine);
    VEC_EACH (block, &function->blocks) {
        emit_block(routine, *block);
    }
    const PtxBlock *last = function->blocks.items[function->blocks.count - 1];
    if (last->reachable && (last->tail == last->end || last->end[-1].guard)) {
        *end = *end ? *end : emit_new_label(routine);
        emit(routine, "bra %s;", *end);
    }
}

static void emit_proven_copy(Routine *routine, Operand label, Operand *end) {
    VEC_EACH (statement, &routine->function->statements) {
        Note *note = note_of(routine, statement);
        note->saved = NULL;
        EACH_CHECK(check, note, COPY_ONLY) {
            check->is_proven = check->is_claimed;
        }
    }
    routine->in_proven_copy = true;
    emit_label(routine, label);
    emit_blocks(routine, end);
}

void blocks_emit(Routine *routine) {
    routine->cold_at_scope = arena_new(routine->arena, size_t, routine->function->scopes.count);
    Operand proven = routine->outline.count ? emit_new_label(routine) : NULL;
    if (proven)
        runtime_choose_copy(routine, proven);
    Operand end = NULL;
    emit_blocks(routine, &end);
    if (proven)
        emit_proven_copy(routine, proven, &end);
    move_text(routine, emit_text(routine), &routine->pass->cold);
    if (end)
        emit_label(routine, end);

    Text *out = &routine->pass->items;
    text_puts(out, "{\n");
    declare(routine, out);
    move_text(routine, out, emit_text(routine));
    text_puts(out, "}\n");
}
