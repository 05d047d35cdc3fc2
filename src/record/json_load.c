/* Counts a text's values before Jansson makes a hundred bytes of each. */
#include "record/json_load.h"

enum { MOST_VALUES = 1 << 21 };

static bool has_too_many_values(Span text) {
    size_t count = 0;
    bool in_string = false;
    for (size_t at = 0; text.size > MOST_VALUES && at < text.size && count < MOST_VALUES; at++) {
        char c = text.data[at];
        in_string ^= c == '"';
        at += in_string && c == '\\';
        count += !in_string && (c == ',' || c == '[' || c == '{');
    }
    return count == MOST_VALUES;
}

json_t *json_load_limited(Span text, size_t flags, json_error_t *problem) {
    if (!has_too_many_values(text))
        return json_loadb(text.data, text.size, flags, problem);
    *problem = (json_error_t){.line = 1};
    snprintf(problem->text, sizeof problem->text, "it has more than %d values", MOST_VALUES);
    return NULL;
}
