/* The types that the user gives with --type, for buffers whose type cannot be known. */
#ifndef GPUVET_TYPES_HINTS_H
#define GPUVET_TYPES_HINTS_H

#include "base/error.h"
#include "types/type.h"

/* hint = [[KERNEL ":"] [WHAT] "="] ELEMENT;  WHAT = "arg" number ["+" number] | a name */
typedef struct {
    Span kernel;       /* a part of its name; empty for all */
    Span name;         /* of a type or a parameter, or empty */
    uint32_t argument; /* from 1, or 0 */
    int64_t at;        /* the pointer's place in a struct, or -1 for all */
    Element element;
} TypeHint;

/* The hint points into `text`. */
bool hints_parse(Span text, TypeHint *out, Error *error);

#endif
