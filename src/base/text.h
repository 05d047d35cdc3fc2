/* Growing text, and views into text that someone else owns. Not thread-safe. */
#ifndef GPUVET_BASE_TEXT_H
#define GPUVET_BASE_TEXT_H

#include "base/util.h"

#include <stdarg.h>

/* A zeroed Text is empty. Once written to, `data` ends in a NUL that `size` does not count. When
 * memory runs out `failed` is set and later writes do nothing, so a caller checks once. */
typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} Text;

/* Makes room for `more` bytes and the NUL. */
bool text_reserve(Text *text, size_t more);

/* These two are inline, so that a literal is copied without a call. */
static inline void text_append(Text *text, const void *bytes, size_t size) {
    if ((text->failed || text->size + size >= text->capacity) && !text_reserve(text, size))
        return;
    char *end = text->data + text->size;
    text->size += size;
    if (size)
        memcpy(end, bytes, size);
    end[size] = '\0';
}

static inline void text_puts(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

/* Several times quicker than printf. The last starts with 0x. */
void text_put_number(Text *text, uint64_t number);
void text_put_signed(Text *text, int64_t number);
void text_put_hex(Text *text, uint64_t number);
/* Keeps the memory. */
void text_clear(Text *text);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(Text *text, const char *format, va_list args) PRINTF_LIKE(2, 0);
void text_free(Text *text);

typedef struct {
    const char *data;
    size_t size;
} Span;

/* For printing with "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (span).data

static inline bool span_equal(Span a, Span b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline Span span_of(const char *string) {
    return (Span){string, strlen(string)};
}

static inline Span text_span(const Text *text) {
    return (Span){text->data, text->size};
}

static inline bool span_is(Span span, const char *string) {
    return span_equal(span, span_of(string));
}

static inline bool span_starts(Span span, const char *prefix) {
    size_t size = strlen(prefix);
    return span.size >= size && memcmp(span.data, prefix, size) == 0;
}

/* The byte that three octal digits at its start stand for, or 0. */
static inline uint8_t span_octal(Span span) {
    unsigned value = 0;
    for (size_t i = 0; i < 3; i++) {
        if (i == span.size || span.data[i] < '0' || span.data[i] > '7')
            return 0;
        value = value * 8 + (unsigned)(span.data[i] - '0');
    }
    return value <= UINT8_MAX ? (uint8_t)value : 0;
}

#endif
