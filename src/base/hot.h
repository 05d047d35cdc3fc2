/* A program that runs between two launches empties the caches, and each page that the agent then
 * touches costs more than the work done there. So what every recorded launch needs lies together.
 */
#ifndef GPUVET_BASE_HOT_H
#define GPUVET_BASE_HOT_H

#include <errno.h>

#define HOT __attribute__((section("gpuvet_hot_code")))
#define HOT_DATA __attribute__((section("gpuvet_hot_data")))
/* Keeps a function that seldom runs out of its HOT caller. */
#define COLD __attribute__((noinline, cold))
/* Puts the usual case in a straight line. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* As &errno, but without a call into the C library. */
static inline int *hot_errno(void) {
    extern _Thread_local int *hot_own_errno;
    return hot_own_errno ? hot_own_errno : (hot_own_errno = &errno);
}

#endif
