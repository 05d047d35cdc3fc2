/* An instance as cuEVM's tracer writes it: the whole state after each step. */
#include "report/steps/steps.h"

enum { WORD_DIGITS = 64, ADDRESS_DIGITS = 40, LARGEST_MEMORY = 1 << 30 };

static void put_word(Text *out, const char *before, VmWord word, unsigned digits) {
    text_puts(out, before);
    text_puts(out, "\"");
    word_put(out, &word, digits);
    text_puts(out, "\"");
}

static void put_number(Text *out, const char *before, uint64_t number) {
    text_puts(out, before);
    text_put_number(out, number);
}

/* Returns the first entry of the next account. */
static const VmEntry *write_account(const VmEntry *first, const VmEntry *end, Text *out) {
    VmEntry fields[GPUVET__DELETE - GPUVET__BALANCE + 1] = {0};
    unsigned touch = 0, slots = 0;
    const VmEntry *next = first;
    for (; next < end && !word_compare(&next->account, &first->account); next++) {
        fields[next->kind - GPUVET__BALANCE] = *next;
        touch |= 1U << (next->kind - GPUVET__BALANCE);
    }
    put_word(out, "", first->account, ADDRESS_DIGITS);
    put_word(out, ":{\"balance\":", fields[0].value, WORD_DIGITS);
    put_word(out, ",\"nonce\":", fields[GPUVET__NONCE - GPUVET__BALANCE].value, WORD_DIGITS);
    const Text *code = &fields[GPUVET__CODE - GPUVET__BALANCE].code;
    text_puts(out, ",\"code\":\"0x");
    writer_hex(out, code->data, code->size);
    text_puts(out, "\",\"storage\":{");
    for (const VmEntry *entry = first; entry < next; entry++) {
        if (entry->kind != GPUVET__STORAGE)
            continue;
        put_word(out, slots++ ? "," : "", entry->key, WORD_DIGITS);
        put_word(out, ":", entry->value, WORD_DIGITS);
    }
    put_number(out, "},\"touch\":", touch);
    text_puts(out, next < end ? "}," : "}");
    return next;
}

static void write_rest(const Playback *playback, TraceWriter *writer) {
    const Vm *vm = &playback->vm;
    const VmMemory *memory = vm_memory(vm);
    Text *out = &writer->out;
    put_number(out, ",\"memory\":{\"size\":", memory->size);
    put_number(out, ",\"allocated_size\":", memory->allocated);
    put_word(out, ",\"memory_cost\":", gpuvet_word(memory->cost), WORD_DIGITS);
    text_puts(out, ",\"data\":\"0x");
    steps_put_memory(writer, memory, 0, memory->size);
    text_puts(out, "\"},\"touch_state\":{");
    for (size_t at = 0; at < vm->entries.count;)
        at = (size_t)(write_account(vm->entries.items + at, vm->entries.items + vm->entries.count,
                                    out) -
                      vm->entries.items);
    put_word(out, "},\"gas_used\":", gpuvet_word(vm_gas(vm)->used), WORD_DIGITS);
    put_word(out, ",\"gas_limit\":", gpuvet_word(vm_gas(vm)->limit), WORD_DIGITS);
    put_word(out, ",\"gas_refund\":", gpuvet_word(vm->refund), WORD_DIGITS);
    put_number(out, ",\"error_code\":", playback->step.error);
}

void steps_cuevm(Playback *playback, TraceWriter *writer) {
    Text *out = &writer->out;
    text_puts(out, "[");
    for (const char *before = "\n"; playback_next(playback) && playback_apply(playback);
         before = ",\n") {
        if (vm_memory(&playback->vm)->size > LARGEST_MEMORY) {
            playback->problem =
                "its memory has more than 1 GiB, which only the text format can show";
            playback->next--;
            break;
        }
        const VmStack *stack = playback_stack(playback);
        text_puts(out, before);
        put_word(out, "{\"address\":", vm_frame(&playback->vm)->address, ADDRESS_DIGITS);
        put_number(out, ",\"pc\":", playback->step.pc);
        put_number(out, ",\"opcode\":", playback->step.opcode);
        text_puts(out, ",\"stack\":{\"data\":[");
        for (size_t i = 0; i < stack->count; i++)
            put_word(out, i ? "," : "", stack->items[i], WORD_DIGITS);
        text_puts(out, "]}");
        vm_order_entries(&playback->vm);
        if (playback_is_full(playback))
            write_rest(playback, writer);
        text_puts(out, "}");
        writer_settle(writer);
    }
    text_puts(out, "\n]\n");
}
