/* Sees contexts out. */
#include "cuda/teardown.h"

#include "cuda/green.h"
#include "cuda/guard/guard.h"
#include "cuda/heap.h"
#include "cuda/memory.h"
#include "cuda/memtrace/metering.h"
#include "cuda/modules.h"
#include "cuda/reports.h"
#include "cuda/trace/tracing.h"
#include "tools/quarantine.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PAUSE_NANOSECONDS = 200000, PATIENCE_SECONDS = 3 };

static _Atomic pid_t watched;

void teardown_pause(void) {
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
}

static time_t seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

CUresult teardown_await(CUevent event) {
    time_t start = seconds();
    CUresult result;
    while ((result = driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
           seconds() - start <= PATIENCE_SECONDS)
        teardown_pause();
    return result;
}

void teardown_await_zero(const atomic_uint *count) {
    time_t start = seconds();
    while (*count && seconds() - start <= PATIENCE_SECONDS)
        teardown_pause();
}

/* False if work is still running. */
static bool await_work(Context *context) {
    CUcontext handle = context->handle;
    if (!handle || !context->latest_launch)
        return true;
    Aside aside = driver_step_aside(handle);
    CUevent event = NULL;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    result = result ? result : driver.cuCtxRecordEvent(handle, event);
    result = result ? result : teardown_await(event);
    reports_collect();
    reports_fault(context, NULL, result);
    if (!result) {
        guard_sweep_rest(context);
        heap_count_leaks(context);
    }
    metering_finish(context);
    if (context->tracer) {
        tracing_collect(context);
        tracing_sample_memory(context);
    }
    if (event)
        driver.cuEventDestroy_v2(event);
    driver_step_back(aside);
    return result != CUDA_ERROR_NOT_READY;
}

static void at_exit(void) {
    metering_stop_polls();
    if (watched == getpid())
        guard_stop_sweeps();
    for (Context *context = context_first(); context && watched == getpid();
         context = context->next) {
        /* The program may be giving up on a thread that hangs in closing it. */
        if (context->closers || !context_pin(context, context->serial))
            continue;
        if (!await_work(context))
            model_note(NOTE_UNCHECKED, 1, "the program exited while a kernel was still running");
        context_unpin(context);
    }
}

/* Registered after the driver's and the runtime's own handlers, it runs before them. */
void teardown_watch(void) {
    if (!atomic_exchange(&watched, getpid()) && atexit(at_exit))
        model_note(NOTE_LOSS, 1, "kernels that are running at exit cannot be waited for");
}

void teardown_forget(Context *context, uint64_t serial) {
    if (!serial || !atomic_compare_exchange_strong(&context->serial, &serial, 0))
        return;
    context->handle = NULL;
    reports_close(context);
    memory_release_context(context);
    model_buffer_forget_owner(context);
    modules_forget_context(context);
    context_release(context);
}

/* A call that may end a context. `context` is NULL if the agent keeps nothing for it. */
typedef struct {
    Context *context;
    uint64_t serial;
} Closing;

/* Kernels are forgotten beforehand too, since another thread may be given their handles before the
 * driver's call has returned. */
static Closing begin_closing(Context *context, bool is_certain) {
    if (!context)
        return (Closing){0};
    if (is_certain && await_work(context))
        memory_release_context(context);
    tracing_collect(context);
    metering_finish(context);
    Closing closing = {context, context->serial};
    context->closers++;
    while (context->pins)
        teardown_pause();
    kernels_forget();
    return closing;
}

static void end_closing(Closing closing, bool is_gone) {
    if (!closing.context)
        return;
    if (is_gone)
        teardown_forget(closing.context, closing.serial);
    closing.context->closers--;
}

/* A green context's handle does not end the primary context. */
static Context *exactly(CUcontext handle) {
    Context *context = handle ? context_known(handle) : NULL;
    return context && context->handle == handle ? context : NULL;
}

CUresult teardown_destroy(CUcontext handle, CUresult (*real)(CUcontext)) {
    Closing closing = begin_closing(exactly(handle), true);
    CUresult result = real(handle);
    end_closing(closing, !result);
    return result;
}

void teardown_attached(void) {
    Context *context = context_current();
    if (context)
        context->attachments++;
}

CUresult teardown_detach(CUcontext handle, CUresult (*real)(CUcontext)) {
    Context *context = exactly(handle);
    if (!context || handle == teardown_primary_handle(context->device))
        return real(handle);
    if (!context->attachments)
        return teardown_destroy(handle, real);
    CUresult result = real(handle);
    context->attachments -= !result;
    return result;
}

static bool is_active(CUdevice device) {
    unsigned flags;
    int active = 0;
    driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
    return active;
}

CUcontext teardown_primary_handle(CUdevice device) {
    CUcontext handle;
    if (!is_active(device) || driver.cuDevicePrimaryCtxRetain(&handle, device))
        return NULL;
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return handle;
}

static void end_closing_primary(Closing closing, CUcontext handle, bool is_gone) {
    if (is_gone && handle)
        green_forget_within(handle);
    end_closing(closing, is_gone);
}

CUresult teardown_primary(CUdevice device, bool resets, CUresult (*real)(CUdevice)) {
    CUcontext handle = teardown_primary_handle(device);
    Closing closing = begin_closing(exactly(handle), resets);
    CUresult result = real(device);
    end_closing_primary(closing, handle, !result && (resets || !is_active(device)));
    return result;
}

/* A green context may be the last user of the primary one. */
CUresult teardown_green(void *green) {
    CUdevice device;
    if (!green_forget(green, &device))
        return driver.cuGreenCtxDestroy(green);
    CUcontext handle = teardown_primary_handle(device);
    Closing closing = begin_closing(exactly(handle), false);
    CUresult result = driver.cuGreenCtxDestroy(green);
    end_closing_primary(closing, handle, !result && !is_active(device));
    return result;
}
