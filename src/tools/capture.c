/* Saves all that a launch can reach before it runs, and what it can have written afterwards. */
#include "base/file.h"
#include "base/map.h"
#include "tools/capture_files.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct Capture {
    TraceLaunch *launch;
    char folder[PATH_MAX], path[PATH_MAX];
    Case manifest;
    VEC(Buffer) sources; /* one for each of the manifest's buffers */
    Map places;          /* in that list, from 1, by a buffer's id */
    bool failed, is_too_large;
    Error error;
};

static bool require(Capture *capture, bool allocated) {
    if (!allocated && !capture->failed)
        capture->failed = !error_set(&capture->error, "out of memory");
    return allocated;
}

static char *copy_of(Capture *capture, const char *text) {
    char *copy = text ? strdup(text) : NULL;
    require(capture, copy || !text);
    return copy;
}

static bool name_file(Capture *capture, const char *stem, const char *suffix) {
    capture->failed = capture->failed ||
                      !capture_path(capture->path, capture->folder, stem, suffix, &capture->error);
    return !capture->failed;
}

/* Returns its place in the manifest, from 1; or 0. */
static uint64_t add_buffer(Capture *capture, const Buffer *source, CaseBuffer buffer) {
    char stem[32];
    size_t count = capture->sources.count;
    snprintf(stem, sizeof stem, "%s-%zu", buffer.variable ? "variable" : "buffer", count + 1);
    buffer.file = copy_of(capture, stem);
    if (require(capture,
                vec_reserve(&capture->sources, count + 1) &&
                    (!source->id || map_put(&capture->places, source->id, (void *)(count + 1))) &&
                    vec_push(&capture->manifest.buffers, buffer))) {
        capture->sources.items[capture->sources.count++] = *source;
        return count + 1;
    }
    free(buffer.file);
    free(buffer.variable);
    return 0;
}

/* The manifest's buffer that holds `buffer`, from 1; or 0. */
static uint64_t reach(Capture *capture, const Buffer *buffer, Element element, bool is_writable) {
    Location location = views_locate(capture->launch, buffer);
    const Buffer *whole = &location.whole;
    uint64_t place = (uintptr_t)map_get(&capture->places, whole->id);
    if (!place) {
        CaseBuffer entry = {.address = whole->base,
                            .size = location.image[IMAGE_TYPE] ? location.size : whole->size,
                            .element = element};
        memcpy(entry.image, location.image, sizeof entry.image);
        place = add_buffer(capture, whole, entry);
    }
    CaseBuffer *entry = place ? &capture->manifest.buffers.items[place - 1] : NULL;
    if (entry && entry->element != element)
        entry->element = ELEMENT_UNKNOWN;
    if (entry)
        entry->has_output |= is_writable;
    return place;
}

void capture_add_variable(Capture *capture, const char *symbol, uint64_t address, uint64_t size) {
    Buffer source;
    if (!views_target(address, &source) || source.base != address)
        source = (Buffer){.base = address, .size = size, .kind = OBJECT_VARIABLE};
    add_buffer(capture, &source,
               (CaseBuffer){.variable = copy_of(capture, symbol),
                            .address = address,
                            .size = size,
                            .has_output = true});
}

char *capture_add_code(Capture *capture, const char *suffix, Span bytes) {
    if (!name_file(capture, CAPTURE_CODE, suffix))
        return NULL;
    capture->failed = !capture_save_shared(capture->path, bytes, &capture->error);
    return capture->failed ? NULL : copy_of(capture, basename(capture->path));
}

static void name_argument(Capture *capture, size_t index, CaseArgument *argument) {
    const TraceParameter *parameter = &capture->launch->kernel->parameters[index];
    char plain[32], stem[CAPTURE_NAME_MAX + 1];
    snprintf(plain, sizeof plain, "arg%zu", index);
    capture_safe_name(parameter->name ? parameter->name : plain, stem);
    for (const CaseArgument *other = capture->manifest.arguments.items; other < argument; other++)
        if (other->file && strcmp(other->file, stem) == 0)
            snprintf(stem, sizeof stem, "argument-%zu", index);
    argument->name = copy_of(capture, parameter->name ? parameter->name : plain);
    argument->file = copy_of(capture, stem);
    argument->type = copy_of(capture, parameter->spelling);
}

static void list_arguments(Capture *capture) {
    const TraceKernel *kernel = capture->launch->kernel;
    Case *manifest = &capture->manifest;
    for (size_t i = 0; i < kernel->count; i++) {
        const TraceParameter *parameter = &kernel->parameters[i];
        CaseArgument argument = {.kind = parameter->kind};
        if (parameter->kind == PARAMETER_BYTES)
            argument.size = parameter->size;
        if (parameter->kind == PARAMETER_LOCAL)
            memcpy(&argument.size, capture->launch->bytes + parameter->offset, sizeof(uint64_t));
        if (!require(capture, vec_push(&manifest->arguments, argument)))
            return;
        name_argument(capture, i, &manifest->arguments.items[i]);
    }
}

/* A struct stays a value, even if it is one pointer and nothing else. */
static bool is_pointer(const TraceParameter *parameter) {
    return parameter->size == sizeof(uint64_t) &&
           (parameter->kind == PARAMETER_BUFFER || parameter->type.depth || !parameter->spelling);
}

static void link_view(Capture *capture, const View *view) {
    const RecordView *record = &view->record;
    const TraceParameter *parameter = &capture->launch->kernel->parameters[record->argument - 1];
    uint64_t place = reach(capture, &view->buffer, record->element, !parameter->type.is_const);
    if (!place || !is_pointer(parameter))
        return;
    Location location = views_locate(capture->launch, &view->buffer);
    CaseArgument *argument = &capture->manifest.arguments.items[record->argument - 1];
    CaseBuffer *buffer = &capture->manifest.buffers.items[place - 1];
    argument->kind = PARAMETER_BUFFER;
    argument->buffer = place;
    argument->offset = location.origin + record->offset;
    argument->size = location.size - record->offset;
    argument->element = record->element;
    argument->is_padded = (record->flags & VIEW_PADDED) != 0;
    /* An argument that is a whole buffer lends it its files. */
    if (argument->size == buffer->size && starts_with(buffer->file, "buffer-")) {
        free(buffer->file);
        buffer->file = copy_of(capture, argument->file);
    }
}

/* What the pointers in a buffer point to, if an argument's type says. */
static Element inner_of(const Capture *capture, uint64_t id) {
    VEC_EACH (view, &capture->launch->views)
        if (view->buffer.id == id)
            return view->inner;
    return ELEMENT_UNKNOWN;
}

static bool is_variable(const Capture *capture, uint64_t address) {
    for (size_t i = 0; i < capture->sources.count && capture->manifest.buffers.items[i].variable;
         i++)
        if (address - capture->sources.items[i].base < capture->sources.items[i].size)
            return true;
    return false;
}

/* An input's pointers lead to more buffers. In an output they only need to be known as such. */
static void follow_pointers(Capture *capture, size_t place, const uint64_t *words, size_t count,
                            bool is_input) {
    Element inner = inner_of(capture, capture->sources.items[place].id);
    for (size_t i = 0; i < count; i++) {
        Buffer target;
        bool is_known = views_target(words[i], &target);
        if (is_known || is_variable(capture, words[i]))
            capture->manifest.buffers.items[place].holds_pointers = true;
        if (!is_known || !is_input)
            continue;
        uint64_t known = (uintptr_t)map_get(&capture->places, target.id);
        reach(capture, &target, known ? capture->manifest.buffers.items[known - 1].element : inner,
              true);
    }
}

static bool read_piece(Capture *capture, size_t place, uint64_t offset, uint64_t size, void *out) {
    const TraceLaunch *launch = capture->launch;
    return launch->inspector->read(launch->front, &capture->sources.items[place], offset, size,
                                   out) ||
           error_set(&capture->error, "a buffer of %.200s cannot be read",
                     capture->manifest.kernel);
}

/* Writes a part of a buffer to the file that was named last. */
static void save_part(Capture *capture, size_t place, uint64_t offset, uint64_t size, bool is_whole,
                      bool is_input) {
    capture->is_too_large = !capture_afford(size);
    uint64_t *piece = capture->is_too_large ? NULL : malloc(MIN(size, CAPTURE_PIECE) + 1);
    int fd = require(capture, piece) ? capture_create(capture->path, size, &capture->error) : -1;
    int cause = 0;
    uint64_t hash = 0;
    bool is_read = fd >= 0;
    for (uint64_t at = 0; is_read && !cause && at < size; at += CAPTURE_PIECE) {
        size_t some = MIN(size - at, CAPTURE_PIECE);
        if (!(is_read = read_piece(capture, place, offset + at, some, piece)))
            break;
        cause = file_write_all(fd, piece, some) ? 0 : errno;
        hash = capture_hash(hash, piece, some);
        if (is_whole && element_may_hold_pointers(capture->manifest.buffers.items[place].element))
            follow_pointers(capture, place, piece, some / sizeof *piece, is_input);
    }
    if (is_whole && is_input)
        capture->manifest.buffers.items[place].hash = hash;
    capture->failed |=
        fd < 0 || !capture_close(fd, capture->path, cause, &capture->error) || !is_read;
    free(piece);
}

static void save_argument(Capture *capture, size_t index, bool is_input) {
    const TraceParameter *parameter = &capture->launch->kernel->parameters[index];
    const CaseArgument *argument = &capture->manifest.arguments.items[index];
    bool is_output = (argument->kind == PARAMETER_BUFFER || parameter->type.depth) &&
                     argument->kind != PARAMETER_LOCAL && !parameter->type.is_const;
    if ((!is_input && !is_output) ||
        !name_file(capture, argument->file, is_input ? CAPTURE_IN : CAPTURE_OUT))
        return;
    Span bytes = {(const char *)capture->launch->bytes + parameter->offset,
                  argument->kind == PARAMETER_BYTES ? parameter->size : 0};
    if (!argument->buffer)
        capture->failed = !capture_save(capture->path, bytes, &capture->error);
    else if (strcmp(capture->manifest.buffers.items[argument->buffer - 1].file, argument->file) !=
             0)
        save_part(capture, argument->buffer - 1, argument->offset, argument->size, false, is_input);
}

static void save_all(Capture *capture, bool is_input) {
    for (size_t i = 0; i < capture->sources.count && !capture->failed; i++) {
        const CaseBuffer *buffer = &capture->manifest.buffers.items[i];
        if ((is_input || buffer->has_output) &&
            name_file(capture, buffer->file, is_input ? CAPTURE_IN : CAPTURE_OUT))
            save_part(capture, i, 0, buffer->size, true, is_input);
    }
    for (size_t i = 0; i < capture->manifest.arguments.count && !capture->failed; i++)
        save_argument(capture, i, is_input);
}

static void describe(Capture *capture, uint64_t number) {
    const TraceLaunch *launch = capture->launch;
    const RecordTraced *record = &launch->record;
    Case *manifest = &capture->manifest;
    *manifest = (Case){CAPTURE_FORMAT,
                       launch->kernel->api,
                       copy_of(capture, model_kernel_name(launch->kernel->model)),
                       .launch = record->index,
                       .number = number,
                       .dimensions = record->dimensions,
                       .free_group = (record->flags & TRACED_FREE_GROUP) != 0,
                       .shared = record->shared};
    for (size_t i = 0; i < 3; i++) {
        manifest->grid[i] = record->grid[i];
        manifest->block[i] = record->block[i];
    }
    if (launch->kernel->is_unknown)
        manifest->obstacle = copy_of(capture, "the driver did not tell its parameters");
    list_arguments(capture);
}

static void discard(Capture *capture) {
    if (capture->is_too_large)
        model_note(NOTE_UNCHECKED, 1,
                   "launches are not captured in full, since --capture-limit is reached");
    else if (capture->failed)
        model_note(NOTE_LOSS, 1, "a launch is not captured in full: %s", capture->error.text);
    capture->launch->capture = NULL;
    capture_free(&capture->manifest);
    vec_free(&capture->sources);
    map_free(&capture->places);
    free(capture);
}

void capture_before(TraceLaunch *launch, uint64_t number) {
    Capture *capture = launch->kernel->folder ? calloc(1, sizeof *capture) : NULL;
    if (!capture) {
        model_note(NOTE_LOSS, 1, "a launch is not captured in full: out of memory");
        return;
    }
    launch->capture = capture;
    capture->launch = launch;
    describe(capture, number);
    capture->failed =
        capture->failed ||
        !capture_make_case(launch->kernel->folder, number, capture->folder, &capture->error) ||
        !capture_write_sizes(capture->folder, &capture->manifest, &capture->error);
    if (!capture->failed)
        launch->inspector->describe(launch->front, capture, &capture->manifest);
    for (size_t i = 0; i < launch->views.count && !capture->failed; i++)
        link_view(capture, &launch->views.items[i]);
    save_all(capture, true);
    capture->failed =
        capture->failed || !capture_write(capture->folder, &capture->manifest, &capture->error);
    if (capture->failed) {
        if (*capture->folder)
            capture_delete(capture->folder);
        discard(capture);
        return;
    }
    if (capture->manifest.obstacle)
        model_note(NOTE_INFO, 1, "a launch of %.200s cannot be replayed: %s",
                   capture->manifest.kernel, capture->manifest.obstacle);
    RecordCaptured record = {launch->launch.index, launch->kernel->signature, 0};
    model_record(RECORD_CAPTURED, &record, sizeof record, span_of(capture->folder));
}

void capture_after(TraceLaunch *launch, bool has_ended) {
    Capture *capture = launch->capture;
    if (has_ended)
        save_all(capture, false);
    capture->manifest.finished = has_ended && !capture->failed;
    if (capture->manifest.finished)
        capture->failed = !capture_write(capture->folder, &capture->manifest, &capture->error);
    discard(capture);
}
