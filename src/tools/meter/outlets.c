/* Takes the chunks that arrive in each outlet, and writes them to the recording. Kernels wait for
 * this, so it calls no driver, and a second thread lets them go if a write does not come back. */
#include "base/clock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "tools/meter/state.h"

#include <errno.h>
#include <sys/queue.h>

#define SHORTEST_PAUSE (20 * NS_PER_US)
#define LONGEST_PAUSE NS_PER_MS
#define TICK (100 * NS_PER_MS)

_Static_assert(GV_CHUNKS <= WARPS_MOST_PARTS, "a whole ring fits in one block");

struct Outlet {
    LIST_ENTRY(Outlet) link;
    GvOutlet *shared;
    bool is_own;
    uint32_t first_stage;
    uint64_t taken[GV_STAGES]; /* chunks */
    struct {
        uint64_t chunk;
        uint32_t bytes, records;
    } sent; /* by the host, through the first stage */
};

/* The drain lets go of the lock only while it writes. */
static struct {
    pthread_mutex_t lock;
    LIST_HEAD(, Outlet) outlets;
    const Outlet *writing;
    bool has_drain, has_watchdog;
    uint32_t stage_count;
    uint64_t passes, writes;
    RecordWarps now, recorded;
    _Atomic uint64_t ended_launch;
} all = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void record_progress(void) {
    if (memcmp(&all.now, &all.recorded, sizeof all.now) != 0)
        model_record(RECORD_WARPS, &all.now, sizeof all.now, (Span){0});
    all.recorded = all.now;
}

static void shut(Outlet *outlet) {
    for (size_t stage = 0; stage < GV_STAGES; stage++)
        __atomic_store_n(&outlet->shared->ports[stage].taken, GV_STOPPED, __ATOMIC_RELEASE);
}

static void stop(WarpsEnd why) {
    all.now.end = all.now.end ? all.now.end : why;
    for (Outlet *each = LIST_FIRST(&all.outlets); each; each = LIST_NEXT(each, link))
        shut(each);
    record_progress();
}

static bool write_block(const Outlet *outlet, unsigned stage, const Span *parts, size_t count) {
    all.writing = outlet;
    all.writes++;
    pthread_mutex_unlock(&all.lock);
    if (!warps_append(outlet->first_stage + stage, parts, count)) {
        model_note(NOTE_LOSS, 1, "the full trace cannot be written: %s", strerror(errno));
        count = 0;
    }
    pthread_mutex_lock(&all.lock);
    all.writing = NULL;
    if (!count)
        stop(WARPS_FAILED);
    return count;
}

static bool drain_stage(Outlet *outlet, unsigned stage) {
    GvPort *port = &outlet->shared->ports[stage];
    Span parts[GV_CHUNKS];
    uint64_t bytes = 0, records = 0;
    size_t count = 0;
    bool is_over = false;
    for (; count < GV_CHUNKS; count++) {
        uint64_t chunk = outlet->taken[stage] + count;
        uint64_t arrival = __atomic_load_n(&port->arrivals[chunk % GV_CHUNKS], __ATOMIC_ACQUIRE);
        size_t size = MIN(arrival & 0xffff, GV_CHUNK);
        if (arrival >> 32 != GV_ARRIVAL(chunk, 0, 0) >> 32 || !size ||
            (is_over = settings.size_limit && all.now.bytes + bytes + size > settings.size_limit))
            break;
        parts[count] =
            (Span){(const char *)outlet->shared->rings[stage] + chunk % GV_CHUNKS * GV_CHUNK, size};
        bytes += size;
        records += arrival >> 16 & 0xffff;
    }
    if (count && (!all.now.is_kept || write_block(outlet, stage, parts, count))) {
        all.now.bytes += bytes;
        all.now.records += records;
        outlet->taken[stage] += count;
    }
    if (is_over)
        stop(WARPS_AT_LIMIT);
    if (count && !all.now.end)
        __atomic_store_n(&port->taken, outlet->taken[stage] * GV_CHUNK, __ATOMIC_RELEASE);
    return count;
}

static bool drain_all(void) {
    uint64_t ended = all.ended_launch;
    bool is_busy = false;
    for (Outlet *each = LIST_FIRST(&all.outlets); each; each = LIST_NEXT(each, link))
        for (unsigned stage = 0; stage < (each->is_own ? 1 : GV_STAGES) && !all.now.end; stage++)
            is_busy |= drain_stage(each, stage);
    all.now.launch = all.now.end ? all.now.launch : ended;
    all.passes++;
    return is_busy;
}

/* It pauses even when it is busy, or no other thread would get the lock. */
static void *drain(void *unused) {
    thread_own_descriptors();
    for (uint64_t pause = SHORTEST_PAUSE;; clock_pause(pause)) {
        pthread_mutex_lock(&all.lock);
        pause = drain_all() ? SHORTEST_PAUSE : MIN(pause + pause / 4, LONGEST_PAUSE);
        pthread_mutex_unlock(&all.lock);
    }
    return unused;
}

/* It counts ticks rather than time, since the whole process may have been stopped. */
static void *watch_drain(void *unused) {
    thread_own_descriptors();
    for (uint64_t writes = 0, ticks = 0;; clock_pause(TICK)) {
        pthread_mutex_lock(&all.lock);
        ticks = all.writing && all.writes == writes ? ticks + 1 : 0;
        writes = all.writes;
        if (settings.wait_limit && ticks * TICK / NS_PER_S >= settings.wait_limit && !all.now.end) {
            model_note(NOTE_LOSS, 1,
                       "the full trace was given up, since the disk took nothing for too long; if "
                       "it is only slow, add --wait-limit 0");
            stop(WARPS_STALLED);
        }
        record_progress();
        pthread_mutex_unlock(&all.lock);
    }
    return unused;
}

Outlet *outlets_open(GvOutlet *shared) {
    Outlet *outlet = malloc(sizeof *outlet);
    if (!outlet)
        return NULL;
    *outlet = (Outlet){.shared = shared ? shared : calloc(1, sizeof *shared), .is_own = !shared};
    pthread_mutex_lock(&all.lock);
    all.now.is_kept = (uint32_t)settings.keeps_bulk;
    all.has_drain = all.has_drain || thread_start(NULL, 0, drain, NULL);
    all.has_watchdog = all.has_watchdog || thread_start(NULL, 0, watch_drain, NULL);
    bool is_open = outlet->shared && all.has_drain && all.has_watchdog;
    if (is_open) {
        outlet->first_stage = all.stage_count;
        all.stage_count += shared ? GV_STAGES : 1;
        LIST_INSERT_HEAD(&all.outlets, outlet, link);
    }
    if (is_open && all.now.end)
        shut(outlet);
    pthread_mutex_unlock(&all.lock);
    if (is_open)
        return outlet;
    free(outlet->is_own ? outlet->shared : NULL);
    free(outlet);
    return NULL;
}

static void let_drain_work(void) {
    pthread_mutex_unlock(&all.lock);
    clock_pause(SHORTEST_PAUSE);
    pthread_mutex_lock(&all.lock);
}

void outlets_finish(void) {
    pthread_mutex_lock(&all.lock);
    for (uint64_t enough = all.passes + 2; all.has_drain && all.passes < enough && !all.now.end;)
        let_drain_work();
    record_progress();
    pthread_mutex_unlock(&all.lock);
}

bool outlets_close(Outlet *outlet) {
    if (!outlet)
        return true;
    pthread_mutex_lock(&all.lock);
    while (all.writing == outlet && all.now.end != WARPS_STALLED)
        let_drain_work();
    bool is_free = all.writing != outlet;
    if (is_free)
        LIST_REMOVE(outlet, link);
    pthread_mutex_unlock(&all.lock);
    if (is_free) {
        free(outlet->is_own ? outlet->shared : NULL);
        free(outlet);
    }
    return is_free;
}

void outlets_launch_ended(uint64_t index) {
    all.ended_launch = index;
}

void outlets_forked(void) {
    memset(&all, 0, sizeof all);
    pthread_mutex_init(&all.lock, NULL);
    warps_forked();
}

void outlets_flush(Outlet *outlet) {
    if (!outlet->sent.bytes)
        return;
    uint64_t chunk = outlet->sent.chunk++;
    __atomic_store_n(&outlet->shared->ports->arrivals[chunk % GV_CHUNKS],
                     GV_ARRIVAL(chunk, outlet->sent.records, outlet->sent.bytes), __ATOMIC_RELEASE);
    outlet->sent.bytes = outlet->sent.records = 0;
}

void outlets_send(Outlet *outlet, const WarpRecord *record) {
    if (outlet->sent.bytes + WARP_LARGEST > GV_CHUNK)
        outlets_flush(outlet);
    uint64_t start = outlet->sent.chunk * GV_CHUNK, taken;
    while ((taken = __atomic_load_n(&outlet->shared->ports->taken, __ATOMIC_ACQUIRE)) + GV_RING <=
           start)
        clock_pause(SHORTEST_PAUSE);
    if (taken & GV_STOPPED)
        return;
    outlet->sent.bytes += (uint32_t)warps_encode(
        record, &outlet->shared->rings[0][start % GV_RING + outlet->sent.bytes]);
    outlet->sent.records++;
}
