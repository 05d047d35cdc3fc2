/* Writes a stream through file mappings. A lane fills one chunk at a time, and the file is opened
 * only to add a chunk, so the program may close any descriptor or change its folder. */
#include "record/writer.h"

#include "base/file.h"
#include "base/latch.h"
#include "record/layout.h"
#include "record/pager.h"
#include "record/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

/* A lane's chunks double from the first size to the usual one, so that short runs stay small. */
enum { CHUNK_FIRST = 16 << 10, CHUNK_USUAL = 1 << 20, TAIL_MAX = CHUNK_MAX / 2, AHEAD = 2048 };
enum { MAPPED_AHEAD = 4 * CHUNK_USUAL };

typedef struct Lane {
    ChunkHeader *chunk;
    uint32_t used, size;
    struct Lane *next_spare;
} Lane;

typedef struct {
    RecordHeader header;
    const void *body, *tail;
} Pending;

typedef struct {
    Latch latch;
    _Atomic uint64_t number; /* in the recording, from 1; 0 until the first append */
    StreamHeader *header;
    uint64_t end;
    uint64_t lost;
    int lost_cause;
    Lane shared;
    Lane *spares; /* of threads that have ended */
    Pages ahead;  /* mapped at `end`, if the stream is busy */
} Stream;

static char recording[PATH_MAX];
static HOT_DATA Manifest *manifest;
static pthread_key_t lane_key;
static bool has_lane_key;
static _Thread_local Lane *own_lane;
static HOT_DATA Stream stream;
static char stream_file[PATH_MAX];

static uint32_t whole_pages(uint64_t size) {
    return (uint32_t)round_up(size, (uint64_t)sysconf(_SC_PAGESIZE));
}

static bool write_zeros(int fd, uint64_t offset, uint64_t size) {
    static const char zeros[4096];
    for (uint64_t done = 0; done < size;) {
        ssize_t wrote = pwrite(fd, zeros, MIN(sizeof zeros, size - done), (off_t)(offset + done));
        if (wrote < 0 && errno != EINTR)
            return false;
        done += (uint64_t)MAX(wrote, 0);
    }
    return true;
}

/* A store to a page without disk behind it would raise SIGBUS, and growing a file past the
 * process's limit SIGXFSZ. */
static bool reserve_disk(int fd, uint64_t offset, uint64_t size) {
    if (!file_fits_limit(offset + size))
        return false;
    if (fallocate(fd, 0, (off_t)offset, (off_t)size) == 0)
        return true;
    return errno != ENOSPC && errno != EDQUOT && write_zeros(fd, offset, size);
}

/* Maps new space in a file. NULL, with errno set, on failure. */
static void *map_new_space(const char *path, int flags, uint64_t offset, size_t size) {
    int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return NULL;
    /* The header's mapping keeps this lock for as long as the image lives, which tells the CLI. */
    if (!offset)
        flock(fd, LOCK_SH | LOCK_NB);
    void *space = MAP_FAILED;
    if (reserve_disk(fd, offset, size))
        space = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    int cause = errno;
    close(fd);
    errno = cause;
    return space == MAP_FAILED ? NULL : space;
}

static void describe_process(StreamHeader *header, uint32_t size) {
    const char *program = (const char *)getauxval(AT_EXECFN);
    if (!program)
        program = program_invocation_name;
    size_t length = strlen(program);
    size_t kept = MIN(length, sizeof header->program - 1);
    memcpy(header->program, program + length - kept, kept);
    memcpy(header->magic, STREAM_MAGIC, sizeof header->magic);
    header->format = RECORDING_FORMAT;
    header->first_chunk = size;
    header->end = size;
    header->pid = (uint32_t)getpid();
    header->lost = stream.lost;
    header->lost_cause = stream.lost_cause;
}

static bool stream_path(char path[PATH_MAX], const char *suffix) {
    char name[64];
    snprintf(name, sizeof name, "%" PRIu64 "-%d%s", (uint64_t)stream.number, (int)getpid(), suffix);
    errno = ENAMETOOLONG;
    return layout_path(path, recording, name);
}

bool writer_sibling(char path[PATH_MAX], const char *suffix) {
    errno = ENOENT;
    return writer_used() && stream_path(path, suffix);
}

/* The file gets its name last, so that a reader never meets half a header. */
static bool create_stream(void) {
    static char draft[PATH_MAX]; /* the program's thread may have little stack */
    if (!stream.number)
        stream.number = ++manifest->streams;
    if (!stream_path(draft, DRAFT_SUFFIX) || !stream_path(stream_file, STREAM_SUFFIX))
        return false;
    uint32_t size = whole_pages(sizeof(StreamHeader));
    StreamHeader *header = map_new_space(draft, O_CREAT | O_EXCL, 0, size);
    if (header) {
        describe_process(header, size);
        if (rename(draft, stream_file) == 0) {
            stream.header = header;
            stream.end = size;
            return true;
        }
    }
    int cause = errno;
    if (header)
        munmap(header, size);
    unlink(draft);
    errno = cause;
    return false;
}

/* Takes the start of what is mapped ahead. If that is too little, it is given up. */
static void *take_ahead(uint32_t size) {
    Pages ahead = stream.ahead;
    bool is_enough = ahead.size >= size;
    stream.ahead = is_enough ? (Pages){(char *)ahead.start + size, ahead.size - size} : (Pages){0};
    if (!is_enough && ahead.size)
        pager_exchange((Pages){0}, ahead);
    return is_enough ? ahead.start : NULL;
}

/* The first store to a chunk makes the system read all of it in, so the pager has to be a whole
 * chunk ahead. Several are mapped at once, since the system's code is cold each time. */
static void map_ahead(void) {
    void *start = map_new_space(stream_file, 0, stream.end, MAPPED_AHEAD);
    stream.ahead = (Pages){start, start ? MAPPED_AHEAD : 0};
    pager_exchange(stream.ahead, (Pages){0});
}

/* The old chunk is sealed before the new one shows, which keeps a lane in order for a reader. */
static bool add_chunk(Lane *lane, uint32_t size) {
    ChunkHeader *ready = take_ahead(size);
    ChunkHeader *chunk = ready ? ready : map_new_space(stream_file, 0, stream.end, size);
    if (!chunk)
        return false;
    chunk->lane = lane == &stream.shared ? LANE_SHARED : LANE_THREAD;
    chunk->size = size;
    chunk->state = sizeof *chunk;
    if (lane->chunk)
        lane->chunk->state = lane->used | CHUNK_SEALED;
    pager_exchange((Pages){chunk, ready ? 0 : size}, (Pages){lane->chunk, lane->size});
    *lane = (Lane){.chunk = chunk, .used = sizeof *chunk, .size = size};
    stream.end += size;
    stream.header->end = stream.end;
    if (size == CHUNK_USUAL && !stream.ahead.size)
        map_ahead();
    return true;
}

static void count_loss(int cause) {
    stream.lost++;
    stream.lost_cause = cause;
    if (stream.header) {
        stream.header->lost_cause = cause;
        stream.header->lost = stream.lost;
    } else {
        manifest->lost_cause = cause;
    }
}

/* Under the latch. Gives the lane a chunk with room for the record, or counts the record as lost.
 */
static COLD bool renew(Lane *lane, const Pending *record) {
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    uint32_t least = whole_pages(sizeof(ChunkHeader) + layout_record_size(&record->header));
    uint32_t usual = whole_pages(MIN(MAX(lane->size * 2, CHUNK_FIRST), CHUNK_USUAL));
    bool renewed = (stream.header || create_stream()) &&
                   ((usual > least && add_chunk(lane, usual)) || add_chunk(lane, least));
    if (!renewed)
        count_loss(errno);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return renewed;
}

static bool has_room(const Lane *lane, const Pending *record) {
    return layout_record_size(&record->header) <= lane->size - lane->used;
}

static inline char *next_place(const Lane *lane) {
    return (char *)lane->chunk + lane->used;
}

static inline void advance(Lane *lane, const RecordHeader *header) {
    size_t size = layout_record_size(header);
    const char *ahead = next_place(lane) + AHEAD;
    lane->used += (uint32_t)size;
    atomic_store_explicit(&lane->chunk->state, lane->used, memory_order_release);
    fetch_ahead(ahead, MIN(size, AHEAD));
}

static inline void publish(Lane *lane, const Pending *record) {
    const RecordHeader *header = &record->header;
    char *at = next_place(lane);
    memcpy(at, header, sizeof *header);
    if (header->body_size)
        memcpy(at + sizeof *header, record->body, header->body_size);
    if (header->tail_size)
        memcpy(at + sizeof *header + header->body_size, record->tail, header->tail_size);
    advance(lane, header);
}

static inline void append_locked(Lane *lane, const Pending *record) {
    if (!manifest || !latch_take(&stream.latch))
        return;
    if (has_room(lane, record) || renew(lane, record))
        publish(lane, record);
    latch_give(&stream.latch);
}

void writer_append_tail(RecordType type, const void *body, size_t size, const void *tail,
                        size_t tail_size) {
    RecordHeader header = {(uint16_t)type, (uint16_t)size, (uint32_t)MIN(tail_size, TAIL_MAX)};
    append_locked(&stream.shared, &(Pending){header, body, tail});
}

HOT void *writer_reserve(RecordType type, size_t size, size_t tail_size) {
    Pending record = {.header = {(uint16_t)type, (uint16_t)size, (uint32_t)tail_size}};
    if (UNLIKELY(!manifest) || !latch_take(&stream.latch))
        return NULL;
    if (UNLIKELY(!has_room(&stream.shared, &record)) && !renew(&stream.shared, &record)) {
        latch_give(&stream.latch);
        return NULL;
    }
    RecordHeader *header = (RecordHeader *)next_place(&stream.shared);
    *header = record.header;
    return header + 1;
}

HOT void writer_publish(void) {
    advance(&stream.shared, (const RecordHeader *)next_place(&stream.shared));
    latch_give(&stream.latch);
}

void writer_append(RecordType type, const void *body, size_t size) {
    writer_append_tail(type, body, size, NULL, 0);
}

static void retire_lane(void *unused) {
    (void)unused;
    if (!own_lane || !latch_take(&stream.latch))
        return;
    own_lane->next_spare = stream.spares;
    stream.spares = own_lane;
    own_lane = NULL;
    latch_give(&stream.latch);
}

/* The shared lane stands in when the thread cannot have its own. */
static Lane *adopt_lane(void) {
    if (!has_lane_key || !latch_take(&stream.latch))
        return &stream.shared;
    Lane *lane = stream.spares;
    if (lane)
        stream.spares = lane->next_spare;
    latch_give(&stream.latch);
    int saved_errno = errno;
    own_lane = lane ? lane : calloc(1, sizeof *lane);
    pthread_setspecific(lane_key, own_lane);
    errno = saved_errno;
    return own_lane ? own_lane : &stream.shared;
}

void writer_append_local(RecordType type, const void *body, size_t size) {
    Pending record = {.header = {(uint16_t)type, (uint16_t)size, 0}, .body = body};
    Lane *lane = own_lane;
    if (lane && has_room(lane, &record))
        publish(lane, &record);
    else
        append_locked(lane ? lane : adopt_lane(), &record);
}

/* Stays mapped, so that a process that cannot make its stream can still say so. */
static Manifest *map_manifest(const char *folder) {
    char path[PATH_MAX];
    int fd = layout_path(path, folder, MANIFEST_NAME) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    Manifest copy;
    void *mapped = MAP_FAILED;
    if (read(fd, &copy, sizeof copy) == sizeof copy && copy.format == RECORDING_FORMAT &&
        memcmp(copy.magic, MANIFEST_MAGIC, sizeof copy.magic) == 0)
        mapped = mmap(NULL, sizeof copy, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return mapped == MAP_FAILED ? NULL : mapped;
}

bool writer_open(const char *folder) {
    int saved_errno = errno;
    manifest = map_manifest(folder);
    if (manifest) {
        snprintf(recording, sizeof recording, "%s", folder);
        manifest->images++;
        has_lane_key = pthread_key_create(&lane_key, retire_lane) == 0;
    }
    errno = saved_errno;
    return manifest != NULL;
}

bool writer_used(void) {
    return stream.number != 0;
}

/* Another thread may have been changing the rest, so only the header and its lock are let go. */
void writer_forked(void) {
    if (stream.header)
        munmap(stream.header, sizeof *stream.header);
    stream = (Stream){0};
    own_lane = NULL;
    pager_forked();
}
