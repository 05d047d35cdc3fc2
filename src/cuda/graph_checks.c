/* Checks a graph's kernels that have no inline checks. The guard's own nodes name the kernel that
 * did the damage; they are in the program's graph only while it is instantiated. A check after the
 * whole graph stands in for them where there can be none, or their tasks are outdated. */
#include "cuda/graphs.h"

#include "base/map.h"
#include "cuda/deep.h"
#include "cuda/launch.h"

static bool needs_guard(const Step *step) {
    return step->is_kernel && (!step->kernel.rewritten || step->kernel.writes_unseen);
}

/* The first version of this call refuses a programmatic edge, which a node of ours would undo. */
static bool insert_after(CUgraph graph, Step *step, const CUDA_KERNEL_NODE_PARAMS *check) {
    size_t count = 0;
    if (driver.cuGraphNodeGetDependentNodes(step->node, NULL, &count))
        return false;
    CUgraphNode *next = (CUgraphNode *)calloc(count + 1, sizeof(CUgraphNode));
    bool is_added = next &&
                    (!count || !driver.cuGraphNodeGetDependentNodes(step->node, next, &count)) &&
                    !driver.cuGraphAddKernelNode_v2(&step->check, graph, &step->node, 1, check);
    for (size_t i = 0; is_added && i < count; i++)
        driver.cuGraphAddDependencies(graph, &step->check, &next[i], 1);
    free((void *)next);
    return is_added;
}

static void add_check(Plan *plan, CUgraph graph, Step *step, uint64_t ordinal) {
    Context *context = (Context *)plan->next.context;
    GvJob job;
    VEC_EACH (use, &step->uses) {
        use->launch = ordinal;
    }
    unsigned tasks = guard_plan_node(context, &step->uses, &job);
    VEC_EACH (use, &step->uses) {
        plan->checked_buffers +=
            use->is_watched ? hash_bytes(&use->buffer, sizeof use->buffer, 0) : 0;
    }
    if (!tasks)
        job.tasks[tasks++] = (GvTask){.launch = ordinal, .kind = GV_TASK_CHECK};
    job.word = plan->next.word;
    CUDA_KERNEL_NODE_PARAMS check = guard_node(context, &job, tasks);
    check.kernelParams = (void *[]){&job};
    step->has_check = insert_after(graph, step, &check);
}

/* An update must have the shape that was instantiated, whichever kernels it now has. Nodes cannot
 * be taken out of a graph that allocates. */
void checks_insert(Plan *plan, const Plan *old, CUgraph graph) {
    const Context *context = plan->next.context;
    if (!context || !context->guarding || !plan->next.word || plan->allocates || deep_is_on() ||
        (old && old->steps.count != plan->steps.count))
        return;
    uint64_t ordinal = 0;
    for (size_t i = 0; i < plan->steps.count; i++) {
        Step *step = &plan->steps.items[i];
        if (old ? old->steps.items[i].has_check
                : needs_guard(step) && step->own_node == step->node && !step->is_conditional &&
                      step->context == context)
            add_check(plan, graph, step, ordinal);
        ordinal += step->is_kernel;
    }
}

void checks_remove(Plan *plan) {
    Aside aside = driver_step_aside(NULL);
    VEC_EACH (step, &plan->steps) {
        if (step->check)
            driver.cuGraphDestroyNode(step->check);
        step->check = NULL;
    }
    driver_step_back(aside);
}

/* The graph's uses, in the order of its steps. */
static bool gather(const Plan *plan, Uses *out) {
    VEC_EACH (step, &plan->steps) {
        VEC_EACH (use, &step->uses) {
            if (!vec_push(out, *use))
                return false;
            out->items[out->count - 1].launch = step->recorded.index;
        }
    }
    return true;
}

/* Gives each step its level. Returns whether the tasks of the graph's own nodes still hold. */
static bool share_out(Plan *plan, const Uses *all, const Batch *after, const char *failure) {
    uint64_t checked_buffers = 0;
    const Use *uses = all->items;
    bool are_armed = !failure;
    VEC_EACH (step, &plan->steps) {
        if (!needs_guard(step) && !step->has_check)
            continue;
        size_t count = failure ? 0 : step->uses.count;
        for (size_t i = 0; step->has_check && i < count; i++) {
            if (uses[i].is_watched) {
                checked_buffers += hash_bytes(&uses[i].buffer, sizeof uses[i].buffer, 0);
                are_armed = are_armed && guard_is_armed(after, &uses[i]);
            }
        }
        if (!step->kernel.rewritten) {
            const char *why = arguments_hold_uses(&step->held, uses, count);
            why = failure                           ? failure
                  : step->context != after->context ? "it runs in another context than its graph"
                  : !step->has_uses                 ? UNKNOWN_PARAMETERS
                                                    : why;
            launch_settle_level(&step->recorded, LEVEL_GUARD, why);
        }
        uses += count;
    }
    return are_armed && checked_buffers == plan->checked_buffers;
}

static uint64_t index_of(const void *data, CUgraphNode node) {
    const Plan *plan = data;
    VEC_EACH (step, &plan->steps) {
        if (step->own_node == node)
            return step->recorded.level == LEVEL_DEEP ? step->recorded.index : 0;
    }
    return 0;
}

/* The library tells of a graph's own nodes, and not by their handles of those in graphs within. */
static void settle_deep(Plan *plan, const Context *context) {
    VEC_EACH (step, &plan->steps) {
        if (!step->is_kernel || step->kernel.rewritten)
            continue;
        bool is_plain = step->own_node == step->node && !step->is_conditional;
        launch_settle_level(
            &step->recorded, LEVEL_DEEP,
            is_plain && context && step->context == context
                ? step->not_patched
                : "the deep level does not reach a graph within a graph, or another context");
    }
}

bool checks_before(Plan *plan, Context *context, CUstream stream, uint64_t first, Batch *after) {
    *after = (Batch){0};
    bool is_needed = false;
    VEC_EACH (step, &plan->steps) {
        is_needed |= needs_guard(step) || step->has_check;
        if (context && step->is_kernel && !step->kernel.rewritten)
            __atomic_store_n(&context->channel->foreign, true, __ATOMIC_RELAXED);
    }
    if (is_needed && deep_is_on())
        settle_deep(plan, context);
    if (!is_needed || deep_is_on())
        return false;
    Uses uses = {0};
    const char *failure = "out of memory";
    if (plan->is_abroad)
        failure = "its graph is launched in another context";
    else if (gather(plan, &uses))
        failure =
            guard_before(after, context, stream, &uses, first, first + plan->next.ordinal - 1);
    bool hold = share_out(plan, &uses, after, failure);
    vec_free(&uses);
    return hold && !plan->is_unordered;
}

void checks_launching(const Plan *plan, Context *context) {
    VEC_EACH (step, &plan->steps) {
        if (step->is_kernel && !step->is_disabled && step->recorded.level == LEVEL_DEEP) {
            deep_launching_graph(context, index_of, plan);
            return;
        }
    }
}
