/* The value of --kernel. Keeps no state. */
#ifndef GPUVET_TYPES_FILTER_H
#define GPUVET_TYPES_FILTER_H

#include "base/text.h"

typedef struct {
    Span text;
    uint64_t only; /* the one launch to take among those that match, from 1; or 0 for all */
} KernelFilter;

/* filter = TEXT [":" digits]. No digit may follow the line. */
KernelFilter filter_parse(Span line);
bool filter_matches(const char *symbol, Span text);

#endif
