/* The folders and files of this process's capture, within its limits. Thread-safe. */
#ifndef GPUVET_TOOLS_CAPTURE_FILES_H
#define GPUVET_TOOLS_CAPTURE_FILES_H

#include "tools/inspect.h"

/* Makes a new, empty folder for a launch of this kernel. */
bool capture_make_case(const struct CaptureFolder *folder, uint64_t number, char path[PATH_MAX],
                       Error *error);
/* Counts bytes against --capture-limit. False, and not counted, if they would pass it. */
bool capture_afford(uint64_t size);
/* A new file for `size` bytes, or -1. It never replaces one. */
int capture_create(const char *path, uint64_t size, Error *error);
/* Closes it. `cause` is the errno of a write that failed, or 0. */
bool capture_close(int fd, const char *path, int cause, Error *error);
bool capture_save(const char *path, Span bytes, Error *error);
/* The same for bytes that many cases have, which then share one file. */
bool capture_save_shared(const char *path, Span bytes, Error *error);

#endif
