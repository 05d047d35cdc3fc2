/* The keys of a case's manifest, from which it is both written and read. For src/record only. */
#ifndef GPUVET_RECORD_CAPTURE_FIELDS_H
#define GPUVET_RECORD_CAPTURE_FIELDS_H

#include "record/capture.h"

typedef enum {
    FIELD_TEXT,
    FIELD_FILE,
    FIELD_NUMBER,
    FIELD_FLAG,
    FIELD_HEX,
    FIELD_CHOICE
} FieldKind;

/* Each list ends in a zeroed one. */
typedef struct {
    const char *key;
    FieldKind kind;
    size_t offset;
    size_t count;                          /* of numbers in an array, or 0 */
    const char *(*choice)(uint64_t value); /* its name; NULL after the last */
} Field;

extern const Field capture_case_fields[], capture_argument_fields[], capture_buffer_fields[];

#endif
