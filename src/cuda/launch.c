/* Numbers and records each launch, and gives it its hidden argument. */
#include "cuda/launch.h"

#include "base/settings.h"
#include "cuda/deep.h"
#include "cuda/memory.h"
#include "cuda/memtrace/metering.h"
#include "cuda/reports.h"
#include "cuda/trace/tracing.h"
#include "tools/hold.h"

typedef struct {
    Launch launch;
    Arguments arguments;
    CUstream stream;
    Batch check; /* the guard's */
    LaunchOptions options;
    Tracing tracing;
    Context *context;
    Ticket *ticket; /* in a memory trace */
} Launching;

typedef struct {
    CUstream stream;
    CUevent event; /* NULL if the stream itself must be asked */
    CUresult result;
} Awaited;

static WorkState ask(void *data) {
    Awaited *awaited = data;
    awaited->result = awaited->event ? driver.cuEventQuery(awaited->event)
                                     : driver.cuStreamQuery(awaited->stream);
    return driver_state(awaited->result);
}

/* An event also follows the work of the streams that this one waits for unasked. */
bool launch_await(CUstream stream) {
    Context *context = context_of_stream(stream);
    uint64_t latest = context ? context->latest_launch : 0;
    Awaited awaited = {.stream = stream};
    CUevent event = NULL;
    Aside aside = driver_step_aside(NULL);
    if (!driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) &&
        !driver.cuEventRecord(event, stream))
        awaited.event = event;
    bool has_ended = patience_await(ask, &awaited, false);
    if (event)
        driver.cuEventDestroy_v2(event);
    driver_step_back(aside);
    if (has_ended && context)
        context->awaited_launch = latest;
    reports_collect();
    reports_fault(context, NULL, awaited.result);
    return has_ended;
}

uint64_t launch_frozen_stamp(void) {
    return (model_launch_count() + 1) << GV_STAMP_INDEX_SHIFT;
}

static CUdeviceptr word_address(const Context *context, uint32_t word) {
    return context->state + offsetof(GvState, launch_words) +
           word % GV_LAUNCH_WORDS * sizeof(uint64_t);
}

/* A free in another stream may run before this launch does, and then sets the launch's word. */
static CUdeviceptr link_word(Context *context, CUstream stream, const Arguments *arguments,
                             size_t slot_count) {
    uint32_t word = ++context->launch_words;
    if (atomic_exchange(&context->word_is_set[word % GV_LAUNCH_WORDS], false) &&
        driver.cuStreamWriteValue64_v2(stream, word_address(context, word), 0, 0))
        return 0;
    table_note_use(arguments->hidden.slots, slot_count, (TableUse){driver_stream_id(stream), word});
    return word_address(context, word);
}

void launch_overtake(const Buffer *buffer, CUstream stream) {
    TableUse use = table_last_use(buffer->base);
    Context *context =
        use.word && use.stream != driver_stream_id(stream) ? context_of_stream(stream) : NULL;
    if (!context || context != buffer->handle ||
        context->launch_words - use.word >= GV_LAUNCH_WORDS)
        return;
    context->word_is_set[use.word % GV_LAUNCH_WORDS] = true;
    driver.cuStreamWriteValue64_v2(stream, word_address(context, use.word),
                                   GV_STAMP_STALE | GV_STAMP_OVERTAKEN |
                                       (buffer->id & GV_STAMP_TAG_MASK) << GV_STAMP_TAG_SHIFT,
                                   0);
}

static void stamp(Launching *out, const CudaKernel *kernel, Context *context, CUstream stream) {
    GvHidden *head = &out->arguments.hidden.head;
    head->stamp = out->launch.index << GV_STAMP_INDEX_SHIFT | context_salt(context, table_epoch());
    if (out->arguments.stream_ordered)
        head->link = link_word(context, stream, &out->arguments, kernel->rewritten->slot_count);
}

/* Returns why the launch goes unguarded, or NULL. */
static const char *guard(Launching *out, const CudaKernel *kernel, Context *context, void **list,
                         void **extra) {
    uint64_t index = out->launch.index;
    Uses uses = {0};
    bool are_known = arguments_find_uses(&uses, kernel, list, extra, false);
    VEC_EACH (use, &uses) {
        use->launch = index;
    }
    const char *failure = guard_before(&out->check, context, out->stream, &uses, index, index);
    const char *unguarded =
        failure ? failure : arguments_hold_uses(&out->arguments.held, uses.items, uses.count);
    vec_free(&uses);
    return are_known ? unguarded : UNKNOWN_PARAMETERS;
}

void launch_settle_level(Launch *launch, Level level, const char *obstacle) {
    launch->level = obstacle ? LEVEL_NONE : level;
    if (obstacle)
        launch->reason = model_string(obstacle);
}

/* One that is left out is guarded all the same, or its damage would be blamed on the next. */
static void check_otherwise(Launching *out, CUfunction function, const CudaKernel *kernel,
                            Context *context, void **list, void **extra, bool selected) {
    if (context)
        __atomic_store_n(&context->channel->foreign, true, __ATOMIC_RELAXED);
    bool is_deep = deep_is_on();
    const char *obstacle = NULL;
    if (!is_deep)
        obstacle = guard(out, kernel, context, list, extra);
    else if (selected && !(obstacle = deep_patch(function, context)))
        deep_launching(context, out->launch.index);
    if (is_deep)
        arguments_hold_all(&out->arguments.held, kernel, list, extra);
    if (selected)
        launch_settle_level(&out->launch, is_deep ? LEVEL_DEEP : LEVEL_GUARD, obstacle);
}

static void check(Launching *out, CUfunction function, const CudaKernel *kernel, void **list,
                  void **extra, bool selected) {
    bool checked = out->arguments.has_hidden;
    if (checked && selected)
        stamp(out, kernel, out->context, out->stream);
    else if (checked)
        arguments_unbound(&out->arguments, kernel);
    if (!kernel->rewritten)
        check_otherwise(out, function, kernel, out->context, list, extra, selected);
    else if (checked && (selected ? kernel->writes_unseen : guard_is_expected()) && !deep_is_on())
        guard(out, kernel, out->context, list, extra);
}

static void probe(Launching *out, CUfunction function, const CudaKernel *kernel, void **list,
                  void **extra, bool selected) {
    if (!kernel->rewritten)
        arguments_hold_all(&out->arguments.held, kernel, list, extra);
    MeteredLaunch launch = {&out->launch,         selected,           kernel, function,
                            &out->arguments.held, out->options.shared};
    out->ticket = metering_begin(out->context, out->stream, &launch, &out->arguments.hidden.head);
}

static void begin_tracing(Launching *out, CUfunction function, CUstream stream, void **list,
                          void **extra) {
    out->arguments.list = list;
    out->arguments.extra = extra;
    out->tracing.function = function;
    out->tracing.stream = stream;
    out->tracing.options = out->options;
    tracing_begin(&out->tracing, &out->launch, list, extra);
}

/* The caller has set the grid, the block and the options. A launch that is captured is no launch
 * yet. */
static HOT void begin(Launching *out, CUfunction function, CUstream stream, void **list,
                      void **extra) {
    if (settings_trace()) {
        begin_tracing(out, function, stream, list, extra);
        return;
    }
    Context *context = context_of_stream(stream);
    CudaKernel kernel = kernels_find(function, context);
    out->stream = stream;
    out->context = context;
    out->ticket = NULL;
    out->check = (Batch){0};
    out->arguments.held.count = 0;
    bool checked = arguments_prepare(&out->arguments, &kernel, context, list, extra);
    if (checked)
        arguments_prove(&out->arguments, &kernel, out->launch.grid, out->launch.block,
                        out->options.shared);
    if (driver_is_capturing(stream)) {
        out->arguments.hidden.head.stamp = launch_frozen_stamp();
        return;
    }
    Launch *launch = &out->launch;
    launch->kernel = kernel.model;
    launch->level = checked ? LEVEL_INLINE : LEVEL_NONE;
    launch->reason = kernel.reason;
    launch->stack = model_stack();
    launch->index = model_launch_reserve(1);
    if (hold_wants_arguments())
        arguments_tell(launch, &kernel, list, extra);
    bool selected = model_launch_select(launch);
    (settings_check() ? check : probe)(out, function, &kernel, list, extra, selected);
    if (context)
        atomic_store_explicit(&context->latest_launch, launch->index, memory_order_relaxed);
    arguments_record(launch, &kernel, &out->arguments.held, !selected);
}

static HOT CUresult end(Launching *launching, CUresult result) {
    if (settings_trace()) {
        tracing_end(&launching->tracing, result);
        return result;
    }
    guard_after(&launching->check, launching->stream);
    deep_launched(result);
    metering_follow(launching->context, launching->ticket, launching->stream, result);
    if (result && launching->launch.index)
        model_launch_refused(&launching->launch);
    else if ((settings.sync || hold_is_due()) && launching->launch.index)
        launch_await(launching->stream);
    arguments_free(&launching->arguments);
    return result;
}

HOT CUresult launch_plain(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                          unsigned by, unsigned bz, unsigned shared, CUstream stream,
                          void **arguments, void **extra) {
    Launching it;
    it.launch = (Launch){.grid = {gx, gy, gz}, .block = {bx, by, bz}};
    it.options = (LaunchOptions){.shared = shared};
    begin(&it, function, stream, arguments, extra);
    return end(&it,
               WITH_ROOM(driver.cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream,
                                               it.arguments.list, it.arguments.extra)));
}

CUresult launch_cooperative(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                            unsigned by, unsigned bz, unsigned shared, CUstream stream,
                            void **arguments) {
    Launching it;
    it.launch = (Launch){.grid = {gx, gy, gz}, .block = {bx, by, bz}};
    it.options = (LaunchOptions){shared, .is_cooperative = true};
    begin(&it, function, stream, arguments, NULL);
    return end(&it, WITH_ROOM(driver.cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz,
                                                               shared, stream, it.arguments.list)));
}

#define SHAPE_OF(given)                                                                            \
    (Launch) {                                                                                     \
        .grid = {(given)->gridDimX, (given)->gridDimY, (given)->gridDimZ}, .block = {              \
            (given)->blockDimX,                                                                    \
            (given)->blockDimY,                                                                    \
            (given)->blockDimZ                                                                     \
        }                                                                                          \
    }

HOT CUresult launch_configured(const CUlaunchConfig *config, CUfunction function, void **arguments,
                               void **extra) {
    if (!config)
        return driver.cuLaunchKernelEx(config, function, arguments, extra);
    Launching it;
    it.launch = SHAPE_OF(config);
    it.options = (LaunchOptions){config->sharedMemBytes, .config = config};
    begin(&it, function, config->hStream, arguments, extra);
    return end(&it, WITH_ROOM(driver.cuLaunchKernelEx(config, function, it.arguments.list,
                                                      it.arguments.extra)));
}

const CUlaunchConfig *launch_in_own_stream(const CUlaunchConfig *config, CUlaunchConfig *room) {
    if (!config)
        return NULL;
    *room = *config;
    room->hStream = driver_own_stream(room->hStream);
    return room;
}

CUresult launch_on_devices(CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags) {
    if (!list || !count)
        return driver.cuLaunchCooperativeKernelMultiDevice(list, count, flags);
    Launching *each = calloc(count, sizeof *each);
    CUDA_LAUNCH_PARAMS *own = calloc(count, sizeof *own);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (each && own) {
        for (unsigned i = 0; i < count; i++) {
            each[i].launch = SHAPE_OF(&list[i]);
            each[i].options = (LaunchOptions){list[i].sharedMemBytes, .is_cooperative = true};
            begin(&each[i], list[i].function, list[i].hStream, list[i].kernelParams, NULL);
            own[i] = list[i];
            own[i].kernelParams = each[i].arguments.list;
        }
        result = driver.cuLaunchCooperativeKernelMultiDevice(own, count, flags);
        for (unsigned i = 0; i < count; i++)
            end(&each[i], result);
    }
    free(own);
    free(each);
    return result;
}

/* The program has set the arguments one by one inside the driver, so their bounds are unknown. */
static CUresult set_hidden_argument(CUfunction function, const CudaKernel *kernel,
                                    const Context *context) {
    Arguments arguments;
    arguments_unbound(&arguments, kernel);
    arguments.hidden.head = (GvHidden){.state = context->state};
    size_t offset;
    size_t size;
    CUresult result =
        driver.cuFuncGetParamInfo(function, kernel->rewritten->parameter_count, &offset, &size);
    result = result ? result : driver.cuParamSetSize(function, (unsigned)(offset + size));
    return result ? result
                  : driver.cuParamSetv(function, (int)offset, &arguments.hidden, (unsigned)size);
}

CUresult launch_legacy(CUfunction function, int width, int height, CUstream stream) {
    if (settings_trace()) {
        model_note(NOTE_UNCHECKED, 1, "launches by cuLaunchGrid show only as calls");
        return driver.cuLaunchGridAsync(function, width, height, stream);
    }
    Context *context = context_current();
    CudaKernel kernel = kernels_find(function, context);
    CUresult result = !kernel.rewritten ? CUDA_SUCCESS
                      : context         ? set_hidden_argument(function, &kernel, context)
                                        : CUDA_ERROR_INVALID_CONTEXT;
    Launch launch = {kernel.model,
                     {(uint32_t)width, (uint32_t)height, 1},
                     .stack = model_stack(),
                     .reason = model_string("it was launched with cuLaunchGrid"),
                     .index = model_launch_reserve(1)};
    arguments_record(&launch, &kernel, NULL, false);
    result = result ? result : driver.cuLaunchGridAsync(function, width, height, stream);
    if (result)
        model_launch_refused(&launch);
    else if (settings.sync)
        launch_await(stream);
    return result;
}
