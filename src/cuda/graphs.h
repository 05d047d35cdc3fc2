/* Graphs. A kernel node gets its hidden argument when it is made, and again, with fresh bounds,
 * when its graph is instantiated. Each executable graph has a word in device memory, which is
 * written before each launch and tells its kernels their indices and whether the bounds still hold.
 * As with the driver, one thread at a time may use a graph. */
#ifndef GPUVET_CUDA_GRAPHS_H
#define GPUVET_CUDA_GRAPHS_H

#include "cuda/arguments.h"
#include "cuda/copies.h"

/* Where a kernel stands in an executable graph. */
typedef struct {
    const Context *context; /* of the word */
    CUdeviceptr word;
    uint64_t ordinal;
    bool is_updatable; /* kernels may change its arguments, which the host then does not know */
} Place;

/* nodes.c: the parameters to give the driver for a node. The caller frees `arguments`. */
typedef struct {
    CudaKernel kernel;
    Arguments arguments;
    CUDA_KERNEL_NODE_PARAMS own;
    AnyNode any;
    bool is_updatable;
    Context *context;
    const CUDA_KERNEL_NODE_PARAMS *given;
} NodeCall;

/* `size` is that of the program's version of the struct. `place` is NULL before instantiation. */
const CUDA_KERNEL_NODE_PARAMS *nodes_prepare(NodeCall *call, const CUDA_KERNEL_NODE_PARAMS *given,
                                             size_t size, const Place *place);
AnyNode *nodes_prepare_any(NodeCall *call, AnyNode *given, const Place *place);
void nodes_added(CUgraphNode node, const AnyNode *given);
/* The `nth` graph inside a conditional node, or NULL. */
CUgraph nodes_body(CUgraphNode node, size_t nth);

/* plan.c: what an executable graph will do. */
typedef struct {
    CUgraphNode node; /* the outermost one that holds it */
    void *handle;     /* of its kernel */
    bool is_kernel, is_disabled, is_conditional, is_updatable;
    bool is_left_out; /* of the latest launch, in a memory trace */
    bool is_linked;   /* it reads the word, which a kernel of another context cannot */
    CudaKernel kernel;
    Launch launch, recorded; /* as planned, and as it was last recorded */
    uint64_t *pointers;      /* NULL unless it is checked; one for each slot, then `frozen` */
    GvBounds *frozen;
    HeldPointers held;
    CUgraphNode own_node;
    const Context *context;
    Uses uses; /* for the guard, unless they are not known */
    bool has_uses, has_check;
    CUgraphNode check;       /* the guard's node after it, while that is in the program's graph */
    const char *not_patched; /* why the deep level cannot check it, or NULL */
    Range ranges[2];         /* of a copy or a fill */
    uint64_t copied;         /* its bytes */
    bool is_fill;
    uint8_t *bytes; /* the arguments, in a trace */
    uint32_t shared;
} Step;

typedef struct {
    Place next;      /* for the next kernel to be added */
    uint64_t serial; /* of the context */
    VEC(Step) steps;
    unsigned conditional_depth; /* during the walk */
    bool owns_word, is_incomplete, allocates;
    uint64_t checked_buffers; /* a sum of hashes, of those that the guard's nodes were made for */

    uint64_t checked_epoch; /* plus 1; 0 if never */
    bool is_stale, is_unordered;
    bool is_abroad;            /* the latest launch was on a stream of another context */
    unsigned long long stream; /* plus 1, of the latest launch */
} Plan;

/* Adds a graph's steps, and gives its kernels their places. `outer` may be NULL. */
void plan_walk(Plan *plan, CUgraph graph, CUgraphNode outer);
/* Frees what `step` held, and makes it stand for this kernel. */
void plan_set_kernel(Step *step, const NodeCall *call);
void plan_free(Plan *plan);

/* graph_checks.c. `old` is the plan that is being updated, or NULL. */
void checks_insert(Plan *plan, const Plan *old, CUgraph graph);
void checks_remove(Plan *plan);
/* Settles the levels of the steps, which have been numbered from `first`, and prepares the check
 * after the graph. Returns whether the guard's own nodes may run their tasks. */
bool checks_before(Plan *plan, Context *context, CUstream stream, uint64_t first, Batch *after);
void checks_launching(const Plan *plan, Context *context);

/* graphs.c. `known` is the executable graph that is being updated, or NULL. */
Plan *graphs_plan(CUgraphExec known, CUgraph graph, unsigned long long flags);
/* Takes the plan, and frees it if `exec` is NULL. */
void graphs_adopt(CUgraphExec exec, Plan *plan);
/* Those with which a graph has been instantiated. */
void graphs_note_flags(unsigned long long flags);
void graphs_forget(CUgraphExec exec);
CUresult graphs_launch(CUgraphExec exec, CUstream stream);
CUresult graphs_set_kernel(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *given,
                           size_t size);
CUresult graphs_set_node(CUgraphExec exec, CUgraphNode node, AnyNode *given);
CUresult graphs_set_child(CUgraphExec exec, CUgraphNode node, CUgraph child);
void graphs_drop_ranges(CUgraphExec exec, CUgraphNode node);
void graphs_enable(CUgraphExec exec, CUgraphNode node, unsigned enabled);

#endif
