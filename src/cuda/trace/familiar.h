/* A kernel is *familiar* once a trace has nothing to do for its launches but record them. Those go
 * around the hook, since each instruction there also costs the program's own code its place in the
 * caches. Thread-safe. */
#ifndef GPUVET_CUDA_TRACE_FAMILIAR_H
#define GPUVET_CUDA_TRACE_FAMILIAR_H

#include "cuda/modules.h"

typedef struct Familiar Familiar;

/* For a launch of the kernel in this stream, which belongs to `context`. */
void familiar_add(CUfunction function, CUstream stream, Context *context, const CudaKernel *kernel);
/* Handles may be given out again. */
void familiar_forget(void);
void familiar_forked(void);

/* Whether familiar_record is worth calling. */
static inline bool familiar_any(void) {
    extern _Atomic(Familiar *) familiar_table;
    return atomic_load_explicit(&familiar_table, memory_order_relaxed);
}

/* Records a launch that is about to be made, which calls_leave_launch must follow. False, with
 * nothing done, if it needs more than that. */
bool familiar_record(const CallSite *site, const CUlaunchConfig *config, CUfunction function,
                     void **list, void **extra);

#endif
