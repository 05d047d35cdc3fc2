/* What both engines do in the same way. */
#include "scan/engine.h"

#include "base/file.h"

#include <inttypes.h>

/* The number after `key` in a file; or none. */
static uint64_t number_in(const char *path, const char *key, uint64_t unit) {
    Text text = {0};
    const char *at = file_read(path, &text, NULL) && text.data ? strstr(text.data, key) : NULL;
    uint64_t number = at ? strtoull(at + strlen(key), NULL, 10) * unit : 0;
    text_free(&text);
    return number ? number : UINT64_MAX;
}

uint64_t budget_usual_limit(void) {
    uint64_t machine = number_in("/proc/meminfo", "MemAvailable:", 1024),
             group = number_in("/sys/fs/cgroup/memory.max", "", 1);
    return MIN(machine, group) / 4 * 3;
}

bool budget_take(Budget *budget, uint64_t size, const char *purpose, Error *error) {
    if (size > budget->limit - MIN(budget->used, budget->limit))
        return error_set(error,
                         "with %s the scan needs %" PRIu64 " MiB, and the limit is %" PRIu64
                         " MiB; raise --memory-limit",
                         purpose, ((budget->used + size) >> 20) + 1, budget->limit >> 20);
    budget->used += size;
    return true;
}

void engine_run(Engine *engine, const ScanStep *step, uint64_t count) {
    for (uint64_t first = 0; first < count; first += engine->slice)
        engine->step(engine, step, first, MIN(first + engine->slice, count));
}

static uint64_t segments_of(uint64_t count) {
    return (count + SCAN_SEGMENT - 1) / SCAN_SEGMENT;
}

uint64_t engine_sum_scratch(uint64_t count) {
    return (2 * segments_of(count) + SCAN_SEGMENT) * sizeof(uint64_t);
}

/* The topmost sum is that of no words, which a step of its own provides. */
void engine_sum(Engine *engine, uint64_t words, uint64_t count, uint64_t scratch) {
    uint64_t segments = segments_of(count);
    ScanStep step = {
        .operation = SCAN_SUM, .out = words, .more = scratch, .size = segments > 1 ? count : 0};
    engine_run(engine, &step, segments);
    if (segments > 1)
        engine_sum(engine, scratch, segments, scratch + segments * sizeof(uint64_t));
    step.operation = SCAN_SPREAD;
    step.size = count;
    engine_run(engine, &step, segments);
}

static bool add_pieces(const Extent *extent, uint64_t size, Pieces *out) {
    for (uint64_t start = 0; start < size; start += PIECE_BYTES)
        if (!vec_push(out, (Piece){extent, start, MIN(size - start, PIECE_BYTES)}))
            return false;
    return true;
}

bool pieces_list(const Snapshot *snapshot, Pieces *out) {
    VEC_EACH (extent, &snapshot->extents)
        if (!add_pieces(extent, extent->size, out))
            return false;
    return add_pieces(NULL, snapshot_pair_count(snapshot) * sizeof(ScanPair), out);
}

bool pieces_read(const Snapshot *snapshot, const Piece *piece, void *out) {
    const Extent *extent = piece->extent;
    if (!extent)
        return snapshot_read_pairs(snapshot, out, piece->start / sizeof(ScanPair),
                                   piece->size / sizeof(ScanPair));
    bool is_last = piece->start + piece->size == extent->size;
    return snapshot_read_file(snapshot, out, piece->size + (is_last ? 0 : sizeof(uint64_t)),
                              extent->offset + piece->start) &&
           (!is_last || snapshot_read(snapshot, (char *)out + piece->size, sizeof(uint64_t),
                                      extent->address + extent->size));
}
