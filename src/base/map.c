/* Open addressing with linear probing. */
#include "base/map.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static size_t home(const Map *map, uint64_t key) {
    return (size_t)((key * 0x9e3779b97f4a7c15U) >> 32) & (map->capacity - 1);
}

static MapEntry *probe(const Map *map, uint64_t key) {
    size_t at = home(map, key);
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static bool grow(Map *map) {
    Map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

HOT void *map_get(const Map *map, uint64_t key) {
    return map->count ? probe(map, key)->value : NULL;
}

void map_fetch(const Map *map, uint64_t key) {
    if (map->capacity)
        fetch_ahead(&map->entries[home(map, key)], sizeof(MapEntry));
}

bool map_put(Map *map, uint64_t key, void *value) {
    if (!key || (map->count * 2 >= map->capacity && !grow(map)))
        return false;
    MapEntry *entry = probe(map, key);
    map->count += !entry->key;
    *entry = (MapEntry){key, value};
    return true;
}

void *map_remove(Map *map, uint64_t key) {
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    /* Close the hole, so that no later entry is cut off from its home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        if (((at - home(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole] = (MapEntry){0};
    map->count--;
    return value;
}

MapEntry *map_next(const Map *map, size_t *cursor) {
    while (*cursor < map->capacity) {
        MapEntry *entry = &map->entries[(*cursor)++];
        if (entry->key)
            return entry;
    }
    return NULL;
}

void map_free(Map *map) {
    free(map->entries);
    *map = (Map){0};
}

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed) {
    /* XXH3 combines a seed with short data too simply: small changes of both can cancel out. */
    uint64_t hash = XXH3_64bits_withSeed(data, size, seed ? XXH3_64bits(&seed, sizeof seed) : 0);
    return hash ? hash : 1;
}
