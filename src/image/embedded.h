/* The PTX that a cubin carries when it was built with line information, as Triton's are. */
#ifndef GPUVET_IMAGE_EMBEDDED_H
#define GPUVET_IMAGE_EMBEDDED_H

#include "base/error.h"
#include "image/elf.h"

/* Appends that PTX, if there is any, with its source lines where the cubin can tell them. */
bool embedded_ptx(const ElfFile *cubin, Text *out, Error *error);

#endif
