/* The command that finds the instruction behind what the guard saw. */
#ifndef GPUVET_REPORT_RERUN_H
#define GPUVET_REPORT_RERUN_H

#include "analysis/result.h"
#include "base/text.h"

/* Appends it, quoted for a shell, if the finding has one. */
void rerun_command(Text *line, const Finding *finding);
/* Appends any words in that way. They end in NULL, and may be NULL. */
void rerun_words(Text *line, const char *const *words);

#endif
