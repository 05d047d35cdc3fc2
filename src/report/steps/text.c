/* An instance as text: a line for each step, and the whole state after the last. */
#include "base/escape.h"
#include "report/steps/steps.h"
#include "report/text_finding.h"

enum { TOP_WORDS = 3, ROW = 32, SHOWN_BYTES = 64 };

void steps_put_memory(TraceWriter *writer, const VmMemory *memory, uint64_t offset, uint64_t size) {
    for (uint64_t part; size; size -= part, offset += part) {
        part = MIN(size, VM_PAGE - offset % VM_PAGE);
        writer_hex(&writer->out, vm_page(memory, offset) + offset % VM_PAGE, part);
        writer_settle(writer);
    }
}

static void write_entry(Text *out, const VmEntry *entry, uint64_t code_size) {
    text_printf(out, "%s", vm_entry_name(entry->kind));
    if (entry->kind == GPUVET__STORAGE) {
        text_puts(out, " at ");
        word_put(out, &entry->key, 1);
    }
    text_puts(out, entry->kind == GPUVET__DELETE ? " " : " of ");
    word_put(out, &entry->account, 1);
    if (entry->kind == GPUVET__CODE) {
        text_printf(out, ": " COUNTED "%s", COUNTED_ARGS(code_size, "byte"),
                    entry->code.size ? ", 0x" : "");
        writer_hex(out, entry->code.data, entry->code.size);
    } else if (entry->kind != GPUVET__DELETE) {
        text_puts(out, " = ");
        word_put(out, &entry->value, 1);
    }
    text_puts(out, "\n");
}

static void write_change(const Playback *playback, const StepsRecord *change, TraceWriter *writer) {
    const VmWord *values = change->values;
    text_puts(&writer->out, "                  ");
    if (change->kind != GPUVET__MEMORY) {
        write_entry(&writer->out, &(VmEntry){values[0], change->kind, values[2], values[1], {0}},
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

static int by_value(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void write_memory(const VmMemory *memory, TraceWriter *writer) {
    static const uint8_t zeros[ROW];
    Text *out = &writer->out;
    text_printf(out, "  memory: " COUNTED ", %" PRIu64 " allocated, cost %" PRIu64 "%s\n",
                COUNTED_ARGS(memory->size, "byte"), memory->allocated, memory->cost,
                memory->pages.count ? "; rows of zeros are left out" : "");
    VEC(uint64_t) pages = {0};
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&memory->pages, &cursor));)
        out->failed |= !vec_push(&pages, (entry->key - 1) * VM_PAGE);
    if (pages.count)
        qsort(pages.items, pages.count, sizeof *pages.items, by_value);
    VEC_EACH (page, &pages) {
        for (size_t row = 0; row < VM_PAGE; row += ROW) {
            if (memcmp(vm_page(memory, *page) + row, zeros, ROW) == 0)
                continue;
            text_printf(out, "    0x%06" PRIx64 "  ", *page + row);
            steps_put_memory(writer, memory, *page + row, ROW);
            text_puts(out, "\n");
        }
    }
    vec_free(&pages);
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
    write_memory(vm_memory(vm), writer);
    vm_order_entries(&playback->vm);
    VEC_EACH (entry, &vm->entries) {
        text_puts(out, "  ");
        write_entry(out, entry, entry->code.size);
    }
}

static void write_end(const Playback *playback, Text *out) {
    Text line = {0};
    text_printf(&line, "ended after " COUNTED ": ", COUNTED_ARGS(playback->made, "step"));
    batch_put_error(playback->batch, playback->error, &line);
    text_printf(&line, "; gas used %" PRIu64 ", output 0x", playback->gas_used);
    writer_hex(&line, playback->output.data, playback->output.size);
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
