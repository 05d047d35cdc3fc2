/* Finds what a launch can reach, and what type it takes that to have. */
#include "base/settings.h"
#include "tools/inspect.h"
#include "types/filter.h"
#include "types/hints.h"

enum { SMALL_STRUCT = 64, MOST_VIEWS = 1024, LOWEST_ADDRESS = 1 << 16, ADDRESS_BITS = 57 };

bool views_target(uint64_t address, Buffer *out) {
    return address >= LOWEST_ADDRESS && address >> ADDRESS_BITS == 0 &&
           model_buffer_may_hold(address) && model_buffer_find(address, out) && !out->freed;
}

Location views_locate(const TraceLaunch *launch, const Buffer *buffer) {
    Location location = {.whole = *buffer, .size = buffer->size};
    if (launch->inspector->locate)
        launch->inspector->locate(buffer, &location);
    return location;
}

void views_name(const TraceLaunch *launch, uint32_t argument, Text *out) {
    const char *name = launch->kernel->parameters[argument - 1].name;
    if (name)
        text_printf(out, "`%.100s`", name);
    else
        text_printf(out, "arg%u", argument - 1);
}

static bool applies(const TypeHint *hint, const TraceKernel *kernel, const View *view) {
    const TraceParameter *parameter = &kernel->parameters[view->record.argument - 1];
    if (!filter_matches(model_kernel_name(kernel->model), hint->kernel))
        return false;
    if (hint->argument)
        return hint->argument == view->record.argument &&
               (hint->at < 0 || hint->at == view->record.at);
    return !hint->name.size || span_equal(hint->name, parameter->type.base) ||
           (parameter->name && span_is(hint->name, parameter->name));
}

/* A hint that names its target beats the code's own word; a general one only fills gaps. */
static Element hinted(const TraceKernel *kernel, const View *view, Element known) {
    Element general = ELEMENT_UNKNOWN;
    bool is_named = false;
    for (const char *at = settings.types; at && *at; at += strspn(at, "\n")) {
        Span line = {at, strcspn(at, "\n")};
        TypeHint hint;
        at += line.size;
        if (!hints_parse(line, &hint, NULL) || !applies(&hint, kernel, view))
            continue;
        is_named |= hint.argument || hint.name.size;
        *(hint.argument || hint.name.size ? &known : &general) = hint.element;
    }
    return known || is_named ? known : general;
}

static bool add(TraceLaunch *launch, View view) {
    view.record.launch = launch->launch.index;
    view.record.thread = calls_thread();
    view.record.buffer = view.buffer.id;
    if (launch->views.count < MOST_VIEWS && vec_push(&launch->views, view))
        return true;
    model_note(NOTE_UNCHECKED, 1,
               "a launch reaches more than %d buffers, and the rest are not read", MOST_VIEWS);
    return false;
}

static void add_direct(TraceLaunch *launch, uint32_t argument, uint32_t at, const Buffer *buffer,
                       uint64_t offset) {
    const TraceParameter *parameter = &launch->kernel->parameters[argument - 1];
    const Type *type = &parameter->type;
    Location location = views_locate(launch, buffer);
    View view = {{.offset = offset, .size = location.size - offset, .argument = argument, .at = at},
                 *buffer,
                 .inner = type->depth == 2 ? type->element : ELEMENT_UNKNOWN};
    if (type->depth > 1) {
        view.record.element = ELEMENT_POINTER;
        view.inner = type->depth == 2 ? hinted(launch->kernel, &view, view.inner) : ELEMENT_POINTER;
    } else {
        view.record.element =
            hinted(launch->kernel, &view, type->depth ? type->element : location.element);
    }
    if (!type->is_const && !location.is_read_only)
        view.record.flags |= VIEW_WRITABLE;
    if (parameter->size > SMALL_STRUCT)
        view.record.flags |= VIEW_DOUBTFUL;
    if (launch->kernel->api == API_OPENCL && type->lanes == 3 &&
        element_is_floating(view.record.element))
        view.record.flags |= VIEW_PADDED;
    add(launch, view);
}

static void search(TraceLaunch *launch, uint32_t argument) {
    const TraceParameter *parameter = &launch->kernel->parameters[argument - 1];
    const Type *type = &parameter->type;
    if (parameter->kind != PARAMETER_BUFFER &&
        (parameter->kind != PARAMETER_BYTES || !type_may_point(type)))
        return;
    uint64_t word;
    for (uint32_t at = 0; at + sizeof word <= parameter->size; at += sizeof word) {
        Buffer buffer;
        memcpy(&word, launch->bytes + parameter->offset + at, sizeof word);
        if (parameter->kind == PARAMETER_BUFFER ? model_buffer_get(word, &buffer)
                                                : views_target(word, &buffer))
            add_direct(launch, argument, at, &buffer,
                       parameter->kind == PARAMETER_BUFFER ? 0 : word - buffer.base);
    }
}

/* Arrays of several types may share a buffer, and one must not be read as the other. */
static void clip(TraceLaunch *launch, RecordView *view) {
    VEC_EACH (each, &launch->views) {
        const RecordView *other = &each->record;
        if (other->buffer == view->buffer && other->element != view->element &&
            other->offset > view->offset && !(other->flags & VIEW_DOUBTFUL))
            view->size = MIN(view->size, other->offset - view->offset);
    }
}

void views_find(TraceLaunch *launch) {
    for (uint32_t argument = 1; argument <= launch->kernel->count; argument++)
        search(launch, argument);
    VEC_EACH (view, &launch->views)
        clip(launch, &view->record);
}

static uint64_t identity_of(const RecordView *view) {
    return (uint64_t)view->at << 32 | (uint64_t)view->argument << 16 | view->hop;
}

/* Whatever the pointer's holder is, its target may be written. */
uint64_t views_follow(TraceLaunch *launch, size_t holder, uint64_t address, uint64_t *offset) {
    Buffer buffer;
    if (!views_target(address, &buffer))
        return 0;
    *offset = address - buffer.base;
    uint32_t hops = 0;
    const View *from = &launch->views.items[holder];
    VEC_EACH (view, &launch->views) {
        if (view->buffer.id == buffer.id && view->record.offset <= *offset &&
            !(view->record.flags & VIEW_DOUBTFUL & ~from->record.flags)) {
            *offset -= view->record.offset;
            return identity_of(&view->record);
        }
        hops += view->record.hop && view->record.argument == from->record.argument &&
                view->record.at == from->record.at;
    }
    View view = {{.size = buffer.size,
                  .argument = from->record.argument,
                  .at = from->record.at,
                  .hop = hops + 1,
                  .flags = VIEW_WRITABLE | (from->record.flags & VIEW_DOUBTFUL),
                  .element = from->inner},
                 buffer,
                 ELEMENT_UNKNOWN};
    return add(launch, view) ? identity_of(&view.record) : 0;
}
