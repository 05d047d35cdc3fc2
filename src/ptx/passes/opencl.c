/* What differs in a module from NVIDIA's OpenCL. The host knows no buffer's address there. So a
 * slot holds bounds less the pointer, and a kernel that may lose track of a pointer lists its own
 * arguments for the device's routine. */
#include "ptx/passes/routine.h"

/* The checked program would have a second copy, and some launches would use the first. Nothing
 * writes the compiler's literals, or the tables of its mathematical functions. */
void opencl_review(Pass *pass) {
    VEC_EACH (variable, &pass->module.variables) {
        Span name = (*variable)->name;
        bool is_literal = memchr(name.data, '$', name.size) || span_starts(name, "__cudart_");
        if ((*variable)->space == PTX_GLOBAL && !is_literal)
            arena_fail(pass->arena, "it has the program-scope variable %.*s", SPAN_ARGS(name));
    }
}

ManifestPointer opencl_pointer_kind(const Pass *pass, const PtxSymbol *parameter) {
    if (!pass->module.is_opencl || !parameter->is_pointer || parameter->space == PTX_OPAQUE)
        return POINTER_NONE;
    return parameter->target == PTX_SHARED ? POINTER_TO_GROUP : POINTER_TO_BUFFER;
}

static bool has_check_without_origin(const Routine *routine) {
    for (size_t i = 0; i < routine->function->statements.count; i++)
        for (unsigned j = 0; j < routine->notes[i].check_count; j++)
            if (!routine->notes[i].checks[j].origin &&
                routine->notes[i].checks[j].access.space != PTX_SHARED)
                return true;
    return false;
}

static bool is_pointer_argument(const PtxOrigin *origin) {
    return origin && origin->kind == ORIGIN_PARAMETER && origin->symbol->is_pointer;
}

void opencl_plan(Pass *pass) {
    VEC_EACH (shadow, &pass->shadows)
        (*shadow)->routine->lists |= !is_pointer_argument((*shadow)->origin) || (*shadow)->slot < 0;
    VEC_EACH (each, &pass->module.functions) {
        const PtxFunction *function = *each;
        Routine *routine = function->pass;
        routine->lists = function->is_kernel && !routine->refusal &&
                         (routine->lists || routine->callees.count || routine->calls_indirectly ||
                          has_check_without_origin(routine));
        for (size_t i = 1; routine->lists && i < function->values.count; i++)
            if (is_pointer_argument(ptx_value_origin(function, function->values.items[i])))
                demand_value(routine, function->values.items[i]);
    }
}

bool opencl_is_array(const PtxOrigin *origin) {
    return is_pointer_argument(origin) && origin->symbol->target == PTX_SHARED &&
           shadow_has_slot(origin) &&
           ((const Shadow *)origin->pass)->routine->pass->module.is_opencl &&
           ((const Shadow *)origin->pass)->routine->function->is_kernel;
}

Bounds opencl_bounds(Routine *routine, const PtxOrigin *parameter, Bounds slot) {
    Operand pointer =
        shadow_generic(routine, parameter->symbol->target, shadow_parameter(routine, parameter));
    Operand lo = emit_value(routine, 64, "add.s64", "%s, %s", pointer, slot.lo);
    return (Bounds){lo, emit_value(routine, 64, "add.s64", "%s, %s", pointer, slot.hi)};
}

static void list_slot(Routine *routine, Operand frame, size_t nth) {
    static const unsigned spaces[PTX_OPAQUE + 1] = {
        [PTX_SHARED] = GV_SHARED, [PTX_CONST] = GV_CONSTANT};
    const PtxOrigin *origin = routine->slots.items[nth]->origin;
    size_t at = sizeof(GvFrame) + offsetof(GvList, listed) + nth * sizeof(GvListed);
    Bounds bounds = shadow_frozen(routine, origin);
    runtime_store(routine, frame, at + offsetof(GvListed, lo), 64, bounds.lo);
    runtime_store(routine, frame, at + offsetof(GvListed, size), 64,
                  emit_value(routine, 64, "sub.s64", "%s, %s", bounds.hi, bounds.lo));
    runtime_store(routine, frame, at + offsetof(GvListed, near), 64,
                  emit_number(routine, GV_NEAR_BUFFER));
    unsigned number = (unsigned)origin->symbol->parameter + 1;
    runtime_store(routine, frame, at + offsetof(GvListed, origin), 64,
                  emit_number(routine, GV_ORIGIN(number, spaces[origin->symbol->target])));
}

void opencl_prologue(Routine *routine) {
    size_t count = routine->slots.count;
    Operand frame = runtime_frame(routine, GV_MOST_OPERANDS);
    routine->frame_size = sizeof(GvFrame) + offsetof(GvList, listed) + count * sizeof(GvListed);
    runtime_store(routine, frame, sizeof(GvFrame) + offsetof(GvList, table), 64,
                  runtime_field(routine, offsetof(GvHidden, link)));
    runtime_store(routine, frame, sizeof(GvFrame) + offsetof(GvList, count), 64,
                  emit_number(routine, (int64_t)count));
    for (size_t i = 0; i < count; i++)
        list_slot(routine, frame, i);
}
