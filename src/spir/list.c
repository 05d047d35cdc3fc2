/* Lists, in private memory, all that a pointer of unknown origin could point into. */
#include "spir/spir.h"

enum { LISTED_WORDS = sizeof(GvListed) / sizeof(uint64_t) };

/* Whether the address may be stored or turned into an integer. `seen` ends cycles of phis. */
static bool escapes(const Routine *routine, Value pointer, Map *seen) {
    if (map_get(seen, (uintptr_t)pointer) || !map_put(seen, (uintptr_t)pointer, pointer))
        return false;
    for (LLVMUseRef use = LLVMGetFirstUse(pointer); use; use = LLVMGetNextUse(use)) {
        Value user = LLVMGetUser(use);
        LLVMOpcode opcode = value_opcode(user);
        if (LLVMIsAInstruction(user) &&
            LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)) != routine->function)
            continue;
        bool is_derived = opcode == LLVMGetElementPtr || opcode == LLVMBitCast ||
                          opcode == LLVMPHI || opcode == LLVMAddrSpaceCast ||
                          opcode == LLVMSelect || (opcode == LLVMCall && value_is_pointer(user));
        bool is_harmless = opcode == LLVMLoad || opcode == LLVMICmp || opcode == LLVMCall ||
                           (opcode == LLVMStore && LLVMGetOperand(user, 0) != pointer);
        if (is_derived ? opcode == LLVMCall || escapes(routine, user, seen) : !is_harmless)
            return true;
    }
    return false;
}

/* An index that is the distance to another origin can lead anywhere, but that needs its address. */
static void consider(const Routine *routine, Value origin, Values *origins) {
    Map seen = {0};
    if (escapes(routine, origin, &seen))
        PUSH(origins, origin);
    map_free(&seen);
}

static Values find_origins(const Routine *routine) {
    Values origins = {0};
    for (unsigned i = 0; i < routine->own_count; i++) {
        Value parameter = LLVMGetParam(routine->function, i);
        if (map_get(&routine->shadows, (uintptr_t)parameter))
            PUSH(&origins, parameter);
    }
    for (Value each = LLVMGetFirstGlobal(routine->unit->module); each;
         each = LLVMGetNextGlobal(each))
        if (!LLVMIsDeclaration(each) && !starts_with(value_name(each), "llvm."))
            consider(routine, each, &origins);
    for (Value each = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(routine->function));
         each != routine->body; each = LLVMGetNextInstruction(each))
        if (LLVMIsAAllocaInst(each))
            consider(routine, each, &origins);
    return origins;
}

static void put(const Routine *routine, Value words, size_t nth, size_t offset, Value value) {
    const Unit *unit = routine->unit;
    Value index = value_number(unit, nth * LISTED_WORDS + offset / sizeof(uint64_t));
    LLVMBuildStore(unit->builder, LLVMBuildIntCast2(unit->builder, value, unit->i64, false, ""),
                   LLVMBuildInBoundsGEP2(unit->builder, unit->i64, words, &index, 1, ""));
}

Value list_origins(Routine *routine, unsigned *count) {
    const Unit *unit = routine->unit;
    LLVMBuilderRef builder = unit->builder;
    Values origins = find_origins(routine);
    LLVMPositionBuilderBefore(builder,
                              LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(routine->function)));
    Value array = LLVMBuildAlloca(
        builder, LLVMArrayType(unit->i64, (unsigned)MAX(origins.count, 1) * LISTED_WORDS), "");
    LLVMPositionBuilderBefore(builder, routine->body);
    Value words = LLVMBuildBitCast(builder, array, LLVMPointerType(unit->i64, SPIR_PRIVATE), "");
    for (unsigned i = 0, nth = 0; i < origins.count; i++) {
        Value origin = origins.items[i];
        Shadow shadow = shadow_of(routine, origin);
        bool has_bounds = !LLVMIsConstant(shadow.size);
        Value near = has_bounds ? shadow_hidden(routine, ++nth, offsetof(GvSpirBounds, near))
                                : value_number(unit, 0);
        LLVMPositionBuilderBefore(builder, routine->body);
        Value lo = LLVMBuildPtrToInt(builder, origin, unit->i64, "");
        put(routine, words, i, offsetof(GvListed, lo),
            has_bounds ? LLVMBuildSub(builder, lo, shadow.offset, "") : lo);
        put(routine, words, i, offsetof(GvListed, size), shadow.size);
        put(routine, words, i, offsetof(GvListed, near), near);
        put(routine, words, i, offsetof(GvListed, origin), shadow.origin);
    }
    *count = (unsigned)origins.count;
    vec_free(&origins);
    return words;
}
