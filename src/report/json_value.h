/* Jansson values from gpuvet's own. Each returns a new reference, or NULL if memory ran out;
 * those that take values pass such a NULL on. */
#ifndef GPUVET_REPORT_JSON_VALUE_H
#define GPUVET_REPORT_JSON_VALUE_H

#include "base/text.h"

#include <jansson.h>

/* null for NULL. Bytes that are not UTF-8 become \xNN. */
json_t *json_of_text(const char *string);
/* The same for a text, which it frees. */
json_t *json_of_line(Text *line);
/* Stops at the largest integer that Jansson has. */
json_t *json_of_count(uint64_t count);
json_t *json_of_address(uint64_t address);
json_t *json_of_triple(const uint32_t *xyz);
/* `value` if `known`, else null. Takes the reference. */
json_t *json_if(bool known, json_t *value);
/* Returns `array` with `item` added. Takes both references. */
json_t *json_with(json_t *array, json_t *item);

/* Returns `object` with the fields of `more`. Takes both references. */
json_t *json_joined(json_t *object, json_t *more);

typedef struct {
    const char *key;
    json_t *value;
} JsonField;

/* An object, from fields that end in a zeroed one. Takes the references. */
json_t *json_of_fields(const JsonField *fields);
#define JSON_OBJECT_OF(...) json_of_fields((JsonField[]){__VA_ARGS__, {0}})

/* Appends the document and a newline. Takes the reference. */
void json_write(json_t *document, Text *out);

#endif
