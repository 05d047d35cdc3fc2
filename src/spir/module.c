/* Brings a module into the shape that the checks need, and afterwards tidies it for a driver. */
#include "spir/spir.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>

#define PIN "gpuvet.pin"
#define FUNCTION_INDEX ((unsigned)LLVMAttributeFunctionIndex)

enum { LARGEST_KERNEL = 2000000 }; /* in instructions, once all is inlined */
#define COUNTING UINTPTR_MAX

void module_link(Unit *unit, Span bitcode) {
    LLVMModuleRef module;
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.data, bitcode.size, "");
    if (LLVMParseBitcodeInContext2(unit->context, buffer, &module) ||
        (unit->module && LLVMLinkModules2(unit->module, module)))
        fail("its parts cannot be linked");
    unit->module = unit->module ? unit->module : module;
    unit->layout = LLVMGetModuleDataLayout(unit->module);
}

void module_run(const Unit *unit, const char *passes) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(unit->module, passes, NULL, options);
    if (failure)
        fail("%s", LLVMGetErrorMessage(failure));
    LLVMDisposePassBuilderOptions(options);
}

static uint64_t inlined_size(Map *sizes, Value function) {
    uintptr_t size = (uintptr_t)map_get(sizes, (uintptr_t)function);
    if (size == COUNTING)
        fail("%s calls itself", value_name(function));
    if (size || !map_put(sizes, (uintptr_t)function, (void *)COUNTING))
        return size;
    size = 1;
    EACH_BLOCK (block, function) {
        EACH_INSTRUCTION (instruction, block) {
            Value callee = value_callee(instruction);
            if (LLVMIsACallInst(instruction) && !callee)
                fail("%s calls through a pointer, or has assembly", value_name(function));
            size += callee ? inlined_size(sizes, callee) : 1;
        }
    }
    if (size > LARGEST_KERNEL)
        fail("%s is too large once its calls are inlined", value_name(function));
    map_put(sizes, (uintptr_t)function, (void *)size);
    return size;
}

/* The checked program would have a second copy, and some launches would use the first. */
static void refuse_state(const Unit *unit) {
    for (Value each = LLVMGetFirstGlobal(unit->module); each; each = LLVMGetNextGlobal(each))
        if (value_space(each) == SPIR_GLOBAL && !LLVMIsGlobalConstant(each))
            fail("it has the program-scope variable %s", value_name(each));
    EACH_FUNCTION (function, unit->module)
        if (starts_with(value_name(function), "__enqueue_kernel"))
            fail("its kernels are launched from the device");
}

static void copy_attributes(Value from, Value to, unsigned index) {
    unsigned count = LLVMGetAttributeCountAtIndex(from, index);
    VEC(LLVMAttributeRef) all = {0};
    if (!vec_reserve(&all, count + 1))
        fail("out of memory");
    LLVMGetAttributesAtIndex(from, index, all.items);
    for (unsigned i = 0; i < count; i++)
        LLVMAddAttributeAtIndex(to, index, all.items[i]);
    vec_free(&all);
}

static unsigned metadata_kind(const Unit *unit, const char *name) {
    return LLVMGetMDKindIDInContext(unit->context, name, (unsigned)strlen(name));
}

/* What a list with an entry for each argument says of a hidden one; NULL for other metadata. */
static Value hidden_entry(const Unit *unit, unsigned kind) {
    static const char *const entries[][2] = {{"kernel_arg_access_qual", "none"},
                                             {"kernel_arg_type", "ulong4"},
                                             {"kernel_arg_base_type", "ulong4"},
                                             {"kernel_arg_type_qual", ""},
                                             {"kernel_arg_name", "gpuvet"}};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (kind == metadata_kind(unit, entries[i][0]))
            return LLVMMDStringInContext(unit->context, entries[i][1],
                                         (unsigned)strlen(entries[i][1]));
    return kind == metadata_kind(unit, "kernel_arg_addr_space") ? LLVMConstNull(unit->i32) : NULL;
}

/* As a value, a node of one constant becomes that constant, so no node is made from one. */
static LLVMMetadataRef extended(const Unit *unit, LLVMMetadataRef node, unsigned count,
                                Value entry) {
    Value old = LLVMMetadataAsValue(unit->context, node);
    Values values = {0};
    VEC(LLVMMetadataRef) entries = {0};
    while (values.count < MAX(count, LLVMGetMDNodeNumOperands(old)))
        PUSH(&values, entry);
    LLVMGetMDNodeOperands(old, values.items);
    VEC_EACH (value, &values)
        PUSH(&entries, LLVMValueAsMetadata(*value));
    node = LLVMMDNodeInContext2(unit->context, entries.items, entries.count);
    vec_free(&values);
    vec_free(&entries);
    return node;
}

static void move_metadata(const Unit *unit, Value from, Value to) {
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(from, &count);
    for (unsigned i = 0; i < count; i++) {
        unsigned kind = LLVMValueMetadataEntriesGetKind(entries, i);
        LLVMMetadataRef node = LLVMValueMetadataEntriesGetMetadata(entries, i);
        Value hidden = hidden_entry(unit, kind);
        if (kind != metadata_kind(unit, "dbg"))
            LLVMGlobalSetMetadata(
                to, kind, hidden ? extended(unit, node, LLVMCountParams(to), hidden) : node);
    }
    LLVMDisposeValueMetadataEntries(entries);
}

static LLVMTypeRef wrapper_type(Unit *unit, Value kernel) {
    VEC(LLVMTypeRef) types = {0};
    ManifestKernel described = {.name = value_string(unit, span_of(value_name(kernel))),
                                .first_parameter = (uint32_t)unit->manifest.parameters.count,
                                .parameter_count = LLVMCountParams(kernel)};
    unsigned hidden = 1;
    for (unsigned i = 0; i < described.parameter_count; i++) {
        Value parameter = LLVMGetParam(kernel, i);
        bool has_bounds = value_is_pointer(parameter) && value_space(parameter) != SPIR_PRIVATE;
        PUSH(&types, LLVMTypeOf(parameter));
        PUSH(&unit->manifest.parameters,
             (ManifestParameter){.pointer = !has_bounds ? POINTER_NONE
                                            : value_space(parameter) == SPIR_LOCAL
                                                ? POINTER_TO_GROUP
                                                : POINTER_TO_BUFFER});
        hidden += has_bounds;
    }
    while (hidden--)
        PUSH(&types, LLVMVectorType(unit->i64, 4));
    PUSH(&unit->manifest.kernels, described);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), types.items,
                                        (unsigned)types.count, false);
    vec_free(&types);
    return type;
}

/* The new kernel takes the old one's name and attributes, and calls it. A struct is copied once. */
static Value wrap(Unit *unit, Value kernel) {
    Value wrapper = LLVMAddFunction(unit->module, "", wrapper_type(unit, kernel));
    const ManifestKernel *described =
        &unit->manifest.kernels.items[unit->manifest.kernels.count - 1];
    const char *name = manifest_string(&unit->manifest, described->name);
    LLVMSetValueName2(kernel, "", 0);
    LLVMSetValueName2(wrapper, name, strlen(name));
    LLVMSetFunctionCallConv(wrapper, LLVMSPIRKERNELCallConv);
    copy_attributes(kernel, wrapper, FUNCTION_INDEX);
    move_metadata(unit, kernel, wrapper);
    Values arguments = {0};
    for (unsigned i = 0; i < described->parameter_count; i++) {
        copy_attributes(kernel, wrapper, i + 1);
        if (!LLVMGetFirstUse(kernel))
            LLVMRemoveEnumAttributeAtIndex(kernel, i + 1, value_attribute_kind("byval"));
        name = value_name(LLVMGetParam(kernel, i));
        LLVMSetValueName2(LLVMGetParam(wrapper, i), name, strlen(name));
        PUSH(&arguments, LLVMGetParam(wrapper, i));
    }
    LLVMPositionBuilderAtEnd(unit->builder,
                             LLVMAppendBasicBlockInContext(unit->context, wrapper, ""));
    value_call(unit, kernel, arguments.items, described->parameter_count);
    LLVMBuildRetVoid(unit->builder);
    vec_free(&arguments);
    return wrapper;
}

static void force_inline(const Unit *unit, Value function) {
    unsigned never = value_attribute_kind("noinline");
    LLVMRemoveEnumAttributeAtIndex(function, FUNCTION_INDEX, never);
    LLVMRemoveEnumAttributeAtIndex(function, FUNCTION_INDEX, value_attribute_kind("optnone"));
    LLVMAddAttributeAtIndex(
        function, FUNCTION_INDEX,
        LLVMCreateEnumAttribute(unit->context, value_attribute_kind("alwaysinline"), 0));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
        if (value_callee(LLVMGetUser(use)) == function)
            LLVMRemoveCallSiteEnumAttribute(LLVMGetUser(use), FUNCTION_INDEX, never);
}

static bool holds_pointer(LLVMTypeRef type) {
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    for (unsigned i = 0; kind == LLVMStructTypeKind && i < LLVMCountStructElementTypes(type); i++)
        if (holds_pointer(LLVMStructGetTypeAtIndex(type, i)))
            return true;
    return kind == LLVMPointerTypeKind ||
           (kind == LLVMArrayTypeKind && holds_pointer(LLVMGetElementType(type)));
}

/* Splitting a struct shows where its pointers came from. But it also deletes accesses at constant
 * offsets out of bounds, so a call keeps every variable without a pointer whole meanwhile. */
static void split_structs(const Unit *unit, const Values *kernels) {
    Value pin = LLVMAddFunction(
        unit->module, PIN, LLVMFunctionType(LLVMVoidTypeInContext(unit->context), NULL, 0, true));
    VEC_EACH (kernel, kernels) {
        LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(*kernel);
        LLVMPositionBuilderBefore(unit->builder, LLVMGetBasicBlockTerminator(entry));
        EACH_INSTRUCTION (variable, entry)
            if (LLVMIsAAllocaInst(variable) && !holds_pointer(LLVMGetAllocatedType(variable)))
                value_call(unit, pin, (Value[]){variable}, 1);
    }
    module_run(unit, "function(sroa)");
    while (LLVMGetFirstUse(pin))
        LLVMInstructionEraseFromParent(LLVMGetUser(LLVMGetFirstUse(pin)));
    LLVMDeleteFunction(pin);
}

void module_flatten(Unit *unit, Values *kernels) {
    Values defined = {0};
    Map sizes = {0};
    refuse_state(unit);
    EACH_FUNCTION (function, unit->module)
        if (!LLVMIsDeclaration(function))
            PUSH(&defined, function);
    VEC_EACH (function, &defined)
        if (LLVMGetFunctionCallConv(*function) == LLVMSPIRKERNELCallConv)
            inlined_size(&sizes, *function);
    VEC_EACH (function, &defined) {
        if (LLVMGetFunctionCallConv(*function) == LLVMSPIRKERNELCallConv)
            PUSH(kernels, wrap(unit, *function));
        force_inline(unit, *function);
    }
    module_run(unit, "globaldce,always-inline,globaldce");
    for (size_t i = 0; unit->pocl && i < kernels->count; i++)
        joins_keep(unit, kernels->items[i]);
    module_run(unit, "function(simplifycfg,mem2reg)");
    split_structs(unit, kernels);
    vec_free(&defined);
    map_free(&sizes);
}

Value module_runtime(const Unit *unit, const char *name) {
    Value function = LLVMGetNamedFunction(unit->module, name);
    if (!function)
        fail("the runtime lacks %s", name);
    return function;
}

Value module_open_prologue(const Unit *unit, Value function) {
    LLVMBasicBlockRef body = LLVMGetEntryBasicBlock(function);
    LLVMPositionBuilderAtEnd(unit->builder, LLVMInsertBasicBlockInContext(unit->context, body, ""));
    for (Value each = LLVMGetFirstInstruction(body), next; each; each = next) {
        next = LLVMGetNextInstruction(each);
        if (!LLVMIsAAllocaInst(each))
            continue;
        char *name = strdup(value_name(each));
        LLVMInstructionRemoveFromParent(each);
        LLVMInsertIntoBuilderWithName(unit->builder, each, name ? name : "");
        free(name);
    }
    return LLVMBuildBr(unit->builder, body);
}

void module_finish(const Unit *unit) {
    EACH_FUNCTION (function, unit->module)
        if (!LLVMIsDeclaration(function) &&
            LLVMGetFunctionCallConv(function) != LLVMSPIRKERNELCallConv)
            LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMStripModuleDebugInfo(unit->module);
    char *fault;
    if (LLVMVerifyModule(unit->module, LLVMReturnStatusAction, &fault))
        fail("the checked code is not valid: %s", fault);
    module_run(unit, "always-inline,globaldce,function(mem2reg,dce)");
}
