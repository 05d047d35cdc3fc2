/* Reads the hidden parameter, and calls the routine of src/device/check.cuh. */
#include "ptx/passes/routine.h"

#define ENTRY "__gpuvet_entry"

Operand runtime_field(Routine *routine, size_t offset) {
    return emit_value(routine, 64, "ld.param.u64", "[" HIDDEN "+%zu]", offset);
}

/* Functions find these two in their kernel's frame, where they take no registers. */
static Operand launch_field(Routine *routine, size_t offset) {
    if (routine->function->is_kernel)
        return runtime_field(routine, offset);
    return runtime_load(routine, runtime_frame(routine, 0), offsetof(GvFrame, hidden) + offset, 64);
}

Operand runtime_state(Routine *routine) {
    return launch_field(routine, offsetof(GvHidden, state));
}

void runtime_lend_frame(Routine *routine) {
    if (!routine->function->is_kernel)
        return;
    Operand frame = runtime_frame(routine, GV_MOST_OPERANDS);
    runtime_store(routine, frame, offsetof(GvFrame, hidden.state), 64, runtime_state(routine));
    runtime_store(routine, frame, offsetof(GvFrame, hidden.stamp), 64, routine->stamp);
}

static Operand is_stale(Routine *routine, Operand word) {
    Operand bit = emit_value(routine, 32, "and.b32", "%s, %llu",
                             emit_resized(routine, word, 64, 32), GV_STAMP_STALE);
    return emit_or_if(routine, NULL, "ne", "u32", bit, "0");
}

void runtime_prologue(Routine *routine) {
    routine->stamp = launch_field(routine, offsetof(GvHidden, stamp));
    if (routine->lists)
        opencl_prologue(routine);
    if (routine->function->is_kernel && !routine->pass->module.is_opencl) {
        Operand link = runtime_field(routine, offsetof(GvHidden, link));
        Operand linked = emit_or_if(routine, NULL, "ne", "u64", link, "0");
        Operand word = emit_value(routine, 64, "mov.u64", "0");
        emit(routine, "@%s ld.global.u64 %s, [%s];", linked, word, link);
        routine->stale = is_stale(routine, word);
        routine->stamp = emit_value(routine, 64, "add.s64", "%s, %s", routine->stamp, word);
    }
    routine->salt =
        emit_value(routine, 64, "and.b64", "%s, %#llx", routine->stamp, GV_STAMP_SALT_MASK);
}

/* Another stream may make the bounds stale while a block starts, but its barriers need all of its
 * threads in one copy. */
void runtime_choose_copy(Routine *routine, Operand proven) {
    Operand checked = emit_new_label(routine);
    Operand holds = emit_value(routine, 32, "ld.param.u32", "[" HIDDEN "+%zu]",
                               sizeof(GvHidden) + routine->slots.count * sizeof(GvBounds));
    Operand link = runtime_field(routine, offsetof(GvHidden, link));
    emit(routine, "@%s bra.uni %s;", emit_or_if(routine, NULL, "eq", "u32", holds, "0"), checked);
    emit(routine, "@%s bra.uni %s;", emit_or_if(routine, NULL, "eq", "u64", link, "0"), proven);
    Operand stale = is_stale(routine, emit_value(routine, 64, "ld.global.u64", "[%s]", link));
    emit(routine, "@!%s bra.uni %s;", emit_value(routine, 1, "bar.red.or.pred", "0, %s", stale),
         proven);
    emit_label(routine, checked);
}

/* Functions borrow their kernel's frame, so that recursion does not multiply it. */
Operand runtime_frame(Routine *routine, size_t operand_count) {
    routine->frame_size =
        MAX(routine->frame_size, offsetof(GvFrame, operands) + operand_count * sizeof(GvOperands));
    if (routine->function->is_kernel)
        return emit_value(routine, 64, "mov.u64", FRAME);
    return emit_value(routine, 64, "and.b64", "%s, %u",
                      runtime_field(routine, offsetof(GvHidden, link)), UINT32_MAX);
}

Operand runtime_link(Routine *routine, const PtxStatement *call) {
    if (survey_blames_caller(routine, call))
        return runtime_field(routine, offsetof(GvHidden, link));
    uint64_t index = survey_site(routine, call, NULL) >> GV_SITE_INDEX_SHIFT & GV_SITE_INDEX_MASK;
    return emit_plus(routine, 64, runtime_frame(routine, GV_MOST_OPERANDS), (int64_t)(index << 32));
}

void runtime_store(Routine *routine, Operand frame, size_t offset, unsigned bits, Operand value) {
    emit(routine, "st.local.b%u [%s+%zu], %s;", bits, frame, offset, value);
}

Operand runtime_load(Routine *routine, Operand frame, size_t offset, unsigned bits) {
    return emit_value(routine, bits, bits == 64 ? "ld.local.b64" : "ld.local.b32", "[%s+%zu]",
                      frame, offset);
}

void runtime_request(Routine *routine, const PtxStatement *statement, GvCheck request) {
    request.flags |= routine->function->is_kernel ? GV_REQUEST_FROM_KERNEL : 0;
    request.flags |= survey_blames_caller(routine, statement) ? GV_REQUEST_BLAME_CALLER : 0;
    arena_push(routine->arena, &routine->pass->requests, request);
}

/* Through a pointer, the call follows the ABI: the routine then saves the registers that it needs.
 * Called by name, it would have ptxas spill them in the kernel's own fast path. But see
 * Pass.calls_by_name. */
Operand runtime_call(Routine *routine, Operand frame, size_t first_request) {
    routine->pass->requests.items[routine->pass->requests.count - 1].flags |= GV_REQUEST_LAST;
    for (size_t at = routine->function->is_kernel ? 0 : offsetof(GvHidden, link);
         at < sizeof(GvHidden); at += 8)
        runtime_store(routine, frame, offsetof(GvFrame, hidden) + at, 64,
                      runtime_field(routine, at));
    Operand callee = routine->pass->calls_by_name
                         ? NULL
                         : emit_value(routine, 64, "ld.volatile.global.u64", "[" ENTRY "]");
    Operand requests = emit_value(routine, 64, "ld.volatile.global.u64", "[" ENTRY "+8]");
    requests = emit_plus(routine, 64, requests, (int64_t)(first_request * sizeof(GvCheck)));
    Operand short_frame = emit_resized(routine, frame, 64, 32);
    emit(routine, "{ .param .b32 __gv0; .param .b64 __gv1; .param .b64 __gv;");
    emit(routine, "st.param.b32 [__gv0], %s; st.param.b64 [__gv1], %s;", short_frame, requests);
    if (callee)
        emit(routine, "$gv: .calltargets __gpuvet_check; call (__gv), %s, (__gv0, __gv1), $gv;",
             callee);
    else
        emit(routine, "call (__gv), __gpuvet_check, (__gv0, __gv1);");
    Operand allowed = emit_value(routine, 64, "ld.param.b64", "[__gv]");
    emit(routine, "}");
    routine->epoch++;
    return allowed;
}

void runtime_define(const Pass *pass, Text *out) {
    if (pass->uses_heap)
        text_puts(out, heap_runtime);
    if (!pass->requests.count)
        return;
    text_puts(out, pass->module.is_opencl ? opencl_runtime : bounds_runtime);
    text_printf(out, ".global .align 16 .u64 __gpuvet_requests[%zu] = {", pass->requests.count * 2);
    VEC_EACH (request, &pass->requests) {
        uint64_t words[2];
        _Static_assert(sizeof words == sizeof *request, "a request is two words");
        memcpy(words, request, sizeof words);
        text_printf(out, "%s\n%#" PRIx64 ", %#" PRIx64, request == pass->requests.items ? "" : ",",
                    words[0], words[1]);
    }
    text_printf(out,
                "};\n.global .align 16 .u64 " ENTRY "[2] = {%s, generic(__gpuvet_requests)};\n",
                pass->calls_by_name ? "0" : "__gpuvet_check");
}

static void call_lookup(Routine *routine, const PtxStatement *statement, Operand pointer,
                        Bounds out) {
    Operand frame = runtime_frame(routine, 1);
    runtime_store(routine, frame, OPERAND_AT(0, address), 64, pointer);
    runtime_request(routine, statement,
                    (GvCheck){survey_site(routine, statement, NULL),
                              .flags = GV_REQUEST_LOOKUP | GV_REQUEST_ALONE});
    runtime_call(routine, frame, routine->pass->requests.count - 1);
    emit(routine, "ld.local.b64 %s, [%s+%zu];", out.lo, frame, OPERAND_AT(0, lo));
    emit(routine, "ld.local.b64 %s, [%s+%zu];", out.hi, frame, OPERAND_AT(0, hi));
}

void runtime_keep(Routine *routine, const PtxStatement *statement, Operand pointer, Bounds bounds) {
    Operand frame = runtime_frame(routine, 1);
    runtime_store(routine, frame, OPERAND_AT(0, address), 64, pointer);
    runtime_store(routine, frame, OPERAND_AT(0, lo), 64, bounds.lo);
    runtime_store(routine, frame, OPERAND_AT(0, hi), 64, bounds.hi);
    runtime_request(routine, statement, (GvCheck){.flags = GV_REQUEST_KEEP});
    runtime_call(routine, frame, routine->pass->requests.count - 1);
}

/* Falls through, or goes to `done`. */
static void probe_cache(Routine *routine, const PtxStatement *statement, Operand pointer,
                        Bounds out, Operand done) {
    emit(routine, "mov.b64 %s, %s; mov.b64 %s, %s;", out.lo, pointer, out.hi, pointer);
    Operand is_integer = emit_or_if(routine, NULL, "ge", "u64",
                                    emit_plus(routine, 64, pointer, -(int64_t)GV_LOWEST_LOOKUP),
                                    emit_number(routine, GV_HIGHEST_ADDRESS - GV_LOWEST_LOOKUP));
    emit(routine, "@%s bra %s;", is_integer, done);
    Operand granule =
        emit_value(routine, 32, "bfe.u32", "%s, %d, %d", emit_resized(routine, pointer, 64, 32),
                   GV_FRONT_SHIFT, __builtin_ctz(GV_FRONT_ENTRIES));
    Operand entry = emit_value(routine, 64, "mad.wide.u32", "%s, %zu, %s", granule,
                               sizeof(GvBounds), runtime_state(routine));
    emit(routine, "ld.global.v2.u64 {%s, %s}, [%s+%zu];", out.lo, out.hi, entry,
         offsetof(GvState, front));
    emit(routine, "xor.b64 %s, %s, %s; xor.b64 %s, %s, %s;", out.lo, out.lo, routine->salt, out.hi,
         out.hi, routine->salt);
    Operand missed = emit_or_if(routine, NULL, "lt", "u64", pointer, out.lo);
    emit_detour(routine, emit_or_if(routine, missed, "ge", "u64", pointer, out.hi));
    call_lookup(routine, statement, pointer, out);
    emit_return(routine, done);
}

void runtime_lookup(Routine *routine, const PtxStatement *statement, Operand pointer,
                    const Bounds *hint, Bounds out) {
    Operand done = emit_new_label(routine);
    if (hint) {
        /* A pointer to the first byte could be the end pointer of the array before. */
        Operand wrong = emit_or_if(routine, NULL, "le", "u64", pointer, hint->lo);
        wrong = emit_or_if(routine, wrong, "ge", "u64", pointer, hint->hi);
        wrong = emit_or_if(routine, wrong, "ge", "u64", hint->hi,
                           emit_number(routine, GV_HIGHEST_ADDRESS));
        emit(routine, "mov.b64 %s, %s; mov.b64 %s, %s;", out.lo, hint->lo, out.hi, hint->hi);
        emit_detour(routine, wrong);
    }
    probe_cache(routine, statement, pointer, out, done);
    if (hint)
        emit_return(routine, done);
    emit_label(routine, done);
}
