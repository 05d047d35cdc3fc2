/* Turns what the device reports, and the faults that the driver reports, into findings.
 * Thread-safe. */
#ifndef GPUVET_CUDA_REPORTS_H
#define GPUVET_CUDA_REPORTS_H

#include "cuda/context.h"

/* Starts, once, a thread that collects while the program waits or hangs. */
void reports_watch(void);
/* Quick when there is nothing new. */
void reports_collect(void);
/* Collects for the last time, and empties the channel. */
void reports_close(Context *context);
void reports_heap_leak(uint64_t site, uint64_t blocks, uint64_t bytes);

RecordFinding reports_finding(const GvReport *report);

/* faults.c. True if `result` says that a kernel has ended the context, which for NULL is the
 * current one; reports that once. `call` returned it, and may be NULL. */
bool reports_fault(Context *context, const char *call, CUresult result);

#endif
