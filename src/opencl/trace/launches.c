/* Hands OpenCL's launches to the trace, and reads their times from their events. */
#include "base/settings.h"
#include "opencl/events.h"
#include "opencl/trace/tracing.h"
#include "tools/timers.h"

static Timers timers;

static WorkState read_timer(const Timer *timer, uint64_t *nanoseconds, void *unused) {
    (void)unused;
    WorkState state = ocl_event_state(timer->stop);
    cl_ulong start = 0, end = 0;
    if (state == WORK_RUNNING)
        return state;
    if (ocl.clGetEventProfilingInfo(timer->stop, CL_PROFILING_COMMAND_START, sizeof start, &start,
                                    NULL) ||
        ocl.clGetEventProfilingInfo(timer->stop, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
        state = WORK_FAILED;
    *nanoseconds = MAX(end, start) - start;
    ocl.clReleaseEvent(timer->stop);
    return state;
}

void ocl_trace_collect(void) {
    timers_collect(&timers, true, read_timer, NULL);
}

void ocl_trace_forked(void) {
    timers = (Timers){0};
}

/* Registered this late, the handler runs before the driver's own take the driver apart. */
static void start_timer(const TraceLaunch *traced, cl_event launched) {
    static atomic_bool is_hooked;
    Timer *timer = malloc(sizeof *timer);
    if (!timer)
        return;
    if (!atomic_exchange(&is_hooked, true))
        atexit(ocl_trace_collect);
    timers_collect(&timers, false, read_timer, NULL);
    ocl.clRetainEvent(launched);
    *timer = (Timer){
        .launch = traced->record.index, .signature = traced->record.signature, .stop = launched};
    timers_add(&timers, timer);
}

static RecordTraced record_for(const LaunchRequest *request) {
    Launch shape;
    ocl_launch_measure(&shape, request);
    RecordTraced record = {.stream = (uintptr_t)request->queue,
                           .flags = request->local || request->task ? 0 : TRACED_FREE_GROUP,
                           .dimensions = MIN(MAX(request->dimensions, 1), 3)};
    memcpy(record.grid, shape.grid, sizeof record.grid);
    memcpy(record.block, shape.block, sizeof record.block);
    return record;
}

static cl_int launch_traced(TraceLaunch *traced, Tracing *tracing, cl_event *event) {
    trace_begin(traced);
    bool is_timed = traced->is_selected && timers_wanted(&timers, traced->earlier);
    bool is_awaited = traced->is_watched || settings.sync;
    cl_event own = NULL, *wanted = event || !(is_timed || is_awaited) ? event : &own;
    cl_int status = ocl_launch_forward(tracing->call, tracing->request, wanted);
    tracing->launched = wanted && status == CL_SUCCESS ? *wanted : NULL;
    if (tracing->launched && is_timed)
        start_timer(traced, tracing->launched);
    if (tracing->launched && settings.sync && !traced->is_watched)
        ocl_inspector.wait(tracing);
    trace_end(traced, status == CL_SUCCESS);
    if (is_awaited)
        ocl_trace_collect();
    if (own)
        ocl.clReleaseEvent(own);
    return status;
}

cl_int ocl_trace_launch(Call *call, KernelObject *kernel, const LaunchRequest *request,
                        cl_event *event) {
    Text bytes = {0};
    Tracing tracing = {.call = call, .request = request};
    TraceLaunch traced = {.kernel = kernel ? ocl_trace_pack(kernel, &bytes) : NULL,
                          .record = record_for(request),
                          .inspector = &ocl_inspector,
                          .front = &tracing};
    tracing.traced = &traced;
    traced.bytes = (const uint8_t *)bytes.data;
    if (!traced.kernel)
        model_note(NOTE_UNCHECKED, 1,
                   "a launch of a kernel that gpuvet has no record of shows only as a call");
    cl_int status = traced.kernel ? launch_traced(&traced, &tracing, event)
                                  : ocl_launch_forward(call, request, event);
    text_free(&bytes);
    return status;
}
