/* The files that a verb writes. They are opened before the work, so that a bad name fails early,
 * and emptied only once the work is sure to start. */
#ifndef GPUVET_CLI_OUTPUT_H
#define GPUVET_CLI_OUTPUT_H

#include "base/error.h"
#include "base/text.h"

#include <limits.h>
#include <sys/types.h>

/* A zeroed Output is closed, and drops what is written to it. */
typedef struct {
    char path[PATH_MAX];
    int fd;
    bool open, standard, created, started, has_colour;
    int cause; /* errno of the first write that failed */
} Output;

/* Replaces %p by `pid`, %r by the rank in a parallel job (else 0), %q{NAME} by that variable of the
 * environment, and %% by %. */
bool output_expand(const char *pattern, pid_t pid, char path[PATH_MAX], Error *error);
/* Opens the file that `pattern` expands to; "-" is standard output. NULL leaves it closed. */
bool output_open(Output *output, const char *pattern, pid_t pid, Error *error);
/* False, with an error, if both are the same regular file. */
bool output_distinct(const Output *a, const Output *b, Error *error);
/* False, with an error, if it is the regular file that `input` names. */
bool output_spares(const Output *output, const char *input, Error *error);
/* False, with an error, if something is there and `overwrite` is not set. NULL passes. */
bool output_may_replace(const char *path, bool overwrite, Error *error);
/* Drops the file's earlier contents. The first write does so too. */
void output_start(Output *output);
void output_put(Output *output, const Text *text);
/* Writes `text` and frees it. */
void output_write(Output *output, Text *text);
/* False if any write failed. A file that was created but never started is removed. */
bool output_close(Output *output, Error *error);

#endif
