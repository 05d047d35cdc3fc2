/* One file for each entry: its bytes, then a checksum. */
#include "base/cache.h"

#include "base/file.h"
#include "base/loader.h"
#include "base/map.h"
#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY_PREFIX "entry-"
#define CACHE_LIMIT ((off_t)1 << 30)

static bool name_folder(char path[PATH_MAX], Error *error) {
    static const struct {
        const char *variable, *suffix;
    } places[] = {
        {"GPUVET_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/gpuvet"}, {"HOME", "/.cache/gpuvet"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *root = getenv(places[i].variable);
        if (root && *root)
            return snprintf(path, PATH_MAX, "%s%s", root, places[i].suffix) < PATH_MAX ||
                   error_set(error, "the path in %s is too long", places[i].variable);
    }
    return error_set(error, "none of GPUVET_CACHE_DIR, XDG_CACHE_HOME and HOME is set");
}

/* An entry becomes code that the program runs, so nobody else may have a hand in it. */
static bool is_trusted(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool cache_folder(char path[PATH_MAX], Error *error) {
    struct stat status;
    if (!name_folder(path, error) || !file_make_folders(path, error))
        return false;
    if (stat(path, &status) != 0)
        return error_set(error, "cannot read %.300s: %s", path, strerror(errno));
    return is_trusted(&status) ||
           error_set(error, "%.300s is not used, since %s", path,
                     status.st_uid == geteuid() ? "others may write in it"
                                                : "it belongs to another user");
}

void cache_key_add(CacheKey *key, const void *data, size_t size) {
    for (size_t i = 0; i < COUNT_OF(key->words); i++)
        key->words[i] = hash_bytes(data, size, key->words[i] + i);
}

void cache_key_add_file(CacheKey *key, const char *path) {
    struct stat file = {0};
    stat(path, &file);
    int64_t facts[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    cache_key_add(key, facts, sizeof facts);
}

CacheKey cache_key_new(const char *kind) {
    CacheKey key = {0};
    char path[PATH_MAX];
    cache_key_add(&key, kind, strlen(kind));
    if (loader_own_path(path, NULL))
        cache_key_add_file(&key, path);
    return key;
}

static bool entry_path(const CacheKey *key, char folder[PATH_MAX], char path[PATH_MAX]) {
    return cache_folder(folder, NULL) &&
           snprintf(path, PATH_MAX, "%s/" ENTRY_PREFIX "%016" PRIx64 "%016" PRIx64, folder,
                    key->words[0], key->words[1]) < PATH_MAX;
}

/* It judges the file that it has open, since whoever owns a parent folder can swap the cache.
 * `size` is without the checksum. */
static int open_entry(const CacheKey *key, size_t *size) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    int fd = entry_path(key, folder, path)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return -1;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && is_trusted(&status) &&
        status.st_size >= (off_t)sizeof(uint64_t) && status.st_size <= CACHE_LIMIT) {
        *size = (size_t)status.st_size - sizeof(uint64_t);
        return fd;
    }
    close(fd);
    return -1;
}

static bool read_exactly(int fd, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = read(fd, (char *)data + done, size - done);
        if (!got || (got < 0 && errno != EINTR))
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

/* Closes the file. `data` is NULL if memory ran out. */
static bool read_entry(int fd, const CacheKey *key, void *data, size_t size) {
    uint64_t sum;
    bool is_whole = data && read_exactly(fd, data, size) && read_exactly(fd, &sum, sizeof sum) &&
                    sum == hash_bytes(data, size, key->words[0]);
    if (is_whole)
        futimens(fd, NULL);
    close(fd);
    return is_whole;
}

bool cache_get(const CacheKey *key, Text *out) {
    size_t size;
    int fd = open_entry(key, &size);
    if (fd < 0 || !read_entry(fd, key, text_reserve(out, size) ? out->data : NULL, size)) {
        text_free(out);
        return false;
    }
    out->size = size;
    out->data[size] = '\0';
    return true;
}

/* The file itself is not mapped, since cutting it short would then kill the program. */
bool cache_map(const CacheKey *key, Span *out) {
    size_t size;
    int fd = open_entry(key, &size);
    if (fd < 0)
        return false;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *out = (Span){pages == MAP_FAILED ? NULL : pages, size};
    if (out->data)
        madvise(pages, size, MADV_HUGEPAGE);
    if (read_entry(fd, key, (void *)out->data, size))
        return true;
    cache_unmap(*out);
    return false;
}

void cache_unmap(Span entry) {
    if (entry.data)
        munmap((void *)entry.data, entry.size);
}

typedef struct {
    char name[64];
    time_t used;
    off_t size;
} Entry;

static int newest_first(const void *a, const void *b) {
    time_t left = ((const Entry *)a)->used;
    time_t right = ((const Entry *)b)->used;
    return (left < right) - (left > right);
}

static void trim(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    VEC(Entry) entries = {0};
    for (struct dirent *file; (file = readdir(folder));) {
        struct stat status;
        Entry entry = {0};
        size_t length = strlen(file->d_name);
        if (!starts_with(file->d_name, ENTRY_PREFIX) || length >= sizeof entry.name ||
            fstatat(dirfd(folder), file->d_name, &status, 0) != 0)
            continue;
        memcpy(entry.name, file->d_name, length);
        entry.used = status.st_mtime;
        entry.size = status.st_size;
        if (!vec_push(&entries, entry))
            break;
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(Entry), newest_first);
    off_t total = 0;
    VEC_EACH (entry, &entries) {
        total += entry->size;
        if (total > CACHE_LIMIT)
            unlinkat(dirfd(folder), entry->name, 0);
    }
    vec_free(&entries);
    closedir(folder);
}

/* A folder in the entry's place is removed if it is empty, and else moved aside. */
static bool move_in(const char *partial, const char *path) {
    if (rename(partial, path) == 0)
        return true;
    if (errno != EISDIR)
        return false;
    Text aside = {0};
    text_printf(&aside, "%s.folder", partial);
    if (rmdir(path) != 0 && errno != ENOTDIR && !aside.failed)
        rename(path, aside.data);
    text_free(&aside);
    return rename(partial, path) == 0;
}

void cache_put(const CacheKey *key, const void *data, size_t size) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    char partial[PATH_MAX];
    uint64_t sum = hash_bytes(data, size, key->words[0]);
    if (!file_fits_limit(size + sizeof sum) || !entry_path(key, folder, path) ||
        snprintf(partial, sizeof partial, "%s.XXXXXX", path) >= PATH_MAX)
        return;
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return;
    fchmod(fd, 0600); /* whatever the program's umask */
    bool written = file_write_all(fd, data, size) && file_write_all(fd, &sum, sizeof sum);
    if (close(fd) != 0 || !written || !move_in(partial, path))
        unlink(partial);
    trim(folder);
}
