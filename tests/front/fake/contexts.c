/* The fake driver's contexts, streams, events and captures. */
#include "fake.h"

enum { DEEPEST = 8, DEFAULT_STACK = 1024 };

static _Thread_local Object *stack[DEEPEST];
static _Thread_local size_t depth;
static _Thread_local CUstreamCaptureMode capture_mode;
static Object *primaries[FAKE_DEVICES];
static bool active[FAKE_DEVICES];

static Object *whole(Object *context) {
    if (!context || !context->live)
        return NULL;
    context = context->context ? context->context : context;
    return context->is_primary && !active[context->device] ? NULL : context;
}

static Object *top(void) {
    return depth ? stack[depth - 1] : NULL;
}

Object *current(void) {
    return whole(top());
}

static bool is_special(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

static Object *exact_context(CUstream stream) {
    return is_special(stream) ? top() : object_of(stream, STREAM)->context;
}

Object *context_of(CUstream stream) {
    return whole(exact_context(stream));
}

Object *capture_of(CUstream stream) {
    return is_special(stream) ? NULL : object_of(stream, STREAM)->graph;
}

void wait_for(Object *context) {
    if (fake.endless[context->device])
        misuse("a call waits for a kernel that never ends");
    kernels_catch_up();
    fake.waits += context->busy;
    context->busy = false;
}

static CUresult break_captures(void) {
    CUresult result = CUDA_SUCCESS;
    EACH (stream, STREAM) {
        stream->broken = stream->graph;
        result = stream->graph ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : result;
    }
    return result;
}

CUresult forbidden_in_capture(void) {
    return capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ? CUDA_SUCCESS : break_captures();
}

static Object *context_new(CUdevice device) {
    Object *context = object_new(CONTEXT, NULL, NULL);
    context->device = device;
    context->stack = DEFAULT_STACK;
    return context;
}

static void push(const void *context) {
    if (depth == DEEPEST)
        misuse("contexts are pushed and not popped");
    stack[depth++] = object_of(context, CONTEXT);
}

static CUresult destroy(CUcontext handle) {
    Object *context = object_of(handle, CONTEXT);
    REFUSE(context->is_primary, CUDA_ERROR_INVALID_CONTEXT);
    depth -= top() == context;
    object_end(context);
    return CUDA_SUCCESS;
}

static Object *retain(CUdevice device) {
    if (!primaries[device])
        primaries[device] = context_new(device);
    primaries[device]->is_primary = active[device] = true;
    primaries[device]->references++;
    return primaries[device];
}

static void reset(CUdevice device) {
    if (active[device])
        object_end(primaries[device]);
    active[device] = false;
}

static CUresult release(CUdevice device) {
    REFUSE(!primaries[device] || !primaries[device]->references, CUDA_ERROR_INVALID_CONTEXT);
    if (!--primaries[device]->references)
        reset(device);
    return CUDA_SUCCESS;
}

/* A context takes some of the device's memory, but only to begin with. */
API(cuCtxCreate_v2, (Object * *context, unsigned flags, CUdevice device), {
    REFUSE(flags, CUDA_ERROR_INVALID_VALUE);
    REFUSE(fake.used[device] > fake.capacity / 2, CUDA_ERROR_OUT_OF_MEMORY);
    push(*context = context_new(device));
})
API(cuCtxDestroy_v2, (CUcontext context), { TRY(destroy(context)); })
API(cuCtxDestroy, (CUcontext context), { TRY(destroy(context)); })
API(cuCtxAttach, (Object * *context, unsigned flags), {
    *context = current();
    REFUSE(flags || !*context, CUDA_ERROR_INVALID_CONTEXT);
    (*context)->references++;
})
API(cuCtxDetach, (CUcontext context), {
    if (!object_of(context, CONTEXT)->references--)
        TRY(destroy(context));
})
API(cuDevicePrimaryCtxRetain, (Object * *context, CUdevice device), { *context = retain(device); })
API(cuDevicePrimaryCtxRelease_v2, (CUdevice device), { TRY(release(device)); })
API(cuDevicePrimaryCtxReset_v2, (CUdevice device), { reset(device); })
API(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned *flags, int *is_active), {
    *flags = 0;
    *is_active = active[device];
})

#if FAKE_VERSION >= 12040
API(cuGreenCtxCreate, (Object * *green, const void *share, CUdevice device, unsigned flags), {
    REFUSE(share || !flags, CUDA_ERROR_INVALID_VALUE);
    *green = object_new(GREEN, retain(device), NULL);
    object_new(CONTEXT, (*green)->context, *green)->device = device;
})
API(cuCtxFromGreenCtx, (Object * *context, const void *green), {
    EACH (each, CONTEXT)
        if (each->parent == object_of(green, GREEN))
            *context = each;
})
API(cuGreenCtxDestroy, (const void *handle), {
    Object *green = object_of(handle, GREEN);
    object_end(green);
    TRY(release(green->context->device));
})
#endif

API(cuCtxGetCurrent, (Object * *context), { *context = top(); })
API(cuCtxSetCurrent, (CUcontext context), {
    depth -= depth > 0;
    if (context)
        push(context);
})
API(cuCtxPushCurrent_v2, (CUcontext context), { push(context); })
API(cuCtxPopCurrent_v2, (Object * *context), {
    REFUSE(!depth, CUDA_ERROR_INVALID_CONTEXT);
    *context = stack[--depth];
})
API(cuCtxGetDevice, (CUdevice * device), {
    REFUSE(!current(), CUDA_ERROR_INVALID_CONTEXT);
    *device = current()->device;
})
API(cuCtxGetId, (Object * context, unsigned long long *id), {
    REFUSE(!context->live, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    *id = context->id;
})
API(cuCtxGetLimit, (size_t * value, CUlimit limit), {
    REFUSE(limit != CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
    *value = current()->stack;
})
API(cuCtxSetLimit, (CUlimit limit, size_t value), {
    REFUSE(limit != CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
    current()->stack = value;
})
API(cuCtxSynchronize, (void), {
    TRY(break_captures());
    wait_for(current());
})

API(cuStreamCreate, (Object * *stream, unsigned flags), {
    REFUSE(!current() || flags > CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_CONTEXT);
    *stream = object_new(STREAM, top(), NULL);
    fake.streams++;
})
API(cuStreamCreateWithPriority, (Object * *stream, unsigned flags, int priority), {
    REFUSE(!current() || flags != CU_STREAM_NON_BLOCKING || priority, CUDA_ERROR_INVALID_VALUE);
    *stream = object_new(STREAM, top(), NULL);
})
API(cuStreamDestroy_v2, (CUstream stream), {
    object_end(object_of(stream, STREAM));
    fake.streams--;
})
API(cuStreamGetCtx, (CUstream stream, Object **context), {
    REFUSE(!context_of(stream), CUDA_ERROR_INVALID_CONTEXT);
    *context = exact_context(stream);
})
API(cuStreamGetId, (CUstream stream, unsigned long long *id),
    { *id = is_special(stream) ? 0 : object_of(stream, STREAM)->id; })
/* All work goes on in the default stream. */
API(cuStreamSynchronize, (CUstream stream), {
    TRY(forbidden_in_capture());
    if (is_special(stream))
        wait_for(context_of(stream));
})

API(cuEventCreate, (Object * *event, unsigned flags), {
    REFUSE(!current() || flags > CU_EVENT_DISABLE_TIMING, CUDA_ERROR_INVALID_CONTEXT);
    *event = object_new(EVENT, current(), NULL);
    fake.events++;
})
API(cuEventDestroy_v2, (CUevent event), {
    object_end(object_of(event, EVENT));
    fake.events--;
})
API(cuEventRecord, (CUevent event, CUstream stream), {
    REFUSE(object_of(event, EVENT)->context != context_of(stream), CUDA_ERROR_INVALID_HANDLE);
    if (capture_of(stream))
        misuse("an event is added to a capture");
    fake.recorded++;
})
API(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
    { REFUSE(flags || !context_of(stream) || !object_of(event, EVENT), CUDA_ERROR_INVALID_VALUE); })
API(cuEventQuery, (CUevent event), { TRY(object_of(event, EVENT) ? forbidden_in_capture() : 0); })
API(cuEventSynchronize, (CUevent event),
    { TRY(object_of(event, EVENT) ? forbidden_in_capture() : 0); })
#if FAKE_VERSION >= 12050
API(cuCtxRecordEvent, (CUcontext context, CUevent event), {
    TRY(break_captures());
    REFUSE(object_of(event, EVENT)->context != whole(object_of(context, CONTEXT)),
           CUDA_ERROR_INVALID_HANDLE);
})
#endif

API(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), {
    CUstreamCaptureMode old = capture_mode;
    capture_mode = *mode;
    *mode = old;
})
API(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), {
    REFUSE(mode != CU_STREAM_CAPTURE_MODE_GLOBAL, CUDA_ERROR_NOT_SUPPORTED);
    object_of(stream, STREAM)->graph = object_new(GRAPH, NULL, NULL);
})
API(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
    { *status = capture_of(stream) != NULL; })
API(cuStreamEndCapture, (CUstream handle, Object **graph), {
    Object *stream = object_of(handle, STREAM);
    *graph = stream->graph;
    stream->graph = NULL;
    REFUSE(stream->broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
})
