/* clock_ns, to within a few microseconds, without a call. That clock's code and data lie on three
 * pages, which makes it an eighth of what a traced launch costs. So it is read about once in a
 * millisecond, and the processor's counter of ticks fills in between. A ticker is for
 * one thread. */
#ifndef GPUVET_BASE_TICKS_H
#define GPUVET_BASE_TICKS_H

#include "base/util.h"

#include <stdint.h>

typedef struct {
    uint64_t ticks, time;
} Moment;

enum { TICKS_RATE_SHIFT = 32 };

/* A zeroed one knows nothing yet. */
typedef struct {
    Moment anchor;
    uint64_t reach; /* in ticks after the anchor; 0 unless the counter has kept a steady rate */
    uint64_t rate;  /* nanoseconds to a tick, shifted */
    uint64_t latest;
    Moment rated; /* when `rate` was measured */
    bool is_steady;
} Ticker;

/* Tells it of a reading of the clock that was made between two of the counter. */
void ticks_anchor(Ticker *ticker, uint64_t before, uint64_t time, uint64_t after);
COLD uint64_t ticks_read_clock(Ticker *ticker);

/* One that stands still is never steady. */
static inline uint64_t ticks_counter(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* The time at that reading of the counter. It never goes back. */
static inline uint64_t ticks_at(Ticker *ticker, uint64_t ticks) {
    uint64_t since = ticks - ticker->anchor.ticks;
    uint64_t time = LIKELY(since < ticker->reach)
                        ? ticker->anchor.time + (since * ticker->rate >> TICKS_RATE_SHIFT)
                        : ticks_read_clock(ticker);
    return ticker->latest = MAX(ticker->latest, time);
}

static inline uint64_t ticks_ns(Ticker *ticker) {
    return ticks_at(ticker, ticks_counter());
}

#endif
