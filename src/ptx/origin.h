/* Follows each address back to where its pointer came from. Needs ptx_ssa. */
#ifndef GPUVET_PTX_ORIGIN_H
#define GPUVET_PTX_ORIGIN_H

#include "ptx/access.h"

typedef enum {
    ORIGIN_PARAMETER, /* 8 bytes at `offset` in the parameter `symbol` */
    ORIGIN_VARIABLE,  /* `size` bytes at `offset` in `symbol`; size 0 is dynamic shared memory */
    ORIGIN_LOADED,    /* `value`, about which only its bits can tell */
    ORIGIN_RESULT,    /* `value`, which `call` returned */
    ORIGIN_MERGE,     /* `value` is a phi or a selp; its inputs have origins of their own */
    ORIGIN_CHOICE,    /* a sum of two `parts`, of which one is a pointer and one an integer */
    ORIGIN_HIDDEN,    /* memory that no allocation shows */
} PtxOriginKind;

struct PtxOrigin {
    PtxOriginKind kind;
    PtxValue *value;
    PtxSymbol *symbol;
    int64_t offset;
    uint64_t size;
    PtxStatement *call;
    PtxOrigin *parts[2];
    bool sure;       /* it is used as a pointer, so it is not an integer */
    bool subtracted; /* from something, somewhere in the function */
    bool incomplete; /* a merge with an input of unknown origin */
    bool visited;    /* for the pass at work */
    PtxOrigin *same; /* a merge whose inputs all have this origin */
    void *pass;      /* for the pass at work */
};

void ptx_origins(PtxModule *module, PtxFunction *function);

/* The origin of an address or a register; NULL if it is unknown, or a constant. */
PtxOrigin *ptx_origin(const PtxFunction *function, const PtxOperand *operand);
PtxOrigin *ptx_value_origin(const PtxFunction *function, const PtxValue *value);
/* Whether nothing that may be a pointer went into it. */
bool ptx_is_integer(const PtxFunction *function, const PtxValue *value);
/* The origin that this very value is, or NULL. */
PtxOrigin *ptx_root(const PtxFunction *function, const PtxValue *value);

/* The inputs of a merge; NULL for a constant, and where a phi's input is undefined. */
size_t ptx_merge_count(const PtxValue *merge);
PtxValue *ptx_merge_input(const PtxValue *merge, size_t nth);

/* How many of the value's lowest bits are known to be zero. */
unsigned ptx_low_zeros(const PtxFunction *function, const PtxValue *value);

#endif
