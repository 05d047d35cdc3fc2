/* Keeps timers in the order of their launches. */
#include "tools/timers.h"

#include "base/clock.h"
#include "base/settings.h"
#include "tools/calls.h"

#include <pthread.h>
#include <stdlib.h>

/* A short run is timed in full. After that, time earns the right to time a launch, and little can
 * be saved up, or a program that works in bursts would pay for its pauses. As the savings run low,
 * so does each launch's chance. */
#define PRICE (25 * NS_PER_MS)
#define MOST_SAVED (64 * PRICE)
#define LOW_SAVINGS (32 * PRICE)

enum { SHORT_RUN = 2048, MOST_PENDING = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static HOT_DATA _Atomic int64_t granted = SHORT_RUN;

HOT bool timers_are_due(uint64_t time) {
    static HOT_DATA _Atomic uint64_t spent_until;
    static _Thread_local uint64_t random;
    if (UNLIKELY(settings.times != TIMES_AUTO || granted > 0))
        return settings.times != TIMES_NONE;
    uint64_t spent = MAX(spent_until, time);
    random = random * 0x5851f42d4c957f2dU + 0x14057b7ef767814fU;
    if (LIKELY(spent + ((random >> 32) * LOW_SAVINGS >> 32) >= time + MOST_SAVED))
        return false;
    spent_until = spent + PRICE;
    granted++;
    return true;
}

bool timers_wanted(const Timers *timers, uint64_t earlier) {
    bool is_early = earlier < TIMERS_ALWAYS_FIRST && settings.times != TIMES_NONE;
    if (!is_early && !timers_are_due(calls_entry_time()))
        return false;
    if (!is_early && granted > 0)
        granted--;
    return timers->count < MOST_PENDING;
}

void timers_add(Timers *timers, Timer *timer) {
    timer->next = NULL;
    pthread_mutex_lock(&lock);
    *(timers->first ? &timers->last->next : &timers->first) = timer;
    timers->last = timer;
    timers->count++;
    pthread_mutex_unlock(&lock);
}

/* The list is taken out meanwhile, so that no lock is held during a driver's call. */
void timers_collect(Timers *timers, bool all, TimerReader *read, void *data) {
    if (!timers->count)
        return;
    pthread_mutex_lock(&lock);
    Timer *first = timers->first, *last = timers->last, *kept = NULL;
    timers->first = NULL;
    pthread_mutex_unlock(&lock);
    for (Timer **link = &first, *timer; (timer = *link) && (all || !kept);) {
        RecordTime record = {.launch = timer->launch, .signature = timer->signature};
        WorkState state = read(timer, &record.nanoseconds, data);
        if (state == WORK_RUNNING) {
            kept = timer;
            link = &timer->next;
            continue;
        }
        if (state == WORK_DONE)
            model_record(RECORD_TIME, &record, sizeof record, (Span){0});
        *link = timer->next;
        timers->count--;
        free(timer);
    }
    if (!kept)
        return;
    last = all ? kept : last;
    pthread_mutex_lock(&lock);
    last->next = timers->first;
    timers->last = timers->first ? timers->last : last;
    timers->first = first;
    pthread_mutex_unlock(&lock);
}

void timers_forked(void) {
    pthread_mutex_init(&lock, NULL);
}
