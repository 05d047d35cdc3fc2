/* Keeps what a familiar kernel's record needs in one line of a table, and writes that in place. */
#include "cuda/trace/familiar.h"

#include "base/latch.h"
#include "base/slab.h"
#include "cuda/trace/tracing.h"
#include "record/writer.h"

enum { PLACE_BITS = 12 };

/* Of two that have one place, the later one stays. */
struct Familiar {
    CUfunction function;
    CUcontext handle;
    Context *context;
    Kernel *model;
    const ManifestParameter *parameters;
    uint32_t count, signature;
    uint32_t packed_size, recorded_size; /* of its arguments, for the driver and in a record */
    uint64_t padding;                    /* to a line of the cache */
};

HOT_DATA _Atomic(Familiar *) familiar_table;
static HOT_DATA Latch latch;

static inline Familiar *place_of(CUfunction function, CUcontext handle) {
    uint64_t key = (uintptr_t)function + (uintptr_t)handle;
    return familiar_table + (key * 0x9e3779b97f4a7c15U >> (64 - PLACE_BITS));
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
                      .recorded_size = kernel->traced->size};
    for (const ManifestParameter *each = entry.parameters; each < entry.parameters + entry.count;
         each++)
        entry.packed_size = MAX(entry.packed_size, each->offset + each->size);
    if (!entry.handle || !latch_take(&latch))
        return;
    if (!familiar_table)
        familiar_table = slab_carve(sizeof entry << PLACE_BITS);
    if (familiar_table)
        *place_of(function, entry.handle) = entry;
    latch_give(&latch);
}

void familiar_forget(void) {
    if (!familiar_table || !latch_take(&latch))
        return;
    memset(familiar_table, 0, sizeof(Familiar) << PLACE_BITS);
    latch_give(&latch);
}

void familiar_forked(void) {
    familiar_table = NULL;
}

/* As arguments_pack, where all are given and `out` is zeroed. */
static inline void pack(const Familiar *kernel, void **list, const char *packed, char *out) {
    for (size_t i = 0; i < kernel->count; i++) {
        uint32_t size = kernel->parameters[i].size;
        const char *given = packed ? packed + kernel->parameters[i].offset : list[i];
        if (LIKELY(given && size == sizeof(uint64_t)))
            memcpy(out, given, sizeof(uint64_t));
        else if (given && size == sizeof(uint32_t))
            memcpy(out, given, sizeof(uint32_t));
        else if (given)
            memcpy(out, given, size);
        out += round_up(size, sizeof(uint64_t));
    }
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
    if (UNLIKELY(kernel.function != function || kernel.handle != handle ||
                 (!list && packed.size < kernel.packed_size)))
        return false;
    uint64_t time = calls_enter_launch();
    if (UNLIKELY(timers_are_due(time)))
        return false;

    uint64_t index = model_launch_reserve(1);
    context_note_launch(kernel.context, index, kernel.model);
    RecordTraced *record = writer_reserve(RECORD_TRACED, sizeof *record, kernel.recorded_size);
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
    pack(&kernel, list, packed.data, (char *)(record + 1));
    writer_publish();
    return true;
}
