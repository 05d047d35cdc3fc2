/* A function's natural loops. Needs ptx_flow. */
#ifndef GPUVET_PTX_NEST_H
#define GPUVET_PTX_NEST_H

#include "ptx/flow.h"

typedef struct PtxLoop {
    PtxBlock *head;
    struct PtxLoop *parent;
    uint32_t first, count; /* its blocks, in the nest's order */
    uint32_t depth;        /* 1 for a loop that is in no other */
} PtxLoop;

typedef struct {
    /* The reachable blocks. Each loop's are together, and only edges to its head go backwards. */
    PtxBlock **order;
    PtxLoop **innermost; /* by rank; outside loops it is the whole function, at depth 0 */
    uint32_t deepest;
} PtxNest;

/* False if a loop can be entered at two places. Fails through the arena. */
bool ptx_nest(PtxModule *module, const PtxFunction *function, PtxNest *out);

#endif
