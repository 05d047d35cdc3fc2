/* A hash map from non-zero 64-bit keys to non-null pointers, which it does not own. A zeroed map is
 * empty. Not thread-safe. */
#ifndef GPUVET_BASE_MAP_H
#define GPUVET_BASE_MAP_H

#include "base/util.h"

typedef struct {
    uint64_t key;
    void *value;
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, uint64_t key);
/* Starts to bring the key's place into the cache. */
void map_fetch(const Map *map, uint64_t key);
/* Adds or replaces. False when memory runs out. */
bool map_put(Map *map, uint64_t key, void *value);
/* Returns the value that was removed, or NULL. */
void *map_remove(Map *map, uint64_t key);
/* Iterates in no order, from `*cursor` = 0 until NULL. The map must not change meanwhile. */
MapEntry *map_next(const Map *map, size_t *cursor);
void map_free(Map *map);

/* A non-zero hash of some bytes. */
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

#endif
