/* The CUDA side of `gpuvet trace`. Thread-safe. */
#ifndef GPUVET_CUDA_TRACE_TRACING_H
#define GPUVET_CUDA_TRACE_TRACING_H

#include "cuda/graphs.h"
#include "cuda/launch.h"
#include "tools/timers.h"
#include "tools/trace.h"

/* What a context has for it. */
struct Tracer {
    Timers timers;
    _Atomic(CUevent) spare_events[8];
    CUfunction digest; /* NULL unless digests can be made on the device */
    CUstream digest_stream;
    DigestPart *parts; /* pinned */
    atomic_bool is_digesting, is_stuck;
};

/* One launch, from before the driver's call until after it. */
typedef struct {
    TraceLaunch traced; /* has no kernel if it is not traced */
    Context *context;
    CUfunction function;
    CUstream stream;
    LaunchOptions options;
    Timer *timer;
    uint8_t *on_heap;
    uint8_t few[1024];
} Tracing;

/* Says in a zeroed record where and how large a launch is. */
static inline void tracing_shape(RecordTraced *record, const uint32_t grid[3],
                                 const uint32_t block[3], uint32_t shared, CUstream stream) {
    record->stream = driver_is_legacy(stream) ? 0 : (uintptr_t)stream;
    if (UNLIKELY(stream == CU_STREAM_PER_THREAD))
        record->stream += (uint64_t)calls_thread() << 48;
    for (int i = 0; i < 3; i++) {
        record->grid[i] = grid[i];
        record->block[i] = block[i];
    }
    record->shared = shared;
    record->dimensions = 3;
}

/* launches.c. The caller has set `function`, `stream` and `options`. */
void tracing_begin(Tracing *tracing, const Launch *shape, void **list, void **extra);
void tracing_end(Tracing *tracing, CUresult result);
void tracing_graph(const Plan *plan, CUstream stream);
TraceKernel *tracing_kernel(const CudaKernel *kernel);
/* Records the times of the launches that have ended. For NULL, in the current context. */
void tracing_collect(Context *context);

/* device.c. With the context current. */
void tracing_set_up(Context *context);
extern const Inspector tracing_inspector;
/* The function that a CUkernel or a CUfunction is in the current context. */
CUfunction tracing_function(void *handle);

/* buffers.c */
void tracing_allocated(const Buffer *buffer, Context *context, CUstream stream);
void tracing_sample_memory(const Context *context);
/* For the call that this thread is in. `ranges` are its source and its target. */
void tracing_copy(const Range ranges[2], uint64_t size, CopyKind kind);

/* code.c: keeps each module's image, for a capture. */
void tracing_loaded(const Load *load);
void tracing_unloading(void *handle);
void tracing_describe(void *front, Capture *capture, Case *launch);

#endif
