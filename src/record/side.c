/* Appends to, and opens, the files beside a stream. */
#include "record/side.h"

#include "base/file.h"
#include "record/follow.h"
#include "record/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SPARED_BYTES = 32 << 20, BYTES_BETWEEN_LOOKS = 4 << 20 };

static bool leaves_room(SideFile *file, int fd) {
    struct statvfs disk;
    if (file->end < file->next_look || fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
        return true;
    file->next_look = file->end + BYTES_BETWEEN_LOOKS;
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

bool side_append(SideFile *file, struct iovec *parts, size_t count) {
    SideHeader header = {.format = RECORDING_FORMAT, .first_block = sizeof header};
    memcpy(header.magic, file->kind->magic, sizeof header.magic);
    parts[0] = (struct iovec){&header, file->end ? 0 : sizeof header};
    uint64_t end = file->end;
    for (size_t i = 0; i < count; i++)
        end += parts[i].iov_len;
    int fd = (file->end || writer_sibling(file->path, file->kind->suffix)) && file_fits_limit(end)
                 ? open(file->path, O_WRONLY | O_CLOEXEC | (file->end ? 0 : O_CREAT), 0666)
                 : -1;
    bool is_written = fd >= 0 && leaves_room(file, fd) && write_parts(fd, parts, count, file->end);
    int cause = errno;
    parts[0] = (struct iovec){0};
    if (is_written)
        file->end = end;
    else if (fd >= 0)
        (void)!ftruncate(fd, (off_t)file->end);
    if (fd >= 0)
        close(fd);
    errno = cause;
    return is_written;
}

int side_open(const SideKind *kind, const char *stream, uint64_t *first_block, Error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", (int)(strlen(stream) - strlen(STREAM_SUFFIX)), stream,
             kind->suffix);
    SideHeader header;
    int fd = follow_open(path);
    if (fd < 0) {
        error_describe(error, "cannot read %.300s: %s", path, strerror(errno));
        return -1;
    }
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.magic, kind->magic, sizeof header.magic) != 0) {
        error_describe(error, "%.300s is not %s", path, kind->noun);
    } else if (header.format > RECORDING_FORMAT) {
        error_describe(error, "%.300s was written by a newer gpuvet", path);
    } else {
        *first_block = header.first_block;
        return fd;
    }
    close(fd);
    return -1;
}
