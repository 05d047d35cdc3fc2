/* Measures the counter's rate against the clock, and trusts it only while that stays the same. */
#include "base/ticks.h"

#include "base/clock.h"

/* A reading that took more ticks than the longest was interrupted, and is no anchor. */
enum { REACH = 1 << 21, LONGEST_READING = 1 << 13, STEADY_TO_ONE_IN = 512 };

#define RATING_TIME (10 * NS_PER_MS)

static void measure_rate(Ticker *ticker, Moment now) {
    uint64_t time = now.time - ticker->rated.time, ticks = now.ticks - ticker->rated.ticks;
    uint64_t rate = ticks > time / 4
                        ? (uint64_t)((double)time / (double)ticks * (1ULL << TICKS_RATE_SHIFT))
                        : 0;
    ticker->is_steady = MAX(rate, ticker->rate) - MIN(rate, ticker->rate) < rate / STEADY_TO_ONE_IN;
    ticker->rate = rate;
    ticker->rated = now;
}

void ticks_anchor(Ticker *ticker, uint64_t before, uint64_t time, uint64_t after) {
    ticker->reach = 0;
    if (after - before > LONGEST_READING)
        return;
    ticker->anchor = (Moment){before + (after - before) / 2, time};
    if (time - ticker->rated.time >= RATING_TIME)
        measure_rate(ticker, ticker->anchor);
    ticker->reach = ticker->is_steady ? REACH : 0;
}

uint64_t ticks_read_clock(Ticker *ticker) {
    uint64_t before = ticks_counter();
    uint64_t time = clock_ns();
    ticks_anchor(ticker, before, time, ticks_counter());
    return time;
}
