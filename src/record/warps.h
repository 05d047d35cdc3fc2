/* The file of a full memory trace, beside its process's stream. It has blocks, each of which
 * continues one *stage*: a row of the records of warp_words.h, where each warp's keep their order.
 */
#ifndef GPUVET_RECORD_WARPS_H
#define GPUVET_RECORD_WARPS_H

#include "base/error.h"
#include "base/text.h"
#include "record/warp_words.h"

enum { WARPS_MOST_PARTS = 64 };

/* One thread at a time appends. Holds no descriptor between calls. False, with errno set, if the
 * block is not in the file; it leaves some room on the disk for the stream. */
bool warps_append(uint32_t stage, const Span *parts, size_t count);
void warps_forked(void);

typedef struct {
    uint64_t serial;
    uint32_t place; /* of its site */
    uint32_t mask;
    uint64_t addresses[WARP_LANES]; /* 0 for an idle lane */
} WarpRecord;

/* Writes at most WARP_LARGEST bytes, and returns how many. */
size_t warps_encode(const WarpRecord *record, void *out);

/* Reads an untrusted file, with a small buffer for each stage. Not thread-safe. */
typedef struct WarpReader WarpReader;

/* Whether the file has so many bytes of records, without reading those. */
bool warps_are_there(const char *stream, uint64_t bytes, Error *error);

/* `stream` is the path of the stream. NULL on failure. */
WarpReader *warps_open(const char *stream, Error *error);
void warps_close(WarpReader *reader);
size_t warps_stage_count(const WarpReader *reader);
/* The stage's next record, which stays until warps_step; NULL at its end. */
const WarpRecord *warps_peek(WarpReader *reader, size_t stage);
void warps_step(WarpReader *reader, size_t stage);
/* The part that has been read, from 0 to 1. */
double warps_progress(const WarpReader *reader);

#endif
