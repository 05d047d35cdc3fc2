/* Waits that the program did not ask for. The work may itself be waiting for the program, so each
 * wait has a limit, which halves whenever one reaches it. Thread-safe. */
#ifndef GPUVET_TOOLS_PATIENCE_H
#define GPUVET_TOOLS_PATIENCE_H

#include "base/util.h"

typedef enum { WORK_RUNNING, WORK_DONE, WORK_FAILED } WorkState;

/* Asks until the work has ended, and says whether it ended well. `is_gated` says that it is likely
 * to be waiting for the program, so that the limit is short. */
bool patience_await(WorkState (*ask)(void *data), void *data, bool is_gated);

#endif
