/* Creates, completes and deletes a recording's folder and manifest. */
#include "record/recording.h"

#include "base/file.h"
#include "base/rank.h"
#include "record/layout.h"
#include "record/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PART_MAX = 64 << 20 };

static const char *const part_names[] = {[PART_FRAMEWORKS] = "frameworks",
                                         [PART_SUPPRESSIONS] = "suppressions",
                                         [PART_HOLDERS] = "holders"};

static bool has_manifest(DIR *folder) {
    int fd = openat(dirfd(folder), MANIFEST_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    char magic[8];
    bool found = read(fd, magic, sizeof magic) == sizeof magic &&
                 memcmp(magic, MANIFEST_MAGIC, sizeof magic) == 0;
    close(fd);
    return found;
}

static bool is_own_file(const char *name) {
    for (size_t i = 0; i < COUNT_OF(part_names); i++)
        if (strcmp(name, part_names[i]) == 0)
            return true;
    return strcmp(name, MANIFEST_NAME) == 0 ||
           starts_with(name + strspn(name, "0123456789"), SNAPSHOT_HOLD_SUFFIX) ||
           layout_is_numbered(name, STREAM_SUFFIX) || layout_is_numbered(name, DRAFT_SUFFIX) ||
           layout_is_numbered(name, WARPS_SUFFIX) || layout_is_numbered(name, STEPS_SUFFIX);
}

static bool holds_other_files(DIR *folder) {
    bool is_recording = has_manifest(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !(is_recording && is_own_file(name)))
            return true;
    }
    return false;
}

/* Unlinks, and never truncates: a process of the earlier run may still have the files mapped. */
static void delete_own_files(DIR *folder) {
    if (!has_manifest(folder))
        return;
    rewinddir(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        if (is_own_file(entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
}

static bool prepare_folder(const char *path, Error *error) {
    DIR *folder = mkdir(path, 0777) == 0 || errno == EEXIST ? opendir(path) : NULL;
    if (!folder)
        return error_set(error, "cannot create the recording %s: %s", path, strerror(errno));
    bool occupied = holds_other_files(folder);
    if (!occupied)
        delete_own_files(folder);
    closedir(folder);
    return !occupied ||
           error_set(error, "cannot record in %s: it holds other files; name a new folder", path);
}

static bool manifest_path(char path[PATH_MAX], const char *folder, Error *error) {
    return layout_path(path, folder, MANIFEST_NAME) ||
           error_set(error, "cannot record in %s: %s", folder, strerror(ENAMETOOLONG));
}

bool recording_create(const char *folder, const RecordingRun *run, Error *error) {
    char path[PATH_MAX];
    if (!manifest_path(path, folder, error) || !prepare_folder(folder, error))
        return false;
    Manifest manifest = {.format = RECORDING_FORMAT,
                         .strings = sizeof manifest,
                         .flags = run->leak_check ? MANIFEST_LEAK_CHECK : 0};
    memcpy(manifest.magic, MANIFEST_MAGIC, sizeof manifest.magic);
    Text bytes = {0};
    text_append(&bytes, &manifest, sizeof manifest);
    text_append(&bytes, run->verb, strlen(run->verb) + 1);
    for (const char *const *word = run->command; word && *word; word++)
        text_append(&bytes, *word, strlen(*word) + 1);
    if (!bytes.failed)
        memcpy(bytes.data + offsetof(Manifest, size), &(uint32_t){bytes.size}, sizeof(uint32_t));
    bool written = bytes.failed ? error_set(error, "cannot write %s: %s", path, strerror(ENOMEM))
                                : file_write(path, bytes.data, bytes.size, error);
    if (!written)
        unlink(path);
    text_free(&bytes);
    return written;
}

static bool is_being_written(DIR *folder, const char *name) {
    int fd = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool locked = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return locked;
}

static bool has_live_stream(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool live = false;
    for (struct dirent *entry; !live && (entry = readdir(folder));)
        live = layout_is_numbered(entry->d_name, STREAM_SUFFIX) &&
               is_being_written(folder, entry->d_name);
    closedir(folder);
    return live;
}

/* Writes only the CLI's fields, since processes that outlive the program still count in others. */
static bool write_ending(int fd, uint32_t flags, int status, int signal) {
    Manifest manifest;
    errno = EIO; /* stands for a short read or write */
    if (pread(fd, &manifest, sizeof manifest, 0) != sizeof manifest)
        return false;
    manifest.flags |= flags;
    manifest.status = status;
    manifest.signal = signal;
    size_t from = offsetof(Manifest, flags);
    size_t size = offsetof(Manifest, lost_cause) - from;
    return pwrite(fd, (char *)&manifest + from, size, (off_t)from) == (ssize_t)size;
}

static bool part_path(char path[PATH_MAX], const char *folder, RecordingPart part, Error *error) {
    return layout_path(path, folder, part_names[part]) ||
           error_set(error, "cannot use the recording %s: %s", folder, strerror(ENAMETOOLONG));
}

/* Gives a zeroed manifest, and -1, if there is none. */
static int open_manifest(const char *folder, int mode, Manifest *out) {
    char path[PATH_MAX], bytes[sizeof *out];
    int fd = manifest_path(path, folder, NULL) ? open(path, mode | O_CLOEXEC | O_NONBLOCK) : -1;
    ssize_t got = fd < 0 ? 0 : pread(fd, bytes, sizeof bytes, 0);
    *out = layout_manifest(bytes, (size_t)MAX(got, 0));
    return fd;
}

/* If this fails, only a later cut goes unseen. */
static void note_size(const char *folder, RecordingPart part) {
    char path[PATH_MAX];
    struct stat info;
    Manifest manifest;
    if (!part_path(path, folder, part, NULL) || stat(path, &info) != 0)
        return;
    int fd = open_manifest(folder, O_RDWR, &manifest);
    uint32_t size = (uint32_t)MIN(info.st_size, PART_MAX);
    if (manifest.size)
        (void)!pwrite(fd, &size, sizeof size, offsetof(Manifest, part_sizes) + part * sizeof size);
    if (fd >= 0)
        close(fd);
}

static uint32_t noted_size(const char *folder, RecordingPart part) {
    Manifest manifest;
    int fd = open_manifest(folder, O_RDONLY, &manifest);
    if (fd >= 0)
        close(fd);
    return manifest.part_sizes[part];
}

bool recording_finish(const char *folder, int status, int signal, Error *error) {
    char path[PATH_MAX];
    if (!manifest_path(path, folder, error))
        return false;
    uint32_t flags = MANIFEST_FINISHED | (has_live_stream(folder) ? MANIFEST_OUTLIVED : 0);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    bool written = fd >= 0 && write_ending(fd, flags, status, signal);
    if (!written)
        error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    note_size(folder, PART_FRAMEWORKS);
    return written;
}

bool recording_write_part(const char *folder, RecordingPart part, const Text *text, Error *error) {
    char path[PATH_MAX];
    if (!part_path(path, folder, part, error))
        return false;
    if (text->failed || text->size > PART_MAX)
        return error_set(error, "cannot write %s: %s", path,
                         strerror(text->failed ? ENOMEM : EFBIG));
    bool written = file_write(path, text->data, text->size, error);
    note_size(folder, part);
    return written;
}

bool recording_read_part(const char *folder, RecordingPart part, Text *out, Error *error) {
    char path[PATH_MAX];
    struct stat info;
    if (!part_path(path, folder, part, error))
        return false;
    uint32_t least = noted_size(folder, part);
    if (stat(path, &info) != 0)
        return ((errno == ENOENT || errno == ENOTDIR) && !least) ||
               error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return error_set(error, "cannot read %s: it is not part of a recording", path);
    if (info.st_size > PART_MAX)
        return error_set(error, "cannot read %s: it is larger than 64 MiB", path);
    return file_read(path, out, error) &&
           (info.st_size >= least || error_set(error, "%s is cut short", path));
}

bool recording_exists(const char *folder) {
    DIR *listing = opendir(folder);
    bool exists = listing && has_manifest(listing);
    if (listing)
        closedir(listing);
    return exists;
}

void recording_empty(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    delete_own_files(listing);
    closedir(listing);
}

void recording_remove(const char *folder) {
    recording_empty(folder);
    rmdir(folder);
}

static int is_rank(const struct dirent *entry) {
    return starts_with(entry->d_name, RANK_FOLDER) &&
           layout_is_numbered(entry->d_name + strlen(RANK_FOLDER), "");
}

static bool append(RecordingList *list, const char *folder) {
    char *copy = strdup(folder);
    if (copy && vec_push(list, copy))
        return true;
    free(copy);
    return false;
}

static bool list_ranks(const char *folder, RecordingList *out) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_rank, versionsort);
    bool good = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        good = good && (!layout_path(path, folder, entries[i]->d_name) || append(out, path));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return good;
}

bool recording_list(const char *folder, RecordingList *out) {
    size_t before = out->count;
    return (recording_exists(folder) || list_ranks(folder, out)) &&
           (out->count > before || append(out, folder));
}

void recording_free_list(RecordingList *list) {
    VEC_EACH (folder, list)
        free(*folder);
    vec_free(list);
}

void recording_remove_ranks(const char *folder, uint32_t first) {
    RecordingList ranks = {0};
    list_ranks(folder, &ranks);
    VEC_EACH (path, &ranks)
        if (strtoull(basename(*path) + strlen(RANK_FOLDER), NULL, 10) >= first &&
            recording_exists(*path))
            recording_remove(*path);
    recording_free_list(&ranks);
}
