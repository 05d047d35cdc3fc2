/* A launch's arguments as a timeline keeps them. Their text is as the program had it. */
#ifndef GPUVET_REPORT_ARGUMENTS_H
#define GPUVET_REPORT_ARGUMENTS_H

#include "analysis/timeline/timeline.h"

/* An argument, or a pointer inside the struct that is the one before. */
typedef struct {
    const char *name, *type; /* the second may be NULL */
    uint32_t position;       /* from 0 */
    int32_t at;              /* the pointer's byte in the struct, or -1 */
    uint64_t buffer, offset; /* its number, or 0 */
    /* As a trace's text has them. The last two are first values, and may be empty. */
    const char *value, *before, *after;
} KeptArgument;

Describer arguments_describe;
/* Takes the first of those that were described. False at the end. */
bool arguments_next(Span *rest, KeptArgument *out);

#endif
