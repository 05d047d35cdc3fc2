/* Waits for a latch. Its holder is nearly always about to let go, but may have lost its processor.
 */
#include "base/latch.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 2000, NAP_NANOSECONDS = 20000 };

_Thread_local char latch_self;

/* The plain system call, since a thread must not be cancelled here. */
static void nap(void) {
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    errno = saved_errno;
}

bool latch_await(Latch *latch) {
    for (unsigned tries = 1;; tries++) {
        uintptr_t holder = atomic_load_explicit(&latch->holder, memory_order_relaxed);
        if (holder == (uintptr_t)&latch_self)
            return false;
        if (!holder &&
            atomic_compare_exchange_weak(&latch->holder, &holder, (uintptr_t)&latch_self))
            return true;
        if (tries % SPINS == 0)
            nap();
    }
}
