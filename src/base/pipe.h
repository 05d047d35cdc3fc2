/* Runs another program as a function of its input. */
#ifndef GPUVET_BASE_PIPE_H
#define GPUVET_BASE_PIPE_H

#include "base/error.h"
#include "base/text.h"

/* Appends the program's standard output to `output`. If it fails, the error is the most telling
 * line of its standard error. The calling process gets no SIGCHLD, and its `wait` finds no child.
 * A first word without a slash is looked up on PATH. */
bool pipe_through(char *const *words, char *const *environment, Span input, Text *output,
                  Error *error);

#endif
