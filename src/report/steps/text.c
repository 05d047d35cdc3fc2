/* An instance as text: a line for each step, and the whole state after the last. */
#include "base/escape.h"
#include "report/steps/state.h"
#include "report/steps/steps.h"
#include "report/text_finding.h"

enum { TOP_WORDS = 3, SHOWN_BYTES = 64 };

void steps_put_memory(TraceWriter *writer, const VmMemory *memory, uint64_t offset, uint64_t size) {
    for (uint64_t part; size; size -= part, offset += part) {
        part = MIN(size, VM_PAGE - offset % VM_PAGE);
        writer_hex(&writer->out, vm_page(memory, offset) + offset % VM_PAGE, part);
        writer_settle(writer);
    }
}

static void write_change(const Playback *playback, const StepsRecord *change, TraceWriter *writer) {
    const VmWord *values = change->values;
    text_puts(&writer->out, "                  ");
    if (change->kind != GPUVET__MEMORY) {
        steps_put_entry(&writer->out,
                        &(VmEntry){values[0], change->kind, values[2], values[1], {0}},
                        change->operand);
        return;
    }
    text_printf(&writer->out, "memory at 0x%llx = 0x", values[0].limbs[0]);
    steps_put_memory(writer, vm_memory(&playback->vm), values[0].limbs[0],
                     MIN(change->operand, SHOWN_BYTES));
    if (change->operand > SHOWN_BYTES)
        text_printf(&writer->out, "... (%" PRIu64 " bytes)", change->operand);
    text_puts(&writer->out, "\n");
}

static void write_step(Playback *playback, TraceWriter *writer) {
    const VmStep *step = &playback->step;
    const VmStack *stack = playback_stack(playback);
    Text *line = &writer->line;
    text_clear(line);
    text_printf(line, "%8" PRIu64 " %2zu %5" PRIu64 " ", step->number, playback->vm.frames.count,
                step->pc);
    size_t start = line->size;
    playback_put_opcode(playback, line);
    text_printf(line, "%*s", (int)(14 - MIN(line->size - start, 14)), "");
    if (playback_is_full(playback))
        text_printf(line, " %9" PRIu64, vm_gas(&playback->vm)->used);
    text_puts(line, " [");
    for (size_t i = 0; i < MIN(stack->count, TOP_WORDS); i++) {
        text_puts(line, i ? " " : "");
        word_put(line, &stack->items[stack->count - 1 - i], 1);
    }
    if (stack->count > TOP_WORDS)
        text_printf(line, " and %zu more", stack->count - TOP_WORDS);
    text_puts(line, step->error ? "] " : "]");
    if (step->error)
        batch_put_error(playback->batch, step->error, line);
    escape_line(&writer->out, "%s", line->failed ? "" : line->data);
    VEC_EACH (change, &playback->changes)
        write_change(playback, change, writer);
}

static void write_state(Playback *playback, TraceWriter *writer) {
    const Vm *vm = &playback->vm;
    const VmStack *stack = playback_stack(playback);
    Text *out = &writer->out;
    text_printf(out, "after step %" PRIu64 ", at depth %zu in the code of ", playback->step.number,
                vm->frames.count);
    word_put(out, &vm_frame(vm)->address, 1);
    text_printf(out, ":\n  stack: " COUNTED "%s\n", COUNTED_ARGS(stack->count, "word"),
                stack->count > 1 ? ", the top first" : "");
    for (size_t i = stack->count; i--;) {
        text_puts(out, "    ");
        word_put(out, &stack->items[i], 1);
        text_puts(out, "\n");
    }
    if (!playback_is_full(playback))
        return;
    text_printf(out, "  gas: %" PRIu64 " used of %" PRIu64 ", refund %" PRIu64 "\n",
                vm_gas(vm)->used, vm_gas(vm)->limit, vm->refund);
    steps_put_rows(vm_memory(vm), writer);
    vm_order_entries(&playback->vm);
    VEC_EACH (entry, &vm->entries) {
        text_puts(out, "  ");
        steps_put_entry(out, entry, entry->code.size);
    }
}

static void write_end(const Playback *playback, Text *out) {
    Text line = {0};
    steps_put_end(playback, &line);
    text_end_line(out, &line);
}

void steps_text(Playback *playback, TraceWriter *writer) {
    escape_line(&writer->out, "instance %" PRIu64 " of %s", playback->instance,
                playback->batch->name);
    text_printf(&writer->out, "%8s %2s %5s %-14s%s stack after, from the top\n", "step", "in", "pc",
                "opcode", playback_is_full(playback) ? "  gas used" : "");
    while (playback_next(playback) && playback_apply(playback)) {
        write_step(playback, writer);
        if (playback->step.number + 1 == playback->end)
            write_state(playback, writer);
        writer_settle(writer);
    }
    if (playback->has_ended)
        write_end(playback, &writer->out);
}
