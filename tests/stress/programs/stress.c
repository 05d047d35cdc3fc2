/* Takes the steps that its arguments name, each as NAME or NAME=NUMBER. */
#include "stress.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_STEPS = 16, THREADS = 32, OWN_FILES = 16, CHILD_SECONDS = 60 };

static struct {
    const char *name;
    void (*run)(int);
} steps[MOST_STEPS];

static bool is_bad, has_own_files;
static pthread_barrier_t together;
static atomic_bool is_over;

void require(bool holds, const char *text, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    _exit(3);
}

void step_add(const char *name, void (*run)(int)) {
    static size_t count;
    REQUIRE(count < MOST_STEPS - 1);
    steps[count].name = name;
    steps[count++].run = run;
}

void work(Worker *worker, bool overruns) {
    api_start(worker, COUNT + overruns);
    api_finish(worker);
}

/* From here on, the last launch of each thread writes one number too many. */
STEP(bad) {
    is_bad = true;
}

STEP(work) {
    Worker *worker = api_join();
    for (int left = number; left--;)
        work(worker, is_bad && !left);
    api_leave(worker);
}

static void start_threads(pthread_t *threads, void *(*run)(void *), void *data) {
    REQUIRE(!pthread_barrier_init(&together, NULL, THREADS + 1));
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, run, data));
    pthread_barrier_wait(&together);
}

static void join_threads(const pthread_t *threads) {
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
    pthread_barrier_destroy(&together);
}

static void *work_together(void *rounds) {
    pthread_barrier_wait(&together);
    step_work(*(int *)rounds);
    return NULL;
}

STEP(crowd) {
    pthread_t threads[THREADS];
    start_threads(threads, work_together, &number);
    join_threads(threads);
}

static void *work_without_end(void *unused) {
    Worker *worker = api_join();
    work(worker, false);
    pthread_barrier_wait(&together);
    while (!is_over)
        work(worker, false);
    return unused;
}

/* Prints a line once all threads are at work, and leaves them so. */
STEP(endless) {
    pthread_t threads[THREADS];
    start_threads(threads, work_without_end, NULL);
    puts("working");
    join_threads(threads);
}

void in_child(void (*run)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_SECONDS);
        run();
        exit(0);
    }
    int ending;
    REQUIRE(waitpid(child, &ending, 0) == child && ending == 0);
}

/* Only a few at a time are awake, or the children would hardly get a processor. */
static void *poke(void *unused) {
    Worker *worker = api_join();
    work(worker, false);
    pthread_barrier_wait(&together);
    for (int calls = 1; !is_over; calls++) {
        api_poke(worker);
        if (calls % 20 == 0)
            usleep(5000);
    }
    api_leave(worker);
    return unused;
}

static void do_nothing(void) {
}

/* So many children use the API, and as many only exit, while all threads make calls. */
STEP(forks) {
    pthread_t threads[THREADS];
    start_threads(threads, poke, NULL);
    for (int i = 0; i < number; i++) {
        in_child(api_go_on);
        in_child(do_nothing);
    }
    is_over = true;
    join_threads(threads);
}

void replace_descriptors(void) {
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    for (int fd = 0; fd < OWN_FILES; fd++) {
        char name[32];
        snprintf(name, sizeof name, "own-%d", fd);
        REQUIRE(open(name, O_RDWR | O_CREAT | O_EXCL, 0600) == fd);
    }
    has_own_files = true;
}

STEP(close) {
    replace_descriptors();
}

/* Prints a line, and waits for one. */
STEP(pause) {
    puts("paused");
    for (int byte = 0; byte != '\n' && byte != EOF;)
        byte = getchar();
}

static void take(char *word) {
    const char *name = strsep(&word, "=");
    size_t i = 0;
    while (steps[i].name && strcmp(steps[i].name, name) != 0)
        i++;
    if (steps[i].name)
        steps[i].run(word ? (int)strtol(word, NULL, 10) : 0);
    else
        REQUIRE(!"there is such a step");
}

int main(int count, char **words) {
    /* PoCL runs a linker, which cannot take an agent that is built for ThreadSanitizer. */
    unsetenv("LD_PRELOAD");
    setvbuf(stdout, NULL, _IOLBF, 0);
    api_open();
    for (int i = 1; i < count; i++)
        take(words[i]);
    api_close();
    for (int fd = 0; has_own_files && fd < OWN_FILES; fd++)
        REQUIRE(write(fd, "mine", 4) == 4);
    return 0;
}
