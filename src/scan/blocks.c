/* Walks the allocator's heaps. Each block follows its size, whose lowest bit says that the block
 * before is in use. A heap counts only if its sizes lead exactly to its end. */
#include "scan/blocks.h"

enum {
    WINDOW = 1 << 16,
    HEAD = 16,
    IN_USE = 1,
    IS_MAPPED = 2,
    FLAGS = 7,
    SMALLEST = 32,
    PAGE = 4096
};
enum {
    ARENA = 64 << 20,
    CACHE_BINS = 64,
    CACHE_COUNTS = 2 * CACHE_BINS,
    CACHE_SIZE = 0x290,
    MOST_CACHED = 1 << 16
};

typedef struct {
    const Snapshot *snapshot;
    Blocks *blocks;
    bool has_failed;
    uint64_t start;
    uint64_t words[WINDOW / sizeof(uint64_t)];
} Walker;

static uint64_t word_at(Walker *walker, uint64_t address) {
    if (address - walker->start >= WINDOW) {
        walker->start = address / PAGE * PAGE;
        snapshot_read(walker->snapshot, walker->words, WINDOW, walker->start);
    }
    return walker->words[(address - walker->start) / sizeof address];
}

/* A block's last word is the next one's first. */
static bool walk(Walker *walker, uint64_t at, uint64_t end) {
    size_t before = walker->blocks->used.count;
    for (uint64_t size; (size = word_at(walker, at + HEAD / 2) & ~(uint64_t)FLAGS) >= HEAD &&
                        size % HEAD == 0 && size <= end - at;
         at += size) {
        if (end - at - size <= HEAD)
            return true;
        if (word_at(walker, at + size + HEAD / 2) & IN_USE)
            walker->has_failed |=
                !vec_push(&walker->blocks->used, (ScanRange){at + HEAD, at + size + HEAD / 2});
    }
    walker->blocks->used.count = before;
    return false;
}

/* A thread's arena starts with its size, and with a header whose length depends on the version. */
static bool take_heap(Walker *walker, ScanRange range) {
    uint64_t size = range.start % ARENA ? 0 : word_at(walker, range.start + HEAD);
    bool is_arena = size && size <= range.end - range.start;
    range.end = is_arena ? range.start + size : range.end;
    for (uint64_t at = range.start; at < MIN(range.end, range.start + (is_arena ? PAGE : 1));
         at += HEAD) {
        if (!(word_at(walker, at + HEAD / 2) & IS_MAPPED) &&
            word_at(walker, at + HEAD / 2) & IN_USE && walk(walker, at, range.end)) {
            walker->has_failed |= !vec_push(&walker->blocks->heaps, range);
            return true;
        }
    }
    return false;
}

/* Large blocks have mappings of their own, which the kernel joins. */
static void take_mapped(Walker *walker, ScanRange range) {
    for (uint64_t size; range.start < range.end && !word_at(walker, range.start);
         range.start += size) {
        size = word_at(walker, range.start + HEAD / 2) - IS_MAPPED;
        if (!size || size % PAGE || size > range.end - range.start)
            return;
        walker->has_failed |=
            !vec_push(&walker->blocks->used, (ScanRange){range.start + HEAD, range.start + size});
    }
}

/* A thread's first block lists the freed ones that it keeps at hand, which still look used. Their
 * links are scrambled with their own addresses since version 2.32. */
static void drop_cached(Walker *walker, ScanRange *cache) {
    Blocks *blocks = walker->blocks;
    uint64_t start = cache->start, budget = MOST_CACHED;
    cache->end = start;
    for (size_t bin = 0; bin < CACHE_BINS; bin++) {
        uint64_t next = word_at(walker, start + CACHE_COUNTS + bin * sizeof next);
        for (ScanRange *block; budget &&
                               (block = &blocks->used.items[scan_floor(
                                    blocks->used.items, (uint32_t)blocks->used.count, next)])
                                       ->start == next &&
                               block->end - next == SMALLEST - HEAD / 2 + bin * HEAD;
             budget--) {
            uint64_t link = word_at(walker, next);
            block->end = next;
            next = (link ^ next >> 12) % HEAD ? link : link ^ next >> 12;
        }
    }
}

bool blocks_find(const Snapshot *snapshot, Blocks *out) {
    Walker *walker = calloc(1, sizeof *walker);
    if (!walker)
        return false;
    walker->snapshot = snapshot;
    walker->blocks = out;
    VEC_EACH (range, &snapshot->heaps)
        if (!take_heap(walker, *range))
            take_mapped(walker, *range);
    VEC_EACH (heap, &out->heaps) {
        size_t first = out->used.count
                           ? scan_floor(out->used.items, (uint32_t)out->used.count, heap->start)
                           : 0;
        first += first < out->used.count && out->used.items[first].start < heap->start;
        if (first < out->used.count &&
            out->used.items[first].end - out->used.items[first].start == CACHE_SIZE - HEAD / 2)
            drop_cached(walker, &out->used.items[first]);
    }
    bool is_good = !walker->has_failed;
    free(walker);
    return is_good;
}
