/* Words the parts of an instance's state. */
#include "report/steps/state.h"

#include "report/steps/steps.h"
#include "report/text_finding.h"

enum { ROW = 32 };

void steps_put_entry(Text *out, const VmEntry *entry, uint64_t code_size) {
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

static int by_value(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void steps_put_rows(const VmMemory *memory, TraceWriter *writer) {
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

void steps_put_end(const Playback *playback, Text *line) {
    text_printf(line, "ended after " COUNTED ": ", COUNTED_ARGS(playback->made, "step"));
    batch_put_error(playback->batch, playback->error, line);
    text_printf(line, "; gas used %" PRIu64 ", output 0x", playback->gas_used);
    writer_hex(line, playback->output.data, playback->output.size);
}

bool steps_narrow(Playback *playback, Choice steps, Error *error) {
    if (playback->first == playback->end && (steps.is_given || !playback->is_whole))
        return compare_is_sound(playback, error) &&
               error_set(error, "no step of instance %" PRIu64 " is in the recording",
                         playback->instance);
    if (!steps.is_given)
        return true;
    if (steps.first >= playback->end || steps.last < playback->first)
        return error_set(error, "instance %" PRIu64 " has the steps %" PRIu64 " to %" PRIu64,
                         playback->instance, playback->first, playback->end - 1);
    playback->first = MAX(playback->first, steps.first);
    playback->end = MIN(playback->end, steps.last + 1);
    return true;
}
