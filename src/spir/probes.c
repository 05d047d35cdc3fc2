/* Has each work-item note its accesses and the turns of its loops, through probe_runtime.cl. It
 * adds no branch to a kernel. Private memory is left out, since the driver has yet to decide what
 * of it goes in registers. */
#include "device/probe.h"
#include "spir/spir.h"

enum { DEEPEST_LOOP = 254 };

typedef struct {
    Routine routine;
    ManifestKernel *described;
    Value post, parcel;
    uint32_t instructions;
} Kernel;

/* The argument or variable that a pointer comes from by every way; or the pointer itself, if that
 * is not known. NULL on a way that leads back to a phi in `seen`. */
static Value root_of(Value pointer, Map *seen) {
    LLVMOpcode opcode = value_opcode(pointer);
    if (opcode == LLVMGetElementPtr || opcode == LLVMBitCast || opcode == LLVMAddrSpaceCast)
        return root_of(LLVMGetOperand(pointer, 0), seen);
    if (opcode != LLVMPHI && opcode != LLVMSelect)
        return pointer;
    if (map_get(seen, (uintptr_t)pointer) || !map_put(seen, (uintptr_t)pointer, pointer))
        return NULL;
    Value root = NULL;
    for (int i = opcode == LLVMSelect; i < LLVMGetNumOperands(pointer); i++) {
        Value other = root_of(LLVMGetOperand(pointer, i), seen);
        if (root && other && other != root)
            return value_space(root) == value_space(other) && value_space(pointer) == SPIR_GENERIC
                       ? LLVMGetUndef(LLVMTypeOf(root))
                       : pointer;
        root = root ? root : other;
    }
    return root;
}

static void leave_out(Kernel *kernel, const char *name) {
    Text *uncovered = &kernel->routine.uncovered;
    if (!uncovered->size || !strstr(uncovered->data, name))
        text_printf(uncovered, "%s%s", uncovered->size ? ", " : "", name);
}

static void note_step(const Kernel *kernel, uint32_t step, Value address) {
    const Unit *unit = kernel->routine.unit;
    Value arguments[] = {kernel->post, kernel->parcel, LLVMConstInt(unit->i32, step, false),
                         address};
    value_call(unit, module_runtime(unit, "gpuvet_step"), arguments, COUNT_OF(arguments));
}

static Value address_of(const Unit *unit, Value pointer) {
    return LLVMBuildPtrToInt(unit->builder, pointer, unit->i64, "");
}

static ManifestProbe describe(Kernel *kernel, Value instruction, Value root) {
    Unit *unit = kernel->routine.unit;
    Value callee = value_callee(instruction);
    const char *own = LLVMIsALoadInst(instruction)    ? "load"
                      : LLVMIsAStoreInst(instruction) ? "store"
                                                      : "atomic";
    ManifestProbe probe = {
        value_place(unit, instruction), .instruction = kernel->instructions++,
        .text = value_string(unit, callee ? value_plain_name(callee) : span_of(own))};
    for (unsigned i = 0; i < kernel->routine.own_count; i++)
        if (root == LLVMGetParam(kernel->routine.function, i))
            probe.site.argument = i + 1;
    if (LLVMIsAGlobalVariable(root))
        probe.site.variable = value_string(unit, value_source_name(root));
    return probe;
}

static void probe_access(Kernel *kernel, Value instruction, const Access *access) {
    Unit *unit = kernel->routine.unit;
    Map seen = {0};
    Value root = root_of(access->pointer, &seen);
    map_free(&seen);
    root = root ? root : access->pointer;
    unsigned space =
        value_origin_space(value_space(access->pointer) == SPIR_GENERIC ? root : access->pointer);
    uint64_t width =
        LLVMIsAConstantInt(access->size) ? LLVMConstIntGetZExtValue(access->size) : UINT64_MAX;
    if (space == GV_LOCAL || !width)
        return;
    if (space == GV_ANY_SPACE || width > UINT32_MAX) {
        leave_out(kernel, space == GV_ANY_SPACE
                              ? "access through a generic pointer of unknown origin"
                              : "copy of a varying size");
        return;
    }
    ManifestProbe probe = describe(kernel, instruction, root);
    if (!probing_wants(unit->probing, probe.instruction, space))
        return;
    probe.width = (uint32_t)width;
    probe.space = (uint16_t)space;
    probe.access = access->kind;
    if (kernel->described->probe_count == GV_MOST_PROBES)
        fail("it has too many memory accesses");
    PUSH(&unit->manifest.probes, probe);
    Value address = address_of(unit, access->pointer);
    note_step(kernel, GV_STEP_SITE(kernel->described->probe_count++),
              access->extra ? LLVMBuildAdd(unit->builder, address, access->extra, "") : address);
}

static void probe_block(Kernel *kernel, LLVMBasicBlockRef block) {
    const Unit *unit = kernel->routine.unit;
    EACH_INSTRUCTION (instruction, block) {
        Accesses found = accesses_of(&kernel->routine, instruction);
        if (found.amount)
            leave_out(kernel, "async_work_group_copy");
        for (unsigned i = 0; i < found.count && !found.amount; i++)
            probe_access(kernel, instruction, &found.accesses[i]);
        if (LLVMIsAReturnInst(instruction))
            value_call(unit, module_runtime(unit, "gpuvet_leave"),
                       (Value[]){kernel->post, kernel->parcel}, 2);
    }
}

static bool has_barrier(LLVMBasicBlockRef block) {
    EACH_INSTRUCTION (instruction, block)
        if (value_is_barrier(instruction))
            return true;
    return false;
}

static bool leaves_loop(Value branch, const Ordered *head, const Ordered *end) {
    unsigned inside = 0;
    for (const Ordered *each = head; each < end; each++)
        inside += (each->block == LLVMGetSuccessor(branch, 0)) +
                  (each->block == LLVMGetSuccessor(branch, 1));
    return inside < 2;
}

/* PoCL adds barriers to an innermost loop that all work-items leave together, and may then
 * miscompile what follows. A probe keeps loops that would have gone, so the ways out get a term
 * that is always false, but differs between work-items for all that PoCL knows. */
static void hide_trip_count(const Kernel *kernel, const Ordered *head, const Ordered *end) {
    const Unit *unit = kernel->routine.unit;
    for (const Ordered *each = head; each < end; each++)
        if ((each > head && each->loop_end) || has_barrier(each->block))
            return;
    for (const Ordered *each = head; each < end; each++) {
        Value branch = LLVMGetBasicBlockTerminator(each->block);
        if (!LLVMIsABranchInst(branch) || !LLVMIsConditional(branch) ||
            !leaves_loop(branch, head, end))
            continue;
        LLVMPositionBuilderBefore(unit->builder, branch);
        Value never = value_call(unit, module_runtime(unit, "gpuvet_is_overfull"),
                                 (Value[]){kernel->parcel}, 1);
        LLVMSetCondition(branch, LLVMBuildXor(unit->builder, LLVMGetCondition(branch), never, ""));
    }
}

/* `places` has the number of probes before each block, and after the last. */
static void mark_loops(const Kernel *kernel, const Order *order, const uint32_t *places) {
    const Unit *unit = kernel->routine.unit;
    for (size_t i = 0; i < order->count; i++) {
        const Ordered *head = &order->items[i];
        if (!head->loop_end || places[head->loop_end] == places[i])
            continue;
        Value first = LLVMGetFirstInstruction(head->block);
        while (LLVMIsAPHINode(first))
            first = LLVMGetNextInstruction(first);
        LLVMPositionBuilderBefore(unit->builder, first);
        note_step(kernel, GV_STEP_LOOP(places[head->loop_end], MIN(head->depth, DEEPEST_LOOP)),
                  value_number(unit, 0));
        if (unit->pocl)
            hide_trip_count(kernel, head, order->items + head->loop_end);
    }
}

/* The host numbers its loose entries in the same way. */
static void add_prologue(Kernel *kernel) {
    Routine *routine = &kernel->routine;
    const Unit *unit = routine->unit;
    Value enter = module_runtime(unit, "gpuvet_enter");
    LLVMPositionBuilderBefore(unit->builder, routine->body);
    kernel->parcel =
        LLVMBuildAlloca(unit->builder, LLVMGetElementType(LLVMTypeOf(LLVMGetParam(enter, 1))), "");
    kernel->post = shadow_hidden(routine, 0, offsetof(GvSpirHead, channel));
    Value launch = shadow_hidden(routine, 0, offsetof(GvSpirHead, launch));
    value_call(unit, enter, (Value[]){kernel->post, kernel->parcel, launch}, 3);
    const ManifestParameter *parameters =
        unit->manifest.parameters.items + kernel->described->first_parameter;
    for (unsigned i = 0, nth = 0; i < routine->own_count; i++)
        if (parameters[i].pointer == POINTER_TO_BUFFER)
            note_step(kernel, GV_STEP_BINDS | nth++,
                      address_of(unit, LLVMGetParam(routine->function, i)));
}

void probes_add(Unit *unit, Value function, ManifestKernel *described) {
    Kernel kernel = {
        {unit, function, described->parameter_count, .body = module_open_prologue(unit, function)},
        .described = described};
    described->first_probe = (uint32_t)unit->manifest.probes.count;
    add_prologue(&kernel);
    Order order = order_blocks(function);
    VEC(uint32_t) places = {0};
    PUSH(&places, 0);
    VEC_EACH (each, &order) {
        if (each > order.items)
            probe_block(&kernel, each->block);
        PUSH(&places, described->probe_count);
    }
    mark_loops(&kernel, &order, places.items);
    described->uncovered = value_string(unit, text_span(&kernel.routine.uncovered));
    vec_free(&places);
    vec_free(&order);
}
