/* Writes the file of a full memory trace. */
#include "record/warps.h"

#include "base/file.h"
#include "record/layout.h"
#include "record/recording.h"
#include "record/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SPARED_BYTES = 32 << 20, BYTES_BETWEEN_LOOKS = 4 << 20 };

static uint64_t end, next_look;

static bool leaves_room(int fd) {
    struct statvfs disk;
    if (end < next_look || fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
        return true;
    next_look = end + BYTES_BETWEEN_LOOKS;
    errno = ENOSPC;
    return (uint64_t)disk.f_bavail * disk.f_frsize >= SPARED_BYTES;
}

static bool write_parts(int fd, struct iovec *parts, size_t count, uint64_t at) {
    while (count) {
        ssize_t wrote = pwritev(fd, parts, (int)count, (off_t)at);
        if (wrote < 0 && errno != EINTR)
            return false;
        size_t left = (size_t)MAX(wrote, 0);
        at += left;
        for (; count && left >= parts->iov_len; parts++, count--)
            left -= parts->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
    return true;
}

bool warps_append(uint32_t stage, const Span *parts, size_t count) {
    static char path[PATH_MAX];
    WarpsHeader header = {.format = RECORDING_FORMAT, .first_block = sizeof header};
    memcpy(header.magic, WARPS_MAGIC, sizeof header.magic);
    WarpsBlock block = {stage, 0};
    struct iovec all[WARPS_MOST_PARTS + 2] = {{&header, end ? 0 : sizeof header},
                                              {&block, sizeof block}};
    for (size_t i = 0; i < count; i++) {
        all[i + 2] = (struct iovec){(void *)parts[i].data, parts[i].size};
        block.size += (uint32_t)parts[i].size;
    }
    uint64_t new_end = end + all[0].iov_len + sizeof block + block.size;
    int fd = (end || writer_sibling(path, WARPS_SUFFIX)) && file_fits_limit(new_end)
                 ? open(path, O_WRONLY | O_CLOEXEC | (end ? 0 : O_CREAT), 0666)
                 : -1;
    if (fd < 0)
        return false;
    bool is_written = leaves_room(fd) && write_parts(fd, all, count + 2, end);
    int cause = errno;
    if (is_written)
        end = new_end;
    else
        (void)!ftruncate(fd, (off_t)end);
    close(fd);
    errno = cause;
    return is_written;
}

void warps_forked(void) {
    end = next_look = 0;
}

static bool find_stride(const WarpRecord *record, int64_t *stride) {
    uint32_t rest = record->mask & (record->mask - 1);
    int first = __builtin_ctz(record->mask), second = rest ? __builtin_ctz(rest) : first + 1;
    uint64_t base = record->addresses[first];
    *stride = rest ? (int64_t)(record->addresses[second] - base) / (second - first) : 0;
    for (; rest; rest &= rest - 1)
        if (record->addresses[__builtin_ctz(rest)] !=
            base + (uint64_t)(__builtin_ctz(rest) - first) * (uint64_t)*stride)
            return false;
    return true;
}

static unsigned list_addresses(const WarpRecord *record, uint32_t high, char *out) {
    bool is_narrow = warp_may_be_narrow(high);
    for (uint32_t rest = record->mask; rest; rest &= rest - 1)
        is_narrow &= record->addresses[__builtin_ctz(rest)] >> 32 == high;
    size_t size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    for (uint32_t rest = record->mask; rest; rest &= rest - 1, out += size)
        memcpy(out, &record->addresses[__builtin_ctz(rest)], size);
    return is_narrow ? WARP_NARROW : WARP_WIDE;
}

size_t warps_encode(const WarpRecord *record, void *out) {
    unsigned lanes = (unsigned)__builtin_popcount(record->mask), kind = WARP_STRIDED;
    uint64_t base = record->addresses[__builtin_ctz(record->mask)];
    char *rest = (char *)out + WARP_UNIT;
    int64_t stride;
    WarpHead head = {0};
    if (!find_stride(record, &stride))
        kind = list_addresses(record, (uint32_t)(base >> 32),
                              memset(rest, 0, WARP_LARGEST - WARP_UNIT));
    else if (!(record->mask & (record->mask + 1)))
        head = warp_short(record->place, lanes, record->serial, base, stride);
    if (head.first)
        kind = WARP_SHORT;
    else
        head = warp_head(kind, record->place, record->mask, record->serial,
                         kind == WARP_NARROW ? (uint32_t)(base >> 32) : 0);
    if (kind == WARP_STRIDED)
        memcpy(rest, (uint64_t[]){base, (uint64_t)stride}, WARP_UNIT);
    memcpy(out, &head, sizeof head);
    return warp_size(kind, lanes);
}
