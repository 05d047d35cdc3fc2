/* What builds a map and takes a search's steps: the host's threads, or a GPU. Each has its own
 * memory. One thread uses an engine. After a failure it has a cause, and does nothing more. */
#ifndef GPUVET_SCAN_ENGINE_H
#define GPUVET_SCAN_ENGINE_H

#include "record/snapshot.h"

#include <signal.h>

/* What a long job may use, and how it is told to stop. */
typedef struct {
    uint64_t limit, used; /* bytes of the host's memory */
    volatile sig_atomic_t is_interrupted;
    void (*progress)(const char *doing, double part); /* may be NULL */
} Budget;

/* False, with an error that says what is needed, if that would go beyond the limit. */
bool budget_take(Budget *budget, uint64_t size, const char *purpose, Error *error);

/* Three quarters of what the machine, or the control group, has free. */
uint64_t budget_usual_limit(void);

typedef struct Engine Engine;
struct Engine {
    char name[96];
    Budget *budget;
    uint64_t pairs, count; /* the map */
    uint64_t slice;        /* items for one step */
    double longest_launch; /* in seconds; 0 on the host */
    bool has_failed;
    Error cause;

    void (*build)(Engine *engine, const Snapshot *snapshot, unsigned alignment);
    /* Zeroed, and freed with the engine. */
    uint64_t (*allocate)(Engine *engine, uint64_t size);
    void (*write)(Engine *engine, uint64_t to, const void *from, size_t size);
    void (*read)(Engine *engine, void *to, uint64_t from, size_t size);
    /* `first` is a multiple of 64. */
    void (*step)(Engine *engine, const ScanStep *step, uint64_t first, uint64_t end);
    void (*close)(Engine *engine);
};

/* Each gives NULL, with an error, if it cannot be had. */
Engine *engine_on_host(Budget *budget, Error *error);
Engine *engine_on_gpu(Budget *budget, Error *error);

#define engine_fail(engine, ...)                                                                   \
    ((engine)->has_failed ? (void)0 : error_describe(&(engine)->cause, __VA_ARGS__),               \
     (void)((engine)->has_failed = true))
#define ENGINE_MOST_POINTERS (SCAN_LOOPED - 1)
#define ENGINE_CANNOT_READ "the file cannot be read, or has changed"

/* Takes a step for items from 0, in slices. */
void engine_run(Engine *engine, const ScanStep *step, uint64_t count);
/* Replaces each word by the sum of those before it. `scratch` has engine_sum_scratch bytes. */
void engine_sum(Engine *engine, uint64_t words, uint64_t count, uint64_t scratch);
uint64_t engine_sum_scratch(uint64_t count);

/* A part of a snapshot's memory or of its pairs, that is read at once. */
enum { PIECE_BYTES = 256 << 10, PIECE_ROOM = PIECE_BYTES + sizeof(ScanPair) };
typedef struct {
    const Extent *extent; /* NULL for pairs */
    uint64_t start, size; /* bytes, within that */
} Piece;
typedef VEC(Piece) Pieces;

bool pieces_list(const Snapshot *snapshot, Pieces *out);
/* Memory is followed by its next word, for a pointer that is not aligned. Thread-safe. */
bool pieces_read(const Snapshot *snapshot, const Piece *piece, void *out);

/* map.c. A map on the host. `by_location` swaps the fields, so that it leads forwards. */
typedef struct {
    ScanPair *pairs;
    uint64_t count;
} HostMap;

bool map_build(const Snapshot *snapshot, unsigned alignment, bool by_location, Budget *budget,
               HostMap *out, Error *error);
void map_release(HostMap *map);
/* The first with at least this value. */
uint64_t map_lower(const HostMap *map, uint64_t value);
void *map_allocate(uint64_t size);

/* sort.c. `room` pairs of scratch make it faster. */
void sort_pairs(ScanPair *pairs, size_t count, ScanPair *scratch, size_t room);

#endif
