/* A file of blocks beside a process's stream, for data that is too bulky for that. For src/record
 * only. */
#ifndef GPUVET_RECORD_SIDE_H
#define GPUVET_RECORD_SIDE_H

#include "base/error.h"
#include "record/layout.h"

#include <sys/uio.h>

typedef struct {
    const char *magic, *suffix, *noun;
} SideKind;

extern const SideKind side_warps, side_steps;

typedef struct {
    const SideKind *kind;
    uint64_t end, next_look;
    char path[PATH_MAX];
} SideFile;

/* Appends a block, from the second of `parts` on, and uses them up. One thread at a time may call
 * it. Holds no descriptor between calls. False, with errno set, if the block is not in the file; it
 * leaves some room on the disk for the stream. */
bool side_append(SideFile *file, struct iovec *parts, size_t count);
/* `stream` is the path of the stream. Returns a descriptor, or -1. */
int side_open(const SideKind *kind, const char *stream, uint64_t *first_block, Error *error);

#endif
