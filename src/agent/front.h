/* What the agent needs from each front. Any hook may be NULL. */
#ifndef GPUVET_AGENT_FRONT_H
#define GPUVET_AGENT_FRONT_H

#include <stdbool.h>

typedef struct {
    /* Whether a dlsym of this name concerns the front. Must be quick and call nothing. */
    bool (*wants_symbol)(const char *name);
    /* What dlsym returns for a wanted name, given the answer of the library itself (not NULL). */
    void *(*wrap_symbol)(const char *name, void *real);
    /* In the child of a fork: reset locks, and drop what belonged to the parent. */
    void (*forked)(void);
    /* At exit, before the exit record: report what is still pending. */
    void (*finish)(void);
    const struct StepsDevice *steps;
    const struct HoldFront *hold;
} Front;

extern const Front cuda_front, opencl_front;

#endif
