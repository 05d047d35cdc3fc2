/* Keeps the bounds of each wanted origin in registers beside its pointer. A lookup branches, so it
 * is put off until a run has ended, and the loads of that run are still issued together. */
#include "ptx/passes/routine.h"

Bounds shadow_registers(Routine *routine) {
    Operand lo = emit_register(routine, 64);
    return (Bounds){lo, emit_register(routine, 64)};
}

Operand shadow_generic(Routine *routine, PtxSpace space, Operand address) {
    static const char *const opcodes[PTX_OPAQUE + 1] = {[PTX_SHARED] = "cvta.shared.u64",
                                                        [PTX_LOCAL] = "cvta.local.u64",
                                                        [PTX_CONST] = "cvta.const.u64"};
    if (space == PTX_CONST && routine->pass->module.is_opencl)
        return emit_plus(routine, 64, address, GV_CONSTANT_WINDOW);
    return opcodes[space] ? emit_value(routine, 64, opcodes[space], "%s", address) : address;
}

Operand shadow_parameter(Routine *routine, const PtxOrigin *parameter) {
    return emit_value(routine, 64, "ld.param.u64", "[%.*s+%" PRId64 "]",
                      SPAN_ARGS(parameter->symbol->name), parameter->offset);
}

Operand shadow_start(Routine *routine, const PtxOrigin *variable, unsigned bits) {
    if (variable->kind == ORIGIN_PARAMETER)
        return emit_resized(routine, shadow_parameter(routine, variable), 64, bits);
    const PtxSymbol *symbol = variable->symbol;
    unsigned own = symbol->space == PTX_SHARED ? bits : 64;
    Operand start = emit_value(routine, own, own == 64 ? "mov.u64" : "mov.u32", "%.*s",
                               SPAN_ARGS(symbol->name));
    return emit_plus(routine, bits, emit_resized(routine, start, own, bits), variable->offset);
}

static Operand slot_field(Routine *routine, const PtxOrigin *origin, size_t offset) {
    size_t slot = (size_t)((const Shadow *)origin->pass)->slot;
    return runtime_field(routine, sizeof(GvHidden) + slot * sizeof(GvBounds) + offset);
}

Operand shadow_size(Routine *routine, const PtxOrigin *variable) {
    if (variable->kind == ORIGIN_PARAMETER)
        return emit_resized(routine, slot_field(routine, variable, offsetof(GvBounds, hi)), 64, 32);
    return emit_value(routine, 32, "mov.u32", "%s",
                      variable->size ? emit_number(routine, (int64_t)variable->size)
                                     : "%dynamic_smem_size");
}

bool shadow_has_slot(const PtxOrigin *origin) {
    return origin->kind == ORIGIN_PARAMETER && ((const Shadow *)origin->pass)->slot >= 0;
}

static Bounds variable_bounds(Routine *routine, const PtxOrigin *variable) {
    Operand lo =
        shadow_generic(routine, variable->symbol->space, shadow_start(routine, variable, 64));
    if (variable->size)
        return (Bounds){lo, emit_plus(routine, 64, lo, (int64_t)variable->size)};
    Operand size = shadow_size(routine, variable);
    return (Bounds){
        lo, emit_value(routine, 64, "add.s64", "%s, %s", lo, emit_resized(routine, size, 32, 64))};
}

Bounds shadow_frozen(Routine *routine, const PtxOrigin *origin) {
    Operand lo = slot_field(routine, origin, offsetof(GvBounds, lo));
    Bounds slot = {lo, slot_field(routine, origin, offsetof(GvBounds, hi))};
    bool is_relative = routine->pass->module.is_opencl && routine->function->is_kernel;
    return is_relative ? opencl_bounds(routine, origin, slot) : slot;
}

static Bounds simple_bounds(Routine *routine, const PtxOrigin *origin) {
    if (origin->kind == ORIGIN_HIDDEN)
        return (Bounds){emit_number(routine, GV_LOWEST_ADDRESS),
                        emit_number(routine, GV_HIGHEST_ADDRESS)};
    if (origin->kind == ORIGIN_VARIABLE)
        return variable_bounds(routine, origin);
    const Shadow *shadow = origin->pass;
    if (shadow->slot < 0)
        return shadow->held;
    Bounds bounds = shadow_frozen(routine, origin);
    if (routine->stale)
        bounds.hi =
            emit_value(routine, 64, "selp.b64", "%s, %s, %s", bounds.lo, bounds.hi, routine->stale);
    return bounds;
}

static void select_bounds(Routine *routine, Bounds out, Bounds a, Bounds b, Operand first) {
    emit(routine, "selp.b64 %s, %s, %s, %s;", out.lo, a.lo, b.lo, first);
    emit(routine, "selp.b64 %s, %s, %s, %s;", out.hi, a.hi, b.hi, first);
}

Bounds shadow_bounds(Routine *routine, const PtxOrigin *origin) {
    if (origin->kind != ORIGIN_CHOICE)
        return simple_bounds(routine, origin);
    Bounds a = simple_bounds(routine, origin->parts[0]);
    Bounds b = simple_bounds(routine, origin->parts[1]);
    Bounds chosen = shadow_registers(routine);
    select_bounds(routine, chosen, a, b, emit_or_if(routine, NULL, "ne", "u64", a.lo, a.hi));
    return chosen;
}

Bounds shadow_value_bounds(Routine *routine, const PtxValue *value) {
    const PtxOrigin *origin = value ? ptx_value_origin(routine->function, value) : NULL;
    return origin ? shadow_bounds(routine, origin) : (Bounds){"0", "0"};
}

Bounds shadow_passed(Routine *routine, const PtxStatement *statement, const PtxValue *value,
                     Operand name) {
    if (!value || ptx_value_origin(routine->function, value))
        return shadow_value_bounds(routine, value);
    Bounds found = shadow_registers(routine);
    runtime_lookup(routine, statement, emit_value(routine, 64, "mov.b64", "%s", name), NULL, found);
    return found;
}

const Window *shadow_window(const PtxOrigin *origin, PtxSpace space) {
    if (!origin || !shadow_has_slot(origin) || (space != PTX_SHARED && space != PTX_LOCAL))
        return NULL;
    const Window *window = &((const Shadow *)origin->pass)->windows[space == PTX_LOCAL];
    return window->start ? window : NULL;
}

/* Bounds that let everything pass become the whole space. */
static Window window_of(Routine *routine, Bounds bounds, const char *space) {
    Operand start = emit_value(routine, 64, arena_printf(routine->arena, "cvta.to.%s.u64", space),
                               "%s", bounds.lo);
    Operand is_inside =
        emit_value(routine, 1, arena_printf(routine->arena, "isspacep.%s", space), "%s", bounds.lo);
    Operand is_open =
        emit_or_if(routine, NULL, "eq", "u64", bounds.hi, emit_number(routine, GV_HIGHEST_ADDRESS));
    Operand size = emit_value(routine, 64, "sub.s64", "%s, %s", bounds.hi, bounds.lo);
    size = emit_value(routine, 32, "selp.b32", "%s, 0, %s", emit_resized(routine, size, 64, 32),
                      is_inside);
    start = emit_value(routine, 32, "selp.b32", "0, %s, %s", emit_resized(routine, start, 64, 32),
                       is_open);
    return (Window){start,
                    emit_value(routine, 32, "selp.b32", "%d, %s, %s", INT32_MAX, size, is_open)};
}

void shadow_prologue(Routine *routine) {
    for (size_t i = 0; i < routine->slots.count && !routine->function->is_kernel; i++) {
        Shadow *shadow = routine->slots.items[i];
        for (unsigned j = 0; j < COUNT_OF(shadow->windows); j++)
            if (shadow->wants_window[j])
                shadow->windows[j] = window_of(routine, shadow_frozen(routine, shadow->origin),
                                               j ? "local" : "shared");
    }
    VEC_EACH (shadow, &routine->looked_up) {
        const PtxOrigin *origin = (*shadow)->origin;
        runtime_lookup(routine, routine->function->statements.items,
                       shadow_parameter(routine, origin), NULL, (*shadow)->held);
    }
}

static void copy_bounds(Routine *routine, Bounds to, Bounds from) {
    emit(routine, "mov.b64 %s, %s; mov.b64 %s, %s;", to.lo, from.lo, to.hi, from.hi);
}

static Shadow *shadow_of(const Routine *routine, const PtxValue *value) {
    const PtxOrigin *root = ptx_root(routine->function, value);
    return root ? root->pass : NULL;
}

void shadow_enter(Routine *routine, const PtxBlock *block) {
    VEC_EACH (phi, &block->phis) {
        const Shadow *shadow = shadow_of(routine, *phi);
        if (shadow)
            copy_bounds(routine, shadow->held, shadow->incoming);
    }
}

void shadow_leave(Routine *routine, const PtxBlock *block) {
    shadow_settle(routine);
    VEC_EACH (next, &block->successors) {
        size_t edge = ptx_edge(block, *next);
        VEC_EACH (phi, &(*next)->phis) {
            const Shadow *shadow = shadow_of(routine, *phi);
            if (shadow)
                copy_bounds(routine, shadow->incoming,
                            shadow_value_bounds(routine, (*phi)->incoming[edge]));
        }
    }
}

static void note_value(Routine *routine, const PtxStatement *statement, Shadow *shadow) {
    if (shadow->returned) {
        Span result = ptx_text(shadow->origin->call->operands->first + 1);
        emit(routine, "ld.param.b64 %s, [%.*s+8]; ld.param.b64 %s, [%.*s+16];", shadow->held.lo,
             SPAN_ARGS(result), shadow->held.hi, SPAN_ARGS(result));
        return;
    }
    if (shadow->origin->kind == ORIGIN_MERGE) {
        text_printf(emit_text(routine), "\tmov.pred %s, ", shadow->seed);
        emit_tokens(routine, statement, statement->operands[3].first, statement->operands[3].end,
                    NULL);
        text_puts(emit_text(routine), ";\n");
    } else {
        emit(routine, "mov.b64 %s, %s;", shadow->seed,
             emit_name(routine, shadow->origin->value->reg));
    }
    if (!shadow->pending)
        arena_push(routine->arena, &routine->pending, shadow);
    shadow->pending = true;
}

void shadow_note(Routine *routine, const PtxStatement *statement) {
    PTX_EACH_VALUE (token, statement) {
        Shadow *shadow = ptx_defines(token) ? shadow_of(routine, token->value) : NULL;
        if (shadow)
            note_value(routine, statement, shadow);
    }
}

static void settle(Routine *routine, const Shadow *shadow) {
    const PtxValue *value = shadow->origin->value;
    if (shadow->origin->kind == ORIGIN_MERGE) {
        Bounds first = shadow_value_bounds(routine, ptx_merge_input(value, 0));
        select_bounds(routine, shadow->held, first,
                      shadow_value_bounds(routine, ptx_merge_input(value, 1)), shadow->seed);
        return;
    }
    const PtxOrigin *hint = demand_hint(routine, shadow->origin);
    runtime_lookup(routine, value->statement, shadow->seed,
                   hint ? &((const Shadow *)hint->pass)->held : NULL, shadow->held);
}

void shadow_settle(Routine *routine) {
    VEC_EACH (shadow, &routine->pending) {
        settle(routine, *shadow);
        (*shadow)->pending = false;
    }
    routine->pending.count = 0;
}
