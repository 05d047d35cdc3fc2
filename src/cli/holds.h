/* Serves the processes that the agent holds: takes each one's snapshot, and keeps it for `snapshot`
 * or searches it for `check`. */
#ifndef GPUVET_CLI_HOLDS_H
#define GPUVET_CLI_HOLDS_H

#include "record/snapshot.h"

/* The caller sets the first fields of a zeroed one. */
typedef struct {
    const char *pattern; /* of the snapshot's name; NULL for a check */
    bool overwrite;

    size_t taken;
    bool has_failed;
    Text said;    /* for the log */
    Text holders; /* the recording's part */
} Holds;

/* False if the file is there and may not be replaced. */
bool holds_create(const Holds *holds, pid_t pid, SnapshotWriter *writer, Error *error);
void holds_serve(Holds *holds, const char *folder);
/* Appends the line that tells of a finished snapshot, and those of its notes. */
void holds_describe(const SnapshotWriter *writer, const Snapshot *snapshot, Text *out);
void holds_free(Holds *holds);

#endif
