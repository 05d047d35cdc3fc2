/* Finds the pointer paths to a target, the shortest first, in an order that no engine changes.
 *
 * It first marks, level by level, the pointers from which the target can be reached; then, among
 * those, the ones that a root reaches in so many steps. The paths are then grown backwards through
 * a queue for each level, and only by pointers that a root reaches in the steps that are left. So
 * all of its state is in the engine's memory and a Place, and it can stop after any slice of work.
 */
#ifndef GPUVET_SCAN_SEARCH_H
#define GPUVET_SCAN_SEARCH_H

#include "scan/engine.h"

enum { SEARCH_DEEPEST = 255, SEARCH_MOST_LAST = 8 };

typedef struct {
    ScanRange block; /* a pointer into this leads to its start; or, if it is empty, one below it */
    uint64_t depth, max_offset, offsets_per_node, alignment;
    uint64_t allows_loops, any_root, no_stacks, with_driver;
    uint64_t last_count, last_offsets[SEARCH_MOST_LAST];
    uint64_t max_paths;
} Query;

/* Each path has its pairs from the root on. */
typedef struct {
    VEC(ScanPair) pairs;
    VEC(uint8_t) lengths;
} Paths;

typedef enum { SEARCH_GOING, SEARCH_DONE, SEARCH_AT_CAP, SEARCH_AT_LIMIT } SearchEnd;

typedef struct {
    uint64_t phase, level, cursor, length, dropped, end;
    struct {
        uint64_t size, children, taken;
    } queues[SEARCH_DEEPEST + 1];
} SearchPlace;

typedef bool PathFilter(void *data, const ScanPair *pairs, size_t length);

/* The caller sets the first fields of a zeroed one. */
typedef struct {
    Engine *engine;
    Query query;
    PathFilter *keeps; /* may be NULL */
    void *data;

    SearchPlace place;
    Paths paths;
    ScanStep base;
    uint64_t memory, size; /* what must be saved to go on later */
    uint64_t words, marked, reached, ranks, spans, sums, lasts, scratch, out;
    ScanPair *taken;
} Search;

/* The engine has the map. A failure shows in the engine. */
void search_start(Search *search, const Snapshot *snapshot);
/* Does a slice of work. False once the search has ended, or the engine has failed. */
bool search_advance(Search *search);
/* Goes on from a place and an engine's memory that came from a file. False if they would lead a
 * step out of bounds. */
bool search_restore(Search *search, const SearchPlace *place);
void search_free(Search *search);

/* saved.c. Writes the engine's map with the snapshot's lists; and the search, if it is not NULL,
 * with some text of the caller's. */
bool search_save(const char *path, const Snapshot *snapshot, Engine *engine, unsigned alignment,
                 const Search *search, Span text, Error *error);
/* For a snapshot with a search: the first gives what is needed to start it, and the second its
 * state. */
bool search_load_query(const Snapshot *snapshot, Query *query, Text *text, Error *error);
bool search_load_state(const Snapshot *snapshot, Search *search, Error *error);

#endif
