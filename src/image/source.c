/* Copies from memory of unknown extent by asking the kernel to do it. */
#include "image/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define TOO_LARGE "the image's code is too large: it has 2 GiB or more"

enum { SMALLEST_PAGE = 4096, LARGEST_CODE = INT_MAX };

/* For sandboxes that forbid process_vm_readv. The write is a raw call, since a sanitizer in the
 * program would object to its range. */
static bool copy_through_pipe(char *out, const char *from, size_t size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    size_t done = 0;
    while (done < size) {
        long moved = syscall(SYS_write, ends[1], from + done, MIN(size - done, PIPE_BUF));
        if (moved <= 0 || read(ends[0], out + done, (size_t)moved) != moved)
            break;
        done += (size_t)moved;
    }
    close(ends[0]);
    close(ends[1]);
    return done == size;
}

static bool copy_if_mapped(void *out, const char *from, size_t size) {
    int saved_errno = errno;
    struct iovec local = {out, size};
    struct iovec remote = {(void *)from, size};
    ssize_t got = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    bool copied = got == (ssize_t)size || copy_through_pipe(out, from, size);
    errno = saved_errno;
    return copied;
}

bool source_read(Source source, uint64_t offset, void *out, size_t size) {
    if (!source.data || offset > source.size || size > source.size - offset)
        return false;
    if (source.size == IMAGE_UNKNOWN_SIZE)
        return copy_if_mapped(out, (const char *)((uintptr_t)source.data + offset), size);
    memcpy(out, source.data + offset, size);
    return true;
}

bool source_make_room(Text *out, uint64_t size, Error *error) {
    if (size > LARGEST_CODE)
        return error_set(error, TOO_LARGE);
    char *data = malloc(size + 1);
    if (!data)
        return error_set(error, "cannot copy the image: %s", strerror(ENOMEM));
    data[size] = '\0';
    *out = (Text){.data = data, .size = size, .capacity = size + 1};
    return true;
}

bool source_copy(Source source, uint64_t offset, uint64_t size, Text *out, Error *error) {
    char last;
    if (size && !source_read(source, offset + size - 1, &last, 1))
        return error_set(error, "the image is cut short");
    return source_make_room(out, size, error) && (source_read(source, offset, out->data, size) ||
                                                  error_set(error, "the image is cut short"));
}

bool source_copy_text(Source source, Text *out, Error *error) {
    if (source.size != IMAGE_UNKNOWN_SIZE)
        return source_copy(source, 0, source.size, out, error);
    char page[SMALLEST_PAGE];
    for (size_t size = 0, length = 0; length == size && !out->failed;) {
        size = sizeof page - ((uintptr_t)source.data + out->size) % sizeof page;
        if (!source_read(source, out->size, page, size))
            return error_set(error, "the image runs into unreadable memory");
        length = strnlen(page, size);
        if (out->size + length > LARGEST_CODE)
            return error_set(error, TOO_LARGE);
        text_append(out, page, length);
    }
    return !out->failed || error_set(error, "cannot copy the image: %s", strerror(ENOMEM));
}
