/* Escapes control characters and broken UTF-8. */
#include "base/escape.h"

/* The length of the valid UTF-8 sequence at `bytes`, or 0. */
static size_t decode(const unsigned char *bytes, uint32_t *point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = bytes[0];
    if (*point < 0x80)
        return 1;
    if (*point < 0xc0 || *point >= 0xf8)
        return 0;
    size_t length = 2 + (*point >= 0xe0) + (*point >= 0xf0);
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= least[length] && *point <= 0x10ffff && !surrogate ? length : 0;
}

/* C0 and C1 controls, line separators, and the marks that reverse the direction of text. */
static bool steers_terminal(uint32_t point) {
    return (point < 0x20 && point != '\t') || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static void escape(Text *out, const char *string, bool for_terminal) {
    text_puts(out, "");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        uint32_t point;
        size_t length = decode(at, &point);
        if (length && !(for_terminal && steers_terminal(point))) {
            text_append(out, at, length);
            at += length;
        } else {
            text_printf(out, "\\x%02x", *at++);
        }
    }
}

void escape_line(Text *out, const char *format, ...) {
    Text line = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    if (line.failed)
        out->failed = true;
    else
        escape(out, line.data, true);
    text_puts(out, "\n");
    text_free(&line);
}

void escape_utf8(Text *out, const char *string) {
    escape(out, string, false);
}

void escape_terminal(Text *out, const char *string) {
    escape(out, string, true);
}

void escape_json(Text *out, const char *string) {
    text_puts(out, string ? "\"" : "null");
    for (const unsigned char *at = (const unsigned char *)string; at && *at;) {
        uint32_t point;
        size_t length = decode(at, &point);
        if (!length)
            text_printf(out, "\\\\x%02x", *at);
        else if (point == '"' || point == '\\')
            text_printf(out, "\\%c", *at);
        else if (point >= 0x20 && point < 0x7f)
            text_append(out, at, 1);
        else if (point < 0x10000)
            text_printf(out, "\\u%04x", point);
        else
            text_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
        at += MAX(length, 1);
    }
    text_puts(out, string ? "\"" : "");
}
