/* Threads of our own inside the user's program. */
#ifndef GPUVET_BASE_THREAD_H
#define GPUVET_BASE_THREAD_H

#include "base/util.h"

#include <pthread.h>

/* The program's signals never go to the thread. It is detached if `out` is NULL, and has the usual
 * stack if `stack_size` is 0. */
bool thread_start(pthread_t *out, size_t stack_size, void *(*work)(void *), void *data);
/* Gives this thread an empty table of descriptors, on Linux 5.9 and later. The program does not
 * know the thread, so it may close a file that this is about to write, and get the number for one
 * of its own. Not for a thread that calls a driver, which needs its descriptors. */
void thread_own_descriptors(void);

#endif
