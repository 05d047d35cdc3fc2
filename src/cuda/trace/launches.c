/* Hands CUDA's launches to the trace, and times them with a pair of events. */
#include "base/settings.h"
#include "cuda/trace/familiar.h"
#include "cuda/trace/tracing.h"

TraceKernel *tracing_kernel(const CudaKernel *kernel) {
    TraceParameter *parameters =
        kernel->parameters ? calloc(kernel->parameter_count + 1, sizeof *parameters) : NULL;
    for (size_t i = 0; parameters && i < kernel->parameter_count; i++)
        parameters[i].size = kernel->parameters[i].size;
    TraceKernel *traced =
        trace_kernel(API_CUDA, kernel->model, parameters, kernel->parameter_count);
    free(parameters);
    return traced;
}

static CUevent take_event(Tracer *tracer) {
    CUevent event = NULL;
    for (size_t i = 0; !event && i < COUNT_OF(tracer->spare_events); i++)
        event = tracer->spare_events[i] ? atomic_exchange(&tracer->spare_events[i], NULL) : NULL;
    return event || !driver.cuEventCreate(&event, CU_EVENT_DEFAULT) ? event : NULL;
}

static void give_event(Tracer *tracer, CUevent event) {
    for (size_t i = 0; event && i < COUNT_OF(tracer->spare_events); i++)
        event = tracer->spare_events[i] ? event : atomic_exchange(&tracer->spare_events[i], event);
    if (event)
        driver.cuEventDestroy_v2(event);
}

static WorkState read_timer(const Timer *timer, uint64_t *nanoseconds, void *tracer) {
    float milliseconds = 0;
    CUresult result = driver.cuEventElapsedTime(&milliseconds, timer->start, timer->stop);
    if (result == CUDA_ERROR_NOT_READY)
        return WORK_RUNNING;
    give_event(tracer, timer->start);
    give_event(tracer, timer->stop);
    *nanoseconds = (uint64_t)(MAX(milliseconds, 0) * 1e6);
    return result ? WORK_FAILED : WORK_DONE;
}

static void collect(Context *context, bool all) {
    Tracer *tracer = context ? context->tracer : NULL;
    if (!tracer || !tracer->timers.count)
        return;
    Aside aside = driver_step_aside(NULL);
    timers_collect(&tracer->timers, all, read_timer, tracer);
    driver_step_back(aside);
}

void tracing_collect(Context *context) {
    collect(context ? context : context_known(NULL), true);
}

static void drop_timer(Tracing *tracing) {
    give_event(tracing->context->tracer, tracing->timer->start);
    give_event(tracing->context->tracer, tracing->timer->stop);
    free(tracing->timer);
    tracing->timer = NULL;
}

/* A kernel's first launch would load it, and that time is not the kernel's. */
static void start_timer(Tracing *tracing, Tracer *tracer) {
    const TraceLaunch *traced = &tracing->traced;
    if (!(tracing->timer = malloc(sizeof(Timer))))
        return;
    collect(tracing->context, false);
    if (!traced->earlier)
        driver.cuFuncLoad(tracing_function(tracing->function));
    *tracing->timer = (Timer){NULL, traced->record.index, traced->record.signature,
                              take_event(tracer), take_event(tracer)};
    if (!tracing->timer->start || driver.cuEventRecord(tracing->timer->start, tracing->stream))
        drop_timer(tracing);
}

static void stop_timer(Tracing *tracing, CUresult result) {
    if (result || !tracing->timer->stop ||
        driver.cuEventRecord(tracing->timer->stop, tracing->stream))
        drop_timer(tracing);
    else
        timers_add(&tracing->context->tracer->timers, tracing->timer);
}

static void begin(TraceLaunch *traced, const CudaKernel *kernel, Context *context) {
    trace_begin(traced);
    arguments_remember(&traced->launch, kernel, NULL, !traced->is_selected);
    if (context)
        context_note_launch(context, traced->launch.index, kernel->model);
}

void tracing_begin(Tracing *tracing, const Launch *shape, void **list, void **extra) {
    CUstream stream = tracing->stream;
    tracing->traced.kernel = NULL;
    if (driver_is_capturing(stream))
        return;
    Context *context = driver_is_legacy(stream) ? context_known(NULL) : NULL;
    tracing->context = context ? context : context_of_stream(stream);
    tracing->timer = NULL;
    CudaKernel kernel = kernels_find(tracing->function, tracing->context);
    bool is_large = kernel.traced && kernel.traced->size > sizeof tracing->few;
    tracing->on_heap = is_large ? malloc(kernel.traced->size) : NULL;
    uint8_t *bytes = is_large ? tracing->on_heap : tracing->few;
    if (!kernel.traced || !bytes) {
        model_note(NOTE_LOSS, 1, "gpuvet ran out of host memory, and lost a launch");
        return;
    }
    arguments_pack(&kernel, list, extra, bytes);
    tracing->traced =
        (TraceLaunch){kernel.traced, bytes, .inspector = &tracing_inspector, .front = tracing};
    tracing_shape(&tracing->traced.record, shape->grid, shape->block, tracing->options.shared,
                  stream);
    begin(&tracing->traced, &kernel, tracing->context);
    Tracer *tracer = tracing->context ? tracing->context->tracer : NULL;
    if (tracer && kernel.parameters && trace_needs_only_records(&tracing->traced))
        familiar_add(tracing->function, stream, tracing->context, &kernel);
    if (tracer && tracing->traced.is_selected &&
        timers_wanted(&tracer->timers, tracing->traced.earlier))
        start_timer(tracing, tracer);
}

void tracing_end(Tracing *tracing, CUresult result) {
    if (!tracing->traced.kernel)
        return;
    if (tracing->timer)
        stop_timer(tracing, result);
    if (settings.sync && !result && !tracing->traced.is_watched)
        launch_await(tracing->stream);
    trace_end(&tracing->traced, !result);
    if (settings.sync || tracing->traced.is_watched)
        collect(tracing->context, true);
    free(tracing->on_heap);
}

void tracing_graph(const Plan *plan, CUstream stream) {
    Context *context = context_of_stream(stream);
    VEC_EACH (step, &plan->steps) {
        if (step->is_disabled)
            continue;
        if (step->copied)
            calls_copy((RecordCopy){{0, step->ranges[!step->is_fill].address},
                                    {0, step->is_fill ? 0 : step->ranges[0].address},
                                    step->copied,
                                    .kind = step->is_fill ? COPY_FILL : COPY_PLAIN},
                       NULL, NULL);
        if (!step->bytes)
            continue;
        TraceLaunch traced = {step->kernel.traced, step->bytes, .record.flags = TRACED_IN_GRAPH};
        tracing_shape(&traced.record, step->launch.grid, step->launch.block, step->shared, stream);
        begin(&traced, &step->kernel, context);
    }
}
