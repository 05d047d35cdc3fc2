/* A failure's description, filled in by the callee and owned by the caller. */
#ifndef GPUVET_BASE_ERROR_H
#define GPUVET_BASE_ERROR_H

#include "base/util.h"

typedef struct {
    char text[512];
} Error;

/* Describes a failure, unless `error` is NULL. */
void error_describe(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool error_failed(void) {
    return false;
}

/* The same, and false, for `return error_set(...)`. */
#define error_set(...) (error_describe(__VA_ARGS__), error_failed())

#endif
