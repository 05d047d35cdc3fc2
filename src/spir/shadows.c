/* Follows each pointer back to its origin, and computes its shadow beside it. A pointer of unknown
 * origin gets the size 0, so that each of its accesses is judged by its address. */
#include "spir/spir.h"

enum { DEEPEST_SUM = 8 };

static Value origin_number(const Unit *unit, unsigned number) {
    return LLVMConstInt(unit->i32, number, false);
}

static Shadow empty(const Unit *unit, unsigned origin) {
    return (Shadow){value_number(unit, 0), value_number(unit, 0), origin_number(unit, origin)};
}

static Shadow unknown(Routine *routine) {
    routine->has_unknown = true;
    return empty(routine->unit, GV_ORIGIN_UNKNOWN);
}

static Shadow keep(Routine *routine, Value pointer, Shadow shadow) {
    Shadow *kept = malloc(sizeof *kept);
    if (!kept || !map_put(&routine->shadows, (uintptr_t)pointer, kept))
        fail("out of memory");
    return *kept = shadow;
}

static unsigned origin_space(Value pointer) {
    return value_space(pointer) == SPIR_GENERIC ? GV_GLOBAL : value_origin_space(pointer);
}

static Shadow of_variable(const Routine *routine, Value variable, LLVMTypeRef type) {
    Unit *unit = routine->unit;
    PUSH(&unit->manifest.variables, value_string(unit, value_source_name(variable)));
    unsigned number = GV_FIRST_VARIABLE + (unsigned)unit->manifest.variables.count - 1;
    return (Shadow){value_number(unit, 0), value_number(unit, value_type_size(unit, type)),
                    origin_number(unit, GV_ORIGIN(number, origin_space(variable)))};
}

Value shadow_hidden(const Routine *routine, unsigned nth, size_t offset) {
    LLVMPositionBuilderBefore(routine->unit->builder, routine->body);
    return LLVMBuildExtractElement(
        routine->unit->builder, LLVMGetParam(routine->function, routine->own_count + nth),
        LLVMConstInt(routine->unit->i32, offset / sizeof(uint64_t), false), "");
}

void shadows_of_parameters(Routine *routine) {
    for (unsigned i = 0, nth = 0; i < routine->own_count; i++) {
        Value parameter = LLVMGetParam(routine->function, i);
        LLVMTypeRef by_value = value_byval_type(routine->function, i);
        if (by_value) {
            keep(routine, parameter, of_variable(routine, parameter, by_value));
        } else if (value_is_pointer(parameter) && value_space(parameter) != SPIR_PRIVATE) {
            Value offset = shadow_hidden(routine, ++nth, offsetof(GvSpirBounds, offset));
            keep(routine, parameter,
                 (Shadow){offset, shadow_hidden(routine, nth, offsetof(GvSpirBounds, size)),
                          origin_number(routine->unit, GV_ORIGIN(i + 1, origin_space(parameter)))});
        }
    }
}

/* What is computed from constants alone is folded, and needs no place. */
static LLVMBuilderRef beside(const Routine *routine, Value value) {
    LLVMPositionBuilderBefore(routine->unit->builder, LLVMIsAInstruction(value)
                                                          ? LLVMGetNextInstruction(value)
                                                          : routine->body);
    return routine->unit->builder;
}

static Shadow chosen(LLVMBuilderRef builder, Value condition, Shadow a, Shadow b) {
    Value offset = LLVMBuildSelect(builder, condition, a.offset, b.offset, "");
    Value size = LLVMBuildSelect(builder, condition, a.size, b.size, "");
    return (Shadow){offset, size, LLVMBuildSelect(builder, condition, a.origin, b.origin, "")};
}

/* The casts of pointers that an integer is made from. */
typedef struct {
    Value casts[2];
    unsigned count;
    bool is_scrambled; /* the first cast is more than added to, masked or rounded */
} Roots;

static void find_roots(Value value, unsigned depth, bool is_plain, Roots *roots) {
    LLVMOpcode opcode = value_opcode(value);
    if (opcode == LLVMPtrToInt && (!roots->count || roots->casts[0] != value)) {
        roots->is_scrambled |= !roots->count && !is_plain;
        if (roots->count < COUNT_OF(roots->casts))
            roots->casts[roots->count] = value;
        roots->count++;
    }
    bool is_cast = opcode == LLVMSExt || opcode == LLVMZExt || opcode == LLVMTrunc;
    bool is_binary = opcode >= LLVMAdd && opcode <= LLVMXor;
    for (int i = 0; depth && i < (is_binary ? 2 : is_cast); i++) {
        Value other = is_binary ? LLVMGetOperand(value, 1 - i) : NULL;
        bool keeps = opcode == LLVMAdd || (opcode == LLVMSub && !i) ||
                     ((opcode == LLVMAnd || opcode == LLVMOr) && LLVMIsAConstantInt(other));
        find_roots(LLVMGetOperand(value, i), depth - 1, is_plain && keeps, roots);
    }
}

/* Whether an index may be the distance to another origin, as in a + (b - a); NULL if it cannot. */
static Value leaves_origin(Routine *routine, Value step, Value index) {
    Roots roots = {0};
    find_roots(index, DEEPEST_SUM, true, &roots);
    if (roots.count < 2)
        return NULL;
    Shadow a = shadow_of(routine, LLVMGetOperand(roots.casts[0], 0));
    Shadow b = shadow_of(routine, LLVMGetOperand(roots.casts[1], 0));
    return LLVMBuildICmp(beside(routine, step), LLVMIntNE, a.origin, b.origin, "");
}

static Shadow of_step(Routine *routine, Value step) {
    const Unit *unit = routine->unit;
    Shadow shadow = shadow_of(routine, LLVMGetOperand(step, 0));
    int count = LLVMGetNumOperands(step);
    Value next = LLVMIsAInstruction(step) ? LLVMGetNextInstruction(step) : routine->body;
    Value leaves = count > 1 ? leaves_origin(routine, step, LLVMGetOperand(step, count - 1)) : NULL;
    LLVMBuilderRef builder = unit->builder;
    LLVMPositionBuilderBefore(builder, next);
    LLVMTypeRef type = LLVMGetGEPSourceElementType(step);
    for (int i = 1; i < count; i++) {
        Value index = LLVMGetOperand(step, i), bytes;
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            unsigned field = (unsigned)LLVMConstIntGetZExtValue(index);
            bytes = value_number(unit, LLVMOffsetOfElement(unit->layout, type, field));
            type = LLVMStructGetTypeAtIndex(type, field);
        } else {
            type = i > 1 ? LLVMGetElementType(type) : type;
            bytes = LLVMBuildMul(builder, LLVMBuildIntCast2(builder, index, unit->i64, true, ""),
                                 value_number(unit, value_type_size(unit, type)), "");
        }
        shadow.offset = LLVMIsNull(shadow.offset) ? bytes
                        : LLVMIsNull(bytes)       ? shadow.offset
                                                  : LLVMBuildAdd(builder, shadow.offset, bytes, "");
    }
    return leaves && !LLVMIsNull(leaves) ? chosen(builder, leaves, unknown(routine), shadow)
                                         : shadow;
}

/* A constant is left alone, since its offset would be one of those that constants.c is about. */
static Shadow of_integer(Routine *routine, Value cast) {
    Value integer = LLVMGetOperand(cast, 0);
    Roots roots = {0};
    find_roots(integer, DEEPEST_SUM, true, &roots);
    if (roots.count != 1 || roots.is_scrambled || LLVMIsConstant(integer) ||
        LLVMTypeOf(integer) != routine->unit->i64)
        return unknown(routine);
    Shadow shadow = shadow_of(routine, LLVMGetOperand(roots.casts[0], 0));
    LLVMBuilderRef builder = beside(routine, cast);
    shadow.offset = LLVMBuildAdd(builder, shadow.offset,
                                 LLVMBuildSub(builder, integer, roots.casts[0], ""), "");
    return shadow;
}

static Shadow of_select(Routine *routine, Value select) {
    Shadow a = shadow_of(routine, LLVMGetOperand(select, 1));
    Shadow b = shadow_of(routine, LLVMGetOperand(select, 2));
    return chosen(beside(routine, select), LLVMGetOperand(select, 0), a, b);
}

static Shadow of_phi(Routine *routine, Value phi) {
    const Unit *unit = routine->unit;
    LLVMPositionBuilderBefore(unit->builder, phi);
    PUSH(&routine->phis, phi);
    Value offset = LLVMBuildPhi(unit->builder, unit->i64, "");
    Value size = LLVMBuildPhi(unit->builder, unit->i64, "");
    return (Shadow){offset, size, LLVMBuildPhi(unit->builder, unit->i32, "")};
}

static Shadow compute(Routine *routine, Value pointer) {
    if (LLVMIsAGlobalVariable(pointer) && !LLVMIsDeclaration(pointer))
        return of_variable(routine, pointer, LLVMGlobalGetValueType(pointer));
    if (LLVMIsUndef(pointer) || LLVMIsNull(pointer))
        return empty(routine->unit, GV_ORIGIN_NULL);
    switch (value_opcode(pointer)) {
    case LLVMAlloca:
        return of_variable(routine, pointer, LLVMGetAllocatedType(pointer));
    case LLVMBitCast:
    case LLVMAddrSpaceCast:
        return shadow_of(routine, LLVMGetOperand(pointer, 0));
    case LLVMGetElementPtr:
        return of_step(routine, pointer);
    case LLVMIntToPtr:
        return of_integer(routine, pointer);
    case LLVMSelect:
        return of_select(routine, pointer);
    case LLVMPHI:
        return of_phi(routine, pointer);
    default:
        return unknown(routine);
    }
}

Shadow shadow_of(Routine *routine, Value pointer) {
    const Shadow *known = map_get(&routine->shadows, (uintptr_t)pointer);
    return known ? *known : keep(routine, pointer, compute(routine, pointer));
}

void shadows_complete(Routine *routine) {
    while (routine->phis.count) {
        Value phi = routine->phis.items[--routine->phis.count];
        Shadow merged = shadow_of(routine, phi);
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
            Shadow input = shadow_of(routine, LLVMGetIncomingValue(phi, i));
            LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
            LLVMAddIncoming(merged.offset, &input.offset, &from, 1);
            LLVMAddIncoming(merged.size, &input.size, &from, 1);
            LLVMAddIncoming(merged.origin, &input.origin, &from, 1);
        }
    }
}
