/* Keeps the plan of each executable graph, and launches it. */
#include "cuda/graphs.h"

#include "base/map.h"
#include "base/settings.h"
#include "cuda/deep.h"
#include "cuda/hooks.h"
#include "cuda/memory.h"
#include "cuda/memtrace/metering.h"
#include "cuda/trace/tracing.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map plans;

static Plan *plan_of(CUgraphExec exec) {
    pthread_mutex_lock(&lock);
    Plan *plan = exec ? map_get(&plans, (uintptr_t)exec) : NULL;
    pthread_mutex_unlock(&lock);
    return plan;
}

static Context *context_of_plan(const Plan *plan) {
    Context *context = (Context *)plan->next.context;
    return context && context->serial == plan->serial ? context : NULL;
}

static CUdeviceptr first_word(const Context *context) {
    return context->state + offsetof(GvState, graph_words);
}

/* Words are taken in turn, since a destroyed graph may still be running. */
static void take_word(Plan *plan, Context *context) {
    plan->next.context = context;
    plan->serial = context->serial;
    for (size_t tries = 0; tries < GV_GRAPH_WORDS && !plan->owns_word; tries++) {
        uint32_t word = context->graph_words++ % GV_GRAPH_WORDS;
        plan->owns_word = !atomic_exchange(&context->word_is_taken[word], true);
        plan->next.word = plan->owns_word ? first_word(context) + word * sizeof(uint64_t) : 0;
    }
}

static void discard(Plan *plan) {
    Context *context = plan && plan->owns_word ? context_of_plan(plan) : NULL;
    if (context)
        context->word_is_taken[(plan->next.word - first_word(context)) / sizeof(uint64_t)] = false;
    if (plan)
        plan_free(plan);
    free(plan);
}

/* An update keeps the handles of the graph that was instantiated, in the same order. */
static void keep_handles(Plan *plan, const Plan *old) {
    for (size_t i = 0; plan->steps.count == old->steps.count && i < plan->steps.count; i++) {
        plan->steps.items[i].node = old->steps.items[i].node;
        plan->steps.items[i].own_node = old->steps.items[i].own_node;
        plan->steps.items[i].is_disabled = old->steps.items[i].is_disabled;
    }
}

Plan *graphs_plan(CUgraphExec known, CUgraph graph, unsigned long long flags) {
    Plan *plan = calloc(1, sizeof *plan);
    const Plan *old = plan_of(known);
    Context *context = context_current();
    if (!plan)
        return NULL;
    if (old)
        *plan = (Plan){{old->next.context, old->next.word, .ordinal = 0},
                       old->serial,
                       .is_unordered = old->is_unordered,
                       .is_abroad = old->is_abroad,
                       .stream = old->stream};
    else if (context && !(settings_memtrace() && flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        take_word(plan, context);
    Aside aside = driver_step_aside(NULL);
    plan_walk(plan, graph, NULL);
    /* Nothing would keep their buffers for a launch by a kernel. */
    if (context_of_plan(plan) && !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        checks_insert(plan, old, graph);
    driver_step_back(aside);
    if (old)
        keep_handles(plan, old);
    return plan;
}

void graphs_adopt(CUgraphExec exec, Plan *plan) {
    if (plan)
        checks_remove(plan);
    if (!exec) {
        discard(plan);
        return;
    }
    pthread_mutex_lock(&lock);
    Plan *old = map_remove(&plans, (uintptr_t)exec);
    bool kept = plan && map_put(&plans, (uintptr_t)exec, plan);
    pthread_mutex_unlock(&lock);
    if (kept && old && old->next.word == plan->next.word) {
        plan->owns_word |= old->owns_word;
        old->owns_word = false;
    }
    discard(old);
    if (!kept)
        discard(plan);
}

void graphs_note_flags(unsigned long long flags) {
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        model_note(NOTE_UNCHECKED, 1,
                   "a graph may be launched by a kernel; such launches are not counted, and not "
                   "checked in full");
}

void graphs_forget(CUgraphExec exec) {
    graphs_adopt(exec, NULL);
}

static bool is_stale(const Step *step) {
    GvBounds now[GV_MOST_SLOTS];
    size_t count = step->kernel.rewritten->slot_count;
    for (size_t i = 0; i < count; i++)
        now[i].lo = step->pointers[i];
    table_bounds(now, count);
    for (size_t i = 0; i < count; i++)
        if (step->frozen[i].lo != step->frozen[i].hi &&
            (now[i].lo > step->frozen[i].lo || now[i].hi < step->frozen[i].hi))
            return true;
    return false;
}

/* False if a copy or a fill is at fault. One in a conditional body may never run. */
static bool review(Plan *plan, uint64_t epoch) {
    if (plan->checked_epoch == epoch + 1)
        return true;
    bool fits = true;
    plan->is_stale = false;
    VEC_EACH (step, &plan->steps) {
        if (step->is_disabled)
            continue;
        plan->is_incomplete |= step->pointers && !step->is_linked;
        plan->is_stale |= step->pointers && is_stale(step);
        for (size_t i = 0; i < COUNT_OF(step->ranges) && !step->is_conditional; i++)
            fits &= copies_range_fits("cuGraphLaunch", step->ranges[i]);
    }
    plan->checked_epoch = fits ? epoch + 1 : 0;
    return fits;
}

/* A launch on another stream may write the word while the last one is still running. */
static void note_stream(Plan *plan, const Context *context, CUstream stream) {
    uint64_t id = driver_stream_id(stream) + 1;
    if (plan->stream != id)
        plan->is_abroad = context_of_stream(stream) != context;
    plan->is_unordered |= plan->stream && plan->stream != id;
    plan->stream = id;
}

static bool write_word(const Plan *plan, Context *context, CUstream stream, uint64_t word,
                       uint64_t epoch) {
    word |= context_salt(context, epoch) | (plan->is_stale ? GV_STAMP_STALE : 0) |
            (plan->is_unordered ? GV_STAMP_UNORDERED : 0);
    return plan->next.word && !plan->is_abroad &&
           !driver.cuStreamWriteValue64_v2(stream, plan->next.word, word, 0);
}

static void number(Plan *plan, uint64_t index) {
    uint32_t stack = model_stack();
    VEC_EACH (step, &plan->steps) {
        if (!step->is_kernel)
            continue;
        step->recorded = step->launch;
        step->recorded.index = index++;
        step->recorded.stack = stack;
    }
}

static void record(Plan *plan) {
    VEC_EACH (step, &plan->steps) {
        if (step->is_kernel && !step->is_disabled) {
            bool selected = model_launch_select(&step->recorded);
            arguments_record(&step->recorded, &step->kernel, &step->held, !selected);
        }
    }
}

/* False if they cannot be told of this launch. */
static bool prepare_kernels(Plan *plan, CUstream stream, uint64_t epoch, Batch *check) {
    uint64_t first = model_launch_reserve(plan->next.ordinal);
    Context *context = context_of_plan(plan);
    number(plan, first);
    note_stream(plan, context, stream);
    bool has_tasks = checks_before(plan, context, stream, first, check);
    uint64_t word = first << GV_STAMP_INDEX_SHIFT | (has_tasks ? 0 : GV_STAMP_NO_TASKS);
    bool is_told = context && write_word(plan, context, stream, word, epoch);
    if (context)
        context->latest_launch = first + plan->next.ordinal - 1;
    record(plan);
    checks_launching(plan, context);
    return is_told;
}

static CUresult launch_traced(const Plan *plan, CUgraphExec exec, CUstream stream) {
    if (plan && !driver_is_capturing(stream))
        tracing_graph(plan, stream);
    else
        model_note(NOTE_UNCHECKED, 1, "the kernels of a graph are not traced");
    return driver.cuGraphLaunch(exec, stream);
}

static CUresult note_refusal(const Plan *plan, CUresult result) {
    for (size_t i = 0; result && i < plan->steps.count; i++)
        if (plan->steps.items[i].is_kernel && !plan->steps.items[i].is_disabled)
            model_launch_refused(&plan->steps.items[i].recorded);
    return result;
}

static CUresult launch_metered(Plan *plan, CUgraphExec exec, CUstream stream) {
    bool is_seen = plan && !driver_is_capturing(stream);
    if (!is_seen || plan->is_incomplete)
        model_note(NOTE_UNCHECKED, 1, "some kernels of a graph are not traced");
    if (!is_seen)
        return driver.cuGraphLaunch(exec, stream);
    Context *context = context_of_plan(plan);
    number(plan, model_launch_reserve(plan->next.ordinal));
    note_stream(plan, context, stream);
    return note_refusal(plan, metering_launch_graph(plan, context, exec, stream));
}

static CUresult launch_checked(Plan *plan, CUgraphExec exec, CUstream stream) {
    if (!plan || driver_is_capturing(stream)) {
        model_note(NOTE_UNCHECKED, 1,
                   "the kernels of a graph are not counted, and see the bounds of an earlier time");
        return driver.cuGraphLaunch(exec, stream);
    }
    uint64_t epoch = table_epoch();
    if (!review(plan, epoch))
        return CUDA_ERROR_INVALID_VALUE;
    Batch check = {0};
    bool is_told = !plan->next.ordinal || prepare_kernels(plan, stream, epoch, &check);
    if (plan->is_incomplete || !is_told)
        model_note(NOTE_UNCHECKED, 1, "some kernels of a graph see the bounds of an earlier time");
    CUresult result = WITH_ROOM(driver.cuGraphLaunch(exec, stream));
    guard_after(&check, stream);
    deep_launched(result);
    return note_refusal(plan, result);
}

CUresult graphs_launch(CUgraphExec exec, CUstream stream) {
    Plan *plan = plan_of(exec);
    CUresult result = settings_check()   ? launch_checked(plan, exec, stream)
                      : settings_trace() ? launch_traced(plan, exec, stream)
                                         : launch_metered(plan, exec, stream);
    if (settings.sync && !result && !driver_is_capturing(stream))
        launch_await(stream);
    return result;
}

/* The first step of a node, and its place. */
static Step *find_step(Plan *plan, CUgraphNode node, Place *place) {
    if (!plan)
        return NULL;
    *place = (Place){plan->next.context, plan->next.word, .ordinal = 0};
    plan->checked_epoch = 0;
    VEC_EACH (step, &plan->steps) {
        place->is_updatable = step->is_updatable;
        if (step->node == node)
            return step;
        place->ordinal += step->is_kernel;
    }
    return NULL;
}

static CUresult finish_kernel(Step *step, NodeCall *call, CUresult result) {
    if (!result && step)
        plan_set_kernel(step, call);
    arguments_free(&call->arguments);
    return result;
}

CUresult graphs_set_kernel(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *given,
                           size_t size) {
    Place place;
    NodeCall call;
    Step *step = find_step(plan_of(exec), node, &place);
    const CUDA_KERNEL_NODE_PARAMS *own = nodes_prepare(&call, given, size, step ? &place : NULL);
    CUresult result = size == sizeof *own
                          ? driver.cuGraphExecKernelNodeSetParams_v2(exec, node, own)
                          : driver.cuGraphExecKernelNodeSetParams(exec, node, own);
    return hooks_finish("cuGraphExecKernelNodeSetParams", finish_kernel(step, &call, result));
}

/* The new child has the shape of the old one, so its steps take the same places. */
CUresult graphs_set_child(CUgraphExec exec, CUgraphNode node, CUgraph child) {
    Plan *plan = plan_of(exec);
    Plan inner = {0};
    Step *step = find_step(plan, node, &inner.next);
    if (step)
        plan_walk(&inner, child, node);
    CUresult result = driver.cuGraphExecChildGraphNodeSetParams(exec, node, child);
    size_t room = step && !result ? (size_t)(plan->steps.items + plan->steps.count - step) : 0;
    for (size_t i = 0; i < room && i < inner.steps.count; i++) {
        Step old = step[i];
        step[i] = inner.steps.items[i];
        inner.steps.items[i] = old;
    }
    plan_free(&inner);
    return result;
}

CUresult graphs_set_node(CUgraphExec exec, CUgraphNode node, AnyNode *given) {
    if (given && given->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return graphs_set_child(exec, node, given->child);
    Place place;
    NodeCall call;
    Step *step = find_step(plan_of(exec), node, &place);
    graphs_drop_ranges(exec, node);
    CUresult result = driver.cuGraphExecNodeSetParams(
        exec, node, nodes_prepare_any(&call, given, step ? &place : NULL));
    return finish_kernel(given && given->type == CU_GRAPH_NODE_TYPE_KERNEL ? step : NULL, &call,
                         result);
}

void graphs_drop_ranges(CUgraphExec exec, CUgraphNode node) {
    Place place;
    Plan *plan = plan_of(exec);
    if (!plan)
        return;
    const Step *found = find_step(plan, node, &place);
    /* A node that is not found is inside a child graph, and could be any step. */
    VEC_EACH (step, &plan->steps) {
        if (!found || found == step) {
            memset(step->ranges, 0, sizeof step->ranges);
            step->copied = 0;
        }
    }
}

void graphs_enable(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
    Place place;
    Step *step = find_step(plan_of(exec), node, &place);
    if (step)
        step->is_disabled = !enabled;
    else
        graphs_drop_ranges(exec, node);
}
