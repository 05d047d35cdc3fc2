/* What the files that make a timeline share. */
#ifndef GPUVET_ANALYSIS_TIMELINE_STATE_H
#define GPUVET_ANALYSIS_TIMELINE_STATE_H

#include "analysis/state.h"

/* What a later record says of a launch. */
typedef struct {
    uint64_t number, nanoseconds;
    uint32_t process;
    bool is_refusal;
} Afterword;

struct Chronicle {
    Timeline timeline;
    Analysis *analysis;
    Describer *describe;
    Map shapes, allocators; /* places from 1, by a hash */
    VEC(Afterword) afterwords;
    uint64_t changes; /* of a check's buffers, so far */
};

/* Gives each launch its start and length, and puts all processes on one clock. */
void chronicle_arrange(Chronicle *chronicle);

#endif
