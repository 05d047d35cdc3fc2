/* A lock for the few lines that every hooked call runs, at a tenth of a mutex's cost. Zero is
 * open. */
#ifndef GPUVET_BASE_LATCH_H
#define GPUVET_BASE_LATCH_H

#include "base/util.h"

#include <stdatomic.h>

typedef struct {
    _Atomic uintptr_t holder;
} Latch;

/* Its address stands for the thread, without a call. */
extern _Thread_local char latch_self;

COLD bool latch_await(Latch *latch);

/* A program's ThreadSanitizer sees our calls of memcpy and mmap, but not our atomics. Unless it is
 * told of the latch, it reports races and changes the program's exit status. */
__attribute__((weak)) void __tsan_acquire(void *address);
__attribute__((weak)) void __tsan_release(void *address);

/* False if this thread holds it already, as when a signal handler calls exit. */
static inline bool latch_take(Latch *latch) {
    uintptr_t nobody = 0;
    bool is_taken =
        atomic_compare_exchange_strong_explicit(&latch->holder, &nobody, (uintptr_t)&latch_self,
                                                memory_order_acquire, memory_order_relaxed) ||
        latch_await(latch);
    if (__builtin_expect(__tsan_acquire != NULL, 0))
        __tsan_acquire(latch);
    return is_taken;
}

/* For a lock whose users have no way out. Such a handler then goes on, rather than hang. */
static inline void latch_hold(Latch *latch) {
    (void)latch_take(latch);
}

static inline void latch_give(Latch *latch) {
    if (__builtin_expect(__tsan_release != NULL, 0))
        __tsan_release(latch);
    atomic_store_explicit(&latch->holder, 0, memory_order_release);
}

#endif
