/* Threads of our own inside the user's program. */
#ifndef GPUVET_BASE_THREAD_H
#define GPUVET_BASE_THREAD_H

#include "base/util.h"

#include <pthread.h>

/* The program's signals never go to the thread. It is detached if `out` is NULL, and has the usual
 * stack if `stack_size` is 0. */
bool thread_start(pthread_t *out, size_t stack_size, void *(*work)(void *), void *data);

#endif
