/* Saves a map, and a search that is to go on later. */
#include "scan/search.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A search can be resumed only by a gpuvet that searches in the same way. */
enum { METHOD = 1, BLOCK = 1 << 20, LONGEST_TEXT = 1 << 20, MOST_PER_NODE = 64 };

/* Then come the text, the paths' lengths and pairs, the engine's memory, and a hash of all that. */
typedef struct {
    uint64_t method, text_size, path_count, pair_count, pointers, hash;
    Query query;
    SearchPlace place;
} Head;

static uint64_t hash_head(Head head) {
    head.hash = 0;
    return XXH3_64bits(&head, sizeof head);
}

static void append(SnapshotWriter *writer, uint64_t *hash, const void *data, size_t size) {
    *hash = XXH3_64bits_withSeed(size ? data : "", size, *hash);
    snapshot_append(writer, data, size);
}

static void append_memory(SnapshotWriter *writer, uint64_t *hash, Engine *engine, uint64_t start,
                          uint64_t size) {
    char *block = malloc(BLOCK);
    if (!block)
        engine_fail(engine, "out of memory");
    for (uint64_t at = 0; block && at < size; at += BLOCK) {
        engine->read(engine, block, start + at, MIN(size - at, BLOCK));
        append(writer, hash, block, MIN(size - at, BLOCK));
    }
    free(block);
}

static void append_search(SnapshotWriter *writer, const Search *search, Span text) {
    const Paths *paths = &search->paths;
    Head head = {
        METHOD, text.size,     paths->lengths.count, paths->pairs.count, search->engine->count,
        0,      search->query, search->place};
    uint64_t hash = head.hash = hash_head(head);
    snapshot_append(writer, &head, sizeof head);
    append(writer, &hash, text.data, text.size);
    append(writer, &hash, paths->lengths.items, paths->lengths.count);
    append(writer, &hash, paths->pairs.items, paths->pairs.count * sizeof(ScanPair));
    append_memory(writer, &hash, search->engine, search->memory, search->size);
    snapshot_append(writer, &hash, sizeof hash);
}

bool search_save(const char *path, const Snapshot *snapshot, Engine *engine, unsigned alignment,
                 const Search *search, Span text, Error *error) {
    SnapshotWriter writer;
    if (!snapshot_create(&writer, path, error))
        return false;
    Snapshot map = *snapshot;
    map.extents.count = map.pairs.count = 0;
    map.facts.alignment = alignment;
    map.filed_pairs = (Section){writer.end, engine->count * sizeof(ScanPair)};
    append_memory(&writer, &(uint64_t){0}, engine, engine->pairs, map.filed_pairs.size);
    map.search.offset = writer.end;
    if (search)
        append_search(&writer, search, text);
    map.search.size = writer.end - map.search.offset;
    if (!engine->has_failed)
        return snapshot_finish(&writer, &map, error);
    snapshot_abandon(&writer);
    return error_set(error, "%s", engine->cause.text);
}

typedef struct {
    const Snapshot *snapshot;
    uint64_t at, hash;
} Loader;

static bool take(Loader *loader, void *to, size_t size) {
    bool is_read = snapshot_read_file(loader->snapshot, to, size, loader->at);
    loader->hash = is_read ? XXH3_64bits_withSeed(size ? to : "", size, loader->hash) : 0;
    loader->at += size;
    return is_read;
}

#define DAMAGED                                                                                    \
    "the saved search is damaged, or is another version's; give --target to search its map anew"

/* Anyone can make the hashes hold, so they only show accidents. */
static bool is_sound(const Head *head, uint64_t size) {
    const Query *query = &head->query;
    return head->text_size <= LONGEST_TEXT && head->path_count <= size &&
           head->pair_count <= size / sizeof(ScanPair) && query->depth - 1 < SEARCH_DEEPEST &&
           query->last_count <= MIN(query->depth, SEARCH_MOST_LAST) &&
           query->offsets_per_node <= MOST_PER_NODE && snapshot_is_alignment(query->alignment);
}

static bool paths_add_up(const Paths *paths) {
    uint64_t pairs = 0;
    VEC_EACH (length, &paths->lengths) {
        if (!*length)
            return false;
        pairs += *length;
    }
    return pairs == paths->pairs.count;
}

static bool take_head(const Snapshot *snapshot, Loader *loader, Head *head, Text *text) {
    *loader = (Loader){snapshot, snapshot->search.offset, 0};
    if (!take(loader, head, sizeof *head) || head->method != METHOD ||
        head->hash != hash_head(*head) || !is_sound(head, snapshot->search.size) ||
        !text_reserve(text, head->text_size))
        return false;
    loader->hash = head->hash;
    text->data[text->size = head->text_size] = '\0';
    return take(loader, text->data, text->size);
}

bool search_load_query(const Snapshot *snapshot, Query *query, Text *text, Error *error) {
    Loader loader;
    Head head;
    if (!take_head(snapshot, &loader, &head, text))
        return error_set(error, DAMAGED);
    *query = head.query;
    return true;
}

bool search_load_state(const Snapshot *snapshot, Search *search, Error *error) {
    Loader loader;
    Head head;
    Text text = {0};
    Paths *paths = &search->paths;
    bool is_good =
        take_head(snapshot, &loader, &head, &text) && head.pointers == search->engine->count;
    if (is_good && !budget_take(search->engine->budget,
                                2 * (head.pair_count * sizeof(ScanPair) + head.path_count),
                                "the paths so far", error)) {
        text_free(&text);
        return false;
    }
    is_good = is_good && vec_reserve(&paths->lengths, head.path_count) &&
              vec_reserve(&paths->pairs, head.pair_count) &&
              take(&loader, paths->lengths.items, paths->lengths.count = head.path_count) &&
              take(&loader, paths->pairs.items,
                   (paths->pairs.count = head.pair_count) * sizeof(ScanPair)) &&
              text_reserve(&text, BLOCK);
    for (uint64_t at = 0; is_good && at < search->size; at += BLOCK) {
        is_good = take(&loader, text.data, MIN(search->size - at, BLOCK));
        search->engine->write(search->engine, search->memory + at, text.data,
                              MIN(search->size - at, BLOCK));
    }
    text_free(&text);
    uint64_t hash = loader.hash, stored;
    if (!is_good || !take(&loader, &stored, sizeof stored) || stored != hash ||
        !paths_add_up(paths) || !search_restore(search, &head.place))
        return error_set(error, DAMAGED);
    return true;
}
