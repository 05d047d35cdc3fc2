/* Parses and describes options by their tables. */
#include "cli/options.h"

#include "base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <stdlib.h>

enum { HELP_COLUMN = 30 };

bool option_flag(const Option *option, const char *value, void *field, Error *error) {
    (void)option, (void)value, (void)error;
    *(uint64_t *)field = 1;
    return true;
}

bool option_text(const Option *option, const char *value, void *field, Error *error) {
    *(const char **)field = value;
    return *value || error_set(error, "expected %s", option->value);
}

/* Returns what follows the digits, or NULL. strtoull alone would take signs and spaces. */
static const char *read_digits(const char *text, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

static bool read_between(const char *text, uint64_t least, uint64_t most, uint64_t *number) {
    const char *end = read_digits(text, number);
    return end && !*end && *number >= least && *number <= most;
}

bool option_number(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return read_between(value, 0, INT64_MAX, field) || error_set(error, "expected a whole number");
}

bool option_positive(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return read_between(value, 1, INT64_MAX, field) || error_set(error, "expected a number from 1");
}

bool option_status(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return read_between(value, 0, 255, field) || error_set(error, "expected a number up to 255");
}

bool option_real(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    char *end;
    double number = *(double *)field = strtod(value, &end);
    return (end != value && !*end && number >= 0 && number <= DBL_MAX) ||
           error_set(error, "expected a number such as 1e-5");
}

bool option_size(const Option *option, const char *value, void *field, Error *error) {
    static const char units[] = "KMGT";
    (void)option;
    uint64_t number;
    const char *end = read_digits(value, &number);
    const char *unit = end && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (unit)
        end += strcmp(end + 1, "iB") == 0 ? 3 : 1;
    if (!end || *end || number > (uint64_t)INT64_MAX >> shift)
        return error_set(error, "expected a size, such as 4096, 64K, 256M or 2G");
    *(uint64_t *)field = number << shift;
    return true;
}

static bool take_number(const char **text, uint64_t most, uint64_t *number) {
    char *end;
    *number = strtoull(*text, &end, 10);
    bool is_good = isdigit((unsigned char)**text) && *number <= most;
    *text = end;
    return is_good;
}

bool options_take_range(const char **text, uint64_t most, uint64_t *first, uint64_t *last) {
    bool is_good = take_number(text, most, first);
    *last = *first;
    if (is_good && **text == '-') {
        ++*text;
        is_good = take_number(text, most, last);
    }
    return is_good && *first <= *last;
}

bool options_take_interval(const char **text, uint64_t *interval) {
    uint64_t first, last;
    bool is_good = options_take_range(text, UINT32_MAX - 1, &first, &last);
    *interval = interval_of((uint32_t)first, (uint32_t)last);
    return is_good;
}

bool option_interval(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return (options_take_interval(&value, field) && !*value) ||
           error_set(error, OPTIONS_EXPECT_RANGE);
}

bool option_choice(const Option *option, const char *value, void *field, Error *error) {
    uint64_t place = 0;
    for (const char *rest = option->value; *rest; place++) {
        Span choice = {rest, strcspn(rest, "|")};
        if (span_is(choice, value)) {
            *(uint64_t *)field = place;
            return true;
        }
        rest += choice.size + (rest[choice.size] == '|');
    }
    return error_set(error, "expected %s", option->value);
}

/* Sets `value` to what is joined to the name, as in "--json=FILE" and "-oFILE", or to NULL. */
static const Option *find(const Option *table, const char *word, const char **value) {
    bool is_long = word[1] == '-';
    Span name = is_long ? (Span){word + 2, strcspn(word + 2, "=")} : (Span){word + 1, 1};
    const char *rest = name.data + name.size;
    *value = *rest ? rest + is_long : NULL;
    for (const Option *option = table; option->name; option++) {
        const char *spelling = is_long ? option->name : option->brief;
        if (spelling && span_is(name, spelling))
            return option;
    }
    return NULL;
}

bool options_have(const Option *table, const char *word) {
    const char *value;
    return word[1] && find(table, word, &value);
}

bool options_take(const Option *table, char ***words, void *target, Error *error) {
    const char *word = *(*words)++;
    const char *value;
    const Option *option = find(table, word, &value);
    if (!option)
        return error_set(error, "unknown option %s", word);
    if (value && !option->value)
        return error_set(error, "option --%s takes no value, but got %s", option->name, word);
    if (option->value && !value) {
        if (!**words || strcmp(**words, "--") == 0)
            return error_set(error, "option %s needs a value: %s", word, option->value);
        value = *(*words)++;
    }
    Error cause;
    return option->parse(option, value, (char *)target + option->offset, &cause) ||
           error_set(error, "bad value '%.100s' for --%s: %s", value, option->name, cause.text);
}

void options_describe(const Option *table, Text *out) {
    for (const Option *option = table; option->name; option++) {
        size_t start = out->size;
        if (option->brief)
            text_printf(out, "  -%s, --%s", option->brief, option->name);
        else
            text_printf(out, "      --%s", option->name);
        if (option->value)
            text_printf(out, " %s", option->value);
        int padding = HELP_COLUMN - (int)(out->size - start);
        text_printf(out, "%s%*s%s\n", padding < 2 ? "\n" : "", padding < 2 ? HELP_COLUMN : padding,
                    "", option->help);
    }
}
