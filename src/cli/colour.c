/* Colours lines by how they start. The program's text is escaped by then, and the formats need not
 * know where they go. */
#include "cli/colour.h"

#include "record/records.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define OWN "gpuvet: "
#define FAULT "1;31"
#define CAUTION "33"
#define BOLD "1"
#define FAINT "2"

/* "#" stands for digits, and the spaces before them. */
static const struct {
    const char *start, *colour;
} styles[] = {
    {OWN "NOT ", CAUTION},       {OWN "data lost", CAUTION}, {OWN "unchecked", CAUTION},
    {OWN "incomplete", CAUTION}, {OWN "CAPPED", CAUTION},    {OWN "UNFINISHED", CAUTION},
    {OWN "# launch", CAUTION},   {OWN "# finding", BOLD},    {"# | ", BOLD},
    {"launch #: ", BOLD},        {"  hint: ", FAINT},
};

bool colour_is_wanted(int fd) {
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* The line ends in a newline. */
static bool starts_as(const char *line, const char *pattern) {
    for (; *pattern; pattern++) {
        line += *pattern == '#' ? strspn(line, " ") : 0;
        if (*pattern == '#' ? !isdigit((unsigned char)*line) : *line != *pattern)
            return false;
        line += *pattern == '#' ? strspn(line, "0123456789") : 1;
    }
    return true;
}

static const char *colour_of(const char *line) {
    for (FindingKind kind = FINDING_OUT_OF_BOUNDS; starts_as(line, OWN) && kind <= FINDING_NAN;
         kind++) {
        const char *name = record_kind_name(kind), *rest = line + strlen(OWN);
        if (starts_as(rest, name) && !isalpha((unsigned char)rest[strlen(name)]))
            return FAULT;
    }
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (starts_as(line, styles[i].start))
            return styles[i].colour;
    return NULL;
}

void colour_paint(Span text, Text *out) {
    for (const char *end; text.size && (end = memchr(text.data, '\n', text.size));) {
        const char *colour = colour_of(text.data);
        size_t size = (size_t)(end - text.data);
        if (colour)
            text_printf(out, "\033[%sm", colour);
        text_append(out, text.data, size);
        text_puts(out, colour ? "\033[0m\n" : "\n");
        text = (Span){end + 1, text.size - size - 1};
    }
    text_append(out, text.data, text.size);
}
