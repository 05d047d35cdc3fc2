/* Builds a map on the host. It reads the memory twice, first to count the pointers into each
 * *bucket* of addresses and then to put them there, so that it needs no second copy to sort them.
 */
#include "scan/engine.h"
#include "scan/workers.h"

#include <stdatomic.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { BUCKETS = 1024, LANES_PER_WORKER = 2, MOST_SCRATCH = 1 << 18, GROUP = 64 };

typedef struct {
    uint32_t first, last, shift;
} Buckets;

/* A *lane* is a run of pieces, with a count and then a place for each bucket. */
typedef struct {
    const Snapshot *snapshot;
    unsigned alignment;
    bool by_location, has_vectors;
    Budget *budget;
    Pieces pieces;
    Buckets *buckets; /* of each range */
    size_t bucket_count, lanes, scratch_room;
    uint64_t *places, *ends;
    char *rooms; /* one for each worker */
    HostMap map;
    atomic_bool has_failed;
    atomic_size_t done;
} Builder;

void *map_allocate(uint64_t size) {
    void *memory =
        mmap(NULL, MAX(size, 1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void map_release(HostMap *map) {
    if (map->pairs)
        munmap(map->pairs, MAX(map->count * sizeof(ScanPair), 1));
    *map = (HostMap){0};
}

uint64_t map_lower(const HostMap *map, uint64_t value) {
    uint64_t low = 0, count = map->count;
    for (; count > 1; count -= count / 2)
        low += map->pairs[low + count / 2].value < value ? count / 2 : 0;
    return low + (count && map->pairs[low].value < value);
}

/* A range gets buckets for its share of the memory that is in use. */
static bool plan_buckets(Builder *builder) {
    const Snapshot *snapshot = builder->snapshot;
    const ScanRange *ranges = snapshot->ranges.items;
    uint32_t count = (uint32_t)snapshot->ranges.count;
    double *weights = calloc(count, sizeof *weights), total = 1;
    builder->buckets = calloc(count, sizeof *builder->buckets);
    for (size_t i = 0; weights && i < builder->pieces.count; i++) {
        const Piece *piece = &builder->pieces.items[i];
        weights[scan_floor(ranges, count,
                           piece->extent ? piece->extent->address + piece->start : 0)] +=
            piece->extent ? (double)piece->size : 0;
        total += piece->extent ? (double)piece->size : 0;
    }
    for (uint32_t i = 0; weights && builder->buckets && i < count; i++) {
        Buckets *own = &builder->buckets[i];
        uint64_t span = ranges[i].end - ranges[i].start - 1;
        while (own->shift < 63 && (double)(span >> own->shift) > 2 * BUCKETS * weights[i] / total)
            own->shift++;
        own->first = (uint32_t)builder->bucket_count;
        own->last = own->first + (uint32_t)(span >> own->shift);
        builder->bucket_count = own->last + 1;
    }
    bool is_good = weights && builder->buckets;
    free(weights);
    return is_good;
}

static inline void take(Builder *builder, uint64_t *places, const uint64_t *ends, uint32_t *range,
                        ScanPair pair) {
    const ScanRange *ranges = builder->snapshot->ranges.items;
    uint32_t count = (uint32_t)builder->snapshot->ranges.count;
    if (!scan_holds(&ranges[*range], 1, pair.value)) {
        uint32_t other = scan_floor(ranges, count, pair.value);
        if (!scan_holds(&ranges[other], 1, pair.value))
            return;
        *range = other;
    }
    uint32_t own = builder->by_location ? scan_floor(ranges, count, pair.location) : *range;
    pair = builder->by_location ? (ScanPair){pair.location, pair.value} : pair;
    const Buckets *buckets = &builder->buckets[own];
    uint64_t bucket =
        buckets->first + MIN((pair.value - MIN(pair.value, ranges[own].start)) >> buckets->shift,
                             buckets->last - buckets->first);
    if (builder->map.pairs && places[bucket] < ends[bucket])
        builder->map.pairs[places[bucket]] = pair;
    places[bucket]++;
}

#ifdef __x86_64__
/* Addresses are below 2^63, so signed comparisons will do. */
__attribute__((target("avx2"))) static uint64_t group_by_vectors(const char *bytes, ScanRange all) {
    __m256i lowest = _mm256_set1_epi64x((int64_t)all.start - 1),
            highest = _mm256_set1_epi64x((int64_t)all.end);
    uint64_t found = 0;
    for (unsigned i = 0; i < GROUP; i += 4) {
        __m256i words = _mm256_loadu_si256((const __m256i *)(bytes + i * sizeof(uint64_t)));
        __m256i within =
            _mm256_and_si256(_mm256_cmpgt_epi64(words, lowest), _mm256_cmpgt_epi64(highest, words));
        found |= (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(within)) << i;
    }
    return found;
}
#endif

static inline uint64_t word_at(const char *bytes, size_t index) {
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

/* A bit for each word that lies between the lowest address and the highest. */
static uint64_t candidates(const Builder *builder, const char *bytes, size_t count, ScanRange all) {
#ifdef __x86_64__
    if (builder->has_vectors && count == GROUP)
        return group_by_vectors(bytes, all);
#endif
    (void)builder;
    uint64_t found = 0;
    for (size_t i = 0; i < count; i++)
        found |= (uint64_t)(word_at(bytes, i) - all.start < all.end - all.start) << i;
    return found;
}

static void sift_piece(Builder *builder, const Piece *piece, const char *bytes, size_t lane) {
    const Snapshot *snapshot = builder->snapshot;
    ScanRange all = {snapshot->ranges.items->start,
                     MIN(snapshot->ranges.items[snapshot->ranges.count - 1].end, SNAPSHOT_NOWHERE)};
    uint64_t *places = builder->places + lane * builder->bucket_count,
             *ends = builder->ends + lane * builder->bucket_count;
    uint32_t range = 0;
    for (size_t i = 0; !piece->extent && i < piece->size / sizeof(ScanPair); i++)
        take(builder, places, ends, &range, ((const ScanPair *)bytes)[i]);
    for (size_t shift = 0; piece->extent && shift < sizeof(uint64_t); shift += builder->alignment) {
        for (size_t at = 0; at < piece->size; at += GROUP * sizeof(uint64_t)) {
            const char *group = bytes + at + shift;
            uint64_t address = piece->extent->address + piece->start + at + shift;
            for (uint64_t found =
                     candidates(builder, group, MIN((piece->size - at) / sizeof found, GROUP), all);
                 found; found &= found - 1) {
                size_t i = (size_t)__builtin_ctzll(found);
                take(builder, places, ends, &range,
                     (ScanPair){word_at(group, i), address + i * sizeof found});
            }
        }
    }
}

static size_t room_size(const Builder *builder) {
    return MAX(PIECE_ROOM, builder->scratch_room * sizeof(ScanPair));
}

static bool goes_on(Builder *builder, unsigned worker) {
    size_t done = builder->done++;
    if (!worker && builder->budget->progress)
        builder->budget->progress("finding the pointers",
                                  (double)done /
                                      (double)(2 * builder->pieces.count + builder->bucket_count));
    return !builder->has_failed && !builder->budget->is_interrupted;
}

static void sift_lane(void *data, size_t lane, unsigned worker) {
    Builder *builder = data;
    char *bytes = builder->rooms + worker * MOST_SCRATCH * sizeof(ScanPair);
    size_t count = builder->pieces.count;
    for (size_t i = count * lane / builder->lanes;
         i < count * (lane + 1) / builder->lanes && goes_on(builder, worker); i++) {
        if (pieces_read(builder->snapshot, &builder->pieces.items[i], bytes))
            sift_piece(builder, &builder->pieces.items[i], bytes, lane);
        else
            builder->has_failed = true;
    }
}

static void sort_bucket(void *data, size_t bucket, unsigned worker) {
    Builder *builder = data;
    const uint64_t *ends = builder->ends + (builder->lanes - 1) * builder->bucket_count;
    uint64_t start = bucket ? ends[bucket - 1] : 0;
    if (goes_on(builder, worker))
        sort_pairs(builder->map.pairs + start, ends[bucket] - start,
                   (ScanPair *)builder->rooms + worker * MOST_SCRATCH, builder->scratch_room);
}

/* Turns the counts into places. */
static void lay_out(Builder *builder) {
    uint64_t largest = 0, *count = &builder->map.count;
    for (size_t bucket = 0; bucket < builder->bucket_count; bucket++) {
        uint64_t start = *count;
        for (size_t at = bucket; at < builder->lanes * builder->bucket_count;
             at += builder->bucket_count) {
            builder->ends[at] = *count + builder->places[at];
            builder->places[at] = *count;
            *count = builder->ends[at];
        }
        largest = MAX(largest, *count - start);
    }
    builder->scratch_room = MIN(MIN(largest, MOST_SCRATCH), *count / 8 / workers_count());
}

static bool fill(Builder *builder, Error *error) {
    HostMap *map = &builder->map;
    workers_run(builder->lanes, sift_lane, builder);
    lay_out(builder);
    if (map->count > ENGINE_MOST_POINTERS)
        return error_set(error, "there are more than %u pointers", ENGINE_MOST_POINTERS);
    if (!budget_take(builder->budget,
                     map->count * sizeof(ScanPair) + workers_count() * room_size(builder),
                     "the map of its pointers", error))
        return false;
    if (!(map->pairs = map_allocate(map->count * sizeof(ScanPair))))
        return error_set(error, "out of memory");
    madvise(map->pairs, map->count * sizeof(ScanPair), MADV_HUGEPAGE);
    workers_run(builder->lanes, sift_lane, builder);
    builder->has_failed |= memcmp(builder->places, builder->ends,
                                  builder->lanes * builder->bucket_count * sizeof(uint64_t)) != 0;
    workers_run(builder->bucket_count, sort_bucket, builder);
    builder->budget->used -= workers_count() * room_size(builder);
    if (builder->budget->is_interrupted)
        return error_set(error, "interrupted before the search began");
    return !builder->has_failed || error_set(error, ENGINE_CANNOT_READ);
}

/* A saved map is in order, unless it is damaged. */
static bool load(const Snapshot *snapshot, Budget *budget, HostMap *out, Error *error) {
    out->count = snapshot_pair_count(snapshot);
    if (!budget_take(budget, out->count * sizeof(ScanPair), "the map of its pointers", error))
        return false;
    if (out->count > ENGINE_MOST_POINTERS ||
        !(out->pairs = map_allocate(out->count * sizeof(ScanPair))))
        return error_set(error, "out of memory");
    madvise(out->pairs, out->count * sizeof(ScanPair), MADV_HUGEPAGE);
    bool is_good = snapshot_read_pairs(snapshot, out->pairs, 0, out->count);
    for (uint64_t i = 1; is_good && i < out->count; i++)
        is_good = out->pairs[i - 1].value <= out->pairs[i].value;
    return is_good || error_set(error, "the saved map is damaged");
}

bool map_build(const Snapshot *snapshot, unsigned alignment, bool by_location, Budget *budget,
               HostMap *out, Error *error) {
    *out = (HostMap){0};
    if (!snapshot->ranges.count)
        return error_set(error, "the snapshot has no memory");
    if (snapshot->facts.alignment && !by_location)
        return load(snapshot, budget, out, error);
    Builder builder = {snapshot, alignment, by_location, .budget = budget,
                       .lanes = (size_t)workers_count() * LANES_PER_WORKER};
#ifdef __x86_64__
    builder.has_vectors = __builtin_cpu_supports("avx2");
#endif
    uint64_t rooms = (uint64_t)workers_count() * MOST_SCRATCH * sizeof(ScanPair);
    bool is_good =
        pieces_list(snapshot, &builder.pieces) && plan_buckets(&builder) &&
        (builder.places = calloc(2 * builder.lanes * builder.bucket_count + 1, sizeof(uint64_t))) &&
        (builder.rooms = map_allocate(rooms));
    builder.ends = is_good ? builder.places + builder.lanes * builder.bucket_count : NULL;
    is_good = is_good ? fill(&builder, error) : error_set(error, "out of memory");
    *out = builder.map;
    if (builder.rooms)
        munmap(builder.rooms, rooms);
    free(builder.places);
    free(builder.buckets);
    vec_free(&builder.pieces);
    return is_good;
}
