/* The engine that uses the host's threads. */
#include "scan/engine.h"
#include "scan/workers.h"

#include <stdio.h>
#include <sys/mman.h>

enum { SLICE = 1 << 22, POINTERS_PER_JOB = 1 << 14, ITEMS_PER_JOB = 1 << 13 };

typedef struct {
    Engine engine;
    HostMap map;
    VEC(Span) blocks;
} Host;

static void build(Engine *engine, const Snapshot *snapshot, unsigned alignment) {
    Host *host = (Host *)engine;
    engine->has_failed =
        !map_build(snapshot, alignment, false, engine->budget, &host->map, &engine->cause);
    engine->pairs = (uintptr_t)host->map.pairs;
    engine->count = host->map.count;
}

static uint64_t allocate(Engine *engine, uint64_t size) {
    Host *host = (Host *)engine;
    engine->has_failed =
        engine->has_failed ||
        !budget_take(engine->budget, size, "the search to this depth", &engine->cause);
    char *block = !engine->has_failed && vec_reserve(&host->blocks, host->blocks.count + 1)
                      ? map_allocate(size)
                      : NULL;
    if (block)
        host->blocks.items[host->blocks.count++] = (Span){block, size};
    else
        engine_fail(engine, "out of memory");
    return (uintptr_t)block;
}

static void write_bytes(Engine *engine, uint64_t to, const void *from, size_t size) {
    if (!engine->has_failed && size)
        memcpy((void *)to, from, size);
}

static void read_bytes(Engine *engine, void *to, uint64_t from, size_t size) {
    if (engine->has_failed)
        memset(to, 0, size);
    else
        memcpy(to, (const void *)from, size);
}

typedef struct {
    const ScanStep *step;
    uint64_t first, end, each;
} Slice;

#ifdef __x86_64__
__attribute__((target("popcnt")))
#endif
static void
take_job(void *data, size_t job, unsigned worker) {
    (void)worker;
    const Slice *slice = data;
    const ScanStep step = *slice->step;
    uint64_t first = slice->first + job * slice->each, end = MIN(first + slice->each, slice->end);
    for (uint64_t index = first; !scan_is_by_pointer(&step) && index < end; index++)
        scan_visit(&step, index);
    for (uint64_t word = first / 64; scan_is_by_pointer(&step) && word * 64 < end; word++)
        for (uint64_t wanted = scan_wanted(&step, word); wanted; wanted &= wanted - 1)
            scan_visit_pointer(&step, word * 64 + (uint64_t)__builtin_ctzll(wanted));
}

static void take_step(Engine *engine, const ScanStep *step, uint64_t first, uint64_t end) {
    Slice slice = {step, first, end, scan_is_by_pointer(step) ? POINTERS_PER_JOB : ITEMS_PER_JOB};
    if (!engine->has_failed)
        workers_run((end - first + slice.each - 1) / slice.each, take_job, &slice);
}

static void close_engine(Engine *engine) {
    Host *host = (Host *)engine;
    VEC_EACH (block, &host->blocks)
        munmap((void *)block->data, block->size);
    vec_free(&host->blocks);
    map_release(&host->map);
    free(host);
}

Engine *engine_on_host(Budget *budget, Error *error) {
    Host *host = calloc(1, sizeof *host);
    if (!host) {
        error_describe(error, "out of memory");
        return NULL;
    }
    host->engine = (Engine){.budget = budget,
                            .slice = SLICE,
                            .build = build,
                            .allocate = allocate,
                            .write = write_bytes,
                            .read = read_bytes,
                            .step = take_step,
                            .close = close_engine};
    snprintf(host->engine.name, sizeof host->engine.name, "%u thread%s", workers_count(),
             workers_count() == 1 ? "" : "s");
    return &host->engine;
}

#if !GPUVET_WITH_CUDA
Engine *engine_on_gpu(Budget *budget, Error *error) {
    (void)budget;
    error_describe(error, "this gpuvet was built without CUDA support");
    return NULL;
}
#endif
