/* Launches whose device time is yet to be read, and the choice of those. Thread-safe. */
#ifndef GPUVET_TOOLS_TIMERS_H
#define GPUVET_TOOLS_TIMERS_H

#include "tools/patience.h"

#include <stdatomic.h>

typedef struct Timer {
    struct Timer *next;
    uint64_t launch;
    uint32_t signature;
    void *start, *stop; /* the front's events */
} Timer;

/* A zeroed one is empty. */
typedef struct {
    Timer *first, *last;
    atomic_uint count;
} Timers;

enum { TIMERS_ALWAYS_FIRST = 4 };

/* Timing a launch costs several times what recording it does. So a flood of launches is sampled at
 * random, except for each kernel's first few; `earlier` counts those of this one. */
bool timers_wanted(const Timers *timers, uint64_t earlier);
/* For a launch that is not among those first few. If it says yes, so will the call above. */
bool timers_are_due(uint64_t time);
/* Takes a timer from malloc. */
void timers_add(Timers *timers, Timer *timer);
/* Gives up the timer's events, unless its launch is still running. */
typedef WorkState TimerReader(const Timer *timer, uint64_t *nanoseconds, void *data);
/* Records the times of launches that have ended: `all`, or those before the first that has not. */
void timers_collect(Timers *timers, bool all, TimerReader *read, void *data);
void timers_forked(void);

#endif
