/* Makes the sanitized agent nap before its locks. Threads then overtake each other even on a single
 * processor, most of all in their first calls, where things are set up. */
#include <pthread.h>
#include <unistd.h>

enum { EARLY_LOCKS = 100, LATER_NAPS = 7 };

int real_lock(pthread_mutex_t *lock) __asm__("__real_pthread_mutex_lock");
int napping_lock(pthread_mutex_t *lock) __asm__("__wrap_pthread_mutex_lock");
/* A thread asks who it is before it takes a latch. */
pthread_t real_self(void) __asm__("__real_pthread_self");
pthread_t napping_self(void) __asm__("__wrap_pthread_self");

static void nap(void) {
    static _Thread_local unsigned locks;
    if (++locks <= EARLY_LOCKS || locks % LATER_NAPS == 0)
        usleep(1);
}

int napping_lock(pthread_mutex_t *lock) {
    nap();
    return real_lock(lock);
}

pthread_t napping_self(void) {
    nap();
    return real_self();
}
