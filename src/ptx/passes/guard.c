/* Quick checks: a few comparisons that vouch for a whole group of accesses. A guard may fail for
 * code that is correct, since the precise copy has the last word; it must never pass a fault. */
#include "ptx/passes/routine.h"

static bool same_condition(const Check *a, const Check *b) {
    const PtxStatement *first = a->statement;
    const PtxStatement *second = b->statement;
    if (a->access.amount || b->access.amount || !first->guard != !second->guard)
        return false;
    return !first->guard || (first->guard->value == second->guard->value &&
                             first->guard_negated == second->guard_negated);
}

Group *guard_group_for(const Groups *groups, const Check *check) {
    ptx_spend(check->statement->block->module, groups->count);
    VEC_EACH (group, groups) {
        const Check *first = group->check;
        if (first->base == check->base && (first->base || first->origin == check->origin) &&
            first->access.space == check->access.space && same_condition(first, check) &&
            (check->offset - group->aligned_offset) % MIN(group->align, check->access.align) == 0)
            return group;
    }
    return NULL;
}

void guard_add(Routine *routine, Groups *groups, Check *check) {
    Group alone = {check, check->offset, check->offset + check->access.size, check->access.align,
                   check->offset};
    Group *group = guard_group_for(groups, check);
    check->group = (unsigned)(group ? (size_t)(group - groups->items) : groups->count);
    if (!group) {
        arena_push(routine->arena, groups, alone);
        return;
    }
    group->min = MIN(group->min, alone.min);
    group->end = MAX(group->end, alone.end);
    if (alone.align > group->align) {
        group->align = alone.align;
        group->aligned_offset = alone.aligned_offset;
    }
}

unsigned guard_base_bits(const Check *check) {
    return check->base ? check->base->reg->bits : 64;
}

Operand guard_base(Routine *routine, const Check *check) {
    if (check->base)
        return emit_name(routine, check->base->reg);
    if (!check->origin)
        return emit_value(routine, 64, "mov.b64", "0");
    Operand start = shadow_start(routine, check->origin, 64);
    return check->access.space == PTX_GENERIC
               ? shadow_generic(routine, check->origin->symbol->space, start)
               : start;
}

bool guard_is_narrow(const Group *group) {
    const PtxOrigin *origin = group->check->origin;
    PtxSpace space = group->check->access.space;
    if (!origin)
        return space == PTX_SHARED;
    if (opencl_is_array(origin))
        return space == PTX_SHARED;
    return origin->kind == ORIGIN_VARIABLE && origin->symbol->space == space && space != PTX_GLOBAL;
}

/* Fails unless `offset` + the group's span <= `size`, all in 32 bits. */
static void guard_offset(Routine *routine, Guard *guard, const Group *group, Operand offset,
                         Operand size) {
    Operand spare = emit_plus(routine, 32, size, group->min - group->end + 1);
    Operand limit = emit_value(routine, 32, "max.s32", "%s, 0", spare);
    guard->fails = emit_or_if(routine, guard->fails, "ge", "u32", offset, limit);
}

static void narrow_range(Routine *routine, Guard *guard, const Group *group, Operand base) {
    const PtxOrigin *origin = group->check->origin;
    Operand first = emit_plus(
        routine, 32, emit_resized(routine, base, guard_base_bits(group->check), 32), group->min);
    if (!origin) {
        Operand offset = emit_value(routine, 32, "and.b32", "%s, %u", first, GV_SHARED_OFFSET_MASK);
        Operand total = emit_value(routine, 32, "mov.u32", "%%total_smem_size");
        guard_offset(routine, guard, group, offset,
                     emit_plus(routine, 32, total, GV_SHARED_RESERVED));
        return;
    }
    Operand offset =
        emit_value(routine, 32, "sub.s32", "%s, %s", first, shadow_start(routine, origin, 32));
    guard_offset(routine, guard, group, offset, shadow_size(routine, origin));
}

static void add_stray_bits(Routine *routine, Guard *guard, Operand bits) {
    guard->stray_bits = guard->stray_bits
                            ? emit_value(routine, 32, "or.b32", "%s, %s", guard->stray_bits, bits)
                            : bits;
}

static void window_range(Routine *routine, Guard *guard, const Group *group, Operand base,
                         const Window *window) {
    unsigned bits = guard_base_bits(group->check);
    Operand first = emit_plus(routine, bits, base, group->min);
    if (bits == 64)
        add_stray_bits(
            routine, guard,
            emit_resized(routine, emit_value(routine, 64, "shr.u64", "%s, 32", first), 64, 32));
    Operand offset = emit_value(routine, 32, "sub.s32", "%s, %s",
                                emit_resized(routine, first, bits, 32), window->start);
    guard_offset(routine, guard, group, offset, window->size);
}

static Bounds group_bounds(Routine *routine, Guard *guard, const Group *group, Operand base) {
    const PtxOrigin *origin = group->check->origin;
    if (!origin) {
        Bounds found = shadow_registers(routine);
        runtime_lookup(routine, group->check->statement, emit_plus(routine, 64, base, group->min),
                       NULL, found);
        return found;
    }
    if (!shadow_has_slot(origin))
        return shadow_bounds(routine, origin);
    if (!guard->has_stale)
        guard->fails = emit_either(routine, guard->fails, routine->stale);
    guard->has_stale = true;
    return shadow_frozen(routine, origin);
}

/* The offsets go to the bounds' side, which is the same for all threads and often constant. */
void guard_range(Routine *routine, Guard *guard, const Group *group, Operand base) {
    if (guard_is_narrow(group)) {
        narrow_range(routine, guard, group, base);
        return;
    }
    const Window *window = shadow_window(group->check->origin, group->check->access.space);
    if (window) {
        window_range(routine, guard, group, base, window);
        return;
    }
    base = emit_resized(routine, base, guard_base_bits(group->check), 64);
    base = shadow_generic(routine, group->check->access.space, base);
    Bounds bounds = group_bounds(routine, guard, group, base);
    guard->fails = emit_or_if(routine, guard->fails, "lt", "s64", base,
                              emit_plus(routine, 64, bounds.lo, -group->min));
    guard->fails = emit_or_if(routine, guard->fails, "gt", "s64", base,
                              emit_plus(routine, 64, bounds.hi, -group->end));
}

void guard_alignment(Routine *routine, Guard *guard, const Group *group, Operand word,
                     int64_t offset) {
    uint32_t mask = group->align - 1;
    if (!mask)
        return;
    word = emit_resized(routine, word, guard_base_bits(group->check), 32);
    Operand stray = emit_value(routine, 32, "and.b32", "%s, %u",
                               emit_plus(routine, 32, word, offset & mask), mask);
    add_stray_bits(routine, guard, stray);
}

Operand guard_finish(Routine *routine, Guard *guard) {
    return guard->stray_bits
               ? emit_or_if(routine, guard->fails, "ne", "u32", guard->stray_bits, "0")
               : guard->fails;
}

static void guard_group(Routine *routine, Guard *guard, const Group *group) {
    const PtxValue *base = group->check->base;
    Operand name = guard_base(routine, group->check);
    guard_range(routine, guard, group, name);
    if (!base || ptx_low_zeros(routine->function, base) < (unsigned)__builtin_ctz(group->align) ||
        group->aligned_offset % group->align)
        guard_alignment(routine, guard, group, name, group->aligned_offset);
}

Operand guard_condition(Routine *routine, const Check *check) {
    Operand runs = emit_runs(routine, check->statement);
    if (!check->access.amount)
        return runs;
    const PtxSymbol *amount = check->access.amount->base->symbol;
    Operand reads = amount->bits == 1
                        ? emit_value(routine, 1, "not.pred", "%s", emit_name(routine, amount))
                        : emit_or_if(routine, NULL, "ne", "b32", emit_name(routine, amount), "0");
    return runs ? emit_value(routine, 1, "and.pred", "%s, %s", runs, reads) : reads;
}

Operand guard_groups(Routine *routine, const Groups *groups) {
    Guard all = {0};
    VEC_EACH (group, groups) {
        Operand condition = guard_condition(routine, group->check);
        Guard own = {.has_stale = all.has_stale};
        guard_group(routine, condition ? &own : &all, group);
        if (condition)
            all.fails = emit_either(routine, all.fails,
                                    emit_value(routine, 1, "and.pred", "%s, %s",
                                               guard_finish(routine, &own), condition));
    }
    return guard_finish(routine, &all);
}
