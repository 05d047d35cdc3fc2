/* Finds the cases of a capture, and clears the way for a new one. */
#include "record/capture.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST = 3 }; /* rank, kernel, case */

static bool ends_with(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

static bool is_own_file(const char *name) {
    return starts_with(name, CAPTURE_MANIFEST) || starts_with(name, CAPTURE_SIZES) ||
           starts_with(name, CAPTURE_CODE ".") || ends_with(name, CAPTURE_IN) ||
           ends_with(name, CAPTURE_OUT);
}

static bool has_file(const char *folder, const char *name) {
    char path[PATH_MAX];
    struct stat info;
    return capture_path(path, folder, name, "", NULL) && lstat(path, &info) == 0;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static bool list_below(const char *folder, int depth, CaseFolders *out, Error *error) {
    if (has_file(folder, CAPTURE_SIZES)) {
        char *copy = strdup(folder);
        if (copy && vec_push(out, copy))
            return true;
        free(copy);
        return error_set(error, "out of memory");
    }
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return error_set(error, "cannot read %.300s: %s", folder, strerror(errno));
    bool good = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct stat info;
        if (good && depth < DEEPEST && capture_path(path, folder, entries[i]->d_name, "", NULL) &&
            lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
            good = list_below(path, depth + 1, out, error);
        free(entries[i]);
    }
    free((void *)entries);
    return good;
}

bool capture_list(const char *folder, CaseFolders *out, Error *error) {
    return list_below(folder, 0, out, error);
}

void capture_free_list(CaseFolders *folders) {
    VEC_EACH (folder, folders)
        free(*folder);
    vec_free(folders);
}

void capture_delete(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (is_own_file(entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

/* Takes the folders above it too, as they become empty, but not the first `kept` bytes of its path.
 */
static void delete_case(char *path, size_t kept) {
    capture_delete(path);
    for (char *slash; (slash = strrchr(path, '/')) && slash > path + kept; rmdir(path))
        *slash = '\0';
}

bool capture_prepare(const char *folder, bool replace, Error *error) {
    if ((mkdir(folder, 0777) != 0 && errno != EEXIST) || access(folder, W_OK | X_OK) != 0)
        return error_set(error, "cannot capture in %.300s: %s", folder, strerror(errno));
    CaseFolders cases = {0};
    bool good = capture_list(folder, &cases, error);
    if (good && cases.count && !replace)
        good = error_set(error, "%.300s holds a capture already; add --overwrite to replace it",
                         folder);
    for (size_t i = 0; good && i < cases.count; i++)
        delete_case(cases.items[i], strlen(folder));
    capture_free_list(&cases);
    if (good)
        mkdir(folder, 0777); /* it may itself have been a case */
    return good;
}
