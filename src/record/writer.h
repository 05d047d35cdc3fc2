/* Appends records to this process image's stream, so that whatever an append has returned from
 * survives SIGKILL. Thread-safe; keeps errno and holds no descriptor between calls. A record that
 * cannot be written is counted where the reader sees it. */
#ifndef GPUVET_RECORD_WRITER_H
#define GPUVET_RECORD_WRITER_H

#include "base/util.h"
#include "record/records.h"

#include <limits.h>

/* Joins the recording at this absolute path, and counts the image as loaded. The stream itself is
 * made by the first append. Call it once, before any append. False if there is no recording. */
bool writer_open(const char *folder);
/* Whether anything was appended, or was meant to be. */
bool writer_used(void);

/* The stream's path with another suffix. False, with errno set, if there is none. */
bool writer_sibling(char path[PATH_MAX], const char *suffix);

/* Appends to the lane that all threads share, which keeps its order. */
void writer_append(RecordType type, const void *body, size_t size);
void writer_append_tail(RecordType type, const void *body, size_t size, const void *tail,
                        size_t tail_size);
/* The same in two steps, for a caller that writes in place: gives zeroed room for the body and a
 * small tail, or NULL. Other threads wait until it is published. */
void *writer_reserve(RecordType type, size_t size, size_t tail_size);
void writer_publish(void);
/* Appends to the calling thread's own lane, without a lock. For launches. */
void writer_append_local(RecordType type, const void *body, size_t size);

/* In the child of a fork: leaves the parent's stream alone, so that an append starts a new one. */
void writer_forked(void);

#endif
