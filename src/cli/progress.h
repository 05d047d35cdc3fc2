/* Says when long work should show how far it is: after some seconds, and then less and less often.
 */
#ifndef GPUVET_CLI_PROGRESS_H
#define GPUVET_CLI_PROGRESS_H

#include "base/clock.h"
#include "base/util.h"

/* A zeroed one starts at its first use. */
typedef struct {
    uint64_t start, next;
} Progress;

static inline bool progress_is_due(Progress *progress) {
    enum { FIRST_SECONDS = 3, MOST_SECONDS = 60 };
    uint64_t now = clock_ns();
    if (!progress->start)
        *progress = (Progress){now, now + FIRST_SECONDS * NS_PER_S};
    if (now < progress->next)
        return false;
    progress->next = now + MIN(now - progress->start, MOST_SECONDS * NS_PER_S);
    return true;
}

#endif
