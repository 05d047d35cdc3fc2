/* Adds the hidden argument to kernel nodes, and remembers what cannot be asked of other nodes. */
#include "cuda/graphs.h"

#include "base/map.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map bodies; /* a list that ends in NULL, by conditional node */

const CUDA_KERNEL_NODE_PARAMS *nodes_prepare(NodeCall *call, const CUDA_KERNEL_NODE_PARAMS *given,
                                             size_t size, const Place *place) {
    CUDA_KERNEL_NODE_PARAMS *own = &call->own;
    *own = (CUDA_KERNEL_NODE_PARAMS){0};
    if (given)
        memcpy(own, given, size);
    Context *context = own->ctx && (place || !own->func) ? context_of(own->ctx) : context_current();
    call->context = context;
    call->given = given;
    call->kernel = kernels_find(own->func ? (void *)own->func : (void *)own->kern, context);
    context = call->kernel.module.home ? call->kernel.module.home : context;
    call->is_updatable = place && place->is_updatable;
    bool has_hidden =
        arguments_prepare(&call->arguments, &call->kernel, context, own->kernelParams, own->extra);
    if (has_hidden && call->is_updatable) {
        arguments_unbound(&call->arguments, &call->kernel);
    } else if (has_hidden) {
        GvHidden *head = &call->arguments.hidden.head;
        head->link = place && place->context == context ? place->word : 0;
        head->stamp = head->link ? place->ordinal << GV_STAMP_INDEX_SHIFT : launch_frozen_stamp();
        arguments_prove(&call->arguments, &call->kernel,
                        (uint32_t[]){own->gridDimX, own->gridDimY, own->gridDimZ},
                        (uint32_t[]){own->blockDimX, own->blockDimY, own->blockDimZ},
                        own->sharedMemBytes);
    }
    own->kernelParams = call->arguments.list;
    own->extra = call->arguments.extra;
    return given ? own : NULL;
}

AnyNode *nodes_prepare_any(NodeCall *call, AnyNode *given, const Place *place) {
    call->arguments.on_heap = NULL;
    if (!given || given->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return given;
    call->any = *given;
    nodes_prepare(call, &given->kernel, sizeof call->own, place);
    call->any.kernel.kernelParams = call->own.kernelParams;
    call->any.kernel.extra = call->own.extra;
    return &call->any;
}

void nodes_added(CUgraphNode node, const AnyNode *given) {
    if (given->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        spans_add_graph_memory(given->alloc.dptr, given->alloc.bytesize);
    if (given->type != NODE_TYPE_CONDITIONAL)
        return;
    CUgraph *list = (CUgraph *)calloc(given->conditional.count + 1, sizeof(CUgraph));
    if (list)
        memcpy((void *)list, (void *)given->conditional.bodies,
               given->conditional.count * sizeof(CUgraph));
    pthread_mutex_lock(&lock);
    free(map_remove(&bodies, (uintptr_t)node));
    if (list && !map_put(&bodies, (uintptr_t)node, (void *)list))
        free((void *)list);
    pthread_mutex_unlock(&lock);
}

CUgraph nodes_body(CUgraphNode node, size_t nth) {
    pthread_mutex_lock(&lock);
    const CUgraph *list = (const CUgraph *)map_get(&bodies, (uintptr_t)node);
    CUgraph body = list ? list[nth] : NULL;
    pthread_mutex_unlock(&lock);
    return body;
}
