/* A trace's launches as JSON, one a line. A key that does not apply to an argument is left out. */
#include "base/escape.h"
#include "report/report.h"

#include <inttypes.h>
#include <math.h>

#define OPENING "{\n  \"launches\": ["

static void put_field(Text *out, const char *key, uint64_t number) {
    text_puts(out, key);
    text_put_number(out, number);
}

/* JSON has no number for NaN, an infinity or an address. */
static void put_element(Text *out, Element element, const char *bytes) {
    bool is_text = element == ELEMENT_POINTER || !isfinite(element_value(element, bytes));
    text_puts(out, is_text ? "\"" : "");
    element_put(out, element ? element : ELEMENT_U8, bytes);
    text_puts(out, is_text ? "\"" : "");
}

static void put_elements(Text *out, Element element, Span bytes) {
    size_t size = element_traits(element)->size;
    text_puts(out, "[");
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        text_puts(out, at ? ", " : "");
        put_element(out, element, bytes.data + at);
    }
    text_puts(out, "]");
}

static void put_digest(Text *out, const Seen *seen) {
    const RecordDigest *digest = &seen->digest;
    text_printf(out, "{\"hash\": \"%016" PRIx64 "\"", digest->placed_hash);
    if (element_is_floating(seen->record.element)) {
        put_field(out, ", \"nans\": ", digest->nans);
        put_field(out, ", \"infinities\": ", digest->infinities);
    }
    const char *const keys[] = {"sum", "least", "most"};
    const double *values[] = {&digest->sum, &digest->least, &digest->most};
    for (size_t i = 0; i < COUNT_OF(keys) && digest->least <= digest->most; i++) {
        text_printf(out, ", \"%s\": ", keys[i]);
        put_element(out, ELEMENT_DOUBLE, (const char *)values[i]);
    }
    text_puts(out, "}");
}

static void put_view(Text *out, const Thread *thread, const Seen *seen, const char *when) {
    if (seen && seen->value_size) {
        text_printf(out, ", \"%s\": ", when);
        put_elements(out, seen->record.element,
                     (Span){thread->values.data + seen->values, seen->value_size});
    }
    if (seen && seen->record.flags & VIEW_DIGESTED) {
        text_printf(out, ", \"digest_%s\": ", when);
        put_digest(out, seen);
    }
}

static void put_pointer(Text *out, const Thread *thread, const Pointer *pointer) {
    put_field(out, ", \"buffer\": ", pointer->place.number);
    put_field(out, ", \"offset\": ", pointer->place.offset);
    put_field(out, ", \"size\": ", pointer->place.size);
    if (pointer->is_unwritten)
        text_puts(out, ", \"unwritten\": true");
    put_view(out, thread, writer_view(&thread->launch, pointer, false), "before");
    put_view(out, thread, writer_view(&thread->launch, pointer, true), "after");
}

static void put_value(Text *out, const Parameter *parameter, const char *bytes, bool is_pointer) {
    unsigned lanes = writer_lanes(parameter);
    Element element = parameter->parsed.element;
    text_puts(out, ", \"value\": ");
    if (!parameter->size) {
        text_puts(out, "null");
    } else if (parameter->kind != PARAMETER_BYTES || is_pointer) {
        put_element(out, parameter->kind == PARAMETER_LOCAL ? ELEMENT_U64 : ELEMENT_POINTER, bytes);
    } else if (lanes > 1) {
        put_elements(out, element, (Span){bytes, lanes * element_traits(element)->size});
    } else if (lanes || writer_is_word(parameter)) {
        put_element(out, lanes ? element : element_integer(parameter->size), bytes);
    } else {
        text_puts(out, "\"");
        writer_hex(out, bytes, parameter->size);
        text_puts(out, "\"");
    }
}

static void put_argument(TraceWriter *writer, const Thread *thread, const Parameter *parameter,
                         const Pointer *first, const Pointer *end) {
    Text *out = &writer->out;
    bool is_pointer = writer_is_pointer(parameter, first, end);
    text_puts(out, "{\"name\": ");
    writer_word(writer, parameter->name, escape_json);
    text_puts(out, ", \"type\": ");
    writer_type(writer, parameter, is_pointer, escape_json);
    if (is_pointer && first < end)
        put_pointer(out, thread, first);
    else
        put_value(out, parameter, thread->launch.bytes.data + parameter->offset, is_pointer);
    for (const Pointer *pointer = first; !is_pointer && pointer < end; pointer++) {
        put_field(out,
                  pointer == first ? ", \"pointers\": [{\"at\": " : ", {\"at\": ", pointer->at);
        put_pointer(out, thread, pointer);
        text_puts(out, pointer + 1 == end ? "}]" : "}");
    }
    text_puts(out, "}");
}

static void put_sizes(Text *out, const char *key, const uint32_t *sizes) {
    put_field(out, key, sizes[0]);
    put_field(out, ", ", sizes[1]);
    put_field(out, ", ", sizes[2]);
    text_puts(out, "]");
}

static void put_facts(TraceWriter *writer, const Thread *thread) {
    Text *out = &writer->out;
    const TracedLaunch *launch = &thread->launch;
    put_field(out, "{\"index\": ", launch->record.index);
    text_puts(out, ", \"kernel\": ");
    writer_word(writer, launch->signature->name, escape_json);
    put_sizes(out, ", \"grid\": [", launch->record.grid);
    put_sizes(out, ", \"block\": [", launch->record.block);
    put_field(out, ", \"shared\": ", launch->record.shared);
    put_field(out, ", \"stream\": ", launch->stream);
    put_field(out, ", \"pid\": ", thread->pid);
    if (thread->has_rank)
        put_field(out, ", \"rank\": ", thread->rank);
    if (launch->record.flags & TRACED_IN_GRAPH)
        text_puts(out, ", \"in_graph\": true");
    if (launch->is_timed)
        put_field(out, ", \"device_ns\": ", launch->nanoseconds);
    if (launch->refusal) {
        text_puts(out, ", \"refused\": ");
        writer_word(writer, launch->refusal, escape_json);
    }
}

static void launched(void *data, const Thread *thread) {
    TraceWriter *writer = data;
    const TracedLaunch *launch = &thread->launch;
    text_puts(&writer->out, writer->launches++ ? ",\n    " : OPENING "\n    ");
    put_facts(writer, thread);
    text_puts(&writer->out, ", \"args\": [");
    const Pointer *first = launch->pointers.items, *end;
    for (uint32_t i = 0; i < launch->signature->count; i++, first = end) {
        end = writer_pointers_end(launch, first, i + 1);
        text_puts(&writer->out, i ? ", " : "");
        put_argument(writer, thread, &launch->signature->parameters[i], first, end);
    }
    text_puts(&writer->out, "]}");
    writer_settle(writer);
}

const TraceListener trace_json_listener = {.launched = launched};

/* The other keys join the same object. */
void trace_json_end(TraceWriter *writer, const Result *result) {
    Text rest = {0};
    report_json(result, &rest);
    text_puts(&writer->out, writer->launches ? "\n  ]," : OPENING "],");
    writer->out.failed |= rest.failed;
    if (!rest.failed)
        text_append(&writer->out, rest.data + 1, rest.size - 1);
    text_free(&rest);
}
