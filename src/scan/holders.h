/* What the program can still reach, at any depth: which buffers, and by what path. */
#ifndef GPUVET_SCAN_HOLDERS_H
#define GPUVET_SCAN_HOLDERS_H

#include "scan/engine.h"

enum { HOLDERS_LONGEST_PATH = 256 };

/* Told of each pointer that leads into the snapshot's subject, with `buffer` NULL, and of the first
 * into each live buffer. The nearest come first. `length` is 0 for a path that is too long. */
typedef void HolderListener(void *data, const SnapshotBuffer *buffer, const ScanPair *path,
                            size_t length);

bool holders_find(const Snapshot *snapshot, Budget *budget, HolderListener *listener, void *data,
                  Error *error);

#endif
