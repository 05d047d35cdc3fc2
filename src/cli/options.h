/* Command-line options as tables, from which both the parser and --help work. */
#ifndef GPUVET_CLI_OPTIONS_H
#define GPUVET_CLI_OPTIONS_H

#include "base/error.h"
#include "base/text.h"

typedef struct Option Option;
/* Stores `value` in `field`, or says what was expected ("expected a number"). */
typedef bool OptionParser(const Option *option, const char *value, void *field, Error *error);

struct Option {
    const char *name;  /* "output", for --output */
    const char *brief; /* "o", for -o; or NULL */
    const char *value; /* what --help calls the value; NULL if it takes none */
    OptionParser *parse;
    size_t offset; /* of the field, in the verb's own struct */
    const char *help;
};

OptionParser option_flag;     /* uint64_t, set to 1 */
OptionParser option_text;     /* const char *, not empty, pointing into the command line */
OptionParser option_number;   /* uint64_t */
OptionParser option_positive; /* uint64_t, from 1 */
OptionParser option_status;   /* uint64_t, up to 255 */
OptionParser option_real;     /* double, finite and not negative */
OptionParser option_size;     /* uint64_t bytes, from a number with K, M, G or T */
OptionParser option_interval; /* uint64_t, from N or N-M: an interval of base/settings.h */
OptionParser option_choice;   /* uint64_t: the place, from 0, in a `value` such as "no|full" */

/* range = N ["-" N]. Each steps over what it has taken. */
bool options_take_range(const char **text, uint64_t most, uint64_t *first, uint64_t *last);
bool options_take_interval(const char **text, uint64_t *interval);
#define OPTIONS_EXPECT_RANGE "expected a number from 0, or a range such as 2-5"

/* Whether a word that starts with "-" is one of the table's. */
bool options_have(const Option *table, const char *word);
/* Parses the option at `**words`, and steps over it and its value. */
bool options_take(const Option *table, char ***words, void *target, Error *error);
/* Appends a line for each option. */
void options_describe(const Option *table, Text *out);

#endif
