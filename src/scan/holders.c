/* Searches forwards from the roots. A pointer into a buffer or an allocator's block holds all of
 * that; elsewhere it holds the bytes that follow it.
 *
 * The driver has a record of each buffer too, and the program has handles that lead there. So the
 * driver's own roots and handles spread at the same time. A block that they reach first is not
 * entered if it also looks like the driver's, which one that they reach only by a stale pointer
 * does not. */
#include "scan/holders.h"

#include "scan/blocks.h"

enum { UNKNOWN_SIZE = 4096, DRIVER_PACE = 2 };
enum { UNSEEN, SUSPECT, TAKEN };
#define FROM_ROOT UINT32_MAX

typedef struct {
    uint32_t pair, parent; /* in the map, and in the queue */
} Visit;

typedef struct {
    const Snapshot *snapshot;
    HostMap map; /* with the location first */
    Blocks blocks;
    uint8_t *states;  /* of each block */
    bool *is_entered; /* for each buffer */
    uint64_t *seen;   /* a bit for each pair */
    Visit *visits;
    size_t visit_count;
    VEC(ScanRange) drivers, marks; /* the second has its modules, and its handles but for buffers */
    bool has_failed;
    HolderListener *listener;
    void *data;
} Finder;

static void enter(Finder *finder, ScanRange range, uint32_t parent) {
    for (uint64_t at = map_lower(&finder->map, range.start),
                  end = map_lower(&finder->map, range.end);
         at < end; at++) {
        uint64_t *seen = &finder->seen[at / 64];
        if (!(*seen >> at % 64 & 1))
            finder->visits[finder->visit_count++] = (Visit){(uint32_t)at, parent};
        *seen |= UINT64_C(1) << at % 64;
        at |= ~*seen ? 0 : 63;
    }
}

/* The block that holds the address, or NULL. */
static const ScanRange *block_at(const Finder *finder, uint64_t address) {
    const ScanRange *all = finder->blocks.used.items;
    uint32_t count = (uint32_t)finder->blocks.used.count;
    return count && scan_holds(all, count, address) ? all + scan_floor(all, count, address) : NULL;
}

/* Only by its start, since a block that was used before has stale pointers into others. */
static void claim(Finder *finder, uint64_t address) {
    const ScanRange *block = block_at(finder, address);
    const SnapshotBuffer *buffer = snapshot_buffer_at(finder->snapshot, address);
    if (!block || block->start != address || finder->states[block - finder->blocks.used.items] ||
        (buffer && !(buffer->flags & BUFFER_IS_HANDLE)))
        return;
    finder->states[block - finder->blocks.used.items] = SUSPECT;
    finder->has_failed |= !vec_push(&finder->drivers, *block);
}

/* Returns where the next round starts. */
static size_t spread_driver(Finder *finder, size_t first) {
    size_t end = finder->drivers.count;
    for (; first < end; first++) {
        ScanRange range = finder->drivers.items[first];
        for (uint64_t at = map_lower(&finder->map, range.start);
             at < finder->map.count && finder->map.pairs[at].value < range.end; at++)
            if (!snapshot_buffer_at(finder->snapshot, finder->map.pairs[at].value))
                claim(finder, finder->map.pairs[at].location);
    }
    return end;
}

static bool looks_like_drivers(const Finder *finder, ScanRange block) {
    const ScanRange *marks = finder->marks.items;
    uint32_t count = (uint32_t)finder->marks.count;
    bool does = count && scan_holds(marks, count, block.start);
    for (uint64_t at = map_lower(&finder->map, block.start);
         count && !does && at < finder->map.count && finder->map.pairs[at].value < block.end; at++)
        does = scan_holds(marks, count, finder->map.pairs[at].location);
    return does;
}

static void tell(const Finder *finder, const SnapshotBuffer *buffer, uint32_t visit) {
    ScanPair path[HOLDERS_LONGEST_PATH];
    size_t first = COUNT_OF(path);
    for (; first && visit != FROM_ROOT; visit = finder->visits[visit].parent) {
        ScanPair forward = finder->map.pairs[finder->visits[visit].pair];
        path[--first] = (ScanPair){forward.location, forward.value};
    }
    finder->listener(finder->data, buffer, path + first,
                     visit == FROM_ROOT ? COUNT_OF(path) - first : 0);
}

/* Outside the allocator's heaps, up to the next block or the end of the mapping. */
static ScanRange unknown_at(const Finder *finder, uint64_t address) {
    const Snapshot *snapshot = finder->snapshot;
    const ScanRange *heaps = snapshot->heaps.items, *used = finder->blocks.used.items;
    uint32_t count = (uint32_t)snapshot->heaps.count, blocks = (uint32_t)finder->blocks.used.count;
    if (!count || !scan_holds(heaps, count, address) || snapshot_root_at(snapshot, address) ||
        (finder->blocks.heaps.count &&
         scan_holds(finder->blocks.heaps.items, (uint32_t)finder->blocks.heaps.count, address)))
        return (ScanRange){0};
    uint64_t end = MIN(address + UNKNOWN_SIZE, heaps[scan_floor(heaps, count, address)].end);
    uint64_t next = blocks ? used[scan_floor(used, blocks, end)].start : 0;
    return (ScanRange){address, next > address ? MIN(next, end) : end};
}

static void follow(Finder *finder, uint32_t visit) {
    const Snapshot *snapshot = finder->snapshot;
    uint64_t address = finder->map.pairs[finder->visits[visit].pair].location;
    const SnapshotBuffer *buffer = snapshot_buffer_at(snapshot, address);
    const ScanRange *block = block_at(finder, address);
    if (scan_holds(&snapshot->facts.subject, 1, address))
        tell(finder, NULL, visit);
    if (buffer) {
        bool *is_entered = &finder->is_entered[buffer - snapshot->buffers.items];
        if (*is_entered || buffer->flags & BUFFER_IS_FREED)
            return;
        *is_entered = true;
        tell(finder, buffer, visit);
        if (!(buffer->flags & BUFFER_IS_HANDLE))
            enter(finder, snapshot_buffer_range(buffer), visit);
    } else if (block) {
        uint8_t *state = &finder->states[block - finder->blocks.used.items];
        if (*state == UNSEEN || (*state == SUSPECT && !looks_like_drivers(finder, *block)))
            enter(finder, *block, visit);
        *state = TAKEN;
    } else {
        enter(finder, unknown_at(finder, address), visit);
    }
}

/* Below a stack's root lie dead frames, to which the live ones still point; unless the stack is a
 * block of a heap. */
static void pass_over(Finder *finder, const Root *root) {
    const Snapshot *snapshot = finder->snapshot;
    ScanRange range = {root->range.start, root->flags ? root->range.end : root->range.start};
    if (root->kind == ROOT_STACK && !block_at(finder, range.start))
        range.start = snapshot->ranges
                          .items[scan_floor(snapshot->ranges.items,
                                            (uint32_t)snapshot->ranges.count, range.start)]
                          .start;
    enter(finder, range, FROM_ROOT);
    finder->visit_count = 0;
}

static void start_driver(Finder *finder) {
    const Snapshot *snapshot = finder->snapshot;
    VEC_EACH (root, &snapshot->roots)
        if (root->flags & (ROOT_OF_DRIVER | ROOT_OF_GPUVET) && root->kind == ROOT_MODULE)
            finder->has_failed |=
                !vec_push(&finder->drivers, root->range) ||
                !vec_push(&finder->marks, (ScanRange){root->base, root->range.end});
    VEC_EACH (handle, &snapshot->handles) {
        claim(finder, *handle);
        if (!snapshot_buffer_at(snapshot, *handle))
            finder->has_failed |= !vec_push(&finder->marks, (ScanRange){*handle, *handle + 1});
    }
    finder->marks.count = snapshot_settle_ranges(finder->marks.items, finder->marks.count);
}

/* A path from a variable says more than one from a stack, which has many copies; so those go first.
 */
static void search(Finder *finder) {
    const Snapshot *snapshot = finder->snapshot;
    size_t next = 0, driver = 0;
    VEC_EACH (root, &snapshot->roots)
        pass_over(finder, root);
    start_driver(finder);
    for (int from_stacks = 0; from_stacks < 2; from_stacks++) {
        VEC_EACH (root, &snapshot->roots)
            if (!root->flags &&
                from_stacks == (root->kind == ROOT_STACK || root->kind == ROOT_REGISTER))
                enter(finder, root->range, FROM_ROOT);
        while (next < finder->visit_count) {
            for (int i = 0; i < DRIVER_PACE; i++)
                driver = spread_driver(finder, driver);
            for (size_t end = finder->visit_count; next < end; next++)
                follow(finder, (uint32_t)next);
        }
    }
}

bool holders_find(const Snapshot *snapshot, Budget *budget, HolderListener *listener, void *data,
                  Error *error) {
    Finder finder = {snapshot, .listener = listener, .data = data};
    bool is_good = map_build(snapshot, sizeof(uint64_t), true, budget, &finder.map, error) &&
                   budget_take(budget, finder.map.count * sizeof(Visit), "the search", error);
    if (is_good) {
        finder.has_failed =
            !blocks_find(snapshot, &finder.blocks) ||
            !(finder.states = calloc(finder.blocks.used.count + 1, 1)) ||
            !(finder.is_entered = calloc(snapshot->buffers.count + 1, sizeof(bool))) ||
            !(finder.seen = calloc(finder.map.count / 64 + 1, sizeof(uint64_t))) ||
            !(finder.visits = calloc(finder.map.count + 1, sizeof(Visit)));
        if (!finder.has_failed)
            search(&finder);
        is_good = !finder.has_failed || error_set(error, "out of memory");
    }
    map_release(&finder.map);
    vec_free(&finder.blocks.used);
    vec_free(&finder.blocks.heaps);
    vec_free(&finder.drivers);
    vec_free(&finder.marks);
    free(finder.states);
    free(finder.is_entered);
    free(finder.seen);
    free(finder.visits);
    return is_good;
}
