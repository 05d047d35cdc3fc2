/* Puts a check before each access of a kernel. Where one fails, a cold block asks runtime.cl
 * whether to carry the access out, to leave it out, or to end the work-item. */
#include "spir/spir.h"

typedef struct {
    Value instruction;
    Accesses found;
    Shadow shadows[2];
    Value passes; /* all of its accesses are in bounds */
    bool is_in_loop;
    LLVMBasicBlockRef cold; /* which may go round the instruction */
} Check;

typedef struct {
    Routine routine;
    VEC(Check) checks;
    bool has_loop, meets; /* its work-items wait for each other */
    Value where[4];       /* the first arguments of the runtime's functions */
    Value skips, list, table;
    unsigned listed;
    LLVMBasicBlockRef end;
} Kernel;

static bool is_meeting(Value instruction) {
    Value callee = value_callee(instruction);
    return callee &&
           (strstr(value_name(callee), "barrier") || strstr(value_name(callee), "_group_")) &&
           !span_starts(value_plain_name(callee), "get_");
}

static Value is_inside(const Unit *unit, Shadow shadow, Value bytes) {
    LLVMBuilderRef builder = unit->builder;
    Value spare = LLVMBuildAdd(builder, LLVMBuildSub(builder, shadow.size, bytes, ""),
                               value_number(unit, 1), "");
    Value fits = LLVMBuildICmp(builder, LLVMIntUGE, shadow.size, bytes, "");
    Value limit = LLVMBuildSelect(builder, fits, spare, value_number(unit, 0), "");
    return LLVMBuildICmp(builder, LLVMIntULT, shadow.offset, limit, "");
}

static void survey(Kernel *kernel, Value instruction, bool is_in_loop) {
    const Unit *unit = kernel->routine.unit;
    Check check = {instruction, accesses_of(&kernel->routine, instruction),
                   .is_in_loop = is_in_loop};
    kernel->meets |= is_meeting(instruction);
    for (unsigned i = 0; i < MIN(check.found.count, COUNT_OF(check.shadows)); i++) {
        const Access *access = &check.found.accesses[i];
        Shadow *shadow = &check.shadows[i];
        *shadow = shadow_of(&kernel->routine, access->pointer);
        LLVMPositionBuilderBefore(unit->builder, instruction);
        if (access->extra)
            shadow->offset = LLVMBuildAdd(unit->builder, shadow->offset, access->extra, "");
        Value inside = is_inside(unit, *shadow, access->size);
        check.passes = i ? LLVMBuildAnd(unit->builder, check.passes, inside, "") : inside;
    }
    if (check.passes && (!LLVMIsAConstantInt(check.passes) || LLVMIsNull(check.passes)))
        PUSH(&kernel->checks, check);
    kernel->has_loop |= check.passes && is_in_loop;
}

/* Each block of a cycle lies between the ends of some branch that goes backwards. */
static void survey_blocks(Kernel *kernel) {
    Map places = {0};
    VEC(LLVMBasicBlockRef) blocks = {0};
    VEC(size_t) loop_ends = {0};
    EACH_BLOCK (block, kernel->routine.function) {
        PUSH(&blocks, block);
        PUSH(&loop_ends, 0);
        if (!map_put(&places, (uintptr_t)block, (void *)blocks.count))
            fail("out of memory");
        Value branch = LLVMGetBasicBlockTerminator(block);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
            uintptr_t place = (uintptr_t)map_get(&places, (uintptr_t)LLVMGetSuccessor(branch, i));
            if (place)
                loop_ends.items[place - 1] = blocks.count;
        }
    }
    for (size_t i = 0, end = 0; i < blocks.count; i++) {
        end = MAX(end, loop_ends.items[i]);
        EACH_INSTRUCTION (instruction, blocks.items[i])
            survey(kernel, instruction, i < end);
    }
    map_free(&places);
    vec_free(&blocks);
    vec_free(&loop_ends);
}

/* The work-item's place is passed in, since PoCL inlines each function that asks for it. */
static void add_prologue(Kernel *kernel) {
    Routine *routine = &kernel->routine;
    const Unit *unit = routine->unit;
    kernel->where[0] = shadow_hidden(routine, 0, offsetof(GvSpirHead, channel));
    kernel->table = shadow_hidden(routine, 0, offsetof(GvSpirHead, table));
    Value stamp = shadow_hidden(routine, 0, offsetof(GvSpirHead, launch));
    kernel->where[1] = value_call(unit, module_runtime(unit, "gpuvet_launch_word"), &stamp, 1);
    kernel->where[2] = value_call(unit, module_runtime(unit, "gpuvet_group_word"), NULL, 0);
    kernel->where[3] = value_call(unit, module_runtime(unit, "gpuvet_item_word"), NULL, 0);
    if (routine->has_unknown)
        kernel->list = list_origins(routine, &kernel->listed);
    kernel->skips = LLVMConstNull(LLVMPointerType(unit->i32, SPIR_PRIVATE));
    if (!kernel->has_loop)
        return;
    LLVMPositionBuilderBefore(unit->builder,
                              LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(routine->function)));
    kernel->skips = LLVMBuildAlloca(unit->builder, unit->i32, "");
    LLVMPositionBuilderBefore(unit->builder, routine->body);
    LLVMBuildStore(unit->builder, LLVMConstNull(unit->i32), kernel->skips);
}

static uint64_t add_site(Unit *unit, Value instruction) {
    if (unit->manifest.sites.count > GV_SITE_INDEX_MASK)
        fail("it has too many memory accesses");
    PUSH(&unit->manifest.sites, value_place(unit, instruction));
    return (uint64_t)unit->manifest.facts.tag << GV_SITE_MODULE_SHIFT |
           (unit->manifest.sites.count - 1) << GV_SITE_INDEX_SHIFT;
}

static bool may_end(const Kernel *kernel, const Check *check) {
    return check->is_in_loop && !kernel->meets;
}

static Value ask(const Kernel *kernel, const Check *check, unsigned nth) {
    Unit *unit = kernel->routine.unit;
    const Access *access = &check->found.accesses[nth];
    const Shadow *shadow = &check->shadows[nth];
    unsigned space = value_origin_space(access->pointer);
    uint64_t site = add_site(unit, check->instruction) |
                    (uint64_t)access->kind << GV_SITE_ACCESS_SHIFT |
                    (check->found.amount ? GV_SPIR_GROUP : 0) |
                    (may_end(kernel, check) ? GV_SPIR_MAY_END : 0) | space << GV_SPIR_SPACE_SHIFT;
    Value arguments[14] = {
        kernel->where[0],         kernel->where[1], kernel->where[2], kernel->where[3],
        value_number(unit, site), access->size,     shadow->offset,   shadow->size,
        shadow->origin,           kernel->skips};
    if (!kernel->list || (LLVMIsAConstantInt(shadow->origin) &&
                          LLVMConstIntGetZExtValue(shadow->origin) != GV_ORIGIN_UNKNOWN))
        return value_call(unit, module_runtime(unit, "gpuvet_judge"), arguments, 10);
    Value address = LLVMBuildPtrToInt(unit->builder, access->pointer, unit->i64, "");
    arguments[10] =
        access->extra ? LLVMBuildAdd(unit->builder, address, access->extra, "") : address;
    arguments[11] = kernel->list;
    arguments[12] = LLVMConstInt(unit->i32, kernel->listed, false);
    arguments[13] = kernel->table;
    return value_call(unit, module_runtime(unit, "gpuvet_seek"), arguments, COUNT_OF(arguments));
}

/* The gravest of the answers for the instruction's accesses. */
static Value ask_all(const Kernel *kernel, const Check *check) {
    LLVMBuilderRef builder = kernel->routine.unit->builder;
    Value answer = ask(kernel, check, 0);
    return check->found.count > 1 ? LLVMBuildOr(builder, answer, ask(kernel, check, 1), "")
                                  : answer;
}

static void move(LLVMBuilderRef builder, Value instruction) {
    LLVMInstructionRemoveFromParent(instruction);
    LLVMInsertIntoBuilder(builder, instruction);
}

static LLVMBasicBlockRef end_block(Kernel *kernel) {
    const Unit *unit = kernel->routine.unit;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(unit->builder);
    if (!kernel->end) {
        kernel->end = LLVMAppendBasicBlockInContext(unit->context, kernel->routine.function, "");
        LLVMPositionBuilderAtEnd(unit->builder, kernel->end);
        LLVMBuildRetVoid(unit->builder);
        LLVMPositionBuilderAtEnd(unit->builder, here);
    }
    return kernel->end;
}

/* LLVM's C API cannot split a block. So all that precedes the instruction moves to a new block, and
 * the old one keeps its terminator, by which the phis of its successors know it. */
static LLVMBasicBlockRef split_before(const Unit *unit, Value instruction) {
    LLVMBasicBlockRef rest = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef head = LLVMInsertBasicBlockInContext(unit->context, rest, "");
    for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(rest)));) {
        Value branch = LLVMGetUser(use);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
            if (LLVMGetSuccessor(branch, i) == rest)
                LLVMSetSuccessor(branch, i, head);
    }
    LLVMPositionBuilderAtEnd(unit->builder, head);
    LLVMSetCurrentDebugLocation2(unit->builder, NULL);
    while (LLVMGetFirstInstruction(rest) != instruction)
        move(unit->builder, LLVMGetFirstInstruction(rest));
    return head;
}

static Value merge(const Unit *unit, LLVMBasicBlockRef block, LLVMTypeRef type) {
    LLVMPositionBuilderBefore(unit->builder, LLVMGetFirstInstruction(block));
    return LLVMBuildPhi(unit->builder, type, "");
}

/* All of a group must make the call, so a faulty copy gets the count 0. */
static void guard_amount(const Kernel *kernel, const Check *check, LLVMBasicBlockRef head,
                         LLVMBasicBlockRef cold) {
    const Unit *unit = kernel->routine.unit;
    LLVMBasicBlockRef rest = LLVMGetInstructionParent(check->instruction);
    Value amount = check->found.amount;
    Value allowed = LLVMBuildIsNull(unit->builder, ask_all(kernel, check), "");
    Value judged =
        LLVMBuildSelect(unit->builder, allowed, amount, LLVMConstNull(LLVMTypeOf(amount)), "");
    LLVMBuildBr(unit->builder, rest);
    LLVMPositionBuilderAtEnd(unit->builder, head);
    LLVMBuildCondBr(unit->builder, check->passes, rest, cold);
    Value phi = merge(unit, rest, LLVMTypeOf(amount));
    LLVMAddIncoming(phi, (Value[]){amount, judged}, (LLVMBasicBlockRef[]){head, cold}, 2);
    LLVMSetOperand(check->instruction, 2, phi);
}

static void guard(Kernel *kernel, Check *check) {
    const Unit *unit = kernel->routine.unit;
    Value instruction = check->instruction;
    LLVMBasicBlockRef rest = LLVMGetInstructionParent(instruction),
                      head = split_before(unit, instruction);
    LLVMBasicBlockRef cold = LLVMInsertBasicBlockInContext(unit->context, rest, "");
    LLVMPositionBuilderAtEnd(unit->builder, cold);
    if (check->found.amount) {
        guard_amount(kernel, check, head, cold);
        return;
    }
    LLVMBasicBlockRef access = LLVMInsertBasicBlockInContext(unit->context, rest, "");
    Value choice = LLVMBuildSwitch(unit->builder, ask_all(kernel, check),
                                   may_end(kernel, check) ? end_block(kernel) : rest, 2);
    LLVMAddCase(choice, LLVMConstInt(unit->i32, GV_SPIR_CARRY_OUT, false), access);
    if (may_end(kernel, check))
        LLVMAddCase(choice, LLVMConstInt(unit->i32, GV_SPIR_SKIP, false), rest);
    LLVMPositionBuilderAtEnd(unit->builder, head);
    LLVMBuildCondBr(unit->builder, check->passes, access, cold);
    LLVMPositionBuilderAtEnd(unit->builder, access);
    move(unit->builder, instruction);
    LLVMBuildBr(unit->builder, rest);
    check->cold = cold;
}

/* What is skipped gives 0. This comes last, since later checks refer to the result itself. */
static void merge_result(const Unit *unit, const Check *check) {
    Value result = check->instruction;
    if (!check->cold || !LLVMGetFirstUse(result))
        return;
    LLVMBasicBlockRef access = LLVMGetInstructionParent(result);
    Value phi =
        merge(unit, LLVMGetSuccessor(LLVMGetBasicBlockTerminator(access), 0), LLVMTypeOf(result));
    LLVMReplaceAllUsesWith(result, phi);
    LLVMAddIncoming(phi, (Value[]){result, LLVMConstNull(LLVMTypeOf(result))},
                    (LLVMBasicBlockRef[]){access, check->cold}, 2);
}

void checks_add(Unit *unit, Value function, ManifestKernel *described) {
    Kernel kernel = {.routine = {unit, function, described->parameter_count,
                                 .body = module_open_prologue(unit, function)}};
    shadows_of_parameters(&kernel.routine);
    survey_blocks(&kernel);
    shadows_complete(&kernel.routine);
    if (kernel.checks.count)
        add_prologue(&kernel);
    VEC_EACH (check, &kernel.checks)
        guard(&kernel, check);
    VEC_EACH (check, &kernel.checks)
        merge_result(unit, check);
    described->looks_up = kernel.routine.has_unknown;
    described->uncovered = value_string(unit, text_span(&kernel.routine.uncovered));
    vec_free(&kernel.checks);
}
