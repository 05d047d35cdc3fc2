/* Lends a context to its meter, and learns by events when launches have ended. */
#include "cuda/memtrace/metering.h"
#include "ptx/passes/bounds.h"

#include <pthread.h>
#include <sys/mman.h>

typedef struct {
    Ticket *ticket;
    CUevent event;
} Running;

struct Metering {
    Meter *meter;
    CUfunction flush;
    void *shared;
    pthread_mutex_t collecting, lock; /* the second is for the list */
    VEC(Running) running;
};

static atomic_bool stopped;

static bool sees(void *context, const Buffer *buffer) {
    (void)context;
    return buffer->kind != OBJECT_CL_SVM;
}

static uint64_t allocate(void *context, size_t size) {
    CUdeviceptr address = 0;
    Aside aside = driver_step_aside(((Context *)context)->handle);
    CUresult result = driver.cuMemAlloc_v2(&address, size);
    driver_step_back(aside);
    return result ? 0 : address;
}

static bool write_to(void *context, uint64_t to, const void *from, size_t size) {
    return !context_copy(context, to, (CUdeviceptr)from, size);
}

static bool read_from(void *context, void *to, uint64_t from, size_t size) {
    return !context_copy(context, (CUdeviceptr)to, from, size);
}

/* It is loaded now, since loading may wait for the program's kernels. */
static bool load_flush(Metering *metering) {
    Text ptx = {0};
    CUmodule module;
    text_printf(&ptx, ".version 6.4\n.target sm_70\n.address_size 64\n%s", flush_runtime);
    bool is_loaded = !ptx.failed && !driver.cuModuleLoadData(&module, ptx.data) &&
                     !driver.cuModuleGetFunction(&metering->flush, module, METER_FLUSH_KERNEL);
    text_free(&ptx);
    return is_loaded;
}

void metering_set_up(Context *context) {
    Metering *metering = context->metering = malloc(sizeof *metering);
    if (!metering)
        return;
    size_t size = meter_shared_size(true);
    *metering = (Metering){.shared = size ? context_map_for_device(size) : NULL,
                           .collecting = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    CUdeviceptr shared = 0;
    if (size &&
        (!metering->shared || !load_flush(metering) ||
         driver.cuMemHostRegister_v2(metering->shared, size, CU_MEMHOSTREGISTER_DEVICEMAP) ||
         driver.cuMemHostGetDevicePointer_v2(&shared, metering->shared, 0)))
        return;
    metering->meter = meter_open(&(MeterDevice){context, sees, allocate, NULL, write_to, read_from,
                                                metering->shared, shared},
                                 true);
}

void metering_forget(Context *context) {
    Metering *metering = context->metering;
    context->metering = NULL;
    if (!metering)
        return;
    VEC_EACH (each, &metering->running)
        meter_end(each->ticket, METERED_NEVER);
    if (meter_close(metering->meter) && metering->shared)
        munmap(metering->shared, meter_shared_size(true));
    vec_free(&metering->running);
    free(metering);
}

Meter *metering_meter(const Context *context) {
    return context && context->metering ? context->metering->meter : NULL;
}

/* A ticket whose end cannot be known is kept for good, and the CLI says that totals are missing. */
void metering_follow(Context *context, Ticket *ticket, CUstream stream, CUresult result) {
    if (ticket && result)
        meter_end(ticket, METERED_NEVER);
    if (!ticket || result)
        return;
    Metering *metering = context->metering;
    uint64_t pipe = meter_pipe(metering->meter);
    Aside aside = driver_step_aside(context == context_known(NULL) ? NULL : context->handle);
    if (pipe)
        driver.cuLaunchKernel(metering->flush, GV_STAGES, 1, 1, 32, 1, 1, 0, stream,
                              (void *[]){&pipe}, NULL);
    CUevent event;
    if (!driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) &&
        !driver.cuEventRecord(event, stream)) {
        pthread_mutex_lock(&metering->lock);
        (void)vec_push(&metering->running, (Running){ticket, event});
        pthread_mutex_unlock(&metering->lock);
    }
    driver_step_back(aside);
}

static bool has_ended(Running running) {
    CUresult result = driver.cuEventQuery(running.event);
    if (result == CUDA_ERROR_NOT_READY)
        return false;
    driver.cuEventDestroy_v2(running.event);
    meter_end(running.ticket, result ? METERED_BADLY : METERED_WELL);
    return true;
}

/* Others only append to the list meanwhile. */
static void end_tickets(Context *context) {
    Metering *metering = context->metering;
    Aside aside = driver_step_aside(context->handle);
    size_t kept = 0;
    pthread_mutex_lock(&metering->lock);
    for (size_t i = 0, known = metering->running.count; i < metering->running.count; i++) {
        Running running = metering->running.items[i];
        pthread_mutex_unlock(&metering->lock);
        bool stays = i >= known || !has_ended(running);
        pthread_mutex_lock(&metering->lock);
        if (stays)
            metering->running.items[kept++] = running;
    }
    metering->running.count = kept;
    pthread_mutex_unlock(&metering->lock);
    driver_step_back(aside);
}

static void collect(Context *context, bool is_last) {
    if (!metering_meter(context) || !context->latest_launch)
        return;
    pthread_mutex_lock(&context->metering->collecting);
    if (is_last || !stopped) {
        end_tickets(context);
        meter_settle(context->metering->meter, is_last);
    }
    pthread_mutex_unlock(&context->metering->collecting);
}

void metering_poll(Context *context) {
    if (meter_probing() && !context->closers && context_pin(context, context->serial)) {
        collect(context, false);
        context_unpin(context);
    }
}

void metering_finish(Context *context) {
    collect(context, true);
}

void metering_stop_polls(void) {
    stopped = true;
}
