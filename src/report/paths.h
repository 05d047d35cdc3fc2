/* Pointer paths as text and as JSON, with their roots as symbols and their steps as buffers. */
#ifndef GPUVET_REPORT_PATHS_H
#define GPUVET_REPORT_PATHS_H

#include "record/snapshot.h"
#include "symbols/symbols.h"

/* The caller sets the first field of a zeroed one. */
typedef struct {
    const Snapshot *snapshot;
    Symbols symbols;
    Map roots; /* their names, by location */
} PathNamer;

typedef struct {
    const ScanPair *pairs;
    size_t length;
    uint64_t target;
} Path;

/* The text is as the program had it, and has no line end. */
void paths_text(PathNamer *namer, Path path, Text *out);
void paths_json(PathNamer *namer, Path path, Text *out);
/* "at exit" */
void paths_moment(const SnapshotFacts *facts, Text *out);
void paths_free(PathNamer *namer);

#endif
