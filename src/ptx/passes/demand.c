/* Finds the origins whose bounds some check needs, following pointers back through merges, into
 * callers and into callees. Only those get registers, slots and lookups. */
#include "ptx/passes/routine.h"

static void want_one(Routine *routine, PtxOrigin *origin) {
    /* Its bounds let everything pass, in accesses that are counted as covered. */
    if (origin->kind == ORIGIN_HIDDEN)
        survey_uncovered(routine, "pointer into " HIDDEN_MEMORY);
    if (origin->pass || origin->kind == ORIGIN_VARIABLE || origin->kind == ORIGIN_HIDDEN)
        return;
    Shadow *shadow = origin->pass = arena_new(routine->arena, Shadow, 1);
    *shadow = (Shadow){.routine = routine, .origin = origin, .slot = -1};
    arena_push(routine->arena, &routine->pass->shadows, shadow);
}

static void want(Routine *routine, PtxOrigin *origin) {
    if (origin && origin->kind == ORIGIN_CHOICE) {
        want_one(routine, origin->parts[0]);
        want_one(routine, origin->parts[1]);
    } else if (origin) {
        want_one(routine, origin);
    }
}

static void want_for(Routine *routine, const Check *check) {
    want(routine, check->origin);
    Shadow *shadow = check->origin ? check->origin->pass : NULL;
    PtxSpace space = check->access.space;
    if (shadow && (space == PTX_SHARED || space == PTX_LOCAL))
        shadow->wants_window[space == PTX_LOCAL] = true;
}

void demand_value(Routine *routine, const PtxValue *value) {
    if (value)
        want(routine, ptx_value_origin(routine->function, value));
}

/* The register that a st.param puts at some offset of a parameter. */
static const PtxToken *stored_at(const PtxStatement *store, const PtxSymbol *parameter,
                                 int64_t offset) {
    if (!ptx_does(store, OP_ST) || !parameter || ptx_parameter_named(store) != parameter ||
        store->guard || ptx_type(store, 0).bits != 64)
        return NULL;
    for (const PtxToken *lane = store->operands[1].first; lane < store->operands[1].end; lane++)
        if (lane->value && store->operands->offset + ptx_lane_offset(store, lane) == offset)
            return lane;
    return NULL;
}

const PtxToken *demand_argument(const PtxStatement *call, const PtxOrigin *parameter,
                                PtxStatement **store) {
    const PtxToken *argument = ptx_argument(call, (size_t)parameter->symbol->parameter);
    ptx_spend(call->block->module, (uint64_t)(call->end - call->first));
    for (*store = (PtxStatement *)call; argument && *store > call->block->first;) {
        ptx_spend(call->block->module, (uint64_t)((*store)[-1].end - (*store)[-1].first));
        const PtxToken *lane = stored_at(--*store, argument->symbol, parameter->offset);
        if (lane || ptx_does(*store, OP_CALL))
            return lane;
    }
    return NULL;
}

const PtxToken *demand_result(const Routine *routine, const PtxStatement *statement) {
    return stored_at(statement, routine->function->results.items[0], 0);
}

static void expand_parameter(Shadow *shadow) {
    Routine *routine = shadow->routine;
    if (routine->slots.count == routine->room) {
        shadow->held = shadow_registers(routine);
        arena_push(routine->arena, &routine->looked_up, shadow);
        return;
    }
    shadow->slot = (int)routine->slots.count;
    arena_push(routine->arena, &routine->slots, shadow);
    VEC_EACH (call, &routine->callers) {
        PtxStatement *store;
        const PtxToken *argument = demand_argument(call->statement, shadow->origin, &store);
        demand_value(call->caller, argument ? argument->value : NULL);
    }
}

static PtxSymbol *result_of(const PtxStatement *call) {
    return call->operands->kind == OPERAND_LIST ? call->operands->first[1].symbol : NULL;
}

static bool is_lone_word(const PtxSymbol *symbol) {
    return symbol && symbol->kind == SYMBOL_VARIABLE && symbol->space == PTX_PARAM &&
           symbol->size == 8 && symbol->name_at->symbol == symbol &&
           !ptx_is(symbol->name_at + 1, ",");
}

static bool can_return_bounds(const Routine *callee) {
    const PtxFunction *function = callee->function;
    if (function->symbol->address_taken || function->results.count != 1 ||
        !is_lone_word(function->results.items[0]))
        return false;
    spend(callee, callee->callers.count + function->statements.count);
    VEC_EACH (call, &callee->callers) {
        const PtxSymbol *result = result_of(call->statement);
        if (!is_lone_word(result) || result->scope < 2)
            return false;
    }
    VEC_EACH (statement, &function->statements) {
        if (ptx_parameter_named(statement) == function->results.items[0] &&
            (statement->guard || ptx_type(statement, 0).bits != 64))
            return false;
    }
    return true;
}

static bool ask_for_bounds(Routine *callee) {
    if (!callee || callee->returns_bounds || !can_return_bounds(callee))
        return callee && callee->returns_bounds;
    callee->returns_bounds = true;
    VEC_EACH (call, &callee->callers) {
        call->caller->wide[result_of(call->statement)->id] = true;
    }
    VEC_EACH (statement, &callee->function->statements) {
        const PtxToken *result = demand_result(callee, statement);
        demand_value(callee, result ? result->value : NULL);
    }
    return true;
}

/* The next node of a list or a tree is most often in the same pool as this one. */
PtxOrigin *demand_hint(const Routine *routine, const PtxOrigin *loaded) {
    const Note *note = note_of(routine, loaded->value->statement);
    PtxOrigin *from = note->check_count ? note->checks->origin : NULL;
    return from && (from->kind == ORIGIN_MERGE || from->kind == ORIGIN_LOADED) ? from : NULL;
}

static void expand(Shadow *shadow) {
    Routine *routine = shadow->routine;
    const PtxOrigin *origin = shadow->origin;
    if (origin->kind == ORIGIN_PARAMETER) {
        expand_parameter(shadow);
        return;
    }
    shadow->held = shadow_registers(routine);
    if (origin->value->incoming)
        shadow->incoming = shadow_registers(routine);
    else
        shadow->seed = emit_register(routine, origin->kind == ORIGIN_MERGE ? 1 : 64);
    if (origin->kind == ORIGIN_RESULT)
        shadow->returned = ask_for_bounds(routine_of(ptx_callee(origin->call)->first->symbol));
    if (origin->kind == ORIGIN_MERGE)
        for (size_t i = 0; i < ptx_merge_count(origin->value); i++)
            demand_value(routine, ptx_merge_input(origin->value, i));
}

void demand_all(Pass *pass) {
    VEC_EACH (function, &pass->module.functions) {
        Routine *routine = (*function)->pass;
        for (size_t i = 0; i < (*function)->statements.count && !routine->refusal; i++)
            for (unsigned j = 0; j < routine->notes[i].check_count; j++)
                want_for(routine, &routine->notes[i].checks[j]);
    }
    stored_plan(pass);
    size_t done = 0;
    while (done < pass->shadows.count)
        expand(pass->shadows.items[done++]);
    if (pass->module.is_opencl)
        opencl_plan(pass);
    while (done < pass->shadows.count)
        expand(pass->shadows.items[done++]);
}
