/* What the files that look into a traced launch need from each other. */
#ifndef GPUVET_TOOLS_INSPECT_H
#define GPUVET_TOOLS_INSPECT_H

#include "tools/trace.h"

/* views.c. Lists the buffers that the arguments point into. */
void views_find(TraceLaunch *launch);
/* The live buffer that `address` is in, or is the end of. */
bool views_target(uint64_t address, Buffer *out);
/* For a pointer in the view at `holder`: a number for the view that it points into, which is the
 * same in every run, or 0. That view is added if need be. */
uint64_t views_follow(TraceLaunch *launch, size_t holder, uint64_t address, uint64_t *offset);
Location views_locate(const TraceLaunch *launch, const Buffer *buffer);
/* "`out`", or "arg2". */
void views_name(const TraceLaunch *launch, uint32_t argument, Text *out);

/* digest.c. It may add views. */
typedef struct {
    RecordDigest record;
    uint64_t first_nan, first_infinity;
} Digest;
bool digest_view(TraceLaunch *launch, size_t view, Digest *out);

/* nan.c */
bool nan_is_sought(void);
void nan_see_values(TraceLaunch *launch);
/* `digest` is NULL if the view could not be looked at. */
void nan_see_input(TraceLaunch *launch, const View *view, const Digest *digest);
void nan_see_output(TraceLaunch *launch, const View *view, const Digest *digest);
void nan_forked(void);

/* capture.c. The folder of all kernels with this bare name, which counts their launches. */
struct CaptureFolder *capture_folder(const char *name);
uint64_t capture_count(struct CaptureFolder *folder);
/* Saves the inputs, and sets `launch->capture`. */
void capture_before(TraceLaunch *launch, uint64_t number);
/* Saves the outputs, if the launch `has_ended` well. */
void capture_after(TraceLaunch *launch, bool has_ended);
void capture_forked(void);

#endif
