/* Before version 7, PoCL's library lacks the SPIR names of some built-in functions, and has others
 * wrong. */
#include "spir/spir.h"

#include <stdio.h>

/* The function of that name, declared if it is new. */
static Value declare(const Unit *unit, const char *prefix, Span name, const char *signature,
                     LLVMTypeRef type) {
    char mangled[256];
    snprintf(mangled, sizeof mangled, "_Z%zu%s%.*s%s", strlen(prefix) + name.size, prefix,
             SPAN_ARGS(name), signature);
    Value function = LLVMGetNamedFunction(unit->module, mangled);
    function = function ? function : LLVMAddFunction(unit->module, mangled, type);
    LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    return function;
}

static void redirect(const Unit *unit, Value function, const char *prefix, Span name,
                     const char *signature) {
    LLVMReplaceAllUsesWith(
        function, declare(unit, prefix, name, signature, LLVMGlobalGetValueType(function)));
}

/* Its own functions take vectors in the host's way, so each lane gets a call. */
static void call_by_lanes(const Unit *unit, Value call, Span name) {
    LLVMBuilderRef builder = unit->builder;
    LLVMTypeRef type = LLVMTypeOf(call), lane = LLVMFloatTypeInContext(unit->context);
    unsigned count = MIN(LLVMGetNumArgOperands(call), 2);
    Value scalar = declare(unit, "_cl_", name, count == 2 ? "ff" : "f",
                           LLVMFunctionType(lane, (LLVMTypeRef[]){lane, lane}, count, false));
    LLVMPositionBuilderBefore(builder, call);
    Value result = LLVMGetUndef(type);
    for (unsigned i = 0; i < (type == lane ? 1 : LLVMGetVectorSize(type)); i++) {
        Value index = LLVMConstInt(unit->i32, i, false), arguments[2];
        for (unsigned j = 0; j < count; j++)
            arguments[j] =
                type == lane ? LLVMGetOperand(call, j)
                             : LLVMBuildExtractElement(builder, LLVMGetOperand(call, j), index, "");
        Value part = value_call(unit, scalar, arguments, count);
        result = type == lane ? part : LLVMBuildInsertElement(builder, result, part, index, "");
    }
    LLVMReplaceAllUsesWith(call, result);
    LLVMInstructionEraseFromParent(call);
}

/* The form for a generic pointer is there, but calls one that is not. */
static void call_with_private_events(const Unit *unit, Value call, Span name) {
    Value events = LLVMGetOperand(call, 1);
    LLVMTypeRef own = LLVMPointerType(LLVMGetElementType(LLVMTypeOf(events)), SPIR_PRIVATE);
    Value function =
        declare(unit, "", name, "iP9ocl_event",
                LLVMFunctionType(LLVMTypeOf(call), (LLVMTypeRef[]){unit->i32, own}, 2, false));
    LLVMPositionBuilderBefore(unit->builder, call);
    events = LLVMBuildAddrSpaceCast(unit->builder, events, own, "");
    value_call(unit, function, (Value[]){LLVMGetOperand(call, 0), events}, 2);
    LLVMInstructionEraseFromParent(call);
}

static void mend(const Unit *unit, Value function) {
    Span name = value_plain_name(function);
    const char *signature = name.data + name.size;
    size_t size = strlen(signature);
    char shorter[128];
    if (span_starts(name, "atom_") && size && strchr("ij", signature[size - 1])) {
        redirect(unit, function, "atomic", (Span){name.data + 4, name.size - 4}, signature);
    } else if (unit->pocl > 3) {
        return;
    } else if (span_is(name, "mem_fence") || span_is(name, "read_mem_fence") ||
               span_is(name, "write_mem_fence")) {
        redirect(unit, function, "_cl_", name, signature);
    } else if (span_is(name, "write_imagei") && strstr(signature, "_woDv4_iS0_")) {
        snprintf(shorter, sizeof shorter, "%.*s_", (int)size - 2, signature);
        redirect(unit, function, "", name, shorter);
    } else if (span_is(name, "wait_group_events") && strstr(signature, "AS4")) {
        while (LLVMGetFirstUse(function))
            call_with_private_events(unit, LLVMGetUser(LLVMGetFirstUse(function)), name);
    } else if (span_starts(name, "half_") && size) {
        while (LLVMGetFirstUse(function))
            call_by_lanes(unit, LLVMGetUser(LLVMGetFirstUse(function)), name);
    }
}

/* Functions lose a vector that the host passes in memory: these in version 3, and then nearly all.
 */
static bool is_unsound(const Unit *unit, Value call) {
    static const char names[] =
        " abs_diff acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt cos "
        "cosh cospi erf exp exp10 exp2 expm1 fmod fract frexp hypot ilogb ldexp lgamma lgamma_r "
        "log log10 log1p log2 nextafter pow powr remainder remquo rint rootn round shuffle2 sin "
        "sincos sinh sinpi tan tanh tanpi tgamma ";
    bool is_wide = unit->pocl > 3 && value_type_size(unit, LLVMTypeOf(call)) > unit->widest;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        is_wide |= value_type_size(unit, LLVMTypeOf(LLVMGetOperand(call, i))) > unit->widest;
    Span name = value_plain_name(value_callee(call));
    if (unit->pocl > 3)
        return is_wide && unit->pocl < 7 && !span_starts(name, "llvm.");
    char word[32];
    snprintf(word, sizeof word, " %.*s ", SPAN_ARGS(name));
    return is_wide && (strstr(names, word) || span_starts(name, "vstore_half") ||
                       span_starts(name, "vstorea_half"));
}

void pocl_review(Unit *unit, Value kernel, ManifestKernel *described) {
    EACH_BLOCK (block, kernel) {
        EACH_INSTRUCTION (call, block) {
            if (!value_callee(call) || !is_unsound(unit, call))
                continue;
            char reason[128];
            snprintf(reason, sizeof reason,
                     "in SPIR, this PoCL gives wrong results for %.*s of so wide a vector",
                     SPAN_ARGS(value_plain_name(value_callee(call))));
            described->refusal = value_string(unit, span_of(reason));
        }
    }
}

void pocl_mend(const Unit *unit) {
    EACH_FUNCTION (function, unit->module)
        if (LLVMIsDeclaration(function) && starts_with(value_name(function), "_Z"))
            mend(unit, function);
    module_run(unit, "globaldce");
    EACH_FUNCTION (function, unit->module)
        constants_spell_out(unit, function);
}
