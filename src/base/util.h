/* Small macros and arithmetic that every part uses. */
#ifndef GPUVET_BASE_UTIL_H
#define GPUVET_BASE_UTIL_H

#include "base/hot.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
#define EXPORT __attribute__((visibility("default")))

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The program runs between two calls and empties the caches, so what the next call is sure to write
 * is fetched meanwhile. The address need not be valid. */
static inline void fetch_ahead(const void *start, size_t size) {
    enum { LINE = 64 };
    for (size_t at = 0; at < size; at += LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + at), 1, 2);
}

#endif
