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

typedef struct {
    LLVMBasicBlockRef block;
    size_t barriers; /* in the blocks before it */
    bool is_in_plain_loop;
} Place;

static void mark_before(const Unit *unit, Value instruction, Value cell, size_t number) {
    LLVMPositionBuilderBefore(unit->builder, instruction);
    LLVMSetVolatile(LLVMBuildStore(unit->builder, LLVMConstInt(unit->i32, number, false), cell),
                    true);
}

/* From each barrier that may be skipped, PoCL walks back to the branch that skips it, and adds a
 * barrier there. A block with nothing but a barrier ends that walk early, perhaps on one side of a
 * check. So no barrier, and no way out of a branch before one, is left without an instruction. */
static void fill_ways_to_barriers(const Unit *unit, Value function, Value cell) {
    VEC(Place) places = {0};
    size_t barriers = 0;
    EACH_BLOCK (block, function) {
        PUSH(&places, (Place){block, barriers, false});
        EACH_INSTRUCTION (instruction, block)
            if (value_is_barrier(instruction))
                mark_before(unit, LLVMGetNextInstruction(instruction), cell, ++barriers);
        LLVMBasicBlockRef join = join_after(block);
        size_t head = places.count;
        while (join && head && places.items[head - 1].block != join)
            head--;
        for (size_t i = head;
             join && head && places.items[head - 1].barriers == barriers && i <= places.count; i++)
            places.items[i - 1].is_in_plain_loop = true;
    }
    for (size_t i = 0; i < places.count && places.items[i].barriers < barriers; i++) {
        LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(places.items[i].block));
        Value first = LLVMGetFirstInstruction(places.items[i].block);
        if (use && !LLVMGetNextUse(use) && LLVMGetNumSuccessors(LLVMGetUser(use)) > 1 &&
            !places.items[i].is_in_plain_loop && !LLVMIsAPHINode(first))
            mark_before(unit, first, cell, barriers + 1 + i);
    }
    vec_free(&places);
}

/* A volatile access does it, and survives in SPIR-V. Two ways to one join get different ones, which
 * cannot be merged. A way back to the head of a loop needs none. */
void joins_keep(const Unit *unit, Value function) {
    LLVMBuilderRef builder = unit->builder;
    join_in_pairs(unit, function);
    LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    Value cell = LLVMBuildAlloca(builder, unit->i32, "");
    fill_ways_to_barriers(unit, function, cell);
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
