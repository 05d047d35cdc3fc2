/* Takes back the bounds of heap blocks wherever one may have been freed. The next access through
 * such a pointer then fails its guard, and the device's routine looks at the block again. */
#include "ptx/passes/routine.h"

#define HEAP_FIELD(name) (offsetof(GvState, heap) + offsetof(GvHeap, name))

static bool may_free(const Routine *routine, const PtxStatement *call) {
    const PtxSymbol *callee = ptx_callee(call)->first->symbol;
    if (routine_of(callee))
        return routine_of(callee)->frees;
    return callee->kind == SYMBOL_FUNCTION ? ptx_heap_call(callee) && span_is(callee->name, "free")
                                           : routine->pass->frees;
}

/* Bounds in the hidden parameter cannot be taken back, so such a function looks its own up. */
void heap_plan(Pass *pass) {
    for (bool changed = pass->frees; changed;) {
        changed = false;
        VEC_EACH (function, &pass->module.functions) {
            Routine *routine = (*function)->pass;
            spend(routine, 1 + (*function)->statements.count);
            VEC_EACH (statement, &(*function)->statements) {
                if (routine->frees || !ptx_does(statement, OP_CALL) ||
                    !statement->block->reachable || !may_free(routine, statement))
                    continue;
                changed = routine->frees = true;
                routine->room = (*function)->is_kernel ? routine->room : 0;
            }
        }
    }
}

/* After a barrier, the free may have been another thread's. */
void heap_after(Routine *routine, const PtxStatement *statement) {
    if (!routine->frees || !(ptx_does(statement, OP_BAR) ||
                             (ptx_does(statement, OP_CALL) && may_free(routine, statement))))
        return;
    Operand state = runtime_state(routine);
    Operand lo = emit_value(
        routine, 64, "not.b64", "%s",
        emit_value(routine, 64, "ld.volatile.global.u64", "[%s+%zu]", state, HEAP_FIELD(not_lo)));
    Operand hi =
        emit_value(routine, 64, "ld.volatile.global.u64", "[%s+%zu]", state, HEAP_FIELD(hi));
    spend(routine, routine->pass->shadows.count);
    VEC_EACH (shadow, &routine->pass->shadows) {
        Bounds held = (*shadow)->held;
        if ((*shadow)->routine != routine || !held.lo)
            continue;
        Operand elsewhere = emit_or_if(routine, NULL, "lt", "u64", held.lo, lo);
        elsewhere = emit_or_if(routine, elsewhere, "ge", "u64", held.lo, hi);
        emit(routine, "selp.b64 %s, %s, %s, %s;", held.hi, held.hi, held.lo, elsewhere);
    }
}
