/* The first store to a page of a file costs as much as a dozen recorded calls. A thread takes those
 * faults ahead of the writer. It starts once chunks are large, and ends when they stop coming, so
 * that it never keeps a process alive. */
#include "record/pager.h"

#include "base/thread.h"

#include <sys/mman.h>
#include <time.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE                                                                        \
    23 /* a kernel before 5.14 refuses it, and the writer takes the faults */
#endif

enum { WORTH_A_THREAD = 128 << 10, QUEUED = 16, IDLE_SECONDS = 1 };

typedef struct {
    Pages fresh, old;
} Exchange;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_running;
    size_t given, done;
    Exchange queue[QUEUED];
} Pager;

#define IDLE_PAGER                                                                                 \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

static Pager pager = IDLE_PAGER;

static void unmap(Pages pages) {
    if (pages.start)
        munmap(pages.start, pages.size);
}

static bool await_work(void) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += IDLE_SECONDS;
    for (int late = 0; !late && pager.done == pager.given;)
        late = pthread_cond_timedwait(&pager.changed, &pager.lock, &limit);
    return pager.done != pager.given;
}

/* Under the lock. If this thread is late, the writer has left some of its fresh pages already, and
 * a reader may have freed their disk. Touching those would take it again. */
static Pages still_wanted(Pages fresh) {
    uintptr_t start = (uintptr_t)fresh.start, end = start + fresh.size;
    for (size_t i = pager.done; i < pager.given; i++) {
        Pages old = pager.queue[i % QUEUED].old;
        if (start <= (uintptr_t)old.start && (uintptr_t)old.start < end)
            start = (uintptr_t)old.start + old.size;
    }
    return (Pages){(void *)start, end - start};
}

static void *serve(void *unused) {
    pthread_mutex_lock(&pager.lock);
    while (await_work()) {
        Exchange next = pager.queue[pager.done % QUEUED];
        Pages wanted = still_wanted(next.fresh);
        pthread_mutex_unlock(&pager.lock);
        madvise(wanted.start, wanted.size, MADV_POPULATE_WRITE);
        unmap(next.old);
        pthread_mutex_lock(&pager.lock);
        pager.done++;
        pthread_cond_broadcast(&pager.changed);
    }
    pager.is_running = false;
    pthread_mutex_unlock(&pager.lock);
    return unused;
}

/* Work stays in order, so pages are never touched after they were unmapped. Waking the thread costs
 * the program time, and so does each round of unmapping, so old pages wait for company. */
void pager_exchange(Pages fresh, Pages old) {
    pthread_mutex_lock(&pager.lock);
    while (pager.given - pager.done == QUEUED)
        pthread_cond_wait(&pager.changed, &pager.lock);
    if (!pager.is_running && fresh.size >= WORTH_A_THREAD)
        pager.is_running = thread_start(NULL, 0, serve, NULL);
    if (pager.is_running)
        pager.queue[pager.given++ % QUEUED] = (Exchange){fresh, old};
    else
        unmap(old);
    if (fresh.size || pager.given - pager.done >= QUEUED / 2)
        pthread_cond_broadcast(&pager.changed);
    pthread_mutex_unlock(&pager.lock);
}

void pager_forked(void) {
    pager = (Pager)IDLE_PAGER;
}
