/* Sizes red zones, and turns damage to them into findings. */
#include "tools/guard.h"

#include "base/map.h"
#include "base/settings.h"

#include <stdatomic.h>
#include <sys/auxv.h>

enum { WORD = 4, SMALLEST_ZONE = 4 << 10, MEDIUM_ZONE = 64 << 10, LARGEST_ZONE = 1 << 20 };

/* Overruns grow with the buffer: a row, a tile, or the work of a whole group. */
static uint64_t zone_for(uint64_t size) {
    uint64_t zone = MAX(MIN(size, MEDIUM_ZONE), MIN(size / 64, LARGEST_ZONE));
    return round_up(MAX(zone, settings.padding), SMALLEST_ZONE);
}

uint32_t guard_key(void) {
    static atomic_uint made;
    static atomic_uint run;
    const void *random = run ? NULL : (const void *)getauxval(AT_RANDOM);
    if (random) /* hashed, since the C library keeps its own secrets in these bytes */
        run = (uint32_t)hash_bytes(random, 16, 0);
    return run / GUARD_TURNS * GUARD_TURNS + made++;
}

static bool lay_out(Guard *guard, uint64_t zone, uint64_t alignment, uint64_t limit) {
    uint64_t front = round_up(MAX(zone / 4, SMALLEST_ZONE), MAX(alignment, SMALLEST_ZONE));
    guard->front = settings.no_front_zones ? 0 : front;
    guard->back = (-guard->size % WORD) + zone + GUARD_STAMPS * WORD;
    return guard->front <= INT32_MAX && guard->front + guard->back <= limit - guard->size;
}

bool guard_plan(Guard *guard, uint64_t size, uint64_t alignment, uint64_t limit) {
    *guard = (Guard){.size = size, .key = guard_key()};
    return size && size <= limit &&
           (lay_out(guard, zone_for(size), alignment, limit) ||
            lay_out(guard, SMALLEST_ZONE, alignment, limit));
}

GuardTask guard_task(const Guard *guard, uint32_t epoch) {
    return (GuardTask){
        .end = guard->front + guard->size,
        .front = guard->front,
        .back = (guard->size % WORD + guard->back) / WORD - GUARD_STAMPS,
        .key = guard->key,
        .stamp = (uint32_t)hash_bytes(&epoch, sizeof epoch, guard->key),
    };
}

bool guard_likelier(const GuardSuspect *a, const GuardSuspect *b, int side) {
    if (a->read_only != b->read_only)
        return b->read_only;
    if (side == GUARD_FRONT)
        return a->origin < b->origin;
    return a->origin + a->buffer.size > b->origin + b->buffer.size;
}

/* A stored byte can equal the canary by chance. Damage of some length that starts inside the word
 * after the buffer is far likelier to be that than a write that skipped a byte or two. */
static GuardBreach steadied(GuardBreach breach, uint64_t end) {
    uint64_t skipped = (uint64_t)breach.offset - end;
    if (breach.side == GUARD_BACK && end % WORD == 0 && skipped < WORD && breach.size >= WORD - 1) {
        breach.offset = (int64_t)end;
        breach.size += skipped;
    }
    return breach;
}

static void report(GuardBreach breach, const GuardSuspect *suspect, const Launch *launch) {
    int64_t offset = breach.offset - (int64_t)suspect->origin;
    RecordFinding finding = {
        .kind = breach.side == GUARD_POISON ? FINDING_USE_AFTER_FREE : FINDING_OUT_OF_BOUNDS,
        .access = ACCESS_WRITE,
        .launch = launch->index,
        .kernel = launch->kernel ? model_kernel_id(launch->kernel) : 0,
        .stack = launch->stack,
        .address = suspect->buffer.base ? suspect->buffer.base + offset : 0,
        .size = breach.size,
        .site = suspect->argument * GUARD_SIDES + breach.side % GUARD_SIDES + 1,
        .detail = model_string(breach.doubt),
    };
    model_buffer_describe(&suspect->buffer, &finding);
    finding.offset = offset;
    finding.argument = suspect->argument;
    finding.buffer_name = suspect->name;
    if (breach.reaches_edge && !breach.doubt)
        finding.detail = model_string("the damage reaches the far edge of the red zone, so memory "
                                      "beyond it may have been overwritten too");
    model_finding(&finding);
}

void guard_report(const GuardBreach *breach, const GuardSuspect *suspect, const Launch *launch) {
    report(steadied(*breach, suspect->buffer.size), suspect, launch);
}

bool guard_judge(const Guard *guard, int side, GuardDamage damage, const GuardSuspect *suspect,
                 const Launch *launch) {
    if (!damage.end)
        return false;
    uint32_t first = ~damage.not_first;
    int64_t zone =
        side == GUARD_FRONT ? -(int64_t)guard->front : (int64_t)(guard->size / WORD * WORD);
    GuardBreach breach = {
        zone + first, damage.end - first, side,
        .reaches_edge = side == GUARD_FRONT ? first < WORD
                                            : damage.end > (guard_task(guard, 0).back - 1) * WORD};
    report(steadied(breach, guard->size), suspect, launch);
    return true;
}
