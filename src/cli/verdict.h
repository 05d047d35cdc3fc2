/* What `check`, `trace` and `report` share: how a result becomes an exit status. */
#ifndef GPUVET_CLI_VERDICT_H
#define GPUVET_CLI_VERDICT_H

#include "analysis/result.h"
#include "cli/verb.h"

/* The places of the choices of --leak-check. */
enum { LEAK_CHECK_NO, LEAK_CHECK_FULL };

/* `otherwise` is for a whole result without findings. */
static inline int verdict_status(const Result *result, uint64_t finding_status, int otherwise) {
    if (result->findings.count)
        return (int)finding_status;
    return result->lost ? STATUS_FAILED : otherwise;
}

#endif
