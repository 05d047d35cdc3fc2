/* Sets up the device's state, the table and the channel for each context. */
#include "cuda/context.h"

#include "base/settings.h"
#include "cuda/green.h"
#include "cuda/guard/guard.h"
#include "cuda/heap.h"
#include "cuda/hold.h"
#include "cuda/memory.h"
#include "cuda/memtrace/metering.h"
#include "cuda/reports.h"
#include "cuda/teardown.h"
#include "cuda/trace/tracing.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { SALTS = (1 << (64 - GV_STAMP_SALT_SHIFT)) - 1, STACK_FACTOR = 4 };

static HOT_DATA _Atomic(Context *) all;
static atomic_bool failed;

Context *context_first(void) {
    return all;
}

void *context_map_for_device(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_HUGEPAGE); /* all of it will be pinned, which is then quicker */
    return memory;
}

static Context *take(void) {
    for (Context *context = all; context; context = context->next) {
        if (!atomic_exchange(&context->taken, true)) {
            memset(&context->id, 0, sizeof *context - offsetof(Context, id));
            return context;
        }
    }
    Context *context = calloc(1, sizeof *context);
    char *shared = context ? context_map_for_device(sizeof(GvChannel) + sizeof(GvTable)) : NULL;
    if (!shared) {
        free(context);
        return NULL;
    }
    context->table = (GvTable *)shared;
    context->channel = (GvChannel *)(shared + sizeof(GvTable));
    context->taken = true;
    context->next = all;
    while (!atomic_compare_exchange_weak(&all, &context->next, context))
        continue;
    return context;
}

CUresult context_copy(Context *context, CUdeviceptr to, CUdeviceptr from, size_t size) {
    Aside aside = driver_step_aside(context->handle);
    CUresult result = driver.cuMemcpyAsync(to, from, size, context->stream);
    result = result ? result : driver.cuStreamSynchronize(context->stream);
    driver_step_back(aside);
    return result;
}

/* A copy, unlike a fill, needs no free multiprocessor. */
static CUresult write_state(Context *context, CUdeviceptr shared, size_t size) {
    GvState *state = calloc(1, sizeof *state);
    if (!state)
        return CUDA_ERROR_OUT_OF_MEMORY;
    state->table = shared;
    state->channel = shared + sizeof(GvTable);
    state->pageable = context->pageable;
    CUresult result = context_copy(context, context->state, (CUdeviceptr)state, size);
    free(state);
    return result;
}

/* Device memory comes last, since giving it back would wait for the program's work. */
static CUresult set_up(Context *context) {
    int pageable = 0;
    CUdeviceptr shared;
    CUresult result = driver.cuCtxGetDevice(&context->device);
    if (result)
        return result;
    driver.cuDeviceGetAttribute(&pageable, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                                context->device);
    context->pageable = pageable;
    context->legacy_id = driver_stream_id(CU_STREAM_LEGACY);
    result = WITH_ROOM(driver.cuMemHostRegister_v2(
        context->table, sizeof(GvTable) + sizeof(GvChannel), CU_MEMHOSTREGISTER_DEVICEMAP));
    if (result)
        return result;
    result = driver.cuMemHostGetDevicePointer_v2(&shared, context->table, 0);
    result = result ? result
                    : WITH_ROOM(driver.cuStreamCreate(&context->stream, CU_STREAM_NON_BLOCKING));
    result = result ? result : WITH_ROOM(driver.cuMemAlloc_v2(&context->state, sizeof(GvState)));
    result = result ? result : write_state(context, shared, sizeof(GvState));
    if (!result && table_add_copy(context->table)) {
        /* This keeps a block of small allocations mapped, so that those of memory_wait are quick.
         */
        driver.cuMemAlloc_v2(&(CUdeviceptr){0}, 1);
        context->channel_on_device = shared + sizeof(GvTable);
        (settings_check()   ? guard_set_up
         : settings_trace() ? tracing_set_up
                            : metering_set_up)(context);
        hold_set_up(context);
        return CUDA_SUCCESS;
    }
    if (context->state)
        driver.cuMemFree_v2(context->state);
    if (context->stream)
        driver.cuStreamDestroy_v2(context->stream);
    driver.cuMemHostUnregister(context->table);
    return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Where the context is dead, the program's own call fails too, and nothing goes unchecked. */
static void note_outcome(CUresult result) {
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT ||
        result == CUDA_ERROR_DEINITIALIZED)
        return;
    failed = result != CUDA_SUCCESS;
    if (result)
        model_note(NOTE_LOSS, 1, "checks cannot be set up in a CUDA context: %s",
                   driver_error_name(result));
}

static Context *create(CUcontext handle, unsigned long long id) {
    static _Atomic uint64_t serials;
    model_api_used(API_CUDA);
    Context *context = table_start() ? take() : NULL;
    if (!context) {
        note_outcome(CUDA_ERROR_OUT_OF_MEMORY);
        return NULL;
    }
    context->id = id;
    Aside aside = driver_step_aside(handle);
    CUresult result = set_up(context);
    driver_step_back(aside);
    note_outcome(result);
    if (result) {
        context->taken = false;
        return NULL;
    }
    /* Those who pin it by its serial take its handle for granted. */
    context->handle = handle;
    context->serial = ++serials;
    reports_watch();
    teardown_watch();
    return context;
}

bool context_failed(void) {
    return failed;
}

static Context *find(CUcontext handle) {
    Context *context = all;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

HOT Context *context_known(CUcontext handle) {
    if (!handle)
        driver.cuCtxGetCurrent(&handle);
    return handle ? find(green_whole(handle)) : NULL;
}

/* Threads that meet a new context together must share one Context, so the later ones wait for the
 * first. Setting up never waits for the program's work. */
Context *context_of(CUcontext handle) {
    static atomic_flag creating = ATOMIC_FLAG_INIT;
    unsigned long long id = 0;
    handle = green_whole(handle);
    CUresult result = handle ? driver.cuCtxGetId(handle, &id) : CUDA_ERROR_INVALID_CONTEXT;
    if (result && result != CUDA_ERROR_NOT_SUPPORTED)
        return NULL;
    Context *context = find(handle);
    if (context && context->serial && context->id == id)
        return context;
    while (atomic_flag_test_and_set(&creating))
        teardown_pause();
    context = find(handle);
    if (context && (!context->serial || context->id != id)) {
        teardown_forget(context, context->serial);
        context->handle = NULL; /* the thread that ended it may have yet to say so */
        context = NULL;
    }
    if (!context)
        context = create(handle, id);
    atomic_flag_clear(&creating);
    return context;
}

Context *context_current(void) {
    CUcontext handle = NULL;
    driver.cuCtxGetCurrent(&handle);
    return context_of(handle);
}

Context *context_of_stream(CUstream stream) {
    CUcontext handle;
    return driver_is_legacy(stream) || driver.cuStreamGetCtx(stream, &handle) ? context_current()
                                                                              : context_of(handle);
}

uint64_t context_stream_id(const Context *context, CUstream stream) {
    return driver_is_legacy(stream) && !green_any() ? context->legacy_id : driver_stream_id(stream);
}

bool context_pin(Context *context, uint64_t serial) {
    while (serial && context->serial == serial) {
        context->pins++;
        if (!context->closers && context->serial == serial)
            return true;
        context->pins--;
        teardown_pause();
    }
    return false;
}

void context_unpin(Context *context) {
    context->pins--;
}

void context_release(Context *context) {
    guard_forget(context);
    metering_forget(context);
    free(context->tracer);
    context->tracer = NULL;
    table_drop_copy(context->table);
    context->taken = false;
}

/* Salts repeat, so the caches are emptied twice in each cycle. */
uint64_t context_salt(Context *context, uint64_t epoch) {
    uint64_t round = epoch / (SALTS / 2);
    if (round > context->cleared_round) {
        write_state(context, 0, offsetof(GvState, tallies));
        context->cleared_round = round;
    }
    return (epoch % SALTS + 1) << GV_STAMP_SALT_SHIFT;
}

static void raise_limit(Context *context, size_t asked) {
    context->asked_stack = asked;
    size_t factor = STACK_FACTOR;
    while (factor > 1 && WITH_ROOM(driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, asked * factor)))
        factor--;
    if (factor == 1)
        model_note(NOTE_INFO, 1,
                   "there is no room for a larger stack, and recursive device code needs more of "
                   "it when checked");
}

void context_lock_limits(Context *context) {
    while (atomic_exchange(&context->limits_locked, true))
        teardown_pause();
}

void context_unlock_limits(Context *context) {
    context->limits_locked = false;
}

/* A thread that comes second must neither launch too soon nor raise the limit again. */
void context_deepen_stack(Context *context) {
    context_lock_limits(context);
    Aside aside = driver_step_aside(context->handle);
    size_t limit;
    if (!context->asked_stack && !driver.cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE))
        raise_limit(context, limit);
    driver_step_back(aside);
    context_unlock_limits(context);
}

CUresult context_set_limit(CUlimit limit, size_t value) {
    CUresult result = WITH_ROOM(driver.cuCtxSetLimit(limit, value));
    Context *context = context_known(NULL);
    if (!result && limit == CU_LIMIT_STACK_SIZE && context &&
        atomic_exchange(&context->asked_stack, 0))
        context_deepen_stack(context);
    if (!result && limit == CU_LIMIT_MALLOC_HEAP_SIZE && context &&
        atomic_exchange(&context->asked_heap, 0))
        heap_prepare(context);
    return result;
}

CUresult context_get_limit(size_t *value, CUlimit limit) {
    CUresult result = driver.cuCtxGetLimit(value, limit);
    const Context *context = context_known(NULL);
    if (!result && limit == CU_LIMIT_STACK_SIZE && context && context->asked_stack)
        *value = context->asked_stack;
    if (!result && limit == CU_LIMIT_MALLOC_HEAP_SIZE && context && context->asked_heap)
        *value = context->asked_heap;
    return result;
}
