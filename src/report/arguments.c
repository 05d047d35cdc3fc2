/* Packs each argument as the head of a KeptArgument and three strings. */
#include "report/arguments.h"

#include "report/trace/writer.h"

enum { HEAD = offsetof(KeptArgument, value), MOST_VALUE_BYTES = 64 };

static void put_values(Text *out, const Thread *thread, const Seen *seen) {
    size_t size = seen ? element_traits(seen->record.element)->size : 1;
    size_t end = seen ? MIN(seen->value_size, MOST_VALUE_BYTES) : 0;
    for (size_t at = 0; at + size <= end; at += size) {
        text_puts(out, at ? " " : "");
        element_put(out, seen->record.element, thread->values.data + seen->values + at);
    }
    text_puts(out, end && end < seen->record.size ? " ..." : "");
    text_append(out, "", 1);
}

static void put_pointer(Text *out, const Thread *thread, KeptArgument head,
                        const Pointer *pointer) {
    head.buffer = pointer->place.number;
    head.offset = pointer->place.offset;
    text_append(out, &head, HEAD);
    text_puts(out, "buffer ");
    text_put_number(out, head.buffer);
    if (head.offset) {
        text_puts(out, " + ");
        text_put_number(out, head.offset);
    }
    text_puts(out, " (");
    text_put_number(out, pointer->place.size);
    text_puts(out, pointer->place.size == 1 ? " byte)" : " bytes)");
    text_append(out, "", 1);
    put_values(out, thread, writer_view(&thread->launch, pointer, false));
    put_values(out, thread, writer_view(&thread->launch, pointer, true));
}

void arguments_describe(const Thread *thread, Text *out) {
    const TracedLaunch *launch = &thread->launch;
    const Pointer *first = launch->pointers.items, *end;
    for (uint32_t i = 0; i < launch->signature->count; i++, first = end) {
        const Parameter *parameter = &launch->signature->parameters[i];
        KeptArgument head = {parameter->name, parameter->type, i, .at = -1};
        end = writer_pointers_end(launch, first, i + 1);
        bool is_pointer = writer_is_pointer(parameter, first, end);
        if (!is_pointer || first == end) {
            text_append(out, &head, HEAD);
            trace_text_value(out, parameter, launch->bytes.data + parameter->offset, is_pointer);
            text_append(out, "\0\0", 3);
        }
        for (const Pointer *pointer = first; pointer != end; pointer++) {
            head.at = is_pointer ? -1 : (int32_t)pointer->at;
            put_pointer(out, thread, head, pointer);
        }
    }
}

bool arguments_next(Span *rest, KeptArgument *out) {
    if (!rest->size)
        return false;
    memcpy(out, rest->data, HEAD);
    out->value = rest->data + HEAD;
    out->before = strchr(out->value, '\0') + 1;
    out->after = strchr(out->before, '\0') + 1;
    const char *next = strchr(out->after, '\0') + 1;
    *rest = (Span){next, rest->size - (size_t)(next - rest->data)};
    return true;
}
