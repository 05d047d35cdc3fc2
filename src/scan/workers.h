/* Shares numbered jobs among the processors. One thread uses it. */
#ifndef GPUVET_SCAN_WORKERS_H
#define GPUVET_SCAN_WORKERS_H

#include "base/util.h"

enum { MOST_WORKERS = 64 };

typedef void WorkerJob(void *data, size_t job, unsigned worker);

/* As many as this process may use, or `wanted` if that is not 0. */
void workers_choose(unsigned wanted);
unsigned workers_count(void);
/* Returns when all are done. */
void workers_run(size_t jobs, WorkerJob *work, void *data);

#endif
