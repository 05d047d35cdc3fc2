/* Reads what a program hands to the CUDA driver as code: a fat binary, a cubin, or PTX text. With
 * an unknown size also a fat binary's wrapper; with a size also a host program, library or object
 * file that holds one module with kernels. Keeps no state. */
#ifndef GPUVET_IMAGE_IMAGE_H
#define GPUVET_IMAGE_IMAGE_H

#include "base/error.h"
#include "base/text.h"

/* For an image in the program's memory, where only its own headers say how long it is. */
#define IMAGE_UNKNOWN_SIZE SIZE_MAX

typedef struct {
    Text ptx;   /* the PTX that stands for this image on the device; empty if there is none */
    Text cubin; /* what the driver would run in place of `ptx`; empty if it would compile that */
    /* A static phrase, such as "the module has no PTX"; then both are empty. */
    const char *why_no_ptx;
} Image;

/* Picks what the driver would run on `arch` (90 for sm_90; 0 takes the newest PTX there is). PTX
 * counts only if the driver would compile it, or it is the source of the machine code that the
 * driver would pick, which may carry it inside. `force_ptx` mirrors CUDA_FORCE_PTX_JIT. Fails on a
 * malformed image, and never reads past `size` or into unmapped memory. The caller calls image_free
 * either way. */
bool image_open(const void *data, size_t size, unsigned arch, bool force_ptx, Image *out,
                Error *error);
void image_free(Image *image);

/* Copies an image out of the program's memory, without its wrapper. The caller frees `out`. */
bool image_copy(const void *data, Text *out, Error *error);
/* ".fatbin", ".cubin" or ".ptx", for what that gave. */
const char *image_suffix(Span image);
/* The cubin of it that the driver would run on `arch`, or else the PTX. The caller frees `out`. */
bool image_running(Span image, unsigned arch, Text *out);

/* Registers for each thread of a kernel in a cubin, or 0 if the cubin does not say. */
unsigned image_kernel_registers(const Text *cubin, const char *kernel);

#endif
