/* Reads and writes whole files. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read_all(int fd, Text *out) {
    char block[16384];
    ssize_t got;
    do {
        got = read(fd, block, sizeof block);
        if (got >= 0)
            text_append(out, block, (size_t)got);
    } while (!out->failed && (got > 0 || (got < 0 && errno == EINTR)));
    if (out->failed)
        errno = ENOMEM;
    return got >= 0 && !out->failed;
}

bool file_read(const char *path, Text *out, Error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && file_read_all(fd, out);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    return is_read || error_set(error, "cannot read %s: %s", path, strerror(cause));
}

bool file_read_regular(const char *path, uint64_t limit, Text *out, Error *error) {
    struct stat info;
    if (stat(path, &info) != 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(info.st_mode) || (uint64_t)info.st_size > limit)
        return error_set(error, "cannot read %s: %s", path,
                         S_ISREG(info.st_mode) ? "it is too large" : "it is not a regular file");
    return file_read(path, out, error);
}

bool file_fits_limit(uint64_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool file_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

bool file_write(const char *path, const void *data, size_t size, Error *error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int cause = fd >= 0 && file_write_all(fd, data, size) ? 0 : errno;
    if (fd >= 0 && close(fd) != 0 && !cause)
        cause = errno;
    return !cause || error_set(error, "cannot write %s: %s", path, strerror(cause));
}

const char *file_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

bool file_make_folders(const char *path, Error *error) {
    char partial[PATH_MAX];
    int length = snprintf(partial, sizeof partial, "%s/", path);
    if (length < 0 || length >= (int)sizeof partial)
        return error_set(error, "cannot create %s: %s", path, strerror(ENAMETOOLONG));
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0700) == 0)
            chmod(partial, 0700); /* whatever the program's umask */
        else if (errno != EEXIST)
            return error_set(error, "cannot create %s: %s", partial, strerror(errno));
        *slash = '/';
    }
    return true;
}
