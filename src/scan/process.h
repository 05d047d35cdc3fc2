/* Takes a snapshot of another process. It only reads, and leaves the process as it found it. */
#ifndef GPUVET_SCAN_PROCESS_H
#define GPUVET_SCAN_PROCESS_H

#include "scan/layout.h"

#include <sys/types.h>

typedef enum {
    STOP_ALWAYS,
    STOP_IF_ALLOWED,
    STOP_NEVER, /* no system call of its is interrupted, and there are no registers */
} Stopping;

/* Adds to `snapshot`, which is empty or an agent's part, and ends the writer either way. Afterwards
 * the snapshot reads from the new file. */
bool process_snapshot(pid_t pid, Stopping stopping, SnapshotWriter *writer, Snapshot *snapshot,
                      Error *error);

/* threads.c. The caller lets them go even on failure. */
typedef VEC(pid_t) Stopped;
bool threads_stop(pid_t pid, Stopped *stopped, Layout *layout, Error *error);
void threads_let_go(pid_t pid, Stopped *stopped);
/* Without stopping them. Returns the number of those whose stacks cannot be found. */
size_t threads_peek(pid_t pid, Layout *layout);
/* Says why the kernel has refused. Always false. */
bool threads_explain(pid_t pid, int cause, Error *error);
/* Appends a file of the process's folder in /proc. */
bool threads_read_proc(pid_t pid, const char *name, Text *out);

#endif
