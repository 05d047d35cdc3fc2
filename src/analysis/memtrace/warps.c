/* Keeps the launches of a full memory trace, and tells a listener of its records launch by launch.
 */
#include "analysis/memtrace/state.h"

#include <inttypes.h>

void memtrace_warped(Process *process, const Record *record) {
    Memtrace *own = memtrace_of(process);
    uint64_t index = record->warped.index;
    if (!own || !index)
        return;
    const KernelInfo *kernel = map_get(&process->kernels, record->warped.kernel);
    WarpedLaunch launch = {record->warped, kernel ? kernel->name : UNNAMED_KERNEL, process->pid,
                           false};
    uintptr_t place = (uintptr_t)map_get(&own->launch_places, index);
    if (place)
        own->launched.items[place - 1] = launch;
    else
        store_check(process->analysis,
                    vec_push(&own->launched, launch) &&
                        map_put(&own->launch_places, index, (void *)own->launched.count));
}

void memtrace_launch(Process *process, const Record *record) {
    Memtrace *own = record->launch.level == LEVEL_NONE ? NULL : memtrace_of(process);
    if (!own)
        return;
    own->launches += record->type == RECORD_LAUNCH;
    own->settled += record->type == RECORD_REFUSED;
    uintptr_t place = record->type == RECORD_REFUSED
                          ? (uintptr_t)map_get(&own->launch_places, record->launch.index)
                          : 0;
    if (place)
        own->launched.items[place - 1].is_refused = true;
}

void memtrace_warps(Process *process, const Record *record) {
    if (!memtrace_of(process))
        return;
    process->analysis->result.totals.progress +=
        record->warps.bytes - process->memtrace->warps.bytes;
    process->memtrace->warps = record->warps;
}

typedef struct {
    Process *process;
    WarpReader *reader;
    uint64_t told;
    bool is_unwanted;
} Telling;

static int by_serial(const void *a, const void *b) {
    const RecordWarped *first = a, *second = b;
    if (first->serial != second->serial)
        return first->serial < second->serial ? -1 : 1;
    return (first->serials > second->serials) - (first->serials < second->serials);
}

static bool holds(const WarpedLaunch *launch, uint64_t serial) {
    return serial - launch->facts.serial < launch->facts.serials;
}

static const WarpedLaunch *launch_of(const Memtrace *own, uint64_t serial) {
    size_t from = 0;
    for (size_t to = own->launched.count; from + 1 < to;) {
        size_t middle = (from + to) / 2;
        *(own->launched.items[middle].facts.serial <= serial ? &from : &to) = middle;
    }
    return &own->launched.items[from];
}

static void tell_record(Telling *it, const WarpedLaunch *launch, const WarpRecord *record) {
    if (!holds(launch, record->serial))
        launch = launch_of(it->process->memtrace, record->serial);
    const RecordWarped *facts = &launch->facts;
    uint64_t threads = (uint64_t)facts->block[0] * facts->block[1] * facts->block[2];
    uint64_t warps = round_up(threads, WARP_LANES) / WARP_LANES;
    WarpRequest request = {launch,
                           memtrace_find_site(it->process, facts->first_site + record->place),
                           .record = record};
    if (!holds(launch, record->serial) || !request.site || !warps || !facts->grid[0] ||
        !facts->grid[1])
        return;
    uint64_t block = (record->serial - facts->serial) / warps;
    request.warp = (uint32_t)((record->serial - facts->serial) % warps);
    request.block[0] = (uint32_t)(block % facts->grid[0]);
    request.block[1] = (uint32_t)(block / facts->grid[0] % facts->grid[1]);
    request.block[2] = (uint32_t)(block / facts->grid[0] / facts->grid[1]);
    const Analysis *analysis = it->process->analysis;
    it->is_unwanted = !analysis->warp_listener->request(analysis->warp_data, &request,
                                                        warps_progress(it->reader));
    it->told++;
}

/* Where launches overlap, some records of one come after the next has been told of. */
static void tell_launch(Telling *it, const WarpedLaunch *launch, uint64_t end) {
    const Analysis *analysis = it->process->analysis;
    if (!launch->is_refused)
        analysis->warp_listener->launch(analysis->warp_data, launch);
    for (size_t stage = 0; it->reader && stage < warps_stage_count(it->reader); stage++)
        for (const WarpRecord *record;
             !it->is_unwanted && (record = warps_peek(it->reader, stage)) && record->serial < end;
             warps_step(it->reader, stage))
            tell_record(it, launch, record);
}

static int by_id(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void tell_sites(Process *process) {
    Analysis *analysis = process->analysis;
    VEC(uint32_t) ids = {0};
    size_t cursor = 0;
    for (const MapEntry *slot; (slot = map_next(&process->memtrace->sites, &cursor));)
        store_check(analysis, vec_push(&ids, (uint32_t)slot->key));
    if (ids.count)
        qsort(ids.items, ids.count, sizeof *ids.items, by_id);
    VEC_EACH (id, &ids)
        memtrace_find_site(process, *id);
    vec_free(&ids);
    for (; analysis->told_sites < analysis->result.totals.sites.count; analysis->told_sites++)
        analysis->warp_listener->site(analysis->warp_data,
                                      analysis->result.totals.sites.items[analysis->told_sites]);
}

void warps_tell(Process *process, const char *stream) {
    Analysis *analysis = process->analysis;
    Memtrace *own = process->memtrace;
    Error error;
    Telling it = {process, .reader = warps_open(stream, &error)};
    if (analysis->warp_listener->site)
        tell_sites(process);
    qsort(own->launched.items, own->launched.count, sizeof(WarpedLaunch), by_serial);
    for (size_t i = 0; i < own->launched.count && !it.is_unwanted; i++)
        tell_launch(&it, &own->launched.items[i],
                    i + 1 < own->launched.count ? own->launched.items[i + 1].facts.serial
                                                : UINT64_MAX);
    if (!it.reader && own->warps.records)
        store_note(analysis, NOTE_LOSS, 1, error.text);
    else if (it.told < own->warps.records && !it.is_unwanted)
        store_note(analysis, NOTE_LOSS, 1,
                   store_printf(analysis,
                                "the full trace of process %" PRIu32
                                " is cut short or damaged: %" PRIu64 " of its %" PRIu64
                                " records can be read",
                                process->pid, it.told, own->warps.records));
    warps_close(it.reader);
}
