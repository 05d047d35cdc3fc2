/* A trace as text: a line for each call, each thing that it did, each launch and each argument. */
#include "base/escape.h"
#include "base/rank.h"
#include "report/report.h"
#include "report/short_name.h"
#include "report/text_finding.h"
#include "types/demangle.h"

#include <math.h>

enum { ROW_BYTES = 32, MOST_STRUCT_BYTES = 64 };

static bool shows(const TraceWriter *writer, const Thread *thread, Show least) {
    return writer->show <= least && (!writer->ranks || rank_list_has(writer->ranks, thread->rank));
}

/* Lines of the first thread of a lone process need no label. */
static void start_line(TraceWriter *writer, const Thread *thread, const char *indent) {
    Text *out = &writer->out;
    bool has_process = thread->has_peers || thread->process;
    if (has_process) {
        text_puts(out, thread->has_peers ? "[rank " : "[process ");
        text_put_number(out, thread->has_peers ? thread->rank : thread->pid);
    }
    if (thread->number > 1) {
        text_puts(out, has_process ? ", thread " : "[thread ");
        text_put_number(out, thread->number);
    }
    if (has_process || thread->number > 1)
        text_puts(out, "] ");
    text_puts(out, indent);
}

static void quote_name(Text *out, const char *name) {
    Text line = {0};
    short_name(&line, name);
    escape_terminal(out, line.data ? line.data : "");
    text_free(&line);
}

static void put_counted(Text *out, const char *before, uint64_t count, const char *after) {
    text_puts(out, before);
    text_put_number(out, count);
    text_puts(out, after);
}

static void put_bytes(Text *out, const char *before, uint64_t count) {
    put_counted(out, before, count, count == 1 ? " byte" : " bytes");
}

static void put_place(Text *out, BufferPlace place) {
    put_counted(out, "buffer ", place.number, "");
    if (place.offset)
        put_counted(out, " + ", place.offset, "");
}

static void put_handle(Text *out, uint64_t value) {
    if (value)
        text_put_hex(out, value);
    else
        text_puts(out, "NULL");
}

/* Many values go in rows below, each after the index of its first. */
static void put_values(TraceWriter *writer, const Thread *thread, Span bytes, uint64_t whole,
                       Element element) {
    Text *out = &writer->out;
    size_t size = element_traits(element)->size;
    if (bytes.size < size)
        return;
    text_puts(out, ":");
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        if (bytes.size > ROW_BYTES && at % ROW_BYTES == 0) {
            text_puts(out, "\n");
            start_line(writer, thread, "      ");
            put_counted(out, "[", at / size, "]");
        }
        text_puts(out, " ");
        element_put(out, element, bytes.data + at);
    }
    if (bytes.size < whole)
        text_puts(out, " ...");
}

static void put_flags(Text *out, uint32_t flags) {
    static const char *const names[] = {
        "read-write",      "write-only",           "read-only",   "uses host memory",
        "in host memory",  "copied from the host", NULL,          "host only writes",
        "host only reads", "no host access",       "fine-grained"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (flags >> i & 1 && names[i])
            text_printf(out, ", %s", names[i]);
}

static void put_creation(Text *out, const Effect *effect) {
    put_counted(out, "created buffer ", effect->place.number, ": ");
    text_puts(out, result_object_type(effect->place.kind)->noun);
    char *name = effect->name ? demangle(effect->name, DEMANGLE_NAME) : NULL;
    if (name) {
        text_puts(out, " ");
        escape_terminal(out, name);
    }
    free(name);
    put_bytes(out, ", ", effect->place.size);
    if (effect->address)
        text_printf(out, " at 0x%" PRIx64, effect->address);
    if (effect->other.number) {
        text_puts(out, ", in ");
        put_place(out, effect->other);
    }
    put_flags(out, effect->flags);
}

static void put_copy(TraceWriter *writer, const Thread *thread, const Effect *effect) {
    Text *out = &writer->out;
    text_puts(out, profile_direction_name(effect->direction));
    put_bytes(out, ", ", effect->size);
    if (effect->other.number) {
        text_puts(out, " from ");
        put_place(out, effect->other);
    }
    if (effect->place.number) {
        text_puts(out, effect->direction < DIRECTION_FILL ? " to " : " of ");
        put_place(out, effect->place);
    }
    if (effect->value_size)
        put_values(writer, thread, (Span){thread->values.data + effect->values, effect->value_size},
                   effect->size,
                   effect->other.element ? effect->other.element : effect->place.element);
}

static void put_word(TraceWriter *writer, WordKind kind, const Word *word) {
    Text *out = &writer->out;
    if (word->place.number) {
        put_place(out, word->place);
    } else if (word->text) {
        text_puts(out, "\"");
        writer_word(writer, word->text, escape_terminal);
        text_puts(out, "\"");
    } else if (kind == WORD_STREAM || kind == WORD_NUMBER || (kind == WORD_HEX && !word->value)) {
        put_counted(out, kind == WORD_STREAM ? "stream " : "", word->value, "");
    } else if (kind == WORD_SIGNED) {
        text_put_signed(out, (int32_t)word->value);
    } else {
        put_handle(out, word->value);
    }
}

static void put_call(TraceWriter *writer, const TracedCallEvent *call) {
    Text *out = &writer->out;
    const char *separator = "";
    writer_word(writer, call->prototype->name, escape_terminal);
    text_puts(out, call->is_resumed ? "(..." : "(");
    for (size_t i = 0; i < call->count; i++) {
        const char *name = call->prototype->words[i].name;
        WordKind kind = call->prototype->words[i].kind;
        if (kind == WORD_HIDDEN)
            continue;
        text_puts(out, separator);
        separator = ", ";
        if (name && kind != WORD_STREAM) {
            writer_word(writer, name, escape_terminal);
            text_puts(out, "=");
        }
        put_word(writer, kind, &call->words[i]);
    }
    text_puts(out, call->has_returned ? ") = " : ") has not returned");
    if (call->failure)
        writer_word(writer, call->failure, escape_terminal);
    else if (call->has_returned && call->value)
        put_handle(out, call->value);
    else if (call->has_returned)
        text_puts(out, "ok");
    text_puts(out, "\n");
}

static void called(void *data, const Thread *thread) {
    TraceWriter *writer = data;
    const TracedCallEvent *call = &thread->call;
    if (!shows(writer, thread, SHOW_ALL))
        return;
    if (call->prototype && !call->is_launch) {
        start_line(writer, thread, "");
        put_call(writer, call);
    }
    VEC_EACH (effect, &call->effects) {
        if (effect->type == EFFECT_COPIED && call->failure)
            continue;
        start_line(writer, thread, "  ");
        if (effect->type == EFFECT_CREATED)
            put_creation(&writer->out, effect);
        else if (effect->type == EFFECT_RELEASED)
            put_counted(&writer->out, "released buffer ", effect->place.number, "");
        else
            put_copy(writer, thread, effect);
        text_puts(&writer->out, "\n");
    }
    writer_settle(writer);
}

static void put_digest(Text *out, const Seen *seen) {
    const RecordDigest *digest = &seen->digest;
    text_printf(out, "digest %016" PRIx64, digest->placed_hash);
    if (element_is_floating(seen->record.element) && digest->least <= digest->most)
        text_printf(out, ", from %.6g to %.6g, sum %.9g", digest->least, digest->most, digest->sum);
    if (digest->nans)
        put_counted(out, ", ", digest->nans, " NaN");
    if (digest->infinities)
        put_counted(out, ", ", digest->infinities, " infinite");
}

/* Ends the line. */
static void put_contents(TraceWriter *writer, const Thread *thread, const Seen *seen) {
    if (seen && seen->value_size)
        put_values(writer, thread, (Span){thread->values.data + seen->values, seen->value_size},
                   seen->record.size, seen->record.element);
    if (seen && seen->record.flags & VIEW_DIGESTED) {
        text_puts(&writer->out, "\n");
        start_line(writer, thread, "      ");
        put_digest(&writer->out, seen);
    }
    text_puts(&writer->out, "\n");
}

static void put_pointer(TraceWriter *writer, const Thread *thread, const Pointer *pointer) {
    put_place(&writer->out, pointer->place);
    put_bytes(&writer->out, " (", pointer->place.size);
    text_puts(&writer->out, ")");
    put_contents(writer, thread, writer_view(&thread->launch, pointer, false));
    if (pointer->is_unwritten) {
        start_line(writer, thread, "      ");
        text_puts(&writer->out,
                  "warning: the kernel only reads this buffer, and nothing has written it\n");
    }
}

/* Without a type, bits that make an everyday number in floating point are shown as that too. */
static void put_untyped(Text *out, const char *bytes, size_t size) {
    Element floating = size == 4 ? ELEMENT_FLOAT : ELEMENT_DOUBLE;
    element_put(out, element_integer(size), bytes);
    double magnitude = size < 4 ? 0 : fabs(element_value(floating, bytes));
    if (magnitude > 1e-12 && magnitude < 1e12) {
        text_printf(out, " (as %s, ", element_traits(floating)->name);
        element_put(out, floating, bytes);
        text_puts(out, ")");
    }
}

void trace_text_value(Text *out, const Parameter *parameter, const char *bytes, bool is_pointer) {
    unsigned lanes = writer_lanes(parameter);
    uint64_t word = 0;
    memcpy(&word, bytes, MIN(parameter->size, sizeof word));
    if (!parameter->size) {
        text_puts(out, "(not set)");
    } else if (parameter->kind == PARAMETER_LOCAL) {
        put_bytes(out, "", word);
    } else if (is_pointer || parameter->kind == PARAMETER_SAMPLER) {
        put_handle(out, word);
    } else if (lanes) {
        for (unsigned i = 0; i < lanes; i++) {
            text_puts(out, i ? ", " : lanes > 1 ? "(" : "");
            element_put(out, parameter->parsed.element,
                        bytes + i * element_traits(parameter->parsed.element)->size);
        }
        text_puts(out, lanes > 1 ? ")" : "");
    } else if (writer_is_word(parameter)) {
        put_untyped(out, bytes, parameter->size);
    } else {
        put_bytes(out, "", parameter->size);
        for (size_t at = 0; at < MIN(parameter->size, MOST_STRUCT_BYTES); at += 4) {
            text_puts(out, at ? " " : ": ");
            writer_hex(out, bytes + at, MIN(parameter->size - at, 4));
        }
        text_puts(out, parameter->size > MOST_STRUCT_BYTES ? " ..." : "");
    }
}

/* `first` and `end` are its pointers. */
static void put_argument(TraceWriter *writer, const Thread *thread, const Parameter *parameter,
                         const Pointer *first, const Pointer *end) {
    Text *out = &writer->out;
    bool is_pointer = writer_is_pointer(parameter, first, end);
    start_line(writer, thread, "  ");
    writer_type(writer, parameter, is_pointer, quote_name);
    text_puts(out, " ");
    writer_word(writer, parameter->name, escape_terminal);
    text_puts(out, " = ");
    if (is_pointer && first < end) {
        put_pointer(writer, thread, first);
        return;
    }
    trace_text_value(out, parameter, thread->launch.bytes.data + parameter->offset, is_pointer);
    text_puts(out, "\n");
    for (; first < end; first++) {
        start_line(writer, thread, "    ");
        put_counted(out, "at byte ", first->at, ", ");
        put_pointer(writer, thread, first);
    }
}

static void put_sizes(Text *out, const char *label, const uint32_t *sizes, uint32_t count) {
    for (uint32_t i = 0; i < MIN(MAX(count, 1), 3); i++)
        put_counted(out, i ? "," : label, sizes[i], "");
    text_puts(out, ")");
}

static void put_heading(TraceWriter *writer, const TracedLaunch *launch) {
    Text *out = &writer->out;
    const RecordTraced *record = &launch->record;
    put_counted(out, "launch ", record->index, ": ");
    writer_word(writer, launch->signature->title, quote_name);
    if (writer->show == SHOW_NAMES)
        return;
    put_sizes(out, record->flags & TRACED_FREE_GROUP ? ", work-items (" : ", grid (", record->grid,
              record->dimensions);
    if (!(record->flags & TRACED_FREE_GROUP))
        put_sizes(out, ", block (", record->block, record->dimensions);
    if (record->shared)
        put_bytes(out, ", shared memory ", record->shared);
    put_counted(out, ", stream ", launch->stream,
                record->flags & TRACED_IN_GRAPH ? ", in a graph" : "");
    if (launch->signature->is_unknown)
        text_puts(out, ", with arguments that the driver does not tell");
}

/* For a view that is not on its argument's own line. */
static void put_view(TraceWriter *writer, const Thread *thread, const Seen *seen) {
    const Signature *signature = thread->launch.signature;
    const RecordView *view = &seen->record;
    if (!view->argument || view->argument > signature->count)
        return;
    const Parameter *parameter = &signature->parameters[view->argument - 1];
    start_line(writer, thread, view->flags & VIEW_AFTER ? "  after: " : "  ");
    writer_word(writer, parameter->name, escape_terminal);
    if (parameter->size > sizeof(uint64_t))
        put_counted(&writer->out, " at byte ", view->at, "");
    text_puts(&writer->out, view->hop ? " leads to " : " = ");
    put_place(&writer->out, (BufferPlace){seen->buffer, .offset = view->offset});
    put_contents(writer, thread, seen);
}

static void launching(void *data, const Thread *thread) {
    TraceWriter *writer = data;
    const TracedLaunch *launch = &thread->launch;
    if (!shows(writer, thread, SHOW_NAMES))
        return;
    start_line(writer, thread, "");
    put_heading(writer, launch);
    text_puts(&writer->out, "\n");
    const Pointer *first = launch->pointers.items, *end;
    for (uint32_t i = 0; writer->show < SHOW_NAMES && i < launch->signature->count;
         i++, first = end) {
        end = writer_pointers_end(launch, first, i + 1);
        put_argument(writer, thread, &launch->signature->parameters[i], first, end);
    }
    VEC_EACH (seen, &launch->views)
        if (writer->show < SHOW_NAMES && seen->record.hop)
            put_view(writer, thread, seen);
    writer_settle(writer);
}

static void launched(void *data, const Thread *thread) {
    TraceWriter *writer = data;
    const TracedLaunch *launch = &thread->launch;
    if (!shows(writer, thread, SHOW_LAUNCHES))
        return;
    VEC_EACH (seen, &launch->views)
        if (seen->record.flags & VIEW_AFTER)
            put_view(writer, thread, seen);
    if (!launch->refusal && !launch->is_timed)
        return;
    start_line(writer, thread, launch->refusal ? "  refused: " : "  took ");
    if (launch->refusal)
        writer_word(writer, launch->refusal, escape_terminal);
    else
        writer_time(&writer->out, (double)launch->nanoseconds);
    text_puts(&writer->out, "\n");
}

const TraceListener trace_text_listener = {called, launching, launched};

void trace_text_end(TraceWriter *writer, const Result *result) {
    report_text(result, &writer->out);
}
