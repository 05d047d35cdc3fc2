/* Finds the real dlsym by its symbol version, which the agent's wrapper does not have, and keeps
 * forks apart from walks over the loaded libraries. */
#include "base/loader.h"

#include "base/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PATIENCE_S = 2 };

static pthread_rwlock_t walks = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local bool holds_walks;

LoaderLookup *loader_lookup(void) {
    /* Since the move into libc; before that on x86-64; before that on AArch64. */
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static LoaderLookup *_Atomic known;
    LoaderLookup *lookup = known;
    for (size_t i = 0; !lookup && i < COUNT_OF(versions); i++)
        known = lookup = (LoaderLookup *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return lookup;
}

void *loader_symbol(void *handle, const char *name) {
    /* Volatile forbids a tail call, after which RTLD_NEXT could start from another module. */
    void *volatile symbol = loader_lookup()(handle, name);
    return symbol;
}

bool loader_own_path(char path[PATH_MAX], const char *beside) {
    Dl_info own;
    if (!dladdr((const void *)loader_own_path, &own) || !realpath(own.dli_fname, path))
        return false;
    char *name = strrchr(path, '/') + 1;
    int room = PATH_MAX - (int)(name - path);
    return !beside || snprintf(name, (size_t)room, "%s", beside) < room;
}

/* Either side gives up waiting, since the other may need a lock of the program's that it holds. */
bool loader_begin_walk(void) {
    return !pthread_rwlock_timedrdlock(&walks, &(struct timespec){time(NULL) + PATIENCE_S, 0});
}

void loader_end_walk(bool has_begun) {
    if (has_begun)
        pthread_rwlock_unlock(&walks);
}

void loader_walk(LoaderVisit *visit, void *data) {
    bool has_begun = loader_begin_walk();
    dl_iterate_phdr(visit, data);
    loader_end_walk(has_begun);
}

void loader_before_fork(void) {
    holds_walks =
        !pthread_rwlock_timedwrlock(&walks, &(struct timespec){time(NULL) + PATIENCE_S, 0});
}

void loader_after_fork(void) {
    loader_end_walk(holds_walks);
}

void loader_forked(void) {
    walks = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}
