/* Colour for gpuvet's own text on a terminal. */
#ifndef GPUVET_CLI_COLOUR_H
#define GPUVET_CLI_COLOUR_H

#include "base/text.h"

/* For a terminal, unless NO_COLOR has a value or TERM is dumb. */
bool colour_is_wanted(int fd);
/* Appends the text, with those of its whole lines coloured that stand out. */
void colour_paint(Span text, Text *out);

#endif
