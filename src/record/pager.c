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

enum { WORTH_A_THREAD = 128 << 10, QUEUED = 16, UNMAPPED_AT_ONCE = 4, IDLE_SECONDS = 1 };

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

static void unmap_all(Pages *list, size_t *count) {
    while (*count)
        unmap(list[--*count]);
}

/* Unmapping makes all of the program's threads forget where their pages are, so it is saved up. */
static void *serve(void *unused) {
    Pages spent[UNMAPPED_AT_ONCE];
    size_t count = 0;
    pthread_mutex_lock(&pager.lock);
    while (await_work()) {
        Exchange next = pager.queue[pager.done % QUEUED];
        pthread_mutex_unlock(&pager.lock);
        madvise(next.fresh.start, next.fresh.size, MADV_POPULATE_WRITE);
        spent[count++] = next.old;
        if (count == COUNT_OF(spent))
            unmap_all(spent, &count);
        pthread_mutex_lock(&pager.lock);
        pager.done++;
        pthread_cond_broadcast(&pager.changed);
    }
    pager.is_running = false;
    pthread_mutex_unlock(&pager.lock);
    unmap_all(spent, &count);
    return unused;
}

/* Work stays in order, so pages are never touched after they were unmapped. */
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
    pthread_cond_broadcast(&pager.changed);
    pthread_mutex_unlock(&pager.lock);
}

void pager_forked(void) {
    pager = (Pager)IDLE_PAGER;
}
