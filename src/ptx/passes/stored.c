/* Keeps the bounds of pointers to shared and local arrays when they are stored. No table lists
 * those arrays, and they have no red zones, so a lookup could not tell them from a pointer's bits.
 */
#include "ptx/passes/routine.h"

#define EACH_LANE(lane, store)                                                                     \
    for (const PtxToken *lane = (store)->operands[1].first; lane < (store)->operands[1].end;       \
         lane++)                                                                                   \
        if (lane->value && lane->symbol->bits == 64 && !lane->symbol->is_vector)

typedef struct {
    Routine *routine;
    PtxOrigin *origin;
} Lead;
typedef VEC(Lead) Leads;

static bool stores_words(const PtxStatement *statement) {
    return ptx_does(statement, OP_ST) && statement->block->reachable &&
           statement->operand_count >= 2 && ptx_type(statement, 0).bits == 64 &&
           !ptx_type(statement, 0).is_float;
}

static bool is_array(const PtxOrigin *origin) {
    return origin->kind == ORIGIN_VARIABLE &&
           (origin->symbol->space == PTX_SHARED || origin->symbol->space == PTX_LOCAL);
}

static bool is_result(const Routine *routine, const PtxSymbol *parameter) {
    return parameter && parameter->parameter < 0 && parameter->name_at < routine->function->body;
}

/* What is called with the argument that a st.param writes; NULL for another store. */
static const PtxSymbol *receiver_of(const Routine *routine, const PtxStatement *store) {
    const PtxSymbol *parameter = ptx_parameter_named(store);
    if (!parameter || is_result(routine, parameter))
        return NULL;
    for (const PtxStatement *at = store; at < store->block->end; at++) {
        spend(routine, 1);
        if (ptx_does(at, OP_CALL))
            return ptx_callee(at)->first->symbol;
    }
    return NULL;
}

static void follow(Leads *leads, Routine *routine, const PtxValue *value) {
    PtxOrigin *origin = value ? ptx_value_origin(routine->function, value) : NULL;
    if (origin)
        arena_push(routine->arena, leads, (Lead){routine, origin});
}

static void follow_store(Leads *leads, Routine *routine, const PtxStatement *store) {
    EACH_LANE (lane, store) {
        follow(leads, routine, lane->value);
    }
}

static void follow_inputs(Leads *leads, Routine *routine, const PtxOrigin *origin) {
    for (int i = 0; origin->kind == ORIGIN_CHOICE && i < 2; i++)
        arena_push(routine->arena, leads, (Lead){routine, origin->parts[i]});
    for (size_t i = 0; origin->kind == ORIGIN_MERGE && i < ptx_merge_count(origin->value); i++)
        follow(leads, routine, ptx_merge_input(origin->value, i));
    for (size_t i = 0; origin->kind == ORIGIN_PARAMETER && i < routine->callers.count; i++) {
        Call call = routine->callers.items[i];
        PtxStatement *store;
        const PtxToken *argument = demand_argument(call.statement, origin, &store);
        follow(leads, call.caller, argument ? argument->value : NULL);
    }
    Routine *callee =
        origin->kind == ORIGIN_RESULT ? routine_of(ptx_callee(origin->call)->first->symbol) : NULL;
    spend(routine, callee ? (uint64_t)(callee->function->end - callee->function->body) : 0);
    for (size_t i = 0; callee && i < callee->function->statements.count; i++) {
        const PtxStatement *store = &callee->function->statements.items[i];
        if (stores_words(store) && is_result(callee, ptx_parameter_named(store)))
            follow_store(leads, callee, store);
    }
}

/* Whether bounds can go with what a statement stores, to a function or back from one. */
static bool can_carry_bounds(const Routine *routine, const PtxStatement *store) {
    const PtxSymbol *parameter = ptx_parameter_named(store);
    if (is_result(routine, parameter))
        return parameter->size == 8 && !routine->function->symbol->address_taken;
    const PtxSymbol *receiver = receiver_of(routine, store);
    return receiver && receiver->kind == SYMBOL_FUNCTION && !receiver->address_taken;
}

/* An origin is visited once for all routines, since one array anywhere settles the matter. */
static bool stores_an_array(Routine *routine) {
    Leads leads = {0};
    VEC_EACH (store, &routine->function->statements) {
        if (stores_words(store) && !can_carry_bounds(routine, store))
            follow_store(&leads, routine, store);
    }
    while (leads.count) {
        Lead lead = leads.items[--leads.count];
        if (is_array(lead.origin))
            return true;
        if (!lead.origin->visited)
            follow_inputs(&leads, lead.routine, lead.origin);
        lead.origin->visited = true;
    }
    return false;
}

static bool has_calls(const Routine *routine) {
    return !routine->function->is_kernel || routine->callees.count || routine->calls_indirectly;
}

/* A pointer that is only copied has been kept already, if it could be. */
static bool may_need_keeping(const Routine *routine, const PtxValue *value) {
    const PtxOrigin *origin = ptx_value_origin(routine->function, value);
    if (!origin)
        return !ptx_is_integer(routine->function, value);
    if (origin->kind == ORIGIN_LOADED)
        return origin->value != value;
    if (origin->kind == ORIGIN_PARAMETER)
        return !routine->function->is_kernel;
    return origin->kind == ORIGIN_VARIABLE ? is_array(origin) : origin->kind != ORIGIN_HIDDEN;
}

static void plan_routine(Routine *routine) {
    VEC_EACH (store, &routine->function->statements) {
        const PtxSymbol *receiver = stores_words(store) ? receiver_of(routine, store) : NULL;
        if (!stores_words(store) || (receiver && receiver->is_extern))
            continue;
        EACH_LANE (lane, store) {
            if (!may_need_keeping(routine, lane->value))
                continue;
            note_of(routine, store)->keeps = true;
            demand_value(routine, lane->value);
        }
    }
}

/* Once one such pointer is kept, so is every pointer that may be made from it. Otherwise an end
 * pointer could be taken for the start of the next array. */
void stored_plan(Pass *pass) {
    bool among_calls = false;
    VEC_EACH (function, &pass->module.functions) {
        among_calls =
            among_calls || (has_calls((*function)->pass) && stores_an_array((*function)->pass));
    }
    VEC_EACH (function, &pass->module.functions) {
        Routine *routine = (*function)->pass;
        if (!routine->refusal && (has_calls(routine) ? among_calls : stores_an_array(routine)))
            plan_routine(routine);
    }
}

bool stored_is_kept(const Routine *routine, const PtxStatement *store) {
    if (!note_of(routine, store)->keeps)
        return false;
    if (is_result(routine, ptx_parameter_named(store)))
        return !routine->returns_bounds;
    const Routine *callee = routine_of(receiver_of(routine, store));
    return !callee || callee->looked_up.count;
}

static void keep(Routine *routine, const PtxStatement *store, const PtxToken *lane) {
    Operand pointer = emit_name(routine, lane->symbol);
    Operand done = emit_new_label(routine);
    emit_detour(routine,
                emit_either(routine, emit_value(routine, 1, "isspacep.shared", "%s", pointer),
                            emit_value(routine, 1, "isspacep.local", "%s", pointer)));
    runtime_keep(routine, store, pointer, shadow_value_bounds(routine, lane->value));
    emit_return(routine, done);
    emit_label(routine, done);
}

void stored_keep(Routine *routine, const PtxStatement *store) {
    shadow_settle(routine);
    EACH_LANE (lane, store) {
        if (may_need_keeping(routine, lane->value))
            keep(routine, store, lane);
    }
}
