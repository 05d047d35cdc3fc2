/* One finding as text, and the wording that the summary shares with it. */
#ifndef GPUVET_REPORT_TEXT_FINDING_H
#define GPUVET_REPORT_TEXT_FINDING_H

#include "report/report.h"

#include <inttypes.h>

/* For "1 byte" and "2 bytes": printf(COUNTED, COUNTED_ARGS(size, "byte")). */
#define COUNTED "%" PRIu64 " %s%s"
#define COUNTED_ARGS(count, noun) (uint64_t)(count), noun, (count) == 1 ? "" : "s"

void text_finding(const Result *result, const Finding *finding, unsigned *hints, Text *out);
/* Appends "out-of-bounds write of 4 bytes, ...", with the text as the program had it. */
void text_headline(Text *line, const Finding *finding);
/* Those of a leak are part of its finding; others are known only at the end. */
void text_holders(const Finding *finding, Text *out);
/* One line that names a finding that was written earlier, and gives its count. */
void text_finding_recount(const Finding *finding, Text *out);
/* Returns the hints that the stack calls for. */
unsigned text_stack(const char *label, const Stack *stack, Text *out);
/* Appends "3 device buffers (3000 bytes)". */
void text_objects(Text *line, ObjectKind kind, uint64_t count, uint64_t bytes);
/* Appends `line` to `out`, escaped and ended, and frees it. */
void text_end_line(Text *out, Text *line);

#endif
