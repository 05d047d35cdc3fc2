/* What the stress program needs of either API, and what its files share. A step that finds a wrong
 * answer ends the program with status 3. */
#ifndef GPUVET_TESTS_STRESS_H
#define GPUVET_TESTS_STRESS_H

#include <stdbool.h>

enum { COUNT = 250, BYTES = COUNT * sizeof(float) };

void require(bool holds, const char *text, const char *file, int line);
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

void step_add(const char *name, void (*run)(int number));
#define STEP(name)                                                                                 \
    static void step_##name(int number);                                                           \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        step_add(#name, step_##name);                                                              \
    }                                                                                              \
    static void step_##name(__attribute__((unused)) int number)

/* One thread's queue and kernel. */
typedef struct Worker Worker;

void api_open(void);
void api_close(void);
Worker *api_join(void);
void api_leave(Worker *worker);
/* Allocates COUNT numbers, and starts a launch that fills `count` of them. */
void api_start(Worker *worker, int count);
/* Waits for that, and frees them. */
void api_finish(Worker *worker);
/* Makes calls that hold no lock of the driver's which the child of a fork would need. */
void api_poke(Worker *worker);
/* In the child of a fork, does as much as the driver allows. */
void api_go_on(void);

void work(Worker *worker, bool overruns);
/* Forks, and requires that the child gets through `steps` and its exit handlers. */
void in_child(void (*steps)(void));
/* Closes every descriptor, and opens files that must hold only "mine" in the end. */
void replace_descriptors(void);

#endif
