/* Fuzzes the readers of snapshots, maps and core files, the searches in them and their reports. The
 * input is such a file, and its last bytes are also taken as Choices. */
#include "fuzz.h"
#include "report/scan.h"
#include "scan/layout.h"
#include "scan/rescan.h"
#include "scan/workers.h"

enum { MEMORY_LIMIT = 64 << 20, MOST_PATHS = 40, MOST_SLICES = 60 };
enum { ANY_ROOT = 1, LOOPS = 2, UNALIGNED = 4, NEAREST = 8, EXACT = 16, RESCANS = 32, SAVES = 64 };

typedef struct {
    uint8_t flags, depth, max_offset, target;
    uint8_t slices; /* before it is saved */
    uint8_t part;   /* of the search that is damaged before that, so that its hashes hold */
    uint16_t place;
    uint64_t value;
} Choices;

static Query query_for(const Snapshot *snapshot, const Choices *choices) {
    return (Query){.block = snapshot->facts.subject,
                   .depth = 1U + choices->depth % 4,
                   .max_offset = choices->max_offset,
                   .offsets_per_node = choices->flags & NEAREST ? 2 : 0,
                   .alignment = snapshot->facts.alignment    ? snapshot->facts.alignment
                                : choices->flags & UNALIGNED ? 4
                                                             : 8,
                   .allows_loops = !!(choices->flags & LOOPS),
                   .any_root = choices->flags & ANY_ROOT,
                   .last_count = !!(choices->flags & EXACT),
                   .max_paths = MOST_PATHS};
}

static bool start(Search *search, const Snapshot *snapshot, Budget *budget) {
    Engine *engine = search->engine = engine_on_host(budget, NULL);
    engine->build(engine, snapshot, (unsigned)search->query.alignment);
    if (!engine->has_failed)
        search_start(search, snapshot);
    return !engine->has_failed;
}

static void advance(Search *search, unsigned slices) {
    while (slices && search_advance(search))
        slices--;
}

static void end(Search *search) {
    search_free(search);
    if (search->engine)
        search->engine->close(search->engine);
}

static void report(const Search *search, const Snapshot *snapshot) {
    ScanReport it = {search, .namer.snapshot = snapshot, .state = "state"};
    TraceWriter writer = {.flush = fuzz_discard};
    scan_text(&it, &writer);
    scan_json(&it, &writer);
    scan_list_text(snapshot, &writer.out);
    scan_list_json(snapshot, &writer.out);
    writer_free(&writer);
    paths_free(&it.namer);
}

static void rescan(const Search *search, const Snapshot *snapshot, const char *path) {
    Rescan again = {.target = search->query.block.start};
    REQUIRE(layout_open(path, &again.snapshot, NULL));
    const ScanPair *pairs = search->paths.pairs.items;
    if (rescan_prepare(&again, snapshot, (unsigned)search->query.alignment, search->engine->budget,
                       NULL)) {
        VEC_EACH (length, &search->paths.lengths) {
            rescan_holds(&again, snapshot, again.target, pairs, *length);
            pairs += *length;
        }
    }
    rescan_free(&again);
}

static void damage(Search *search, const Choices *choices) {
    const struct {
        void *start;
        size_t size;
    } parts[] = {
        {&search->query, sizeof search->query},
        {&search->place, offsetof(SearchPlace, queues[5])},
        {search->paths.lengths.items, search->paths.lengths.count},
        {(void *)search->marked, search->sums - search->marked},
        {(void *)search->sums, 64},
        {(void *)search->lasts, 64},
        {scan_queue(&search->base, choices->part / 8 % 2), 64},
    };
    size_t part = choices->part % 8, size = part < COUNT_OF(parts) ? parts[part].size : 0;
    size_t at = size ? choices->place * sizeof(uint64_t) % size : 0;
    if (size)
        memcpy((char *)parts[part].start + at, &choices->value, MIN(size - at, sizeof(uint64_t)));
}

static void resume(const char *path) {
    Snapshot snapshot;
    Budget budget = {.limit = MEMORY_LIMIT};
    Search search = {0};
    Text text = {0};
    if (layout_open(path, &snapshot, NULL) &&
        search_load_query(&snapshot, &search.query, &text, NULL) &&
        start(&search, &snapshot, &budget) && search_load_state(&snapshot, &search, NULL)) {
        search.query.max_paths = search.paths.lengths.count + MOST_PATHS;
        advance(&search, MOST_SLICES);
        report(&search, &snapshot);
    }
    end(&search);
    text_free(&text);
    snapshot_free(&snapshot);
}

static void scan(const Snapshot *snapshot, const char *path, const Choices *choices) {
    Budget budget = {.limit = MEMORY_LIMIT};
    Search search = {.query = query_for(snapshot, choices)};
    unsigned alignment = (unsigned)search.query.alignment;
    if (start(&search, snapshot, &budget)) {
        advance(&search, choices->flags & SAVES ? choices->slices % MOST_SLICES : MOST_SLICES);
        report(&search, snapshot);
        if (choices->flags & RESCANS)
            rescan(&search, snapshot, path);
        if (choices->flags & SAVES) {
            damage(&search, choices);
            const char *saved = fuzz_path("saved");
            REQUIRE(
                search_save(saved, snapshot, search.engine, alignment, &search, (Span){0}, NULL));
            resume(saved);
        }
    }
    end(&search);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Choices choices;
    if (size < sizeof choices)
        return 0;
    memcpy(&choices, data + size - sizeof choices, sizeof choices);
    workers_choose(1);
    const char *path = fuzz_write("snapshot", (Span){(const char *)data, size});
    Snapshot snapshot;
    Error error = {0};
    bool is_open = layout_open(path, &snapshot, &error);
    REQUIRE(is_open || error.text[0]);
    ScanRange *target = &snapshot.facts.subject;
    if (is_open && !target->end && snapshot.ranges.count)
        target->start = snapshot.ranges.items[choices.target % snapshot.ranges.count].start;
    if (is_open && snapshot.search.size)
        resume(path);
    if (is_open)
        scan(&snapshot, path, &choices);
    snapshot_free(&snapshot);
    return 0;
}

/* A quarter of the changes are to the choices. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    if (size < sizeof(Choices) || fuzz_below(&seed, 4))
        return LLVMFuzzerMutate(data, size, room);
    LLVMFuzzerMutate(data + size - sizeof(Choices), sizeof(Choices), sizeof(Choices));
    return size;
}
