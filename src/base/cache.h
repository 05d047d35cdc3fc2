/* Results that are kept on disk between runs, private to the user. Safe between threads and
 * processes. A cache that cannot be used only costs time. */
#ifndef GPUVET_BASE_CACHE_H
#define GPUVET_BASE_CACHE_H

#include "base/error.h"
#include "base/text.h"

#include <limits.h>

typedef struct {
    uint64_t words[2];
} CacheKey;

/* $GPUVET_CACHE_DIR, else $XDG_CACHE_HOME/gpuvet, else ~/.cache/gpuvet; created if missing.
 * False if it is another user's, or if others may write in it. */
bool cache_folder(char path[PATH_MAX], Error *error);

/* For one kind of entry, and for this build of the calling program or library alone. */
CacheKey cache_key_new(const char *kind);
/* Mixes a file's size and time into a key. */
void cache_key_add_file(CacheKey *key, const char *path);
/* Mixes some input into a key. */
void cache_key_add(CacheKey *key, const void *data, size_t size);
/* False, leaving `out` empty, if the entry is missing or damaged. */
bool cache_get(const CacheKey *key, Text *out);
/* The same for a large entry, which gets pages of its own. */
bool cache_map(const CacheKey *key, Span *out);
void cache_unmap(Span entry);
/* Stores an entry, and drops the least recently used ones beyond 1 GiB. */
void cache_put(const CacheKey *key, const void *data, size_t size);

#endif
