/* What the two halves of the origin analysis share. */
#ifndef GPUVET_PTX_TRACE_H
#define GPUVET_PTX_TRACE_H

#include "ptx/form.h"

typedef struct {
    Form form;
    PtxOrigin *root; /* the value as a root of its own, once it has been one */
    bool differs;    /* a merge whose inputs have different forms */
    bool doubtful;   /* and cannot all be followed */
    uint8_t zeros;
} Fact;

typedef struct PtxTrace {
    PtxModule *module;
    Arena *arena;
    PtxFunction *function;
    Fact *facts;               /* by value */
    VEC(PtxOrigin *) named;    /* parameters and variables */
    VEC(int64_t) frame_starts; /* where the arrays in the local depot begin */
    bool is_opencl;
    bool changed;
} PtxTrace;

Form trace_operand(PtxTrace *trace, const PtxOperand *operand);
/* The form of a value that a statement writes, from the forms of its operands. */
Form trace_statement(PtxTrace *trace, PtxValue *value);
/* The value as a root. */
PtxOrigin *trace_root(PtxTrace *trace, PtxValue *value, PtxOriginKind kind);
/* Notes that something of this form is used as a pointer. */
void trace_used_as_pointer(PtxTrace *trace, const Form *form);
/* Whether a statement takes the address of a local array, and the array's offset. */
bool trace_frame_start(const PtxStatement *statement, int64_t *start);
unsigned trace_zeros(const PtxTrace *trace, const PtxValue *value);

#endif
