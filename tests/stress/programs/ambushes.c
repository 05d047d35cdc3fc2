/* Steps that act at the worst moment. They stand in for functions of the C library, and so can hold
 * the agent in the middle of its work. */
#include "base/util.h"
#include "gpuvet/steps.h"
#include "stress.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { MANY_ITEMS = 1 << 16, MANY_STEPS = 1000, PATIENCE_SECONDS = 60, HOLD_MICROSECONDS = 100000 };

static sem_t caught, released;
static atomic_bool awaits_write;
static _Thread_local bool awaits_walk;

__attribute__((constructor)) static void prepare(void) {
    sem_init(&caught, 0, 0);
    sem_init(&released, 0, 0);
}

static void await(sem_t *event) {
    REQUIRE(!sem_timedwait(event, &(struct timespec){.tv_sec = time(NULL) + PATIENCE_SECONDS}));
}

EXPORT ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t at) {
    if (atomic_exchange(&awaits_write, false)) {
        sem_post(&caught);
        await(&released);
    }
    return pwritev2(fd, parts, count, at, 0);
}

static void close_before_write(void) {
    await(&caught);
    replace_descriptors();
    sem_post(&released);
}

/* A thread of the agent has opened the file of a full memory trace, and is about to write. The
 * kernel runs by then, so PoCL is done with its own files. */
STEP(close_amid_warps) {
    Worker *worker = api_join();
    awaits_write = true;
    api_start(worker, MANY_ITEMS);
    close_before_write();
    api_finish(worker);
    api_leave(worker);
}

/* The same for the file of steps. */
STEP(close_amid_steps) {
    void *channel = gpuvet_open(GPUVET_HOST, NULL, &(GpuvetVm){.name = "counter"}, 1);
    awaits_write = true;
    GpuvetRecorder recorder = gpuvet_begin(channel, 0);
    for (unsigned pc = 0; pc < MANY_STEPS; pc++)
        gpuvet_step(&recorder, pc, 0, 0, 1);
    gpuvet_end(&recorder, 0, MANY_STEPS, NULL, 0);
    close_before_write();
    gpuvet_close(channel);
}

typedef int Visit(struct dl_phdr_info *module, size_t size, void *data);

static int linger(struct dl_phdr_info *module, size_t size, void *data) {
    (void)module, (void)size, (void)data;
    sem_post(&caught);
    usleep(HOLD_MICROSECONDS);
    return 1;
}

EXPORT int dl_iterate_phdr(Visit *visit, void *data) {
    int (*real)(Visit *, void *) = (int (*)(Visit *, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (awaits_walk) {
        awaits_walk = false;
        real(linger, NULL);
    }
    return real(visit, data);
}

static void *join_and_linger(void *unused) {
    (void)unused;
    awaits_walk = true;
    return api_join();
}

/* The agent is reading the list of libraries, under a lock that the C library leaves held in the
 * child. */
STEP(fork_amid_walk) {
    pthread_t thread;
    void *worker;
    REQUIRE(!pthread_create(&thread, NULL, join_and_linger, NULL));
    await(&caught);
    in_child(api_go_on);
    REQUIRE(!pthread_join(thread, &worker));
    api_leave(worker);
}
