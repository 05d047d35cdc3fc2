/* How a client steers the fake driver: through the variable `fake`, which that exports. */
#ifndef GPUVET_TESTS_FAKE_CONTROL_H
#define GPUVET_TESTS_FAKE_CONTROL_H

#include <stdbool.h>
#include <stddef.h>

enum { FAKE_DEVICES = 2, FAKE_FUTURE_VERSION = 99000 };

typedef struct {
    const char *failing; /* this call, or "*" for any, returns `failure`, `failures` times */
    int failure, failures;
    const char *watched; /* `before` and `after` run once, around this call, with no lock held */
    void (*before)(void), (*after)(void);
    size_t capacity;            /* of each device */
    bool endless[FAKE_DEVICES]; /* a kernel runs there that must not be waited for */
    bool refuses_rewritten, mixed_devices, quiet;
    bool stores;                /* an unchecked `fill` does, and a checked one reports overruns */
    bool holds_all;             /* all streams wait with the held one */
    const void *held, *counted; /* streams: whose work waits, and whose jobs count */

    /* For the client to read. */
    size_t used[FAKE_DEVICES];
    unsigned long calls, waits, streams, events, recorded, jobs, tasks;
    _Atomic unsigned long held_back;
} FakeControl;

#endif
