/* A process's memory at one moment, with what is needed to follow its pointers. A saved map and an
 * unfinished search are snapshots too, with the pointers in place of the memory.
 * docs/recording-format.md describes the bytes. Files are untrusted, and are made private. */
#ifndef GPUVET_RECORD_SNAPSHOT_H
#define GPUVET_RECORD_SNAPSHOT_H

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"
#include "device/scan.h"

#include <limits.h>

/* Registers and kernel arguments are given locations from here on. */
#define SNAPSHOT_NOWHERE (UINT64_C(1) << 62)

typedef enum {
    TAKEN_RUNNING,
    TAKEN_AT_EXIT,
    TAKEN_AT_LAUNCH,
    TAKEN_AT_FINDING,
    TAKEN_AS_CORE
} SnapshotMoment;

typedef struct {
    uint64_t launch, finding;
    ScanRange subject;                   /* the block of that finding */
    uint64_t stack;                      /* where the program's own frames start, in `thread` */
    uint64_t sifted_bytes, sifting_time; /* of device memory in place, in nanoseconds */
    uint32_t pid, thread;
    uint32_t moment;    /* SnapshotMoment */
    uint32_t alignment; /* of a map's pointers; 0 if it is no map */
    uint32_t notes;     /* string: a line for each thing that is missing */
    uint32_t reserved;
} SnapshotFacts;

/* Memory whose bytes are in the file. */
typedef struct {
    uint64_t address, size, offset;
} Extent;

typedef enum {
    ROOT_MODULE,
    ROOT_STACK,
    ROOT_REGISTER,
    ROOT_THREAD_LOCAL,
    ROOT_ARGUMENT,
    ROOT_VARIABLE,
    ROOT_KINDS
} RootKind;
/* Whose it is, if not the program's. */
enum { ROOT_OF_DRIVER = 1, ROOT_OF_GPUVET = 2, ROOT_OF_LIBC = 4 };

typedef struct {
    ScanRange range;
    uint64_t base; /* offsets from here are the same in each run */
    uint64_t bias; /* of a module */
    uint32_t kind, flags;
    uint32_t name;   /* string: a module's path, a thread or a kernel */
    uint32_t symbol; /* string; for a module, its build id in hex */
} Root;

enum { BUFFER_IS_FREED = 1, BUFFER_IS_HANDLE = 2, BUFFER_IS_SIFTED = 4 };

/* A sifted one has its pointers among the pairs, and no extent. */
typedef struct {
    uint64_t address, size;
    uint64_t number; /* 0 for a block of the device heap */
    uint32_t kind;   /* ObjectKind */
    uint32_t flags;
} SnapshotBuffer;

typedef struct {
    uint64_t offset, size;
} Section;

/* Each list is in the order of addresses, once it is settled. */
typedef struct {
    SnapshotFacts facts;
    VEC(ScanRange) ranges; /* all that a pointer can point into */
    VEC(Extent) extents;
    VEC(Root) roots;
    VEC(SnapshotBuffer) buffers;
    VEC(uint64_t) handles; /* of the driver's own objects */
    VEC(ScanRange) heaps;  /* where the C library's allocator may have blocks */
    Text strings;
    VEC(ScanPair) pairs; /* pointers outside the extents, beside those in the file */
    Section filed_pairs, search;
    int fd;
    bool failed; /* memory ran out while it was built */
} Snapshot;

#define SNAPSHOT_EMPTY ((Snapshot){.fd = -1})
#define snapshot_add(snapshot, list, ...)                                                          \
    ((snapshot)->failed |= !vec_push(&(snapshot)->list, __VA_ARGS__))

void snapshot_free(Snapshot *snapshot);
uint32_t snapshot_add_string(Snapshot *snapshot, const char *format, ...) PRINTF_LIKE(2, 3);
void snapshot_add_note(Snapshot *snapshot, const char *format, ...) PRINTF_LIKE(2, 3);
/* A root that has no address. */
void snapshot_add_loose_root(Snapshot *snapshot, Root root, uint64_t offset, uint64_t value);
/* Orders the lists, and trims what overlaps. */
void snapshot_settle(Snapshot *snapshot);

/* The same for any ranges. Returns how many are left. */
size_t snapshot_settle_ranges(ScanRange *ranges, size_t count);

/* False if its extents have more bytes than its file, and so use some of them again and again. */
bool snapshot_fits(const Snapshot *snapshot, uint64_t file_size);
static inline bool snapshot_is_alignment(uint64_t bytes) {
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

/* Empty for 0. */
const char *snapshot_string(const Snapshot *snapshot, uint32_t id);
/* Each gives NULL if there is none. A buffer that is named by a handle holds only that address. */
const Root *snapshot_root_at(const Snapshot *snapshot, uint64_t address);
const SnapshotBuffer *snapshot_buffer_at(const Snapshot *snapshot, uint64_t address);
static inline ScanRange snapshot_buffer_range(const SnapshotBuffer *buffer) {
    return (ScanRange){buffer->address,
                       buffer->address +
                           (buffer->flags & BUFFER_IS_HANDLE ? 1 : MAX(buffer->size, 1))};
}

/* These are thread-safe. Memory outside the extents reads as zeros. */
bool snapshot_read_file(const Snapshot *snapshot, void *to, size_t size, uint64_t offset);
bool snapshot_read(const Snapshot *snapshot, void *to, size_t size, uint64_t address);
static inline uint64_t snapshot_pair_count(const Snapshot *snapshot) {
    return snapshot->filed_pairs.size / sizeof(ScanPair) + snapshot->pairs.count;
}
bool snapshot_read_pairs(const Snapshot *snapshot, ScanPair *to, uint64_t first, size_t count);

/* snapshot_file.c. Whether the first bytes are a snapshot's, and the rest of one whose `fd` is set.
 */
bool snapshot_is_one(const void *start, size_t size);
bool snapshot_load(Snapshot *snapshot, const char *path, Error *error);

/* Nothing has the file's name until it is whole. */
typedef struct {
    int fd, cause;
    uint64_t end;
    char path[PATH_MAX], draft[PATH_MAX];
} SnapshotWriter;

bool snapshot_create(SnapshotWriter *writer, const char *path, Error *error);
/* Returns the offset. A failure shows at the end. */
uint64_t snapshot_append(SnapshotWriter *writer, const void *data, size_t size);
/* Pairs that are appended must follow each other, and `snapshot` has their place. Afterwards its
 * `fd` is the new file's if it had none. */
bool snapshot_finish(SnapshotWriter *writer, Snapshot *snapshot, Error *error);
void snapshot_abandon(SnapshotWriter *writer);

/* In a recording: an agent's part of a snapshot. Its process waits until the file is gone. */
#define SNAPSHOT_HOLD_SUFFIX ".hold"

#endif
