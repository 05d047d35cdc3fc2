/* Keeps what a familiar kernel's record needs in one line of a table, and writes that in place. */
#include "cuda/trace/familiar.h"

#include "base/latch.h"
#include "base/slab.h"
#include "cuda/trace/tracing.h"
#include "record/writer.h"

/* The table uses no more of its room than it must, since each page that it touches costs time. */
enum { FEWEST_BITS = 6, MOST_BITS = 13 };

struct Familiar {
    CUfunction function;
    CUcontext handle;
    Context *context;
    Kernel *model;
    const ManifestParameter *parameters;
    uint32_t count, signature;
    uint32_t size;       /* of its arguments in a record */
    uint32_t padding[3]; /* to a line of the cache */
};

HOT_DATA _Atomic(Familiar *) familiar_table;
static HOT_DATA Latch latch;
static HOT_DATA unsigned place_bits = FEWEST_BITS;
static size_t taken;

/* Under the latch. Its own place, or else a free one. */
static inline Familiar *place_of(CUfunction function, CUcontext handle) {
    Familiar *table = familiar_table;
    uint64_t key = (uintptr_t)function + (uintptr_t)handle;
    size_t at = key * 0x9e3779b97f4a7c15U >> (64 - place_bits);
    while (UNLIKELY(table[at].function != function || table[at].handle != handle) &&
           table[at].handle)
        at = (at + 1) & ((1U << place_bits) - 1);
    return &table[at];
}

/* Under the latch. Each kernel comes back with its next launch. */
static void empty(void) {
    memset(familiar_table, 0, sizeof(Familiar) << place_bits);
    taken = 0;
}

static void put(const Familiar *entry) {
    if (2 * taken >= 1U << place_bits) {
        empty();
        place_bits = MIN(place_bits + 1, MOST_BITS);
    }
    Familiar *place = place_of(entry->function, entry->handle);
    taken += !place->handle;
    *place = *entry;
}

/* NULL if a launch in the stream would not be made now. */
static inline CUcontext handle_for(CUstream stream) {
    CUcontext handle = NULL;
    if (LIKELY(driver_is_legacy(stream)))
        driver.cuCtxGetCurrent(&handle);
    else if (driver_is_capturing(stream) || driver.cuStreamGetCtx(stream, &handle))
        return NULL;
    return handle;
}

void familiar_add(CUfunction function, CUstream stream, Context *context,
                  const CudaKernel *kernel) {
    Familiar entry = {function,
                      handle_for(stream),
                      context,
                      kernel->model,
                      kernel->parameters,
                      kernel->parameter_count,
                      kernel->traced->signature,
                      .size = kernel->traced->size};
    if (!entry.handle || !latch_take(&latch))
        return;
    if (!familiar_table)
        familiar_table = slab_carve(sizeof entry << MOST_BITS);
    if (familiar_table)
        put(&entry);
    latch_give(&latch);
}

void familiar_forget(void) {
    if (!familiar_table || !latch_take(&latch))
        return;
    empty();
    latch_give(&latch);
}

void familiar_forked(void) {
    familiar_table = NULL;
    taken = 0;
}

HOT bool familiar_record(const CallSite *site, const CUlaunchConfig *config, CUfunction function,
                         void **list, void **extra) {
    CUcontext handle = LIKELY(config) ? handle_for(config->hStream) : NULL;
    Span packed = {0};
    if (UNLIKELY(!handle || !site->id || (extra && (list || !arguments_unpack(extra, &packed)))) ||
        UNLIKELY(!latch_take(&latch)))
        return false;
    Familiar kernel = *place_of(function, handle);
    latch_give(&latch);
    if (UNLIKELY(!kernel.handle))
        return false;
    uint64_t time = calls_enter_launch();
    if (UNLIKELY(timers_are_due(time)))
        return false;

    uint64_t index = model_launch_reserve(1);
    context_note_launch(kernel.context, index, kernel.model);
    RecordTraced *record = writer_reserve(RECORD_TRACED, sizeof *record, kernel.size);
    if (UNLIKELY(!record))
        return true;
    record->index = index;
    record->time = time;
    record->thread = calls_thread();
    record->signature = kernel.signature;
    record->prototype = site->id;
    tracing_shape(record, (uint32_t[]){config->gridDimX, config->gridDimY, config->gridDimZ},
                  (uint32_t[]){config->blockDimX, config->blockDimY, config->blockDimZ},
                  config->sharedMemBytes, config->hStream);
    arguments_lay_out(kernel.parameters, kernel.count, list, packed, (uint8_t *)(record + 1));
    writer_publish();
    return true;
}
