/* Describes launches to the meter, and has those without PTX patched. */
#include "base/settings.h"
#include "cuda/deep.h"
#include "cuda/launch.h"
#include "cuda/memtrace/metering.h"
#include "cuda/trace/tracing.h"

static void show(Context *context, CUstream stream, const MeteredLaunch *given, RecordWarped *out) {
    CUfunction function = tracing_function(given->handle);
    int shared = 0,
        registers = given->kernel->rewritten ? (int)given->kernel->rewritten->registers : 0;
    driver.cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    if (!registers)
        driver.cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
    out->context = (uintptr_t)context->handle;
    out->stream = driver_is_legacy(stream) ? 0 : (uintptr_t)stream;
    out->shared = (uint32_t)shared + given->shared;
    out->registers = (uint32_t)registers;
}

static const char *patch(Context *context, const MeteredLaunch *given, Metered *out) {
    const char *obstacle = deep_obstacle();
    obstacle = obstacle ? obstacle : deep_patch(given->handle, context);
    if (!obstacle && !deep_locate(given->handle, model_kernel_name(given->kernel->model), context,
                                  &out->shown.code, &out->code_size))
        obstacle = "NVIDIA's patching library does not find its code";
    return obstacle;
}

/* `arguments` has room for MOST_HELD. */
static Metered describe(Context *context, CUstream stream, const MeteredLaunch *given,
                        MeterArgument *arguments) {
    const CudaKernel *kernel = given->kernel;
    Metered out = {.described = kernel->rewritten, .arguments = arguments};
    if (given->is_selected && !metering_meter(context))
        launch_settle_level(given->launch, LEVEL_NONE, METER_FAILURE);
    else if (given->is_selected && !kernel->rewritten)
        launch_settle_level(given->launch, LEVEL_DEEP, patch(context, given, &out));
    out.launch = *given->launch;
    out.manifest = kernel->rewritten ? &kernel->module.code->manifest : NULL;
    if (out.launch.level == LEVEL_NONE)
        return out;
    if (settings.full)
        show(context, stream, given, &out.shown);
    for (size_t i = 0; i < given->held->count; i++) {
        arguments[out.argument_count] = (MeterArgument){.argument = given->held->arguments[i]};
        out.argument_count +=
            model_buffer_find(given->held->pointers[i], &arguments[out.argument_count].buffer);
    }
    return out;
}

Ticket *metering_begin(Context *context, CUstream stream, const MeteredLaunch *launch,
                       GvHidden *hidden) {
    MeterArgument arguments[MOST_HELD];
    Metered described = describe(context, stream, launch, arguments);
    if (described.launch.level == LEVEL_NONE)
        return NULL;
    Ticket *ticket = meter_begin(metering_meter(context), &described, 1);
    if (!ticket)
        launch_settle_level(launch->launch, LEVEL_NONE, METER_FAILURE);
    else if (launch->kernel->rewritten)
        hidden->link = meter_watch(ticket, 0) | 1;
    else
        deep_launching(context, meter_watch(ticket, 0));
    return ticket;
}

typedef struct {
    const Plan *plan;
    const Ticket *ticket;
} Watches;

static uint64_t watch_of(const void *data, CUgraphNode node) {
    const Watches *watches = data;
    size_t nth = 0;
    VEC_EACH (step, &watches->plan->steps) {
        if (step->own_node == node)
            return step->recorded.level == LEVEL_DEEP ? meter_watch(watches->ticket, nth) : 0;
        nth += step->is_kernel;
    }
    return 0;
}

static const char *why_out_of_reach(const Plan *plan, const Step *step) {
    if (!plan->next.word)
        return "its graph may be launched by a kernel, or there are too many graphs";
    if (plan->is_abroad || step->context != plan->next.context)
        return "it runs in another context than its graph";
    if (!step->kernel.rewritten && (step->own_node != step->node || step->is_conditional))
        return "NVIDIA's patching library does not reach a graph within a graph";
    return NULL;
}

static Ticket *begin_graph(Plan *plan, Context *context, CUstream stream) {
    size_t count = plan->next.ordinal, nth = 0;
    Metered *all = calloc(count, sizeof *all);
    MeterArgument *arguments = calloc(count * MOST_HELD, sizeof *arguments);
    bool is_wanted = false;
    VEC_EACH (step, &plan->steps) {
        if (!step->is_kernel)
            continue;
        Launch *launch = &step->recorded;
        step->is_left_out = step->is_disabled || !model_launch_select(launch);
        const char *obstacle = all && arguments ? why_out_of_reach(plan, step) : METER_FAILURE;
        if (step->is_left_out)
            launch->level = LEVEL_NONE;
        else if (obstacle)
            launch_settle_level(launch, LEVEL_NONE, obstacle);
        else
            all[nth] = describe(context, stream,
                                &(MeteredLaunch){launch, true, &step->kernel, step->handle,
                                                 &step->held, step->shared},
                                arguments + nth * MOST_HELD);
        is_wanted |= launch->level != LEVEL_NONE;
        nth++;
    }
    Ticket *ticket = is_wanted ? meter_begin(metering_meter(context), all, count) : NULL;
    free(arguments);
    free(all);
    return ticket;
}

/* The word is written even for no ticket, since it still points to the last launch's watches. */
CUresult metering_launch_graph(Plan *plan, Context *context, CUgraphExec exec, CUstream stream) {
    Watches watches = {plan, plan->next.ordinal ? begin_graph(plan, context, stream) : NULL};
    uint64_t word = watches.ticket ? meter_watch(watches.ticket, 0) : 0;
    if (context && plan->next.word && plan->is_abroad)
        context_copy(context, plan->next.word, (CUdeviceptr)&word, sizeof word);
    else if (context && plan->next.word)
        word = driver.cuStreamWriteValue64_v2(stream, plan->next.word, word, 0) ? 0 : word;
    VEC_EACH (step, &plan->steps) {
        if (!step->is_kernel || step->is_disabled)
            continue;
        if (!word && step->recorded.level != LEVEL_NONE)
            launch_settle_level(&step->recorded, LEVEL_NONE, METER_FAILURE);
        if (step->recorded.level == LEVEL_DEEP)
            deep_launching_graph(context, watch_of, &watches);
        if (context)
            context->latest_launch = step->recorded.index;
        arguments_record(&step->recorded, &step->kernel, &step->held, step->is_left_out);
    }
    CUresult result = driver.cuGraphLaunch(exec, stream);
    deep_launched(result);
    metering_follow(context, (Ticket *)watches.ticket, stream, result);
    return result;
}
