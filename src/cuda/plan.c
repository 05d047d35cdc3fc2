/* Reads a graph into a list of steps. */
#include "cuda/graphs.h"

#include "base/settings.h"
#include "cuda/deep.h"

static void prepare_other_checks(Step *step, const NodeCall *call) {
    const CUDA_KERNEL_NODE_PARAMS *given = call->given;
    const CudaKernel *kernel = &call->kernel;
    step->context = call->context;
    step->handle = given->func ? (void *)given->func : (void *)given->kern;
    step->uses.count = 0;
    step->has_uses =
        (!kernel->rewritten || kernel->writes_unseen) && !call->is_updatable &&
        arguments_find_uses(&step->uses, kernel, given->kernelParams, given->extra, true);
    if (kernel->rewritten || !deep_is_on())
        return;
    /* A graph keeps the code that it is instantiated with. */
    step->not_patched = deep_patch(step->handle, call->context);
    arguments_hold_all(&step->held, kernel, given->kernelParams, given->extra);
}

void plan_set_kernel(Step *step, const NodeCall *call) {
    const CUDA_KERNEL_NODE_PARAMS *given = &call->own;
    const Arguments *arguments = &call->arguments;
    bool is_checked = arguments->has_hidden && !call->is_updatable;
    size_t count = is_checked ? call->kernel.rewritten->slot_count : 0;
    free(step->pointers);
    step->pointers = is_checked ? malloc(count * (sizeof(uint64_t) + sizeof(GvBounds)) + 1) : NULL;
    if (step->pointers) {
        step->held = arguments->held;
        memcpy(step->pointers, arguments->pointers, count * sizeof(uint64_t));
        step->frozen =
            memcpy(step->pointers + count, arguments->hidden.slots, count * sizeof(GvBounds));
    }
    prepare_other_checks(step, call);
    free(step->bytes);
    step->bytes = call->kernel.traced ? malloc(call->kernel.traced->size + 1) : NULL;
    if (step->bytes)
        arguments_pack(&call->kernel, given->kernelParams, given->extra, step->bytes);
    step->shared = given->sharedMemBytes;
    step->is_kernel = true;
    step->is_updatable = call->is_updatable;
    step->is_linked = is_checked && arguments->hidden.head.link;
    step->kernel = call->kernel;
    step->launch = (Launch){call->kernel.model,
                            {given->gridDimX, given->gridDimY, given->gridDimZ},
                            {given->blockDimX, given->blockDimY, given->blockDimZ},
                            .level = step->pointers ? LEVEL_INLINE : LEVEL_NONE,
                            .reason = call->kernel.reason};
    if (arguments->has_hidden && call->is_updatable)
        step->launch.reason = model_string("the device may change the arguments of its graph node");
}

static bool is_updatable(CUgraphNode node) {
    CUkernelNodeAttrValue value = {0};
    int updatable; /* the value's first field */
    if (driver.cuGraphKernelNodeGetAttribute(node, NODE_ATTRIBUTE_DEVICE_UPDATABLE, &value))
        return false;
    memcpy(&updatable, &value, sizeof updatable);
    return updatable;
}

static bool read_kernel(Plan *plan, CUgraphNode node, Step *step) {
    CUDA_KERNEL_NODE_PARAMS given = {0};
    if (driver.cuGraphKernelNodeGetParams_v2(node, &given))
        return false;
    NodeCall call;
    plan->next.is_updatable = is_updatable(node);
    nodes_prepare(&call, &given, sizeof given, &plan->next);
    plan->next.ordinal++;
    plan_set_kernel(step, &call);
    plan->is_incomplete |=
        call.arguments.has_hidden && driver.cuGraphKernelNodeSetParams_v2(node, &call.own);
    arguments_free(&call.arguments);
    return true;
}

static bool read_copy(CUgraphNode node, Step *step) {
    CUDA_MEMCPY3D copy;
    if (driver.cuGraphMemcpyNodeGetParams(node, &copy))
        return false;
    step->copied = copies_ranges(&copy, step->ranges);
    return true;
}

static bool read_fill(CUgraphNode node, Step *step) {
    CUDA_MEMSET_NODE_PARAMS fill;
    if (driver.cuGraphMemsetNodeGetParams(node, &fill))
        return false;
    step->ranges[0] =
        copies_fill_range(fill.dst, fill.width * fill.elementSize, fill.pitch, fill.height);
    step->copied = fill.width * fill.elementSize * fill.height;
    step->is_fill = true;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program nests its graphs
static bool read_node(Plan *plan, CUgraphNode node, CUgraphNode outer) {
    CUgraphNodeType type;
    CUgraph inner;
    if (driver.cuGraphNodeGetType(node, &type))
        return false;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
        if (driver.cuGraphChildGraphNodeGetGraph(node, &inner))
            return false;
        plan_walk(plan, inner, outer);
    }
    plan->allocates |= type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE;
    bool is_conditional = (int)type == NODE_TYPE_CONDITIONAL;
    if (is_conditional && !nodes_body(node, 0))
        return false;
    for (size_t i = 0; is_conditional && (inner = nodes_body(node, i)); i++) {
        plan->conditional_depth++;
        plan_walk(plan, inner, NULL);
        plan->conditional_depth--;
    }
    if (type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_MEMCPY &&
        type != CU_GRAPH_NODE_TYPE_MEMSET)
        return true;
    if (!vec_push(
            &plan->steps,
            (Step){.node = outer, .own_node = node, .is_conditional = plan->conditional_depth}))
        return false;
    Step *step = &plan->steps.items[plan->steps.count - 1];
    return type == CU_GRAPH_NODE_TYPE_KERNEL   ? read_kernel(plan, node, step)
           : type == CU_GRAPH_NODE_TYPE_MEMCPY ? read_copy(node, step)
                                               : read_fill(node, step);
}

// NOLINTNEXTLINE(misc-no-recursion)
void plan_walk(Plan *plan, CUgraph graph, CUgraphNode outer) {
    size_t count = 0;
    plan->is_incomplete |= driver.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS;
    if (!count)
        return;
    CUgraphNode *nodes = (CUgraphNode *)calloc(count, sizeof(CUgraphNode));
    bool listed = nodes && !driver.cuGraphGetNodes(graph, nodes, &count);
    plan->is_incomplete |= !listed;
    for (size_t i = 0; listed && i < count; i++)
        plan->is_incomplete |= !read_node(plan, nodes[i], outer ? outer : nodes[i]);
    free((void *)nodes);
}

void plan_free(Plan *plan) {
    VEC_EACH (step, &plan->steps) {
        free(step->pointers);
        free(step->bytes);
        vec_free(&step->uses);
    }
    vec_free(&plan->steps);
}
