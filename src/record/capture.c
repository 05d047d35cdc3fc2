/* Names a case's files, and writes its manifest. */
#include "base/escape.h"
#include "base/file.h"
#include "base/map.h"
#include "record/capture_fields.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const char *api_name(uint64_t api) {
    static const char *const names[] = {"none", [API_CUDA] = "cuda", [API_OPENCL] = "opencl"};
    return api < COUNT_OF(names) ? names[api] : NULL;
}

static const char *kind_name(uint64_t kind) {
    static const char *const names[] = {[PARAMETER_BYTES] = "value",
                                        [PARAMETER_BUFFER] = "buffer",
                                        [PARAMETER_LOCAL] = "local",
                                        [PARAMETER_SAMPLER] = "sampler"};
    return kind < COUNT_OF(names) ? names[kind] : NULL;
}

static const char *element_name(uint64_t element) {
    return element < ELEMENT_COUNT ? element_traits((uint32_t)element)->name : NULL;
}

#define ONE(name, kind)                                                                            \
    { #name, FIELD_##kind, offsetof(OWNER, name), 0, NULL }
#define SOME(name)                                                                                 \
    { #name, FIELD_NUMBER, offsetof(OWNER, name), COUNT_OF(((OWNER *)0)->name), NULL }
#define CHOICE(name, names)                                                                        \
    { #name, FIELD_CHOICE, offsetof(OWNER, name), 0, names }

#define OWNER Case
const Field capture_case_fields[] = {
    ONE(format, NUMBER),
    CHOICE(api, api_name),
    ONE(kernel, TEXT),
    ONE(launch, NUMBER),
    ONE(number, NUMBER),
    ONE(device, TEXT),
    ONE(code, FILE),
    ONE(binary, FILE),
    ONE(options, TEXT),
    ONE(dimensions, NUMBER),
    SOME(grid),
    SOME(block),
    SOME(global),
    SOME(origin),
    ONE(free_group, FLAG),
    SOME(cluster),
    ONE(cooperative, FLAG),
    ONE(shared, NUMBER),
    ONE(finished, FLAG),
    ONE(obstacle, TEXT),
    {0},
};
#undef OWNER
#define OWNER CaseArgument
const Field capture_argument_fields[] = {
    ONE(name, TEXT),
    ONE(type, TEXT),
    CHOICE(kind, kind_name),
    ONE(file, FILE),
    ONE(size, NUMBER),
    ONE(buffer, NUMBER),
    ONE(offset, NUMBER),
    CHOICE(element, element_name),
    ONE(is_padded, FLAG),
    SOME(sampler),
    {0},
};
#undef OWNER
#define OWNER CaseBuffer
const Field capture_buffer_fields[] = {
    ONE(file, FILE),       ONE(variable, TEXT),
    ONE(address, HEX),     ONE(size, NUMBER),
    ONE(hash, HEX),        CHOICE(element, element_name),
    ONE(has_output, FLAG), ONE(holds_pointers, FLAG),
    SOME(image),           {0},
};

static void free_texts(const Field *fields, void *owner) {
    for (; fields->key; fields++)
        if (fields->kind == FIELD_TEXT || fields->kind == FIELD_FILE)
            free(*(char **)((char *)owner + fields->offset));
}

void capture_free(Case *launch) {
    free_texts(capture_case_fields, launch);
    VEC_EACH (argument, &launch->arguments)
        free_texts(capture_argument_fields, argument);
    VEC_EACH (buffer, &launch->buffers)
        free_texts(capture_buffer_fields, buffer);
    vec_free(&launch->arguments);
    vec_free(&launch->buffers);
    *launch = (Case){0};
}

void capture_safe_name(const char *text, char out[CAPTURE_NAME_MAX + 1]) {
    size_t size = 0;
    for (; text[size] && size < CAPTURE_NAME_MAX; size++) {
        char c = text[size];
        bool is_plain = (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z') ||
                        (size && (c == '.' || c == '-'));
        out[size] = (char)(is_plain ? c : '_');
    }
    if (!size)
        out[size++] = '_';
    out[size] = '\0';
}

bool capture_path(char path[PATH_MAX], const char *folder, const char *stem, const char *suffix,
                  Error *error) {
    return (unsigned)snprintf(path, PATH_MAX, "%s/%s%s", folder, stem, suffix) < PATH_MAX ||
           error_set(error, "cannot use %.300s: %s", folder, strerror(ENAMETOOLONG));
}

uint64_t capture_hash(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += CAPTURE_PIECE)
        hash = hash_bytes((const char *)bytes + at, MIN(size - at, CAPTURE_PIECE), hash);
    return hash;
}

static void put_value(Text *out, const Field *field, const void *place) {
    const uint64_t *number = place;
    if (field->kind == FIELD_TEXT || field->kind == FIELD_FILE)
        escape_json(out, *(char *const *)place);
    else if (field->kind == FIELD_CHOICE)
        escape_json(out, field->choice(*number));
    else if (field->kind == FIELD_FLAG)
        text_puts(out, *number ? "true" : "false");
    else if (!field->count)
        text_printf(out, field->kind == FIELD_HEX ? "\"0x%" PRIx64 "\"" : "%" PRIu64, *number);
    for (size_t i = 0; i < field->count; i++)
        text_printf(out, "%s%" PRIu64 "%s", i ? ", " : "[", number[i],
                    i + 1 == field->count ? "]" : "");
}

static void put_fields(Text *out, const Field *fields, const void *owner, const char *between) {
    for (const Field *field = fields; field->key; field++) {
        text_printf(out, "%s\"%s\": ", field == fields ? "" : between, field->key);
        put_value(out, field, (const char *)owner + field->offset);
    }
}

static void put_list(Text *out, const char *key, const Field *fields, const void *items,
                     size_t count, size_t size) {
    text_printf(out, ",\n  \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        text_puts(out, i ? ",\n    {" : "\n    {");
        put_fields(out, fields, (const char *)items + i * size, ", ");
        text_puts(out, "}");
    }
    text_puts(out, "\n  ]");
}

static void put_sizes(Text *out, const uint64_t *sizes, uint64_t count) {
    for (uint64_t i = 0; i < MIN(count, 3); i++)
        text_printf(out, "%s%" PRIu64, i ? "," : "<", sizes[i]);
    text_puts(out, ">");
}

/* Frees `text`. */
static bool replace(const char *folder, const char *name, Text *text, Error *error) {
    char path[PATH_MAX], draft[PATH_MAX];
    bool done = (!text->failed || error_set(error, "out of memory")) &&
                capture_path(path, folder, name, "", error) &&
                capture_path(draft, folder, name, ".draft", error) &&
                (file_fits_limit(text->size) ||
                 error_set(error, "cannot write %.300s: %s", path, strerror(errno)));
    if (done && !(file_write(draft, text->data, text->size, error) &&
                  (rename(draft, path) == 0 ||
                   error_set(error, "cannot write %.300s: %s", path, strerror(errno))))) {
        unlink(draft);
        done = false;
    }
    text_free(text);
    return done;
}

bool capture_write_sizes(const char *folder, const Case *launch, Error *error) {
    Text text = {0};
    put_sizes(&text, launch->block, launch->dimensions);
    put_sizes(&text, launch->grid, launch->dimensions);
    return replace(folder, CAPTURE_SIZES, &text, error);
}

bool capture_write(const char *folder, const Case *launch, Error *error) {
    Text text = {0};
    text_puts(&text, "{\n  ");
    put_fields(&text, capture_case_fields, launch, ",\n  ");
    put_list(&text, "arguments", capture_argument_fields, launch->arguments.items,
             launch->arguments.count, sizeof(CaseArgument));
    put_list(&text, "buffers", capture_buffer_fields, launch->buffers.items, launch->buffers.count,
             sizeof(CaseBuffer));
    text_puts(&text, "\n}\n");
    return replace(folder, CAPTURE_MANIFEST, &text, error);
}
