/* Matches kernels by their mangled names, as compute-sanitizer does. */
#include "types/pattern.h"

#include <stdlib.h>

/* POSIX has no \d, and would take it for the letter. */
static void put_posix(Text *out, const char *regex) {
    text_puts(out, "");
    for (bool in_set = false; *regex; regex++) {
        size_t size = *regex == '\\' && regex[1] ? 2 : 1;
        if (starts_with(regex, "\\d"))
            text_puts(out, in_set ? "0-9" : "[0-9]");
        else if (starts_with(regex, "\\D") && !in_set)
            text_puts(out, "[^0-9]");
        else if (starts_with(regex, "\\w") && in_set)
            text_puts(out, "[:alnum:]_");
        else
            text_append(out, regex, size);
        in_set = *regex == '[' || (in_set && *regex != ']');
        regex += size - 1;
    }
}

static bool compile(NamePattern *pattern, Error *error) {
    Text posix = {0};
    put_posix(&posix, pattern->text);
    int status =
        posix.failed ? REG_ESPACE : regcomp(&pattern->regex, posix.data, REG_EXTENDED | REG_NOSUB);
    text_free(&posix);
    if (!status)
        return true;
    char cause[128];
    regerror(status, &pattern->regex, cause, sizeof cause);
    free(pattern->text);
    return error_set(error, "expected an extended regular expression: %s", cause);
}

bool pattern_parse(Span line, NamePattern *out, Error *error) {
    if (line.size <= 2)
        return error_set(error, "expected part of a kernel's name");
    *out = (NamePattern){line.data[0] == '-', line.data[1],
                         .text = strndup(line.data + 2, line.size - 2)};
    if (!out->text)
        return error_set(error, "out of memory");
    return out->manner != PATTERN_REGEX || compile(out, error);
}

bool pattern_matches(const NamePattern *pattern, const char *symbol) {
    if (pattern->manner == PATTERN_REGEX)
        return regexec(&pattern->regex, symbol, 0, NULL, 0) == 0;
    return pattern->manner == PATTERN_WHOLE ? strcmp(symbol, pattern->text) == 0
                                            : strstr(symbol, pattern->text) != NULL;
}

void pattern_free(NamePattern *pattern) {
    if (pattern->manner == PATTERN_REGEX)
        regfree(&pattern->regex);
    free(pattern->text);
}
