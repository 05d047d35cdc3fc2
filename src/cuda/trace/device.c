/* Waits for a traced launch, and reads and digests its buffers. */
#include "base/settings.h"
#include "cuda/memory.h"
#include "cuda/teardown.h"
#include "cuda/trace/tracing.h"

extern const char digest_image[];

CUfunction tracing_function(void *handle) {
    const char *name;
    CUfunction function;
    return !driver.cuKernelGetName(&name, handle) && !driver.cuKernelGetFunction(&function, handle)
               ? function
               : handle;
}

/* It is loaded now, since loading may wait for the program's kernels. */
static void load_digest(Tracer *tracer) {
    CUmodule module;
    CUfunction function;
    size_t size = (size_t)DIGEST_SECTIONS * DIGEST_MOST_SHARES * sizeof(DigestPart);
    if (!driver.cuModuleLoadData(&module, digest_image) &&
        !driver.cuModuleGetFunction(&function, module, "gpuvet_digest") &&
        !driver.cuStreamCreate(&tracer->digest_stream, CU_STREAM_NON_BLOCKING) &&
        !driver.cuMemHostAlloc((void **)&tracer->parts, size, CU_MEMHOSTALLOC_DEVICEMAP))
        tracer->digest = function;
    else
        model_note(NOTE_INFO, 1, "the digest's kernel cannot be loaded, so the host does its work");
}

void tracing_set_up(Context *context) {
    context->tracer = calloc(1, sizeof(Tracer));
    if (context->tracer && (settings.digest || settings.nan))
        load_digest(context->tracer);
}

static bool wait_for_stream(void *front) {
    const Tracing *tracing = front;
    return tracing->context && launch_await(tracing->stream);
}

static bool read_buffer(void *front, const Buffer *buffer, uint64_t offset, uint64_t size,
                        void *out) {
    const Tracing *tracing = front;
    return !size || !context_copy(tracing->context, (CUdeviceptr)out, buffer->base + offset, size);
}

/* A word among the arguments may only look like a pointer, to memory that this device cannot reach.
 */
static bool is_reachable(const Buffer *buffer, const Context *context) {
    if (buffer->handle == context && buffer->kind != OBJECT_MANAGED)
        return true;
    unsigned first = 0, last = 0;
    driver.cuPointerGetAttribute(&first, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, buffer->base);
    driver.cuPointerGetAttribute(&last, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
                                 buffer->base + buffer->size - 1);
    return first && last;
}

static WorkState ask_stream(void *stream) {
    return driver_state(driver.cuStreamQuery(stream));
}

static bool run_digest(Tracer *tracer, CUdeviceptr address, const DigestJob *job,
                       DigestPart *parts) {
    unsigned groups = job->shares * DIGEST_SECTIONS;
    void *arguments[] = {(void *)job, &address, (void *)&tracer->parts};
    if (tracer->is_stuck || driver.cuLaunchKernel(tracer->digest, groups, 1, 1, DIGEST_GROUP, 1, 1,
                                                  0, tracer->digest_stream, arguments, NULL))
        return false;
    tracer->is_stuck = !patience_await(ask_stream, tracer->digest_stream, false);
    memcpy(parts, tracer->parts, groups * sizeof *parts);
    return !tracer->is_stuck;
}

static bool digest_buffer(void *front, const Buffer *buffer, uint64_t offset, const DigestJob *job,
                          DigestPart *parts) {
    const Context *context = ((const Tracing *)front)->context;
    Tracer *tracer = context->tracer;
    if (!tracer || !tracer->digest)
        return false;
    while (atomic_exchange(&tracer->is_digesting, true))
        teardown_pause();
    Aside aside = driver_step_aside(context->handle);
    bool done =
        is_reachable(buffer, context) && run_digest(tracer, buffer->base + offset, job, parts);
    driver_step_back(aside);
    tracer->is_digesting = false;
    return done;
}

const Inspector tracing_inspector = {wait_for_stream, NULL, read_buffer, digest_buffer,
                                     tracing_describe};
