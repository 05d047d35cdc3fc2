/* Whole files and folders. */
#ifndef GPUVET_BASE_FILE_H
#define GPUVET_BASE_FILE_H

#include "base/error.h"
#include "base/text.h"

/* Appends the file's bytes to `out`, which the caller frees even on failure. */
bool file_read(const char *path, Text *out, Error *error);
/* The same for the rest of an open file. False with errno set. */
bool file_read_all(int fd, Text *out);
/* The same for an untrusted path: it must be a regular file of at most `limit` bytes. */
bool file_read_regular(const char *path, uint64_t limit, Text *out, Error *error);
/* False, with errno set, if a file of this size would end the process with SIGXFSZ. */
bool file_fits_limit(uint64_t size);
/* Creates or truncates the file. */
bool file_write(const char *path, const void *data, size_t size, Error *error);
/* Writes all of `data`, or returns false with errno set. */
bool file_write_all(int fd, const void *data, size_t size);
/* $TMPDIR, or else /tmp. */
const char *file_temporary_folder(void);
/* Makes a folder and its missing parents, private to the user. */
bool file_make_folders(const char *path, Error *error);

#endif
