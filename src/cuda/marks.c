/* Records the events of marks, and keeps those that are done with for use again. */
#include "cuda/marks.h"

#include "cuda/green.h"

#include <pthread.h>

enum { SHARERS = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUevent take_event(Context *context) {
    pthread_mutex_lock(&lock);
    CUevent event = context->event_count ? context->events[--context->event_count] : NULL;
    pthread_mutex_unlock(&lock);
    if (event)
        return event;
    Aside aside = driver_step_aside(context->handle);
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    driver_step_back(aside);
    return result ? NULL : event;
}

void marks_drop(Context *context, Mark mark) {
    if (!mark.event)
        return;
    pthread_mutex_lock(&lock);
    bool has_room = context->event_count < KEPT_EVENTS;
    if (has_room)
        context->events[context->event_count++] = mark.event;
    pthread_mutex_unlock(&lock);
    if (!has_room)
        driver.cuEventDestroy_v2(mark.event);
}

static bool record_shared(Context *context) {
    uint64_t marks = context->legacy_marks;
    if (driver.cuEventRecord(context->legacy_event, CU_STREAM_LEGACY))
        return false;
    context->recorded_marks = marks;
    return true;
}

static bool has_shared_event(Context *context) {
    CUevent none = NULL;
    CUevent made = context->legacy_event ? NULL : take_event(context);
    if (made && !atomic_compare_exchange_strong(&context->legacy_event, &none, made))
        marks_drop(context, (Mark){.event = made});
    return context->legacy_event;
}

/* While another stream is being captured, any work in the legacy stream is an error. */
static bool is_legacy_usable(void) {
    CUstreamCaptureStatus status;
    return !driver.cuStreamIsCapturing(CU_STREAM_LEGACY, &status);
}

bool marks_set(Context *context, CUstream stream, Mark *out) {
    *out = (Mark){0};
    if (driver_is_legacy(stream) && !green_any() && is_legacy_usable() &&
        has_shared_event(context)) {
        out->number = ++context->legacy_marks;
        return out->number % SHARERS || record_shared(context);
    }
    out->event = take_event(context);
    if (out->event && !driver.cuEventRecord(out->event, stream))
        return true;
    marks_drop(context, *out);
    return false;
}

CUevent marks_event(const Context *context, Mark mark) {
    return mark.event                               ? mark.event
           : mark.number <= context->recorded_marks ? context->legacy_event
                                                    : NULL;
}

void marks_settle(Context *context) {
    if (context->recorded_marks == context->legacy_marks)
        return;
    Aside aside = driver_step_aside(context->handle);
    if (is_legacy_usable())
        record_shared(context);
    driver_step_back(aside);
}
