/* Reads a recording's manifest, and finds its streams. */
#include "record/reader.h"

#include "base/file.h"
#include "base/map.h"
#include "record/follow.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

enum { MANIFEST_MAX = 64 << 20 }; /* far above the kernel's limit on a command line */

/* A test suite leaves thousands of streams behind, so those that have gone quiet take turns. */
enum { QUIET_AFTER_POLLS = 4, QUIET_PER_POLL = 64 };

struct Reader {
    char *folder;
    int manifest_fd;
    Text manifest;
    VEC(const char *) words; /* the verb, the command, NULL */
    RecordingInfo info;
    uint64_t streams_begun, polls;
    VEC(Follower *) followers;
    Map by_name;
    Delivery delivery;
};

static void refresh_info(Reader *reader) {
    Manifest manifest;
    if (!follow_read_settled(reader->manifest_fd, &manifest, MANIFEST_OLDEST, 0))
        return;
    RecordingInfo *info = &reader->info;
    info->format = manifest.format;
    info->run.leak_check = manifest.flags & MANIFEST_LEAK_CHECK;
    info->finished = manifest.flags & MANIFEST_FINISHED;
    info->outlived = manifest.flags & MANIFEST_OUTLIVED;
    info->status = manifest.status;
    info->signal = manifest.signal;
    info->images = manifest.images;
    info->lost_cause = manifest.lost_cause;
    reader->streams_begun = manifest.streams;
}

static bool split_words(Reader *reader, size_t at) {
    const Text *bytes = &reader->manifest;
    for (; at < bytes->size; at += strlen(bytes->data + at) + 1)
        if (!vec_push(&reader->words, bytes->data + at))
            return false;
    if (!vec_push(&reader->words, NULL))
        return false;
    reader->info.run.verb = reader->words.items[0];
    reader->info.run.command = reader->words.items + 1;
    return true;
}

static bool parse_manifest(Reader *reader, Error *error) {
    const Text *bytes = &reader->manifest;
    Manifest manifest = layout_manifest(bytes->data, bytes->size);
    if (memcmp(manifest.magic, MANIFEST_MAGIC, sizeof manifest.magic) != 0)
        return error_set(error, "%s is not a gpuvet recording", reader->folder);
    if (manifest.format > RECORDING_FORMAT)
        return error_set(error, "%s has format %u, and this gpuvet reads %d; use a newer gpuvet",
                         reader->folder, manifest.format, RECORDING_FORMAT);
    if (!manifest.format || manifest.strings < MANIFEST_OLDEST || manifest.strings >= bytes->size ||
        manifest.strings + strlen(bytes->data + manifest.strings) == bytes->size)
        return error_set(error, "the manifest of the recording %s is damaged or cut short",
                         reader->folder);
    reader->info.is_cut = bytes->size < manifest.size || bytes->data[bytes->size - 1];
    return split_words(reader, manifest.strings) ||
           error_set(error, "cannot read %s: %s", reader->folder, strerror(ENOMEM));
}

static bool load_manifest(Reader *reader, Error *error) {
    const char *folder = reader->folder;
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    if (layout_path(path, folder, MANIFEST_NAME))
        reader->manifest_fd = follow_open(path);
    if (reader->manifest_fd < 0) {
        int cause = errno;
        if (cause != EACCES && access(folder, F_OK) == 0)
            return error_set(error, "%s is not a gpuvet recording (a folder with a manifest)",
                             folder);
        return error_set(error, "cannot read the recording %s: %s", folder, strerror(cause));
    }
    if (lseek(reader->manifest_fd, 0, SEEK_END) > MANIFEST_MAX)
        return error_set(error, "%s is not a gpuvet recording: its manifest is larger than 64 MiB",
                         folder);
    return file_read(path, &reader->manifest, error) && parse_manifest(reader, error);
}

Reader *reader_open(const char *folder, Error *error) {
    Reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->manifest_fd = -1;
        reader->folder = strdup(folder);
    }
    if (!reader || !reader->folder) {
        error_set(error, "cannot read %s: %s", folder, strerror(ENOMEM));
    } else if (load_manifest(reader, error)) {
        refresh_info(reader);
        return reader;
    }
    reader_close(reader);
    return NULL;
}

static void follower_free(Follower *follower) {
    vec_free(&follower->cursors);
    free(follower->path);
    free(follower);
}

void reader_close(Reader *reader) {
    if (!reader)
        return;
    VEC_EACH (follower, &reader->followers) {
        follower_free(*follower);
    }
    vec_free(&reader->followers);
    vec_free(&reader->words);
    map_free(&reader->by_name);
    text_free(&reader->manifest);
    if (reader->manifest_fd >= 0)
        close(reader->manifest_fd);
    vec_free(&reader->delivery.chunk);
    vec_free(&reader->delivery.tail);
    free(reader->folder);
    free(reader);
}

/* A stream that cannot be added shows as a lost one. */
static void add_stream(Reader *reader, const char *name) {
    uint64_t key = hash_bytes(name, strlen(name), 0);
    char path[PATH_MAX];
    if (map_get(&reader->by_name, key) || !layout_path(path, reader->folder, name) ||
        !vec_reserve(&reader->followers, reader->followers.count + 1))
        return;
    Follower *follower = calloc(1, sizeof *follower);
    if (!follower)
        return;
    follower->stream.index = reader->followers.count;
    follower->stream.path = follower->path = strdup(path);
    if (follower->path && map_put(&reader->by_name, key, follower))
        reader->followers.items[reader->followers.count++] = follower;
    else
        follower_free(follower);
}

static int is_stream(const struct dirent *entry) {
    return layout_is_numbered(entry->d_name, STREAM_SUFFIX);
}

static void find_streams(Reader *reader) {
    struct dirent **entries;
    int count = scandir(reader->folder, &entries, is_stream, versionsort);
    if (count < 0)
        return;
    for (int i = 0; i < count; i++) {
        add_stream(reader, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

static size_t poll_streams(Reader *reader, RecordHandler *handler, void *data, bool last) {
    refresh_info(reader);
    if (last || reader->streams_begun > reader->followers.count)
        find_streams(reader);
    Delivery *delivery = &reader->delivery;
    delivery->handler = handler;
    delivery->data = data;
    delivery->count = 0;
    size_t turns = reader->followers.count / QUIET_PER_POLL + 1;
    reader->polls++;
    for (size_t i = 0; i < reader->followers.count; i++) {
        Follower *follower = reader->followers.items[i];
        size_t before = delivery->count;
        if (last || follower->quiet_polls < QUIET_AFTER_POLLS || (i + reader->polls) % turns == 0)
            follow_poll(follower, delivery, last);
        follower->quiet_polls = delivery->count == before ? follower->quiet_polls + 1 : 0;
    }
    return delivery->count;
}

void reader_consume(Reader *reader) {
    reader->delivery.consume = true;
}

size_t reader_poll(Reader *reader, RecordHandler *handler, void *data) {
    return poll_streams(reader, handler, data, false);
}

size_t reader_finish(Reader *reader, RecordHandler *handler, void *data) {
    size_t count = poll_streams(reader, handler, data, true);
    uint64_t found = reader->followers.count;
    reader->info.lost_streams = MAX(reader->streams_begun, found) - found;
    return count;
}

const RecordingInfo *reader_info(const Reader *reader) {
    return &reader->info;
}

const char *reader_verb(RunKind kind) {
    static const char *const verbs[] = {[RUN_CHECK] = "check",
                                        [RUN_TRACE] = "trace",
                                        [RUN_MEMTRACE] = "memtrace",
                                        [RUN_STEPS] = "steps"};
    return verbs[kind];
}

RunKind reader_kind(const Reader *reader) {
    RunKind kind = RUN_STEPS;
    while (kind != RUN_CHECK && strcmp(reader->info.run.verb, reader_verb(kind)) != 0)
        kind--;
    return kind;
}

size_t reader_stream_count(const Reader *reader) {
    return reader->followers.count;
}

RecordStream *reader_stream(Reader *reader, size_t index) {
    return &reader->followers.items[index]->stream;
}
