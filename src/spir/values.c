/* Small questions about LLVM's values. */
#include "spir/spir.h"

#include <llvm-c/DebugInfo.h>

const char *value_name(Value value) {
    size_t size;
    return LLVMGetValueName2(value, &size);
}

Value value_number(const Unit *unit, uint64_t number) {
    return LLVMConstInt(unit->i64, number, false);
}

LLVMOpcode value_opcode(Value value) {
    return LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
}

bool value_is_pointer(Value value) {
    if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMPointerTypeKind)
        return false;
    LLVMTypeRef target = LLVMGetElementType(LLVMTypeOf(value));
    const char *name =
        LLVMGetTypeKind(target) == LLVMStructTypeKind ? LLVMGetStructName(target) : NULL;
    return !name || !starts_with(name, "opencl.");
}

unsigned value_space(Value pointer) {
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

unsigned value_origin_space(Value pointer) {
    static const unsigned spaces[] = {[SPIR_PRIVATE] = GV_LOCAL,
                                      [SPIR_GLOBAL] = GV_GLOBAL,
                                      [SPIR_CONSTANT] = GV_CONSTANT,
                                      [SPIR_LOCAL] = GV_SHARED};
    return value_space(pointer) < COUNT_OF(spaces) ? spaces[value_space(pointer)] : GV_ANY_SPACE;
}

uint64_t value_type_size(const Unit *unit, LLVMTypeRef type) {
    return LLVMTypeIsSized(type) ? LLVMABISizeOfType(unit->layout, type) : 0;
}

Value value_callee(Value instruction) {
    return LLVMIsACallInst(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;
}

Span value_plain_name(Value function) {
    const char *name = value_name(function);
    char *rest;
    size_t size = starts_with(name, "_Z") ? strtoul(name + 2, &rest, 10) : 0;
    return size && size <= strlen(rest) ? (Span){rest, size} : span_of(name);
}

Value value_call(const Unit *unit, Value function, Value *arguments, unsigned count) {
    Value call = LLVMBuildCall2(unit->builder, LLVMGlobalGetValueType(function), function,
                                arguments, count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    return call;
}

unsigned value_attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

LLVMTypeRef value_byval_type(Value function, unsigned index) {
    LLVMAttributeRef byval =
        LLVMGetEnumAttributeAtIndex(function, index + 1, value_attribute_kind("byval"));
    return byval ? LLVMGetTypeAttributeValue(byval) : NULL;
}

uint32_t value_string(Unit *unit, Span text) {
    uint64_t key = hash_bytes(text.data, text.size, 0);
    uintptr_t offset = (uintptr_t)map_get(&unit->strings, key);
    if (!offset && (offset = manifest_add_string(&unit->manifest, text)))
        map_put(&unit->strings, key, (void *)offset);
    return (uint32_t)offset;
}

ManifestSite value_place(Unit *unit, Value instruction) {
    ManifestSite site = {0};
    LLVMMetadataRef place = LLVMInstructionGetDebugLoc(instruction);
    LLVMMetadataRef file = place ? LLVMDIScopeGetFile(LLVMDILocationGetScope(place)) : NULL;
    unsigned size = 0;
    const char *name = file ? LLVMDIFileGetFilename(file, &size) : NULL;
    if (name)
        site = (ManifestSite){value_string(unit, (Span){name, size}),
                              .line = LLVMDILocationGetLine(place)};
    return site;
}

/* clang writes "kernel.name" for a local array, "__const.function.name" for an initialiser, and
 * the inliner "name.i". */
Span value_source_name(Value variable) {
    const char *name = value_name(variable), *dot = strchr(name, '.');
    if (LLVMIsAGlobalVariable(variable) && dot)
        name = dot == name ? "" : starts_with(name, "__const.") ? strrchr(name, '.') + 1 : dot + 1;
    return (Span){name, strcspn(name, ".")};
}

bool value_is_barrier(Value instruction) {
    return value_callee(instruction) && strstr(value_name(value_callee(instruction)), "barrier");
}
