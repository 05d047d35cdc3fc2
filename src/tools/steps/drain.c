/* The two threads that serve a batch's ring. */
#include "tools/steps/drain.h"

#include "base/clock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "model/model.h"
#include "record/steps.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>

#define SHORTEST_PAUSE (20 * NS_PER_US)
#define LONGEST_PAUSE NS_PER_MS
#define TICK (100 * NS_PER_MS)
#define HAS_ENDED (UINT64_C(1) << 63)

enum { MOST_ENTRIES = 4096, LANES = 32, ERRORS = 256, STACK_SIZE = 256 << 10 };
enum { UNIT_BYTES = GPUVET__UNIT * sizeof(uint64_t) };

struct Drain {
    RecordBatch batch;
    uint32_t *port, ring_units, taken;
    pthread_t taker, watcher;
    sem_t is_over;
    _Atomic uint64_t passes;
    _Atomic uint32_t end; /* StepsEnd */
    atomic_bool is_closing;

    /* The taker's own. */
    RecordStepped so_far;
    RecordEnding endings[ERRORS];
    uint64_t *steps; /* of each instance, and HAS_ENDED */
    bool has_repeat;
    size_t count;
    StepsEntry entries[MOST_ENTRIES];
};

static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t file_size;

size_t drain_port_size(uint32_t ring_units) {
    return (GPUVET__ARRIVALS + (size_t)ring_units) * sizeof(uint32_t) +
           (size_t)ring_units * UNIT_BYTES;
}

static const uint64_t *ring_at(const Drain *drain, uint32_t word) {
    return (const uint64_t *)(drain->port + GPUVET__ARRIVALS + drain->ring_units) +
           (word & (drain->ring_units * GPUVET__UNIT - 1));
}

static void stop(Drain *drain, StepsEnd why) {
    atomic_compare_exchange_strong(&drain->end, &(uint32_t){STEPS_FLOWING}, why);
    __atomic_store_n(&drain->port[GPUVET__STOPPED], 1, __ATOMIC_RELEASE);
}

/* Lists its chunks. A stray write of the program's may have changed anything in it. */
static bool take_parcel(Drain *drain, uint32_t start, uint32_t units, uint32_t chunks) {
    uint32_t first = (drain->taken + start) * GPUVET__UNIT, at = gpuvet__padded(2 * chunks);
    if (chunks > LANES || start + units > drain->ring_units)
        return false;
    for (uint32_t i = 0; i < chunks; i++) {
        const uint64_t *head = ring_at(drain, first + 2 * i);
        StepsEntry entry = {drain->batch.first + (head[0] >> 32), head[1], (uint32_t)head[0],
                            start * GPUVET__UNIT + at};
        if (!steps_words(&entry))
            continue;
        if (entry.instance - drain->batch.first_recorded >= drain->batch.recorded)
            return false;
        drain->entries[drain->count++] = entry;
        at += gpuvet__padded(steps_words(&entry));
    }
    return at == units * GPUVET__UNIT;
}

/* A quarter of the ring, so that the device can fill the rest meanwhile; and little of the limit.
 */
static bool has_enough(const Drain *drain, uint32_t units) {
    return drain->count + LANES > MOST_ENTRIES || units >= drain->ring_units / 4 ||
           (settings.size_limit && (uint64_t)units * UNIT_BYTES > settings.size_limit / 16);
}

static uint32_t take_parcels(Drain *drain) {
    uint32_t units = 0;
    for (drain->count = 0; !has_enough(drain, units);) {
        uint32_t *place =
            drain->port + GPUVET__ARRIVALS + (drain->taken + units) % drain->ring_units;
        uint32_t arrival = __atomic_load_n(place, __ATOMIC_ACQUIRE);
        uint32_t size = arrival % (1 << GPUVET__CHUNKS_AT);
        if (!arrival)
            break;
        if (!size || !take_parcel(drain, units, size, arrival >> GPUVET__CHUNKS_AT)) {
            model_note(NOTE_LOSS, 1,
                       "the program overwrote a channel; look for that with `gpuvet check`");
            stop(drain, STEPS_FAILED);
            return 0;
        }
        *place = 0;
        units += size;
    }
    return units;
}

static bool keep(Drain *drain, uint32_t units) {
    uint32_t straight = MIN(units, drain->ring_units - drain->taken % drain->ring_units);
    const Span words[] = {
        {(const char *)ring_at(drain, drain->taken * GPUVET__UNIT), (size_t)straight * UNIT_BYTES},
        {(const char *)ring_at(drain, 0), (size_t)(units - straight) * UNIT_BYTES}};
    pthread_mutex_lock(&file_lock);
    bool fits =
        !settings.size_limit || file_size + (uint64_t)units * UNIT_BYTES <= settings.size_limit;
    uint64_t size = fits ? steps_append(drain->entries, drain->count, words) : 0;
    int cause = errno;
    file_size = size ? size : file_size;
    pthread_mutex_unlock(&file_lock);
    if (size)
        drain->so_far.file_size = size;
    else if (fits)
        model_note(NOTE_LOSS, 1, "the steps cannot be written: %s", strerror(cause));
    if (!size)
        stop(drain, fits ? STEPS_FAILED : STEPS_AT_LIMIT);
    return size;
}

static void count_chunk(Drain *drain, const StepsEntry *entry) {
    uint64_t *steps = &drain->steps[entry->instance - drain->batch.first_recorded];
    if (*steps > steps_made(entry)) {
        if (!drain->has_repeat)
            model_note(NOTE_LOSS, 1,
                       "instance %" PRIu64
                       " began twice; give each instance one thread or group, and "
                       "each launch a batch of its own",
                       entry->instance);
        drain->has_repeat = true;
        return;
    }
    drain->so_far.steps += steps_made(entry) - *steps;
    *steps = entry->head & GPUVET__ENDS ? HAS_ENDED : steps_made(entry);
    RecordEnding *ending = &drain->endings[entry->head >> GPUVET__ERROR_AT];
    if (entry->head & GPUVET__ENDS && (!ending->instances++ || entry->instance < ending->first))
        ending->first = entry->instance;
}

static void record_progress(Drain *drain) {
    RecordEnding met[ERRORS];
    size_t count = 0;
    for (uint32_t error = 0; error < ERRORS; error++)
        if (drain->endings[error].instances)
            met[count++] = (RecordEnding){drain->endings[error].instances,
                                          drain->endings[error].first, error, 0};
    drain->so_far.end = drain->end;
    model_record(RECORD_STEPPED, &drain->so_far, sizeof drain->so_far,
                 (Span){(const char *)met, count * sizeof *met});
}

/* The ring is given back last, so that with --sync a step is in the recording before the next. */
static bool take_some(Drain *drain) {
    uint32_t units = take_parcels(drain);
    if (!units || (drain->batch.flags & BATCH_IS_KEPT && !keep(drain, units)))
        return false;
    for (size_t i = 0; i < drain->count; i++)
        count_chunk(drain, &drain->entries[i]);
    drain->so_far.chunks += drain->count;
    drain->so_far.bytes += (uint64_t)units * UNIT_BYTES + drain->count * sizeof(StepsEntry);
    record_progress(drain);
    __atomic_store_n(&drain->port[GPUVET__TAKEN], drain->taken += units, __ATOMIC_RELEASE);
    return has_enough(drain, units);
}

/* A pass is counted when it has left nothing behind. */
static void *take_all(void *data) {
    Drain *drain = data;
    thread_own_descriptors();
    for (uint64_t pause = SHORTEST_PAUSE; !drain->end; drain->passes++) {
        bool is_last = drain->is_closing;
        uint32_t before = drain->taken;
        while (take_some(drain) && !drain->end)
            continue;
        pause = drain->taken != before ? SHORTEST_PAUSE : MIN(pause + pause / 4, LONGEST_PAUSE);
        if (is_last)
            stop(drain, STEPS_CLOSED);
        else
            clock_pause(pause);
    }
    record_progress(drain);
    sem_post(&drain->is_over);
    return NULL;
}

/* It counts ticks rather than time, since the whole process may have been stopped. */
static void *watch(void *data) {
    Drain *drain = data;
    thread_own_descriptors();
    for (uint64_t mark = 0, ticks = 0; !drain->end;) {
        uint64_t then = clock_ns() + TICK;
        struct timespec until = {(time_t)(then / NS_PER_S), (long)(then % NS_PER_S)};
        if (sem_clockwait(&drain->is_over, CLOCK_MONOTONIC, &until) == 0)
            break;
        uint64_t now =
            drain->passes + __atomic_load_n(&drain->port[GPUVET__TAKEN], __ATOMIC_RELAXED);
        ticks = now == mark ? ticks + 1 : 0;
        mark = now;
        if (settings.wait_limit && ticks * TICK / NS_PER_S >= settings.wait_limit) {
            model_note(
                NOTE_LOSS, 1,
                "the steps were given up, since the disk took nothing for too long; if it is "
                "only slow, add --wait-limit 0");
            stop(drain, STEPS_STALLED);
        }
    }
    return NULL;
}

Drain *drain_start(const RecordBatch *batch, const StepsMemory *memory) {
    Drain *drain = calloc(1, sizeof *drain);
    if (!drain)
        return NULL;
    drain->batch = *batch;
    drain->so_far.batch = batch->id;
    drain->port = memory->port;
    drain->ring_units = memory->head.ring_units;
    drain->steps = calloc(batch->recorded, sizeof *drain->steps);
    sem_init(&drain->is_over, 0, 0);
    if (drain->steps && thread_start(&drain->watcher, STACK_SIZE, watch, drain)) {
        if (thread_start(&drain->taker, STACK_SIZE, take_all, drain))
            return drain;
        sem_post(&drain->is_over);
        pthread_join(drain->watcher, NULL);
    }
    free(drain->steps);
    free(drain);
    return NULL;
}

/* A kernel that goes on sending must not hold up the exit, so one ring's worth is enough. */
void drain_catch_up(Drain *drain) {
    uint32_t *taken = &drain->port[GPUVET__TAKEN], start = __atomic_load_n(taken, __ATOMIC_ACQUIRE);
    for (uint64_t enough = drain->passes + 2;
         drain->passes < enough && !drain->end &&
         __atomic_load_n(taken, __ATOMIC_ACQUIRE) - start < drain->ring_units;)
        clock_pause(SHORTEST_PAUSE);
}

bool drain_end(Drain *drain) {
    drain->is_closing = true;
    pthread_join(drain->watcher, NULL);
    if (drain->end == STEPS_STALLED) {
        pthread_detach(drain->taker);
        return false;
    }
    pthread_join(drain->taker, NULL);
    free(drain->steps);
    free(drain);
    return true;
}

void drain_forked(void) {
    pthread_mutex_init(&file_lock, NULL);
    file_size = 0;
    steps_file_forked();
}
