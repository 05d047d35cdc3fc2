#include "base/thread.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { UNSHARE_FIRST = 2 }; /* CLOSE_RANGE_UNSHARE */

bool thread_start(pthread_t *out, size_t stack_size, void *(*work)(void *), void *data) {
    pthread_attr_t attributes;
    pthread_t detached;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    if (!out)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started = !pthread_create(out ? out : &detached, &attributes, work, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return is_started;
}

void thread_own_descriptors(void) {
    syscall(SYS_close_range, 0U, ~0U, UNSHARE_FIRST);
}
