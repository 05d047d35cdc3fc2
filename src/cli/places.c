/* Names and prepares the folders and files of a run. */
#include "cli/places.h"

#include "base/file.h"
#include "base/rank.h"
#include "record/capture.h"
#include "record/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_shared(const char *pattern) {
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == 'r' || at[1] == 'p')
            return false;
    return rank_has_peers(rank_of_process());
}

typedef struct {
    char whole[PATH_MAX], own[PATH_MAX]; /* the same, unless it is shared */
    bool is_shared;
} Paths;

static bool expand(const Place *place, Paths *out, Error *error) {
    out->is_shared = is_shared(place->pattern);
    if (!output_expand(place->pattern, place->pid, out->whole, error))
        return false;
    int length = out->is_shared ? snprintf(out->own, PATH_MAX, "%s/" RANK_FOLDER "%" PRIu32,
                                           out->whole, rank_of_process().number)
                                : snprintf(out->own, PATH_MAX, "%s", out->whole);
    return length < PATH_MAX ||
           error_set(error, "cannot write %.100s: %s", out->whole, strerror(ENAMETOOLONG));
}

static bool make_absolute(const char *path, char out[PATH_MAX], Error *error) {
    if (realpath(path, out))
        return true;
    *out = '\0';
    return error_set(error, "cannot find %.300s: %s", path, strerror(errno));
}

static bool is_precious(const char *folder, const char *verb) {
    if (!recording_exists(folder))
        return false;
    Reader *reader = reader_open(folder, NULL);
    bool is_trace = reader && reader_kind(reader) != RUN_CHECK;
    reader_close(reader);
    return is_trace || strcmp(verb, "check") != 0;
}

bool places_allow_recording(const Place *place, const char *verb, Error *error) {
    Paths paths;
    if (!place->pattern || place->overwrite)
        return true;
    if (!expand(place, &paths, error))
        return false;
    RecordingList earlier = {0};
    bool is_taken = !recording_list(paths.own, &earlier) || is_precious(paths.whole, verb);
    VEC_EACH (folder, &earlier)
        is_taken = is_taken || is_precious(*folder, verb);
    recording_free_list(&earlier);
    return !is_taken ||
           error_set(error, "%.300s holds a recording already; add --overwrite to replace it",
                     paths.whole);
}

static bool make_temporary(char path[PATH_MAX], Error *error) {
    const char *parent = file_temporary_folder();
    snprintf(path, PATH_MAX, "%s/gpuvet-XXXXXX", parent);
    return mkdtemp(path) ||
           error_set(error, "cannot make a recording in %.300s: %s; set TMPDIR, or use -o", parent,
                     strerror(errno));
}

/* What an earlier run with more ranks, or with none, has left must not be read as part of this one.
 */
static void clear_others(const Paths *paths) {
    Rank rank = rank_of_process();
    if (paths->is_shared)
        mkdir(paths->whole, 0777);
    if (!paths->is_shared)
        recording_remove_ranks(paths->whole, 0);
    if (!paths->is_shared || rank.number)
        return;
    recording_empty(paths->whole);
    if (rank.size)
        recording_remove_ranks(paths->whole, rank.size);
}

bool places_make_recording(const Place *place, const RecordingRun *run, char out[PATH_MAX],
                           Error *error) {
    Paths paths;
    if (!(place->pattern ? expand(place, &paths, error) : make_temporary(paths.own, error)))
        return false;
    if (place->pattern)
        clear_others(&paths);
    if (recording_create(paths.own, run, error) && make_absolute(paths.own, out, error))
        return true;
    if (!place->pattern)
        recording_remove(paths.own);
    return false;
}

bool places_make_capture(const Place *place, char out[PATH_MAX], Error *error) {
    Paths paths;
    if (!expand(place, &paths, error))
        return false;
    if (paths.is_shared)
        mkdir(paths.whole, 0777);
    return capture_prepare(paths.own, place->overwrite, error) &&
           make_absolute(paths.own, out, error);
}

/* Only a lock tells whether the name is shared: a script may have made one for each rank. */
static bool is_anothers(const Output *output) {
    struct stat info;
    return rank_has_peers(rank_of_process()) && output->open && !output->standard &&
           fstat(output->fd, &info) == 0 && S_ISREG(info.st_mode) &&
           flock(output->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool places_open(Output *output, const char *pattern, pid_t pid, Error *error) {
    if (!output_open(output, pattern, pid, error))
        return false;
    if (!is_anothers(output))
        return true;
    close(output->fd);
    *output = (Output){0};
    Text own = {0};
    text_printf(&own, "%s." RANK_FOLDER "%%r", pattern);
    bool opened =
        own.failed ? error_set(error, "out of memory") : output_open(output, own.data, pid, error);
    text_free(&own);
    return opened;
}
