/* One value of --kernel-name or --kernel-name-exclude. A pattern may be matched by any thread. */
#ifndef GPUVET_TYPES_PATTERN_H
#define GPUVET_TYPES_PATTERN_H

#include "base/error.h"
#include "base/text.h"

#include <regex.h>

/* line = ("+" | "-") manner text, where "-" excludes */
enum { PATTERN_WHOLE = '=', PATTERN_PART = '*', PATTERN_REGEX = '~' };

typedef struct {
    bool excludes;
    char manner;
    char *text;
    regex_t regex;
} NamePattern;

bool pattern_parse(Span line, NamePattern *out, Error *error);
bool pattern_matches(const NamePattern *pattern, const char *symbol);
void pattern_free(NamePattern *pattern);

#endif
