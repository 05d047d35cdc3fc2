/* Parses the value of --type. */
#include "types/hints.h"

#include <ctype.h>

static Element element_called(Span name) {
    for (Element element = 0; element < ELEMENT_COUNT; element++)
        if (span_is(name, element_traits(element)->name))
            return element;
    return span_is(name, "int") ? ELEMENT_I32 : ELEMENT_COUNT;
}

static void parse_what(Span what, TypeHint *out) {
    char *end = NULL;
    if (what.size > 3 && span_starts(what, "arg") && isdigit((unsigned char)what.data[3])) {
        out->argument = (uint32_t)strtoul(what.data + 3, &end, 10) + 1;
        if (*end == '+' && isdigit((unsigned char)end[1]))
            out->at = strtol(end + 1, &end, 10);
    }
    if (end != what.data + what.size)
        *out = (TypeHint){out->kernel, what, 0, -1, out->element};
}

/* A type's name may have "::" in it. */
static const char *lone_colon(Span text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == ':' && (i + 1 == text.size || text.data[i + 1] != ':'))
            return text.data + i;
        i += text.data[i] == ':';
    }
    return NULL;
}

bool hints_parse(Span text, TypeHint *out, Error *error) {
    const char *equals = memrchr(text.data, '=', text.size);
    const char *name = equals ? equals + 1 : text.data;
    *out = (TypeHint){
        .at = -1, .element = element_called((Span){name, (size_t)(text.data + text.size - name)})};
    if (out->element == ELEMENT_COUNT || memchr(text.data, '\n', text.size))
        return error_set(error, "expected half, bfloat16, float, double, int8 to int64, uint8 to "
                                "uint64, pointer or bytes, as in float or scale:arg0=half");
    if (!equals)
        return true;
    const char *colon = lone_colon((Span){text.data, (size_t)(equals - text.data)});
    const char *what = colon ? colon + 1 : text.data;
    out->kernel = (Span){text.data, colon ? (size_t)(colon - text.data) : 0};
    parse_what((Span){what, (size_t)(equals - what)}, out);
    return true;
}
