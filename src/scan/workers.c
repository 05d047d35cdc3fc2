/* Threads that last for one round of jobs. */
#include "scan/workers.h"

#include "base/thread.h"

#include <sched.h>
#include <stdatomic.h>

typedef struct {
    size_t jobs;
    WorkerJob *work;
    void *data;
    atomic_size_t next;
    atomic_uint started;
} Round;

static unsigned count;

void workers_choose(unsigned wanted) {
    cpu_set_t allowed;
    if (!wanted)
        wanted = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                                     : MOST_WORKERS;
    count = MIN(wanted, MOST_WORKERS);
}

unsigned workers_count(void) {
    if (!count)
        workers_choose(0);
    return count;
}

static void *take_jobs(void *data) {
    Round *round = data;
    unsigned worker = round->started++;
    for (size_t job; (job = round->next++) < round->jobs;)
        round->work(round->data, job, worker);
    return NULL;
}

void workers_run(size_t jobs, WorkerJob *work, void *data) {
    Round round = {jobs, work, data, 0, 0};
    pthread_t threads[MOST_WORKERS];
    size_t helpers = 0;
    while (helpers + 1 < MIN(jobs, workers_count()) &&
           thread_start(&threads[helpers], 0, take_jobs, &round))
        helpers++;
    take_jobs(&round);
    while (helpers)
        pthread_join(threads[--helpers], NULL);
}
