/* Builds a map on the GPU: the host's threads read the file into one window while the GPU sifts the
 * other. */
#include "scan/cuda/gpu.h"
#include "scan/workers.h"

#include <stdatomic.h>

enum {
    WINDOW_PIECES = 256,
    WINDOW_BYTES = WINDOW_PIECES * PIECE_ROOM,
    TILES_AT_ONCE = 1 << 13,
    LANES = 32
};

typedef struct {
    const Snapshot *snapshot;
    const Piece *pieces;
    size_t count;
    char *bytes;
    size_t offsets[WINDOW_PIECES + 1];
    atomic_bool has_failed;
} Window;

static bool continues(const Window *window, size_t i) {
    return i + 1 < window->count && window->pieces[i + 1].extent == window->pieces[i].extent;
}

/* A piece that is continued needs no word after it, and must not write one. */
static void read_piece(void *data, size_t i, unsigned worker) {
    (void)worker;
    Window *window = data;
    const Piece *piece = &window->pieces[i];
    char *to = window->bytes + window->offsets[i];
    window->has_failed |= piece->extent && continues(window, i)
                              ? !snapshot_read_file(window->snapshot, to, piece->size,
                                                    piece->extent->offset + piece->start)
                              : !pieces_read(window->snapshot, piece, to);
}

static void read_window(Window *window) {
    for (size_t i = 0; i < window->count; i++)
        window->offsets[i + 1] = window->offsets[i] + window->pieces[i].size +
                                 (continues(window, i) ? 0 : sizeof(ScanPair));
    workers_run(window->count, read_piece, window);
}

/* Pairs are few, or were sifted before, so the host does theirs. Returns how many are left. */
static size_t sift_pairs(const Snapshot *snapshot, ScanPair *pairs, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (snapshot->facts.alignment ||
            scan_holds(snapshot->ranges.items, (uint32_t)snapshot->ranges.count, pairs[i].value))
            memmove(&pairs[kept++], &pairs[i], sizeof *pairs);
    return kept;
}

static void sift_window(Gpu *gpu, const Window *window, ScanSieve sieve, uint64_t copy) {
    Engine *engine = &gpu->engine;
    if (!GPU_CALL(gpu, cuMemcpyHtoDAsync_v2, copy, window->bytes, window->offsets[window->count],
                  NULL))
        return;
    for (size_t first = 0, last; first < window->count; first = last + 1) {
        for (last = first; continues(window, last);)
            last++;
        const Piece *piece = &window->pieces[first];
        uint64_t size = window->offsets[last] + window->pieces[last].size - window->offsets[first],
                 found;
        if (piece->extent) {
            sieve.words = copy + window->offsets[first];
            sieve.count = size / sizeof(uint64_t);
            sieve.address = piece->extent->address + piece->start;
            gpu_launch(gpu, GPU_SIEVE, sieve.count / SCAN_WORDS_EACH + LANES, (void *[]){&sieve});
            continue;
        }
        ScanPair *pairs = (ScanPair *)(window->bytes + window->offsets[first]);
        engine->read(engine, &found, sieve.found, sizeof found);
        size_t count = sift_pairs(window->snapshot, pairs, size / sizeof *pairs);
        if (found + count <= sieve.room)
            engine->write(engine, sieve.out + found * sizeof *pairs, pairs, count * sizeof *pairs);
        found += count;
        engine->write(engine, sieve.found, &found, sizeof found);
    }
}

static void sift_all(Gpu *gpu, const Snapshot *snapshot, const Pieces *pieces, ScanSieve sieve) {
    Engine *engine = &gpu->engine;
    uint64_t copy = gpu_allocate(gpu, WINDOW_BYTES);
    size_t window_bytes = MIN(pieces->count, WINDOW_PIECES) * PIECE_ROOM + 1,
           windows = pieces->count > WINDOW_PIECES ? 2 : 1;
    void *bytes = NULL;
    CUevent sent[2] = {0};
    engine->has_failed =
        engine->has_failed || !budget_take(engine->budget, windows * window_bytes,
                                           "the copies to the GPU", &engine->cause);
    bool is_good =
        GPU_CALL(gpu, cuMemHostAlloc, &bytes, windows * round_up(window_bytes, PIECE_ROOM), 0) &&
        GPU_CALL(gpu, cuEventCreate, &sent[0], 0) && GPU_CALL(gpu, cuEventCreate, &sent[1], 0);
    for (size_t first = 0, turn = 0; is_good && pieces->items && first < pieces->count;
         first += WINDOW_PIECES, turn ^= 1) {
        Window window = {snapshot, pieces->items + first, MIN(pieces->count - first, WINDOW_PIECES),
                         .bytes = (char *)bytes + turn * WINDOW_BYTES};
        if (!GPU_CALL(gpu, cuEventSynchronize, sent[turn]))
            break;
        read_window(&window);
        if (window.has_failed || engine->budget->is_interrupted)
            engine_fail(engine, window.has_failed ? ENGINE_CANNOT_READ
                                                  : "interrupted before the search began");
        if (engine->budget->progress)
            engine->budget->progress("finding the pointers", (double)first / (double)pieces->count);
        sift_window(gpu, &window, sieve, copy);
        is_good = GPU_CALL(gpu, cuEventRecord, sent[turn], NULL);
    }
    engine->read(engine, &engine->count, sieve.found, sizeof engine->count);
    gpu_free(gpu, copy);
    if (bytes)
        gpu->cu.cuMemFreeHost(bytes);
}

static void for_each_tile(Gpu *gpu, int kernel, ScanSort sort) {
    for (sort.first_tile = 0; sort.first_tile < sort.tiles; sort.first_tile = sort.end_tile) {
        sort.end_tile = MIN(sort.first_tile + TILES_AT_ONCE, sort.tiles);
        gpu_launch(gpu, kernel, (sort.end_tile - sort.first_tile) * LANES, (void *[]){&sort});
    }
}

/* From the lowest digit of the locations to the highest of the values, but for bits that all share.
 */
static void sort_map(Gpu *gpu) {
    Engine *engine = &gpu->engine;
    ScanSort sort = {engine->pairs, 0, engine->count,
                     .tiles = (engine->count + SCAN_TILE - 1) / SCAN_TILE};
    uint64_t counters = sort.tiles * SCAN_DIGITS,
             other = gpu_allocate(gpu, sort.count * sizeof(ScanPair)), varying[2];
    sort.places =
        engine->allocate(engine, counters * sizeof(uint64_t) + engine_sum_scratch(counters));
    for_each_tile(gpu, GPU_VARY, sort);
    engine->read(engine, varying, sort.places, sizeof varying);
    for (int by_location = 1; by_location >= 0; by_location--) {
        for (uint64_t bits = varying[by_location]; bits;
             bits &= ~((uint64_t)(SCAN_DIGITS - 1) << sort.shift)) {
            sort.by_location = (uint32_t)by_location;
            sort.shift = (uint32_t)__builtin_ctzll(bits);
            for_each_tile(gpu, GPU_SORT, sort);
            engine_sum(engine, sort.places, counters, sort.places + counters * sizeof(uint64_t));
            sort.to = other;
            for_each_tile(gpu, GPU_SORT, sort);
            other = sort.from;
            sort.from = engine->pairs = sort.to;
            sort.to = 0;
        }
    }
    gpu_free(gpu, other);
    gpu_free(gpu, sort.places);
}

void gpu_build(Engine *engine, const Snapshot *snapshot, unsigned alignment) {
    Gpu *gpu = (Gpu *)engine;
    Pieces pieces = {0};
    size_t unused = 0, total, ranges = snapshot->ranges.count;
    if (!ranges || !pieces_list(snapshot, &pieces)) {
        engine_fail(engine, ranges ? "out of memory" : "the snapshot has no memory");
        vec_free(&pieces);
        return;
    }
    ScanSieve sieve = {.lowest = snapshot->ranges.items->start,
                       .highest = snapshot->ranges.items[ranges - 1].end,
                       .range_count = (uint32_t)ranges,
                       .alignment = alignment};
    VEC_EACH (piece, &pieces)
        sieve.room += piece->size / (piece->extent ? alignment : sizeof(ScanPair));
    (void)GPU_CALL(gpu, cuMemGetInfo_v2, &unused, &total);
    sieve.room = MIN(MIN(sieve.room, unused / 20 * 9 / sizeof(ScanPair)), ENGINE_MOST_POINTERS);
    sieve.out = engine->pairs = gpu_allocate(gpu, sieve.room * sizeof(ScanPair));
    sieve.found = engine->allocate(engine, (ranges + 1) * sizeof(ScanRange));
    sieve.ranges = sieve.found + sizeof(ScanRange);
    engine->write(engine, sieve.ranges, snapshot->ranges.items, ranges * sizeof(ScanRange));
    sift_all(gpu, snapshot, &pieces, sieve);
    vec_free(&pieces);
    if (engine->count > sieve.room)
        engine_fail(engine, "the pointers do not fit in the GPU's memory");
    if (engine->count && !engine->has_failed)
        sort_map(gpu);
}
