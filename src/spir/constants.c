/* PoCL crashes on a constant that names a local array twice, as the offset of a field does. */
#include "spir/spir.h"

static unsigned count_arrays(Value value) {
    if (LLVMIsAGlobalVariable(value))
        return value_space(value) == SPIR_LOCAL;
    unsigned count = 0;
    for (int i = 0; count < 2 && LLVMIsAConstantExpr(value) && i < LLVMGetNumOperands(value); i++)
        count += count_arrays(LLVMGetOperand(value, i));
    return count;
}

static Value instruction_like(LLVMBuilderRef builder, Value constant, const Values *operands) {
    Value *given = operands->items;
    LLVMOpcode opcode = value_opcode(constant);
    if (opcode == LLVMGetElementPtr)
        return LLVMBuildGEP2(builder, LLVMGetGEPSourceElementType(constant), given[0], given + 1,
                             (unsigned)operands->count - 1, "");
    if (opcode == LLVMICmp)
        return LLVMBuildICmp(builder, LLVMGetICmpPredicate(constant), given[0], given[1], "");
    if (opcode == LLVMSelect)
        return LLVMBuildSelect(builder, given[0], given[1], given[2], "");
    if (opcode >= LLVMAdd && opcode <= LLVMXor)
        return LLVMBuildBinOp(builder, opcode, given[0], given[1], "");
    if (operands->count != 1)
        fail("it has a constant that PoCL cannot compile");
    return LLVMBuildCast(builder, opcode, given[0], LLVMTypeOf(constant), "");
}

/* The builder would fold constants again, so it gets a stand-in for the first operand. */
static Value spelled_out(LLVMBuilderRef builder, Value value) {
    if (count_arrays(value) < 2)
        return value;
    Value first = spelled_out(builder, LLVMGetOperand(value, 0));
    Value stand_in = LLVMBuildFreeze(builder, first, "");
    Values operands = {0};
    PUSH(&operands, stand_in);
    for (int i = 1; i < LLVMGetNumOperands(value); i++)
        PUSH(&operands, spelled_out(builder, LLVMGetOperand(value, i)));
    Value instruction = instruction_like(builder, value, &operands);
    LLVMReplaceAllUsesWith(stand_in, first);
    LLVMInstructionEraseFromParent(stand_in);
    vec_free(&operands);
    return instruction;
}

void constants_spell_out(const Unit *unit, Value function) {
    Value start = NULL;
    EACH_BLOCK (block, function) {
        EACH_INSTRUCTION (instruction, block) {
            start = start ? start : instruction;
            LLVMPositionBuilderBefore(unit->builder, start);
            for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
                LLVMSetOperand(instruction, i,
                               spelled_out(unit->builder, LLVMGetOperand(instruction, i)));
        }
    }
}
