/* Reads the file of a full memory trace, each stage at its own pace. Where the file is cut or
 * damaged, the stages end early. */
#include "base/map.h"
#include "base/vec.h"
#include "record/side.h"
#include "record/warps.h"

#include <unistd.h>

enum { BUFFER_SIZE = 32 << 10, MOST_STAGES = 1 << 14, LARGEST_WALKED = 1 << 30 };

typedef struct {
    uint64_t offset, size;
} Extent;

typedef struct {
    VEC(Extent) extents;
    size_t next; /* the extent that is being read, and is shortened as it is */
    size_t at, filled;
    bool has_record;
    WarpRecord record;
    char *buffer;
} Stage;

struct WarpReader {
    int fd;
    uint64_t total, done;
    VEC(Stage) stages;
};

static bool add_extent(WarpReader *reader, Map *places, uint32_t number, Extent extent) {
    uintptr_t place = (uintptr_t)map_get(places, number + 1ULL);
    if (!place && (!vec_push(&reader->stages, (Stage){0}) ||
                   !map_put(places, number + 1ULL, (void *)(place = reader->stages.count))))
        return false;
    reader->total += extent.size;
    return vec_push(&reader->stages.items[place - 1].extents, extent);
}

static bool read_block(int fd, uint64_t at, WarpsBlock *out) {
    return pread(fd, out, sizeof *out, (off_t)at) == sizeof *out && out->size &&
           out->size % WARP_UNIT == 0;
}

/* The heads of the blocks lie all over the file, so a large one is judged by its size. */
static uint64_t bytes_in_blocks(int fd, uint64_t at) {
    uint64_t size = (uint64_t)MAX(lseek(fd, 0, SEEK_END), 0), bytes = 0;
    if (size > LARGEST_WALKED)
        return size;
    for (WarpsBlock block; read_block(fd, at, &block); at += sizeof block + block.size)
        bytes += MIN(block.size, size - at - sizeof block);
    return bytes;
}

bool warps_are_there(const char *stream, uint64_t bytes, Error *error) {
    uint64_t first_block;
    int fd = side_open(&side_warps, stream, &first_block, error);
    if (fd < 0)
        return false;
    bool are_there = bytes_in_blocks(fd, first_block) >= bytes;
    close(fd);
    return are_there || error_set(error, "the full trace beside %.300s is cut short", stream);
}

static bool find_blocks(WarpReader *reader, uint64_t at) {
    Map places = {0};
    WarpsBlock block;
    bool is_good = true;
    while (is_good && places.count < MOST_STAGES && read_block(reader->fd, at, &block)) {
        is_good = add_extent(reader, &places, block.stage, (Extent){at + sizeof block, block.size});
        at += sizeof block + block.size;
    }
    map_free(&places);
    return is_good;
}

static bool start(WarpReader *reader, const char *stream, Error *error) {
    uint64_t first_block;
    return (reader->fd = side_open(&side_warps, stream, &first_block, error)) >= 0 &&
           (find_blocks(reader, first_block) || error_set(error, "out of memory"));
}

WarpReader *warps_open(const char *stream, Error *error) {
    WarpReader *reader = calloc(1, sizeof *reader);
    if (!reader)
        error_describe(error, "out of memory");
    else if (start(reader, stream, error))
        return reader;
    warps_close(reader);
    return NULL;
}

void warps_close(WarpReader *reader) {
    if (!reader)
        return;
    VEC_EACH (stage, &reader->stages) {
        vec_free(&stage->extents);
        free(stage->buffer);
    }
    vec_free(&reader->stages);
    if (reader->fd >= 0)
        close(reader->fd);
    free(reader);
}

size_t warps_stage_count(const WarpReader *reader) {
    return reader->stages.count;
}

double warps_progress(const WarpReader *reader) {
    return reader->total ? (double)reader->done / (double)reader->total : 1;
}

static bool refill(WarpReader *reader, Stage *stage) {
    if (!stage->buffer && !(stage->buffer = malloc(BUFFER_SIZE)))
        return false;
    memmove(stage->buffer, stage->buffer + stage->at, stage->filled -= stage->at);
    stage->at = 0;
    while (stage->filled < WARP_LARGEST && stage->next < stage->extents.count) {
        Extent *extent = &stage->extents.items[stage->next];
        ssize_t got = pread(reader->fd, stage->buffer + stage->filled,
                            MIN(extent->size, BUFFER_SIZE - stage->filled), (off_t)extent->offset);
        if (got <= 0) {
            stage->next = stage->extents.count;
            break;
        }
        *extent = (Extent){extent->offset + (size_t)got, extent->size - (size_t)got};
        stage->filled += (size_t)got;
        reader->done += (size_t)got;
        stage->next += !extent->size;
    }
    return true;
}

static void spread(WarpRecord *out, uint64_t base, uint64_t stride) {
    unsigned first = (unsigned)__builtin_ctz(out->mask);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        out->addresses[lane] = out->mask >> lane & 1 ? base + (lane - first) * stride : 0;
}

static void decode_short(WarpHead head, WarpRecord *out) {
    int64_t factor = (int64_t)(head.first << (53 - WARP_FACTOR_BITS)) >> (64 - WARP_FACTOR_BITS);
    out->serial = head.first >> (64 - WARP_SHORT_SERIAL_BITS);
    out->place = (uint16_t)head.second;
    out->mask = ~0U >> (31 - (head.first >> 2 & 31));
    spread(out, head.second >> 16, (uint64_t)factor << (head.first >> 7 & 15));
}

static void decode_long(WarpHead head, const char *rest, WarpRecord *out) {
    unsigned kind = head.first & 3;
    out->serial = head.second & ((1ULL << WARP_SERIAL_BITS) - 1);
    out->place = (uint32_t)head.first >> 2;
    out->mask = (uint32_t)(head.first >> 32);
    if (kind == WARP_STRIDED) {
        uint64_t words[2];
        memcpy(words, rest, sizeof words);
        spread(out, words[0], words[1]);
        return;
    }
    size_t size = kind == WARP_NARROW ? sizeof(uint32_t) : sizeof(uint64_t);
    spread(out, head.second >> WARP_SERIAL_BITS << 32, 0);
    for (uint32_t lanes = out->mask; lanes; lanes &= lanes - 1, rest += size)
        memcpy(&out->addresses[__builtin_ctz(lanes)], rest, size);
}

const WarpRecord *warps_peek(WarpReader *reader, size_t nth) {
    Stage *stage = &reader->stages.items[nth];
    WarpHead head;
    if (stage->has_record)
        return &stage->record;
    if ((stage->filled - stage->at < WARP_LARGEST && !refill(reader, stage)) ||
        stage->filled - stage->at < sizeof head)
        return NULL;
    memcpy(&head, stage->buffer + stage->at, sizeof head);
    unsigned kind = head.first & 3, lanes = (unsigned)__builtin_popcountll(head.first >> 32);
    if (stage->filled - stage->at < warp_size(kind, lanes) || (kind != WARP_SHORT && !lanes))
        return NULL;
    if (kind == WARP_SHORT)
        decode_short(head, &stage->record);
    else
        decode_long(head, stage->buffer + stage->at + sizeof head, &stage->record);
    stage->at += warp_size(kind, lanes);
    stage->has_record = true;
    return &stage->record;
}

void warps_step(WarpReader *reader, size_t stage) {
    reader->stages.items[stage].has_record = false;
}
