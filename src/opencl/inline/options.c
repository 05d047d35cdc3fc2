/* Turns a program's build options into clang's. An option of unknown meaning could change what the
 * code computes, so with one the program is left as it is. */
#include "base/parts.h"
#include "opencl/inline/twins.h"

#include <ctype.h>

enum { TO_CLANG = 1, TO_DRIVER = 2 };

static const struct {
    const char *name;
    unsigned use;
} known[] = {
    {"-cl-single-precision-constant", TO_CLANG},
    {"-cl-uniform-work-group-size", TO_CLANG},
    {"-cl-fp32-correctly-rounded-divide-sqrt", TO_CLANG | TO_DRIVER},
    {"-cl-mad-enable", TO_CLANG | TO_DRIVER},
    {"-cl-no-signed-zeros", TO_CLANG | TO_DRIVER},
    {"-cl-unsafe-math-optimizations", TO_CLANG | TO_DRIVER},
    {"-cl-finite-math-only", TO_CLANG | TO_DRIVER},
    {"-cl-fast-relaxed-math", TO_CLANG | TO_DRIVER},
    {"-cl-denorms-are-zero", TO_CLANG | TO_DRIVER},
    {"-cl-opt-disable", TO_DRIVER},
    {"-cl-no-subgroup-ifp", TO_DRIVER},
    {"-cl-strict-aliasing", 0},
    {"-cl-kernel-arg-info", 0},
    {"-w", 0},
    {"-Werror", 0},
    {"-g", 0},
};

/* Blanks within double quotes do not end a word. */
static Span next_word(const char **rest) {
    const char *at = *rest;
    while (isspace((unsigned char)*at))
        at++;
    const char *start = at;
    for (bool is_quoted = false; *at && (is_quoted || !isspace((unsigned char)*at)); at++) {
        is_quoted ^= *at == '"';
        at += *at == '\\' && at[1] == '"';
    }
    *rest = at;
    return (Span){start, (size_t)(at - start)};
}

/* What follows an option's name, in the same word or in the next. */
static Span value_of(Span word, const char *name, const char **rest) {
    size_t size = strlen(name);
    return word.size > size ? (Span){word.data + size, word.size - size} : next_word(rest);
}

static Span unquoted(Span path) {
    bool is_quoted = path.size >= 2 && path.data[0] == '"' && path.data[path.size - 1] == '"';
    return is_quoted ? (Span){path.data + 1, path.size - 2} : path;
}

static bool has(Span text, char wanted) {
    return memchr(text.data, wanted, text.size);
}

static bool define(Options *out, Span macro, Error *error) {
    const char *equals = memchr(macro.data, '=', macro.size);
    Span name = {macro.data, equals ? (size_t)(equals - macro.data) : macro.size};
    Span value = equals ? (Span){equals + 1, macro.size - name.size - 1} : span_of("1");
    if (!has(macro, '"') && !has(macro, '\'') && !has(macro, '\\')) {
        text_printf(&out->macros, "#define %.*s %.*s\n", SPAN_ARGS(name), SPAN_ARGS(value));
        return true;
    }
    if (has(name, '(') || has(name, '"') || has(name, '\'') || has(name, '\\'))
        return error_set(error, "drivers differ on the quotes in -D%.*s", SPAN_ARGS(macro));
    text_printf(&out->quoted, " -D%.*s", SPAN_ARGS(macro));
    parts_add(&out->quoted_names, name);
    return true;
}

static bool pass_on(Options *out, Span word, Error *error) {
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!span_is(word, known[i].name))
            continue;
        if (known[i].use & TO_CLANG)
            parts_add(&out->clang, word);
        if (known[i].use & TO_DRIVER)
            text_printf(&out->driver, " %s", known[i].name);
        return true;
    }
    return error_set(error, "gpuvet does not know the build option %.*s", SPAN_ARGS(word));
}

static void add_folder(Options *out, Span path) {
    parts_add(&out->clang, span_of("-I"));
    parts_add(&out->clang, path);
}

bool options_translate(const char *given, Options *out, Error *error) {
    bool done = true;
    const char *rest = given ? given : "";
    for (Span word; done && (word = next_word(&rest)).size;) {
        if (span_starts(word, "-D")) {
            done = define(out, value_of(word, "-D", &rest), error);
        } else if (span_starts(word, "-U")) {
            Span name = value_of(word, "-U", &rest);
            text_printf(&out->macros, "#undef %.*s\n", SPAN_ARGS(name));
        } else if (span_starts(word, "-I")) {
            add_folder(out, unquoted(value_of(word, "-I", &rest)));
        } else if (span_starts(word, "-cl-std=")) {
            text_clear(&out->standard);
            text_append(&out->standard, word.data, word.size);
        } else {
            done = pass_on(out, word, error);
        }
    }
    add_folder(out, span_of("."));
    return done;
}

void options_free(Options *options) {
    Text *texts[] = {&options->clang,    &options->macros, &options->driver,
                     &options->standard, &options->quoted, &options->quoted_names};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
}
