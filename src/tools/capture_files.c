/* Lays out a capture on disk. */
#include "tools/capture_files.h"

#include "base/file.h"
#include "base/map.h"
#include "base/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TRIES = 1000 };

typedef struct CaptureFolder {
    char name[CAPTURE_NAME_MAX + 1];
    _Atomic uint64_t launches;
} CaptureFolder;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map folders;      /* by a hash of the name */
static Map shared_files; /* paths, by a hash of the bytes */
static _Atomic uint64_t written;

void capture_forked(void) {
    pthread_mutex_init(&lock, NULL);
}

CaptureFolder *capture_folder(const char *name) {
    CaptureFolder *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return NULL;
    capture_safe_name(name, fresh->name);
    uint64_t key = hash_bytes(fresh->name, strlen(fresh->name), 0);
    pthread_mutex_lock(&lock);
    CaptureFolder *folder = map_get(&folders, key);
    if (!folder && map_put(&folders, key, fresh))
        folder = fresh;
    pthread_mutex_unlock(&lock);
    if (folder != fresh)
        free(fresh);
    return folder;
}

uint64_t capture_count(CaptureFolder *folder) {
    return ++folder->launches;
}

/* Appends a name to the path, and makes that folder. Returns 0 or an errno. */
static int descend(Text *path, const char *name) {
    text_printf(path, "/%s", name);
    if (path->failed || path->size >= PATH_MAX)
        return ENAMETOOLONG;
    return mkdir(path->data, 0777) == 0 ? 0 : errno;
}

/* Another process of the same run may have had this number already. */
static int descend_to_case(Text *path, uint64_t number) {
    const char *given = getenv("LD_KERNEL_SUBDIR_PREFIX");
    char prefix[CAPTURE_NAME_MAX + 1] = "", name[CAPTURE_NAME_MAX + 48];
    if (given && *given)
        capture_safe_name(given, prefix);
    int length = snprintf(name, sizeof name, "%s%s%" PRIu64, prefix, *prefix ? "_" : "", number);
    size_t parent = path->size;
    int cause = descend(path, name);
    for (int tries = 2; cause == EEXIST && tries <= MOST_TRIES; tries++) {
        snprintf(name + length, sizeof name - (size_t)length, "-%d", tries);
        path->size = parent;
        cause = descend(path, name);
    }
    return cause;
}

bool capture_make_case(const CaptureFolder *folder, uint64_t number, char out[PATH_MAX],
                       Error *error) {
    Text path = {0};
    char rank[32];
    text_puts(&path, settings.capture);
    snprintf(rank, sizeof rank, RANK_FOLDER "%" PRIu32, model_rank().number);
    if (!settings.capture_is_own && rank_has_peers(model_rank()))
        descend(&path, rank);
    descend(&path, folder->name);
    int cause = descend_to_case(&path, number);
    if (!cause)
        memcpy(out, path.data, path.size + 1);
    text_free(&path);
    return !cause || error_set(error, "cannot make a folder in %.300s: %s", settings.capture,
                               strerror(cause));
}

bool capture_afford(uint64_t size) {
    if (!settings.capture_limit ||
        atomic_fetch_add(&written, size) + size <= settings.capture_limit)
        return true;
    written -= size;
    return false;
}

int capture_create(const char *path, uint64_t size, Error *error) {
    int fd = file_fits_limit(size) ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (fd < 0)
        error_set(error, "cannot write in %.300s: %s", settings.capture, strerror(errno));
    return fd;
}

bool capture_close(int fd, const char *path, int cause, Error *error) {
    if (close(fd) != 0 && !cause)
        cause = errno;
    if (cause)
        unlink(path);
    return !cause ||
           error_set(error, "cannot write in %.300s: %s", settings.capture, strerror(cause));
}

bool capture_save(const char *path, Span bytes, Error *error) {
    int fd = capture_create(path, bytes.size, error);
    return fd >= 0 &&
           capture_close(fd, path, file_write_all(fd, bytes.data, bytes.size) ? 0 : errno, error);
}

/* Small code is what people edit, and an edit must not reach other cases. */
bool capture_save_shared(const char *path, Span bytes, Error *error) {
    enum { SMALL = 1 << 20 };
    if (bytes.size < SMALL)
        return capture_save(path, bytes, error);
    uint64_t key = hash_bytes(bytes.data, bytes.size, 0);
    pthread_mutex_lock(&lock);
    const char *earlier = map_get(&shared_files, key);
    pthread_mutex_unlock(&lock);
    if (earlier && link(earlier, path) == 0)
        return true;
    if (!capture_save(path, bytes, error))
        return false;
    char *copy = earlier ? NULL : strdup(path);
    pthread_mutex_lock(&lock);
    if (copy && !map_put(&shared_files, key, copy))
        free(copy);
    pthread_mutex_unlock(&lock);
    return true;
}
