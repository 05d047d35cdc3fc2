/* What the formats of a trace share. */
#include "report/trace/writer.h"

enum { FLUSH_SIZE = 64 << 10 };

void writer_free(TraceWriter *writer) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&writer->words, &cursor));) {
        text_free(entry->value);
        free(entry->value);
    }
    map_free(&writer->words);
    text_free(&writer->out);
    text_free(&writer->line);
}

void writer_word(TraceWriter *writer, const char *string, void (*quote)(Text *, const char *)) {
    uint64_t key = (uintptr_t)string ^ (uint64_t)(uintptr_t)quote << 44;
    Text *word = map_get(&writer->words, key);
    if (!word) {
        if (!(word = calloc(1, sizeof *word)) || !map_put(&writer->words, key, word)) {
            free(word);
            writer->out.failed = true;
            return;
        }
        quote(word, string);
    }
    writer->out.failed |= word->failed;
    text_append(&writer->out, word->data, word->size);
}

void writer_settle(TraceWriter *writer) {
    if (writer->flush && writer->out.size >= FLUSH_SIZE)
        writer->flush(writer->data, &writer->out);
}

const Seen *writer_view(const TracedLaunch *launch, const Pointer *pointer, bool is_after) {
    VEC_EACH (seen, &launch->views) {
        const RecordView *view = &seen->record;
        if (view->argument == pointer->argument && view->at == pointer->at && !view->hop &&
            !(view->flags & VIEW_AFTER) == !is_after)
            return seen;
    }
    return NULL;
}

unsigned writer_lanes(const Parameter *parameter) {
    const Type *type = &parameter->parsed;
    bool is_number = parameter->kind == PARAMETER_BYTES && type->element && !type->depth;
    return is_number && type->lanes * element_traits(type->element)->size <= parameter->size
               ? type->lanes
               : 0;
}

bool writer_is_word(const Parameter *parameter) {
    return !parameter->type &&
           parameter->size == element_traits(element_integer(parameter->size))->size;
}

const Pointer *writer_pointers_end(const TracedLaunch *launch, const Pointer *first,
                                   uint32_t argument) {
    while (first && first < launch->pointers.items + launch->pointers.count &&
           first->argument == argument)
        first++;
    return first;
}

bool writer_is_pointer(const Parameter *parameter, const Pointer *first, const Pointer *end) {
    if (parameter->kind != PARAMETER_BYTES)
        return parameter->kind == PARAMETER_BUFFER;
    return parameter->size == sizeof(uint64_t) &&
           (parameter->parsed.depth ||
            (first < end && (!parameter->type || parameter->parsed.element)));
}

void writer_type(TraceWriter *writer, const Parameter *parameter, bool is_pointer,
                 void (*quote)(Text *, const char *)) {
    if (parameter->type || is_pointer || parameter->kind == PARAMETER_LOCAL) {
        writer_word(writer,
                    parameter->type ? parameter->type
                    : is_pointer    ? "void*"
                                    : "local void*",
                    quote);
        return;
    }
    text_clear(&writer->line);
    text_puts(&writer->line, "b");
    text_put_number(&writer->line, parameter->size * 8ULL);
    quote(&writer->out, writer->line.failed ? "" : writer->line.data);
}

void writer_hex(Text *out, const void *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *at = bytes; size--; at++)
        text_append(out, (char[]){digits[*at >> 4], digits[*at & 15]}, 2);
}

void writer_time(Text *out, double nanoseconds) {
    static const char *const units[] = {"us", "ms", "s"};
    size_t unit = 0;
    double time = nanoseconds / 1000;
    for (; time >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        time /= 1000;
    text_printf(out, "%.*f %s", time < 10 ? 2 : 1, time, units[unit]);
}
