/* Finds the real dlsym by its symbol version, which the agent's wrapper does not have. */
#include "base/loader.h"

#include "base/util.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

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
