/* Lists the global and constant variables of a module. Keeps no state. */
#ifndef GPUVET_IMAGE_VARIABLES_H
#define GPUVET_IMAGE_VARIABLES_H

#include "base/text.h"

/* Appends their symbols, each with its NUL, but not those that the compiler made for itself.
 * `code` is a cubin, or PTX that a NUL follows. */
void image_variables(Span code, Text *out);

#endif
