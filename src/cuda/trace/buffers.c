/* Traces CUDA's allocations and copies. */
#include "cuda/trace/tracing.h"
#include "image/source.h"

/* A larger block of host or managed memory is fresh from the system, and touching it would place
 * it. */
enum { LARGEST_REUSED = 2 << 20 };

void tracing_sample_memory(const Context *context) {
    char name[128] = "";
    size_t unused, total;
    Aside aside = driver_step_aside(context->handle);
    CUresult result = driver.cuMemGetInfo_v2(&unused, &total);
    driver_step_back(aside);
    if (result)
        return;
    driver.cuDeviceGetName(name, sizeof name - 1, context->device);
    RecordMemory record = {unused, total, API_CUDA, (uint32_t)context->device, model_string(name),
                           0};
    model_record(RECORD_MEMORY, &record, sizeof record, (Span){0});
}

static CUresult clear(const Buffer *buffer, const Context *context, CUstream stream) {
    if (buffer->kind == OBJECT_STREAM_ORDERED)
        return driver.cuMemsetD8Async(buffer->base, 0, buffer->size, stream);
    if (buffer->kind != OBJECT_DEVICE && buffer->size > LARGEST_REUSED)
        return CUDA_SUCCESS;
    if (buffer->kind == OBJECT_PINNED) {
        memset((void *)buffer->base, 0, buffer->size);
        return CUDA_SUCCESS;
    }
    Aside aside = driver_step_aside(context->handle);
    CUresult result = driver.cuMemsetD8Async(buffer->base, 0, buffer->size, context->stream);
    result = result ? result : driver.cuStreamSynchronize(context->stream);
    driver_step_back(aside);
    return result;
}

void tracing_allocated(const Buffer *buffer, Context *context, CUstream stream) {
    if (context && trace_clears_buffers() && clear(buffer, context, stream))
        model_note(NOTE_INFO, 1, "a new buffer could not be filled with zeros");
    if (context && calls_memory_grew())
        tracing_sample_memory(context);
}

/* A site's notes: these flags, and above them its stream's place among the parameters. */
enum { IS_STUDIED = 1, HAS_STREAM = 2, IS_PER_THREAD = 4, PLACE_UNIT = 8 };

static COLD uint32_t study(const char *prototype) {
    const char *parameter = strstr(prototype, "CUstream ");
    uint32_t notes = IS_STUDIED | (parameter ? HAS_STREAM : 0);
    for (const char *at = prototype; parameter && at < parameter; at++)
        notes += *at == ',' ? PLACE_UNIT : 0;
    return notes | (strstr(prototype, "_pt") ? IS_PER_THREAD : 0);
}

/* A call without a stream of its own uses a default one. */
static CUstream stream_of(const TracedCall *call) {
    uint32_t notes = call->site->notes;
    if (!notes)
        call->site->notes = notes = study(call->site->prototype);
    CUstream stream = notes & HAS_STREAM ? (CUstream)call->words[notes / PLACE_UNIT] : NULL;
    return notes & IS_PER_THREAD ? driver_own_stream(stream) : stream;
}

typedef struct {
    CUstream stream;
    uint64_t address;
} CopySource;

static bool read_source(void *data, void *to, size_t size) {
    const CopySource *source = data;
    Context *context = context_of_stream(source->stream);
    Buffer buffer;
    if (!context || !launch_await(source->stream))
        return false;
    return model_buffer_find(source->address, &buffer)
               ? !context_copy(context, (CUdeviceptr)to, source->address, size)
               : source_read((Source){(const char *)source->address, IMAGE_UNKNOWN_SIZE}, 0, to,
                             size);
}

HOT void tracing_copy(const Range ranges[2], uint64_t size, CopyKind kind) {
    const TracedCall *call = calls_current();
    CopySource source = {call ? stream_of(call) : NULL, ranges[0].address};
    if (!driver_is_capturing(source.stream))
        calls_copy((RecordCopy){{0, ranges[1].address}, {0, source.address}, size, .kind = kind},
                   source.address ? read_source : NULL, &source);
}
