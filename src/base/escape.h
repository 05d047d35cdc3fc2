/* Makes text that came from a program or a recording safe to show. */
#ifndef GPUVET_BASE_ESCAPE_H
#define GPUVET_BASE_ESCAPE_H

#include "base/text.h"

/* Appends one formatted line and its newline. Whatever could steer a terminal, or is not UTF-8,
 * becomes \xNN; tabs stay. */
void escape_line(Text *out, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends `string`, with \xNN for each byte that is not part of valid UTF-8. */
void escape_utf8(Text *out, const char *string);

/* Appends `string` as escape_line would, without ending the line. */
void escape_terminal(Text *out, const char *string);
/* Appends what escape_utf8 gives as a JSON string in ASCII; for NULL, null. */
void escape_json(Text *out, const char *string);

#endif
