/* Polls, since neither API has a wait with a limit. */
#include "tools/patience.h"

#include "base/clock.h"
#include "base/settings.h"
#include "model/model.h"

#include <sched.h>
#include <stdatomic.h>

#define SPINNING (2 * NS_PER_MS)
#define GATED_LIMIT (200 * NS_PER_MS)

enum { MOST_HALVINGS = 10, PAUSE_RATIO = 32 };

static atomic_uint halvings[2];

static uint64_t limit_of(bool is_gated) {
    if (!is_gated && (!settings.wait_limit || settings.wait_limit > UINT32_MAX))
        return UINT64_MAX;
    return (is_gated ? GATED_LIMIT : settings.wait_limit * NS_PER_S) >>
           MIN(halvings[is_gated], MOST_HALVINGS);
}

static void give_up(bool is_gated) {
    halvings[is_gated] += halvings[is_gated] < MOST_HALVINGS;
    model_note(NOTE_UNCHECKED, 1, "gpuvet went on without the results of some work, since %s",
               is_gated ? "it may be waiting for a user event"
                        : "it took too long and may be waiting for the program; if it is only "
                          "slow, add --wait-limit 0");
}

bool patience_await(WorkState (*ask)(void *data), void *data, bool is_gated) {
    uint64_t start = clock_ns(), limit = limit_of(is_gated);
    WorkState state;
    while ((state = ask(data)) == WORK_RUNNING) {
        uint64_t waited = clock_ns() - start;
        if (waited > limit) {
            give_up(is_gated);
            break;
        }
        if (waited < SPINNING)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = (long)MIN(waited / PAUSE_RATIO, NS_PER_MS)},
                      NULL);
    }
    return state == WORK_DONE;
}
