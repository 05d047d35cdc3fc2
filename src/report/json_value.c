/* Makes JSON values that are valid whatever the program's text held. */
#include "report/json_value.h"

#include "base/escape.h"

#include <inttypes.h>

json_t *json_of_text(const char *string) {
    if (!string)
        return json_null();
    Text valid = {0};
    escape_utf8(&valid, string);
    json_t *value = valid.failed ? NULL : json_string(valid.data);
    text_free(&valid);
    return value;
}

json_t *json_of_line(Text *line) {
    json_t *value = line->failed ? NULL : json_of_text(line->data ? line->data : "");
    text_free(line);
    return value;
}

json_t *json_of_triple(const uint32_t *xyz) {
    return json_pack("[III]", (json_int_t)xyz[0], (json_int_t)xyz[1], (json_int_t)xyz[2]);
}

json_t *json_of_count(uint64_t count) {
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *json_of_address(uint64_t address) {
    return json_sprintf("0x%" PRIx64, address);
}

json_t *json_if(bool known, json_t *value) {
    if (known)
        return value;
    json_decref(value);
    return json_null();
}

json_t *json_with(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_of_fields(const JsonField *fields) {
    json_t *object = json_object();
    bool whole = true;
    for (; fields->key; fields++)
        whole &= json_object_set_new(object, fields->key, fields->value) == 0;
    if (whole)
        return object;
    json_decref(object);
    return NULL;
}

static int append(const char *bytes, size_t size, void *text) {
    text_append(text, bytes, size);
    return 0;
}

void json_write(json_t *document, Text *out) {
    /* ASCII alone, since it may go to a terminal. */
    if (!document || json_dump_callback(document, append, out, JSON_INDENT(2) | JSON_ENSURE_ASCII))
        out->failed = true;
    text_puts(out, "\n");
    json_decref(document);
}

json_t *json_joined(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}
