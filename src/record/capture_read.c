/* Reads a case's manifest, and gives its arguments the names that only the CLI can find. */
#include "base/file.h"
#include "record/capture_fields.h"
#include "record/json_load.h"

#include <stdio.h>
#include <unistd.h>

enum { MANIFEST_MAX = 64 << 20, LONGEST_LIST = 1 << 15 };

static bool read_text(const Field *field, const json_t *value, char **out) {
    char safe[CAPTURE_NAME_MAX + 1];
    const char *text = json_string_value(value);
    if (!text)
        return json_is_null(value);
    capture_safe_name(text, safe);
    return (field->kind != FIELD_FILE || strcmp(safe, text) == 0) && (*out = strdup(text));
}

static bool read_number(const Field *field, const json_t *value, uint64_t *out) {
    const char *text = json_string_value(value);
    char *end = NULL;
    if (field->kind == FIELD_HEX && text) {
        *out = strtoull(text, &end, 16);
        return *text && !*end;
    }
    if (field->kind == FIELD_CHOICE && text) {
        while (field->choice(*out) && strcmp(field->choice(*out), text) != 0)
            ++*out;
        return field->choice(*out);
    }
    *out = json_is_true(value) ? 1 : (uint64_t)json_integer_value(value);
    return field->kind == FIELD_FLAG
               ? json_is_boolean(value)
               : field->kind == FIELD_NUMBER && json_is_integer(value) && *out <= INT64_MAX;
}

static bool read_field(const Field *field, const json_t *value, void *place) {
    if (field->kind == FIELD_TEXT || field->kind == FIELD_FILE)
        return read_text(field, value, place);
    bool good =
        field->count ? json_array_size(value) == field->count : read_number(field, value, place);
    for (size_t i = 0; good && i < field->count; i++)
        good = read_number(field, json_array_get(value, i), (uint64_t *)place + i);
    return good;
}

/* A missing key is zero, and an unknown one is ignored. */
static bool read_fields(const Field *fields, const json_t *object, void *owner, Error *error) {
    for (; fields->key; fields++) {
        const json_t *value = json_object_get(object, fields->key);
        if (value && !read_field(fields, value, (char *)owner + fields->offset))
            return error_set(error, "the value of \"%s\" is not valid", fields->key);
    }
    return json_is_object(object) || error_set(error, "an object was expected");
}

static bool read_lists(const json_t *root, Case *out, Error *error) {
    const json_t *arguments = json_object_get(root, "arguments");
    const json_t *buffers = json_object_get(root, "buffers");
    if (!json_is_array(arguments) || !json_is_array(buffers))
        return error_set(error, "it lacks \"arguments\" or \"buffers\"");
    if (MAX(json_array_size(arguments), json_array_size(buffers)) > LONGEST_LIST)
        return error_set(error, "it has more than %d arguments or buffers", LONGEST_LIST);
    bool good = true;
    error_set(error, "out of memory");
    for (size_t i = 0; good && i < json_array_size(arguments); i++)
        good = vec_push(&out->arguments, (CaseArgument){0}) &&
               read_fields(capture_argument_fields, json_array_get(arguments, i),
                           &out->arguments.items[i], error);
    for (size_t i = 0; good && i < json_array_size(buffers); i++)
        good = vec_push(&out->buffers, (CaseBuffer){0}) &&
               read_fields(capture_buffer_fields, json_array_get(buffers, i),
                           &out->buffers.items[i], error);
    return good;
}

static bool is_consistent(const Case *launch, Error *error) {
    if (!launch->format || !launch->api || !launch->kernel || !launch->dimensions ||
        launch->dimensions > 3)
        return error_set(error, "it lacks the format, the API, the kernel or its dimensions");
    VEC_EACH (buffer, &launch->buffers)
        if (!buffer->file || buffer->address > UINT64_MAX / 2)
            return error_set(error, "a buffer has no file, or an impossible address");
    VEC_EACH (argument, &launch->arguments) {
        if (!argument->file || !argument->name || argument->buffer > launch->buffers.count)
            return error_set(error, "an argument lacks its name, its file or its buffer");
        if (argument->buffer &&
            argument->offset + argument->size > launch->buffers.items[argument->buffer - 1].size)
            return error_set(error, "`%.100s` lies outside its buffer", argument->name);
    }
    return true;
}

static bool parse(const char *path, const Text *text, Case *out, Error *error) {
    json_error_t problem;
    Error cause;
    size_t mark = span_starts((Span){text->data, text->size}, "\xef\xbb\xbf") ? 3 : 0;
    json_t *root = json_load_limited((Span){text->data + mark, text->size - mark}, 0, &problem);
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    bool good = false;
    if (!root)
        error_set(error, "%.200s is damaged at line %d: %s", path, problem.line, problem.text);
    else if (format > CAPTURE_FORMAT)
        error_set(error, "%.300s has format %lld, and this gpuvet reads %d; use a newer gpuvet",
                  path, (long long)format, CAPTURE_FORMAT);
    else
        good = (read_fields(capture_case_fields, root, out, &cause) &&
                read_lists(root, out, &cause) && is_consistent(out, &cause)) ||
               error_set(error, "%.200s is damaged: %.200s", path, cause.text);
    json_decref(root);
    return good;
}

bool capture_read(const char *folder, Case *out, Error *error) {
    char path[PATH_MAX];
    Text text = {0};
    *out = (Case){0};
    bool good = capture_path(path, folder, CAPTURE_MANIFEST, "", error) &&
                file_read_regular(path, MANIFEST_MAX, &text, error) &&
                parse(path, &text, out, error);
    text_free(&text);
    return good;
}

static bool set_text(char **field, const char *text) {
    char *copy = strdup(text);
    if (copy) {
        free(*field);
        *field = copy;
    }
    return copy;
}

/* False if the new name is taken. */
static bool rename_files(const char *folder, const char *old, const char *stem) {
    char from[PATH_MAX], to[PATH_MAX];
    if (!capture_path(from, folder, old, CAPTURE_IN, NULL) ||
        !capture_path(to, folder, stem, CAPTURE_IN, NULL) || access(to, F_OK) == 0 ||
        rename(from, to) != 0)
        return false;
    if (capture_path(from, folder, old, CAPTURE_OUT, NULL) &&
        capture_path(to, folder, stem, CAPTURE_OUT, NULL))
        rename(from, to);
    return true;
}

static bool rename_argument(const char *folder, Case *launch, CaseArgument *argument,
                            const char *name) {
    char stem[CAPTURE_NAME_MAX + 1];
    capture_safe_name(name, stem);
    bool good = set_text(&argument->name, name);
    if (!good || !rename_files(folder, argument->file, stem))
        return good;
    VEC_EACH (buffer, &launch->buffers)
        if (strcmp(buffer->file, argument->file) == 0)
            good &= set_text(&buffer->file, stem);
    return set_text(&argument->file, stem) && good;
}

bool capture_rename(const char *folder, const char *const *names, size_t count, Error *error) {
    Case launch;
    bool good = capture_read(folder, &launch, error);
    for (size_t i = 0; good && i < MIN(count, launch.arguments.count); i++)
        good = !names[i] ||
               rename_argument(folder, &launch, &launch.arguments.items[i], names[i]) ||
               error_set(error, "out of memory");
    good = good && capture_write(folder, &launch, error);
    capture_free(&launch);
    return good;
}
