/* The slow copy of a run. One call judges all of its accesses, and each then runs if it is allowed.
 *
 * ptxas spills a register that is held across a call where it is written, which is in the fast
 * path. So the call comes first, is given raw operands, and addresses are read back after it. */
#include "ptx/passes/routine.h"

static bool is_in_array(const Check *check) {
    return check->origin && guard_is_narrow(&(Group){.check = check});
}

static void store_bounds(Routine *routine, Operand frame, const Check *check) {
    const PtxOrigin *origin = check->origin;
    if (is_in_array(check)) {
        runtime_store(routine, frame, OPERAND_AT(check->group, lo), 64,
                      shadow_start(routine, origin, 64));
        runtime_store(routine, frame, OPERAND_AT(check->group, hi), 32,
                      shadow_size(routine, origin));
    } else if (origin) {
        Bounds bounds = shadow_has_slot(origin) ? shadow_frozen(routine, origin)
                                                : shadow_bounds(routine, origin);
        runtime_store(routine, frame, OPERAND_AT(check->group, lo), 64, bounds.lo);
        runtime_store(routine, frame, OPERAND_AT(check->group, hi), 64, bounds.hi);
    }
}

static void store_operands(Routine *routine, Operand frame, const Check *check) {
    runtime_store(routine, frame, OPERAND_AT(check->group, address), guard_base_bits(check),
                  guard_base(routine, check));
    store_bounds(routine, frame, check);
    Operand happens = guard_condition(routine, check);
    if (!happens)
        return;
    const PtxSymbol *amount = check->access.amount ? check->access.amount->base->symbol : NULL;
    Operand most = amount && amount->bits == 32 ? emit_name(routine, amount)
                                                : emit_number(routine, GV_SITE_SIZE_MASK);
    runtime_store(routine, frame, OPERAND_AT(check->group, limit), 32,
                  emit_value(routine, 32, "selp.b32", "%s, 0, %s", most, happens));
}

static GvCheck request_for(const Routine *routine, const Check *check) {
    static const uint8_t spaces[PTX_OPAQUE + 1] = {
        [PTX_SHARED] = GV_SHARED, [PTX_LOCAL] = GV_LOCAL, [PTX_CONST] = GV_CONSTANT};
    const PtxOrigin *origin = check->origin;
    unsigned flags = (origin ? 0 : GV_REQUEST_ALONE) | (is_in_array(check) ? GV_REQUEST_ARRAY : 0) |
                     (origin && shadow_has_slot(origin) && routine->stale ? GV_REQUEST_FROZEN : 0) |
                     (guard_base_bits(check) == 32 ? GV_REQUEST_SHORT : 0) |
                     (check->statement->guard || check->access.amount ? GV_REQUEST_LIMITED : 0);
    return (GvCheck){check->site | check->access.size, (int32_t)check->offset, (uint16_t)flags,
                     (uint8_t)check->group, spaces[check->access.space]};
}

Precise precise_begin(Routine *routine, const Run *run, Copy copy) {
    Precise precise = {copy, .frame = runtime_frame(routine, run->groups.count)};
    VEC_EACH (group, &run->groups) {
        store_operands(routine, precise.frame, group->check);
    }
    size_t first = routine->pass->requests.count;
    VEC_EACH (statement, &run->body) {
        EACH_CHECK(check, note_of(routine, *statement), copy) {
            runtime_request(routine, *statement, request_for(routine, check));
        }
    }
    precise.allowed = runtime_call(routine, precise.frame, first);
    return precise;
}

/* `guard` is a prefix such as "@p ". */
static void zero(Routine *routine, const char *guard, Operand name, unsigned bits) {
    if (bits == 128) {
        Operand half = emit_value(routine, 64, "mov.b64", "0");
        emit(routine, "%smov.b128 %s, {%s, %s};", guard, name, half, half);
    } else {
        emit(routine, bits == 8 ? "%scvt.u%u.u16 %s, 0;" : "%smov.b%u %s, 0;", guard, bits, name);
    }
}

static void zero_results(Routine *routine, const PtxStatement *statement, const char *guard) {
    PTX_EACH_VALUE (token, statement) {
        if (ptx_defines(token) && !token->symbol->is_vector)
            zero(routine, guard, emit_name(routine, token->symbol), token->symbol->bits);
    }
}

/* ptxas takes a register that is written only under predicates to be live from the start. */
static bool can_zero_first(const PtxStatement *statement) {
    PTX_EACH_VALUE (result, statement) {
        ptx_spend(statement->block->module, (uint64_t)(statement->end - statement->first));
        PTX_EACH_VALUE (source, statement) {
            if (ptx_defines(result) && !ptx_defines(source) && source->symbol == result->symbol &&
                source != statement->operands[1].base)
                return false;
        }
    }
    return !statement->guard;
}

static void readdress(Routine *routine, const Precise *precise, const Check *check,
                      Operand *names) {
    if (!check->base)
        return;
    const PtxOperand *address = check->access.address;
    for (const PtxToken *token = address->first; token < address->end; token++)
        names[token - check->statement->first] = "";
    Operand base = runtime_load(routine, precise->frame, OPERAND_AT(check->group, address),
                                guard_base_bits(check));
    names[address->first - check->statement->first] =
        arena_printf(routine->arena, "[%s+%" PRId64 "]", base, check->offset);
}

bool precise_statement(Routine *routine, Precise *precise, const PtxStatement *statement) {
    uint64_t bits = 0;
    Operand *names = emit_names(routine, statement);
    EACH_CHECK(check, note_of(routine, statement), precise->copy) {
        bits |= 1ULL << precise->answered++;
        readdress(routine, precise, check, names);
    }
    if (!bits)
        return false;
    Operand wanted = emit_number(routine, (int64_t)bits);
    Operand answers = emit_value(routine, 64, "and.b64", "%s, %s", precise->allowed, wanted);
    Operand allowed = emit_or_if(routine, NULL, "eq", "b64", answers, wanted);
    Operand runs = emit_runs(routine, statement);
    Operand happens = runs ? emit_value(routine, 1, "and.pred", "%s, %s", runs, allowed) : allowed;
    bool zeroed = can_zero_first(statement);
    if (zeroed)
        zero_results(routine, statement, "");
    text_printf(emit_text(routine), "\t@%s ", happens);
    emit_tokens(routine, statement, statement->name, statement->end, names);
    text_puts(emit_text(routine), "\n");
    if (!zeroed)
        zero_results(routine, statement, arena_printf(routine->arena, "@!%s ", allowed));
    routine->epoch++;
    return true;
}
