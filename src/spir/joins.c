/* PoCL turns the code between barriers into loops over the work-items. Where several edges leave
 * such a stretch for one block, it lets the first work-item choose for all: checks vanish, results
 * go wrong, or it aborts. Each check is a branch, and an optimiser would join its ends to whatever
 * follows. So each block that leads to a join gets an instruction that keeps it in being. */
#include "spir/spir.h"

static LLVMBasicBlockRef join_after(LLVMBasicBlockRef block) {
    Value branch = LLVMGetBasicBlockTerminator(block);
    LLVMBasicBlockRef next = LLVMGetNumSuccessors(branch) == 1 ? LLVMGetSuccessor(branch, 0) : NULL;
    LLVMUseRef use = next ? LLVMGetFirstUse(LLVMBasicBlockAsValue(next)) : NULL;
    return use && LLVMGetNextUse(use) ? next : NULL;
}

/* Of the ways to a block, such as a kernel's returns, all that follow any one join first. */
static void join_in_pairs(const Unit *unit, Value function) {
    Map last = {0};
    VEC(LLVMBasicBlockRef) ways = {0};
    EACH_BLOCK (block, function)
        if (join_after(block) && !LLVMIsAPHINode(LLVMGetFirstInstruction(join_after(block))))
            PUSH(&ways, block);
    VEC_EACH (way, &ways) {
        Value branch = LLVMGetBasicBlockTerminator(*way);
        LLVMBasicBlockRef join = LLVMGetSuccessor(branch, 0), pair = join;
        LLVMBasicBlockRef former = map_get(&last, (uintptr_t)join);
        if (former) {
            pair = LLVMInsertBasicBlockInContext(unit->context, former, "");
            LLVMPositionBuilderAtEnd(unit->builder, pair);
            LLVMBuildBr(unit->builder, former);
            LLVMSetSuccessor(branch, 0, pair);
        }
        if (!map_put(&last, (uintptr_t)join, pair))
            fail("out of memory");
    }
    map_free(&last);
    vec_free(&ways);
}

/* A volatile access does it, and survives in SPIR-V. Two ways to one join get different ones, which
 * cannot be merged. A way back to the head of a loop needs none. */
void joins_keep(const Unit *unit, Value function) {
    LLVMBuilderRef builder = unit->builder;
    join_in_pairs(unit, function);
    LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    Value cell = LLVMBuildAlloca(builder, unit->i32, "");
    Map passed = {0}, markers = {0};
    EACH_BLOCK (block, function) {
        uintptr_t join = (uintptr_t)join_after(block);
        if (!map_put(&passed, (uintptr_t)block, block))
            fail("out of memory");
        if (!join || map_get(&passed, join))
            continue;
        LLVMPositionBuilderBefore(builder, LLVMGetBasicBlockTerminator(block));
        Value marker = LLVMIsAStoreInst(map_get(&markers, join))
                           ? LLVMBuildLoad2(builder, unit->i32, cell, "")
                           : LLVMBuildStore(builder, LLVMConstNull(unit->i32), cell);
        LLVMSetVolatile(marker, true);
        if (!map_put(&markers, join, marker))
            fail("out of memory");
    }
    map_free(&passed);
    map_free(&markers);
}
