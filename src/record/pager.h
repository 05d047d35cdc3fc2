/* Takes the page faults of a busy stream off the program's threads. */
#ifndef GPUVET_RECORD_PAGER_H
#define GPUVET_RECORD_PAGER_H

#include "base/util.h"

typedef struct {
    void *start; /* may be NULL */
    size_t size;
} Pages;

/* Makes `fresh` ready for writing, and unmaps `old`, now or soon. Only this may unmap `fresh`, or a
 * part of it. */
void pager_exchange(Pages fresh, Pages old);
void pager_forked(void);

#endif
