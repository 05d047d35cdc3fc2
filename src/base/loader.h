/* The dynamic loader, reached without passing through the agent's own dlsym. */
#ifndef GPUVET_BASE_LOADER_H
#define GPUVET_BASE_LOADER_H

#include <limits.h>
#include <stdbool.h>

/* The C library's dlsym. RTLD_NEXT means "after the module that this code is linked into". */
void *loader_symbol(void *handle, const char *name);

typedef void *LoaderLookup(void *handle, const char *name);
/* The C library's dlsym itself, for a caller that must jump to it. Allocates nothing. */
LoaderLookup *loader_lookup(void);

/* The file that this code is linked into or, given a name, that file beside it. */
bool loader_own_path(char path[PATH_MAX], const char *beside);

#endif
