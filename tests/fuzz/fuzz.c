/* Scratch files and changes of input, for the fuzzers. */
#include "fuzz.h"

#include "base/file.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void remove_folder(void) {
    fuzz_clear();
    rmdir(fuzz_folder());
}

const char *fuzz_folder(void) {
    static char folder[PATH_MAX / 2];
    if (*folder)
        return folder;
    const char *given = getenv("GPUVET_FUZZ_FOLDER");
    snprintf(folder, sizeof folder, given ? "%s" : "%s/gpuvet-fuzz-XXXXXX",
             given ? given : file_temporary_folder());
    REQUIRE((given ? mkdir(folder, 0700) == 0 : !!mkdtemp(folder)) && atexit(remove_folder) == 0);
    return folder;
}

const char *fuzz_path(const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    return path;
}

/* A new file, since some file systems flush one that is truncated and written again. */
const char *fuzz_write(const char *name, Span bytes) {
    const char *path = fuzz_path(name);
    unlink(path);
    REQUIRE(file_write(path, bytes.data, bytes.size, NULL));
    return path;
}

void fuzz_copy_files(const char *folder) {
    DIR *listing = opendir(folder);
    REQUIRE(listing);
    for (struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        Text bytes = {0};
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (file_read_regular(path, UINT32_MAX, &bytes, NULL))
            fuzz_write(entry->d_name, text_span(&bytes));
        text_free(&bytes);
    }
    closedir(listing);
}

void fuzz_clear(void) {
    DIR *listing = opendir(fuzz_folder());
    REQUIRE(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

size_t fuzz_replace(uint8_t *data, size_t size, size_t room, Span old, Span part) {
    size_t before = (size_t)(old.data - (const char *)data);
    Text changed = {0};
    text_append(&changed, data, before);
    text_append(&changed, part.data, part.size);
    text_append(&changed, old.data + old.size, size - before - old.size);
    size = MIN(changed.size, room);
    memcpy(data, changed.data, size);
    text_free(&changed);
    return size;
}

void fuzz_discard(void *data, Text *text) {
    (void)data;
    text_clear(text);
}
