/* The bytes around the records, as docs/recording-format.md describes them. For src/record only. */
#ifndef GPUVET_RECORD_LAYOUT_H
#define GPUVET_RECORD_LAYOUT_H

#include "base/util.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#define MANIFEST_NAME "manifest"
#define MANIFEST_MAGIC "gpuvetR\n"
#define STREAM_MAGIC "gpuvetS\n"
#define STREAM_SUFFIX ".stream"
#define WARPS_MAGIC "gpuvetW\n"
#define WARPS_SUFFIX ".warps"
#define STEPS_MAGIC "gpuvetV\n"
#define STEPS_SUFFIX ".steps"
#define DRAFT_SUFFIX ".draft" /* a stream whose header is not complete yet */

enum { MANIFEST_LEAK_CHECK = 1, MANIFEST_FINISHED = 2, MANIFEST_OUTLIVED = 4 };

typedef struct {
    char magic[8];
    uint32_t format;
    uint32_t strings; /* where the verb and the command's words begin, each ending in NUL */
    uint32_t flags;
    int32_t status, signal;
    _Atomic int32_t lost_cause;
    _Atomic uint64_t images;
    _Atomic uint64_t streams; /* images that tried to make one */
    /* The oldest manifests end here. The rest shows a file that was cut between two items. */
    uint32_t size;
    uint32_t part_sizes[3]; /* the least, by RecordingPart */
} Manifest;

enum { MANIFEST_OLDEST = offsetof(Manifest, size) };

/* Zeroes what an older manifest lacks. */
static inline Manifest layout_manifest(const void *bytes, size_t size) {
    Manifest manifest = {0};
    memcpy(&manifest, bytes, MIN(size, sizeof manifest));
    if (manifest.strings < sizeof manifest)
        memset((char *)&manifest + MANIFEST_OLDEST, 0, sizeof manifest - MANIFEST_OLDEST);
    return manifest;
}

typedef struct {
    char magic[8];
    uint32_t format;
    uint32_t first_chunk;
    uint32_t pid;
    _Atomic int32_t lost_cause;
    _Atomic uint64_t lost;
    _Atomic uint64_t end; /* of the last chunk */
    char program[256];
} StreamHeader;

enum { LANE_SHARED = 1, LANE_THREAD };
enum { CHUNK_MIN = 4096, CHUNK_MAX = 1 << 20, CHUNK_SEALED = 1 << 30 };

typedef struct {
    uint32_t lane;
    uint32_t size;          /* this header included */
    _Atomic uint32_t state; /* bytes published, this header included; and CHUNK_SEALED */
    uint32_t reserved;
} ChunkHeader;

typedef struct {
    uint16_t type, body_size;
    uint32_t tail_size;
} RecordHeader;

typedef struct {
    char magic[8];
    uint32_t format;
    uint32_t first_block;
} SideHeader;

typedef struct {
    uint32_t stage;
    uint32_t size; /* of what follows */
} WarpsBlock;

/* Its StepsEntry structs follow it, and then the words. */
typedef struct {
    uint32_t entries, words;
} StepsBlock;

static inline uint64_t layout_record_size(const RecordHeader *header) {
    return round_up(sizeof *header + header->body_size + (uint64_t)header->tail_size, 8);
}

/* False if the result is too long to be a path. */
static inline bool layout_path(char path[PATH_MAX], const char *folder, const char *name) {
    return (unsigned)snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/* Whether a file name is NUMBER-PID and then `suffix`. */
static inline bool layout_is_numbered(const char *name, const char *suffix) {
    size_t digits = strspn(name, "0123456789-");
    return digits && strcmp(name + digits, suffix) == 0;
}

#endif
