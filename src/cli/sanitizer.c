/* Parses compute-sanitizer's options. */
#include "cli/sanitizer.h"

#include "types/pattern.h"

enum { MOST_PADDING = 1 << 20 };

static const struct {
    const char *key;
    char manner;
} keys[] = {
    {"kernel_name=", PATTERN_WHOLE}, {"kne=", PATTERN_WHOLE},   {"kernel_substring=", PATTERN_PART},
    {"kns=", PATTERN_PART},          {"regex=", PATTERN_REGEX},
};

/* pairs = key "=" text {"," pairs}; a regular expression takes all that is left */
static bool take_pairs(const char *pairs, char sign, Text *lines, Error *error) {
    do {
        size_t key = 0;
        while (key < COUNT_OF(keys) && !starts_with(pairs, keys[key].key))
            key++;
        if (key == COUNT_OF(keys) || strchr(pairs, '\n'))
            return error_set(error, "expected kne=NAME, kns=PART or regex=EXPRESSION");
        pairs += strlen(keys[key].key);
        size_t size = strcspn(pairs, keys[key].manner == PATTERN_REGEX ? "" : ",");
        size_t start = lines->size;
        text_printf(lines, "%c%c%.*s\n", sign, keys[key].manner, (int)size, pairs);
        NamePattern trial;
        if (lines->failed)
            return error_set(error, "out of memory");
        if (!pattern_parse((Span){lines->data + start, lines->size - start - 1}, &trial, error))
            return false;
        pattern_free(&trial);
        pairs += size;
    } while (*pairs++);
    return true;
}

bool sanitizer_name_option(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return take_pairs(value, '+', field, error);
}

bool sanitizer_exclude_option(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return take_pairs(value, '-', field, error);
}

bool sanitizer_padding_option(const Option *option, const char *value, void *field, Error *error) {
    return option_size(option, value, field, error) &&
           (*(uint64_t *)field <= MOST_PADDING || error_set(error, "expected at most 1M"));
}

bool sanitizer_tool_option(const Option *option, const char *value, void *field, Error *error) {
    if (strcmp(value, "memcheck") != 0)
        return error_set(error, "gpuvet stands in for memcheck alone, and finds no races, bad "
                                "barriers or reads of memory that nothing wrote");
    return option_flag(option, value, field, error);
}
