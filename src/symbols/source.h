/* Facts from a program's source files. Paths come from a recording, so only regular files of a
 * sensible size are read. The caller frees the strings; NULL means that it is not known. */
#ifndef GPUVET_SYMBOLS_SOURCE_H
#define GPUVET_SYMBOLS_SOURCE_H

#include "base/util.h"

/* A descriptor for reading, or -1 for a missing file, a pipe or a device. Never waits. */
int source_open_regular(const char *path);
/* The text of a line (from 1), cut short if it is very long. */
char *source_line(const char *path, uint32_t line);
/* The same for the line that starts a text. */
char *source_first_line(const char *text);
/* The name of a parameter (from 0) of the __global__ function `kernel`, which is a bare name. Of
 * several with that name, the one around `line` counts; with `line` 0 they must all agree. */
char *source_kernel_parameter(const char *path, const char *kernel, size_t index, uint32_t line);

#endif
