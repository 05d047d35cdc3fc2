/* An instance as geth traces it: the state before each step, and a summary. */
#include "base/escape.h"
#include "report/steps/steps.h"

#include <inttypes.h>

static void put_error(const Playback *playback, uint32_t error, TraceWriter *writer) {
    text_clear(&writer->line);
    batch_put_error(playback->batch, error, &writer->line);
    text_puts(&writer->out, ",\"error\":");
    escape_json(&writer->out, writer->line.data);
}

static void write_step(Playback *playback, TraceWriter *writer) {
    const Vm *vm = &playback->vm;
    const VmStep *step = &playback->step;
    const VmStack *stack = vm_stack(vm);
    Text *out = &writer->out;
    text_printf(out,
                "{\"pc\":%" PRIu64 ",\"op\":%" PRIu64 ",\"gas\":\"0x%" PRIx64
                "\",\"gasCost\":\"0x%" PRIx64 "\",\"memSize\":%" PRIu64 ",\"stack\":[",
                step->pc, step->opcode, vm_gas_left(vm), step->cost, vm_memory(vm)->size);
    for (size_t i = 0; i < stack->count; i++) {
        text_puts(out, i ? ",\"" : "\"");
        word_put(out, &stack->items[i], 1);
        text_puts(out, "\"");
    }
    text_printf(out, "],\"depth\":%zu,\"refund\":%" PRIu64 ",\"opName\":", vm->frames.count,
                vm->refund);
    const char *name = names_get(playback->batch->opcodes, step->opcode);
    if (name)
        writer_word(writer, name, escape_json);
    else
        text_printf(out, "\"opcode 0x%" PRIx64 " not defined\"", step->opcode);
    if (playback_apply(playback) && step->error > GPUVET_REVERTED)
        put_error(playback, step->error, writer);
    text_puts(out, "}\n");
    writer_settle(writer);
}

void steps_eip3155(Playback *playback, TraceWriter *writer) {
    while (playback_next(playback))
        write_step(playback, writer);
    if (!playback->has_ended)
        return;
    text_puts(&writer->out, "{\"output\":\"");
    writer_hex(&writer->out, playback->output.data, playback->output.size);
    text_printf(&writer->out, "\",\"gasUsed\":\"0x%" PRIx64 "\"", playback->gas_used);
    if (playback->error >= GPUVET_REVERTED)
        put_error(playback, playback->error, writer);
    text_puts(&writer->out, "}\n");
}
