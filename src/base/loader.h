/* The dynamic loader, reached without passing through the agent's own dlsym. */
#ifndef GPUVET_BASE_LOADER_H
#define GPUVET_BASE_LOADER_H

#include <limits.h>
#include <link.h>
#include <stdbool.h>

/* The C library's dlsym. RTLD_NEXT means "after the module that this code is linked into". */
void *loader_symbol(void *handle, const char *name);

typedef void *LoaderLookup(void *handle, const char *name);
/* The C library's dlsym itself, for a caller that must jump to it. Allocates nothing. */
LoaderLookup *loader_lookup(void);

/* The file that this code is linked into or, given a name, that file beside it. */
bool loader_own_path(char path[PATH_MAX], const char *beside);

/* dl_iterate_phdr, during which no other thread forks. The C library would leave its lock held in
 * the child, which would hang at its first stack or dlopen. */
typedef int LoaderVisit(struct dl_phdr_info *module, size_t size, void *data);
void loader_walk(LoaderVisit *visit, void *data);
/* The same around code that may call dl_iterate_phdr itself, as unwinders do. These nest. */
bool loader_begin_walk(void);
void loader_end_walk(bool has_begun);
/* For pthread_atfork. */
void loader_before_fork(void);
void loader_after_fork(void);
void loader_forked(void);

#endif
