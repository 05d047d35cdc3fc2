/* Walks a stream's chunks and decodes their records. Reads rather than maps, so that a file that
 * shrinks cannot raise a signal, and a long one costs no memory. */
#include "record/follow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_MEMORY "memory ran out while it was read"

enum { MOST_FRAMES = 1024, MOST_MODULES = 1 << 14 };

/* Half of a temporary stream's 16 MiB. The rest is for open chunks and what is mapped ahead. */
enum { SPENT_LIMIT = 8 << 20 };

static const uint16_t body_sizes[] = {
    [RECORD_STRING] = sizeof(RecordString),       [RECORD_MODULE] = sizeof(RecordModule),
    [RECORD_STACK] = sizeof(RecordStack),         [RECORD_API] = sizeof(RecordApi),
    [RECORD_KERNEL] = sizeof(RecordKernel),       [RECORD_LAUNCH] = sizeof(RecordLaunch),
    [RECORD_CREATE] = sizeof(RecordCreate),       [RECORD_RELEASE] = sizeof(RecordRelease),
    [RECORD_FINDING] = sizeof(RecordFinding),     [RECORD_RECOUNT] = sizeof(RecordRecount),
    [RECORD_NOTE] = sizeof(RecordNote),           [RECORD_EXIT] = 0,
    [RECORD_REFUSED] = sizeof(RecordLaunch),      [RECORD_RANK] = sizeof(RecordRank),
    [RECORD_CALL] = sizeof(RecordCall),           [RECORD_RETURN] = sizeof(RecordReturn),
    [RECORD_SIGNATURE] = sizeof(RecordSignature), [RECORD_TRACED] = sizeof(RecordTraced),
    [RECORD_BUFFER] = sizeof(RecordBuffer),       [RECORD_COPY] = sizeof(RecordCopy),
    [RECORD_VIEW] = sizeof(RecordView),           [RECORD_TIME] = sizeof(RecordTime),
    [RECORD_MEMORY] = sizeof(RecordMemory),       [RECORD_CAPTURED] = sizeof(RecordCaptured),
    [RECORD_SITE] = sizeof(RecordSite),           [RECORD_TALLY] = 0,
    [RECORD_SETTLED] = sizeof(RecordSettled),     [RECORD_LEDGER] = sizeof(RecordLedger),
    [RECORD_WARPED] = sizeof(RecordWarped),       [RECORD_WARPS] = sizeof(RecordWarps),
    [RECORD_BATCH] = sizeof(RecordBatch),         [RECORD_STEPPED] = sizeof(RecordStepped),
};

static bool damaged(Follower *follower, const char *why) {
    if (!follower->stream.damage)
        follower->stream.damage = why;
    return false;
}

int follow_open(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = EINVAL;
    return -1;
}

/* A read is not atomic, so it counts only once a second one agrees. The tries can run out only on
 * a counter of losses, which needs no precision: a chunk fills long before. */
bool follow_read_settled(int fd, void *out, size_t size, uint64_t offset) {
    char again[sizeof(StreamHeader)];
    if (pread(fd, out, size, (off_t)offset) != (ssize_t)size)
        return false;
    for (int tries = 0; tries < CHUNK_MAX / 32; tries++) {
        if (pread(fd, again, size, (off_t)offset) != (ssize_t)size)
            return false;
        if (memcmp(again, out, size) == 0)
            break;
        memcpy(out, again, size);
    }
    atomic_thread_fence(memory_order_acquire);
    return true;
}

static bool read_header(Follower *follower, int fd) {
    StreamHeader header;
    if (!follow_read_settled(fd, &header, sizeof header, 0))
        return false;
    if (memcmp(header.magic, STREAM_MAGIC, sizeof header.magic) != 0)
        return damaged(follower, "it is not a stream");
    if (header.format > RECORDING_FORMAT)
        return damaged(follower, "it was written by a newer gpuvet");
    if (header.first_chunk < sizeof header || header.end < header.first_chunk)
        return damaged(follower, "its header is damaged");
    RecordStream *stream = &follower->stream;
    stream->pid = header.pid;
    stream->lost = header.lost;
    stream->lost_cause = header.lost_cause;
    memcpy(stream->program, header.program, sizeof stream->program - 1);
    follower->end = header.end;
    if (!follower->next_chunk)
        follower->next_chunk = follower->first_chunk = header.first_chunk;
    return true;
}

static bool find_chunks(Follower *follower, int fd) {
    if (!read_header(follower, fd))
        return false;
    ChunkHeader chunk;
    while (follower->next_chunk < follower->end &&
           pread(fd, &chunk, sizeof chunk, (off_t)follower->next_chunk) == sizeof chunk) {
        Cursor cursor = {.offset = follower->next_chunk,
                         .lane = chunk.lane,
                         .size = chunk.size,
                         .done = sizeof chunk,
                         .published = sizeof chunk};
        if (chunk.size < CHUNK_MIN || chunk.size > CHUNK_MAX ||
            chunk.size > follower->end - cursor.offset ||
            (chunk.lane != LANE_SHARED && chunk.lane != LANE_THREAD)) {
            damaged(follower, "a chunk's header is damaged");
            break;
        }
        if (!vec_push(&follower->cursors, cursor))
            return damaged(follower, NO_MEMORY);
        follower->next_chunk += chunk.size;
    }
    return true;
}

static void abandon(Follower *follower, Cursor *cursor, const char *why) {
    damaged(follower, why);
    cursor->published = cursor->done;
    cursor->sealed = true;
}

static void read_lengths(Follower *follower, int fd, uint32_t lane) {
    VEC_EACH (cursor, &follower->cursors) {
        ChunkHeader chunk;
        if (cursor->lane != lane || cursor->sealed ||
            !follow_read_settled(fd, &chunk, sizeof chunk, cursor->offset))
            continue;
        cursor->published = chunk.state & ~(uint32_t)CHUNK_SEALED;
        cursor->sealed = chunk.state & CHUNK_SEALED;
        if (cursor->published < cursor->done || cursor->published > cursor->size)
            abandon(follower, cursor, "a chunk's length is damaged");
    }
}

static bool deliver_record(Follower *follower, const RecordHeader *header, const uint8_t *body,
                           Delivery *delivery) {
    if (header->type >= COUNT_OF(body_sizes))
        return true;
    if (!header->type || header->body_size < body_sizes[header->type])
        return false;
    if (!vec_reserve(&delivery->tail, header->tail_size + 1))
        return damaged(follower, NO_MEMORY);
    uint8_t *tail = delivery->tail.items;
    Record record = {.type = header->type, .tail = tail, .tail_size = header->tail_size};
    memcpy((char *)&record + offsetof(Record, finding), body, body_sizes[header->type]);
    if (record.type == RECORD_STACK && record.stack.frames > record.tail_size / sizeof(uint64_t))
        return false;
    if (record.type == RECORD_STACK && record.stack.frames > MOST_FRAMES)
        return damaged(follower, "a stack has more than 1024 frames");
    if (record.type == RECORD_MODULE && ++follower->modules > MOST_MODULES)
        return damaged(follower, "it names more than 16384 programs and libraries");
    if (record.type == RECORD_SIGNATURE &&
        record.signature.count > record.tail_size / sizeof(RecordParameter))
        return false;
    if (record.type == RECORD_LEDGER && record.tail_size < sizeof(RecordHeat))
        return false;
    memcpy(tail, body + header->body_size, record.tail_size);
    tail[record.tail_size] = '\0';
    delivery->handler(&follower->stream, &record, delivery->data);
    delivery->count++;
    return true;
}

static void deliver_chunk(Follower *follower, int fd, Cursor *cursor, Delivery *delivery) {
    size_t wanted = cursor->published - cursor->done;
    if (!vec_reserve(&delivery->chunk, wanted)) {
        abandon(follower, cursor, NO_MEMORY);
        return;
    }
    uint8_t *bytes = delivery->chunk.items;
    ssize_t got = pread(fd, bytes, wanted, (off_t)(cursor->offset + cursor->done));
    size_t size = (size_t)MAX(got, 0);
    size_t at = 0;
    for (RecordHeader header; size - at >= sizeof header; at += layout_record_size(&header)) {
        memcpy(&header, bytes + at, sizeof header);
        if (layout_record_size(&header) > size - at ||
            !deliver_record(follower, &header, bytes + at + sizeof header, delivery))
            break;
    }
    cursor->done += (uint32_t)at;
    if (at < wanted)
        abandon(follower, cursor, size < wanted ? "it is cut short" : "a record is damaged");
}

static void deliver_lane(Follower *follower, int fd, uint32_t lane, Delivery *delivery) {
    VEC_EACH (cursor, &follower->cursors) {
        if (cursor->lane == lane && cursor->done < cursor->published)
            deliver_chunk(follower, fd, cursor, delivery);
    }
}

static void drop_sealed(Follower *follower) {
    size_t kept = 0;
    VEC_EACH (cursor, &follower->cursors) {
        if (cursor->sealed)
            follower->spent += cursor->size;
        else
            follower->cursors.items[kept++] = *cursor;
    }
    follower->cursors.count = kept;
}

/* A file system without holes just keeps the space. */
static void punch(int fd, uint64_t from, uint64_t to) {
    if (from < to)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from, (off_t)(to - from));
}

/* Frees all but the open chunks. The writer waits meanwhile, so it is done seldom. A damaged chunk
 * only counts as sealed, and its writer may still need the space. */
static void free_spent(Follower *follower) {
    if (follower->spent < SPENT_LIMIT || follower->stream.damage)
        return;
    int fd = open(follower->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    uint64_t from = follower->first_chunk;
    VEC_EACH (cursor, &follower->cursors) {
        punch(fd, from, cursor->offset);
        from = cursor->offset + cursor->size;
    }
    punch(fd, from, follower->next_chunk);
    follower->spent = 0;
    close(fd);
}

/* The threads' lengths are taken before the shared lane's, and their records delivered after it:
 * whatever a launch refers to was published before the launch was. */
static void deliver_new(Follower *follower, int fd, Delivery *delivery) {
    if (!find_chunks(follower, fd))
        return;
    read_lengths(follower, fd, LANE_THREAD);
    find_chunks(follower, fd);
    read_lengths(follower, fd, LANE_SHARED);
    deliver_lane(follower, fd, LANE_SHARED, delivery);
    deliver_lane(follower, fd, LANE_THREAD, delivery);
    drop_sealed(follower);
    if (delivery->consume)
        free_spent(follower);
}

void follow_poll(Follower *follower, Delivery *delivery, bool last) {
    int fd = follow_open(follower->path);
    if (fd < 0) {
        if (last)
            damaged(follower, "its file cannot be opened");
        return;
    }
    deliver_new(follower, fd, delivery);
    if (last && (!follower->end || follower->next_chunk < follower->end ||
                 (uint64_t)lseek(fd, 0, SEEK_END) < follower->end))
        damaged(follower, "it is cut short");
    close(fd);
}
