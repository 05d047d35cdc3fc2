/* Demangles through libiberty, within limits that a hostile name cannot stretch. */
#include "types/demangle.h"

#include <setjmp.h>
#include <stdlib.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* libiberty's own limit on input is too low for the kernels of template libraries. */
enum { LONGEST_SYMBOL = 8192, LONGEST_RESULT = 65536 };

typedef struct {
    Text *text;
    jmp_buf stop;
} Sink;

/* Substitutions can make the result exponentially long. This form of the demangler allocates
 * nothing, so it is safe to jump out of. */
static void collect(const char *piece, size_t size, void *data) {
    Sink *sink = data;
    if (sink->text->size + size > LONGEST_RESULT)
        longjmp(sink->stop, 1);
    text_append(sink->text, piece, size);
}

static bool expand(const char *symbol, int flags, Text *text) {
    Sink sink = {.text = text};
    if (!starts_with(symbol, "_Z") || strlen(symbol) > LONGEST_SYMBOL)
        return false;
    if (setjmp(sink.stop))
        return false;
    return cplus_demangle_v3_callback(symbol, flags | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect,
                                      &sink) &&
           text->data;
}

/* The last part of a qualified name, without its template arguments. */
static Span last_part(const char *name) {
    const char *part = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth == 0 && starts_with(at, "::"))
            part = at + 2;
    }
    return (Span){part, strcspn(part, "<[")};
}

char *demangle(const char *symbol, DemangleStyle style) {
    Text text = {0};
    bool expanded = expand(symbol, style == DEMANGLE_FULL ? DMGL_PARAMS : 0, &text);
    const char *name = expanded && !text.failed ? text.data : symbol;
    Span kept = style == DEMANGLE_BARE ? last_part(name) : span_of(name);
    if (style == DEMANGLE_SCOPED) {
        Span last = last_part(name);
        kept.size = (size_t)(last.data - name) + last.size;
    }
    char *result = strndup(kept.data, kept.size);
    text_free(&text);
    return result;
}
