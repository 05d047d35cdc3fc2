/* Builds text on the heap. */
#include "base/text.h"

#include "base/vec.h"

#include <stdio.h>

bool text_reserve(Text *text, size_t more) {
    if (!text->failed && text->size + more >= text->capacity &&
        !vec_grow(&text->data, &text->capacity, text->size + more + 1, 1))
        text->failed = true;
    return !text->failed;
}

void text_put_number(Text *text, uint64_t number) {
    char digits[20];
    size_t at = sizeof digits;
    do
        digits[--at] = (char)('0' + number % 10);
    while (number /= 10);
    text_append(text, digits + at, sizeof digits - at);
}

void text_put_signed(Text *text, int64_t number) {
    if (number < 0)
        text_puts(text, "-");
    text_put_number(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void text_put_hex(Text *text, uint64_t number) {
    char digits[16];
    size_t at = sizeof digits;
    do
        digits[--at] = "0123456789abcdef"[number % 16];
    while (number /= 16);
    text_puts(text, "0x");
    text_append(text, digits + at, sizeof digits - at);
}

void text_clear(Text *text) {
    text->size = 0;
    if (text->data)
        *text->data = '\0';
}

void text_vprintf(Text *text, const char *format, va_list args) {
    for (size_t needed = 128; text_reserve(text, needed);) {
        size_t room = text->capacity - text->size;
        va_list copy;
        va_copy(copy, args);
        int length = vsnprintf(text->data + text->size, room, format, copy);
        va_end(copy);
        text->failed = length < 0;
        needed = (size_t)length;
        if (needed < room) {
            text->size += needed;
            return;
        }
    }
}

void text_printf(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

void text_free(Text *text) {
    free(text->data);
    *text = (Text){0};
}
