/* The calls that launch a kernel. */
#ifndef GPUVET_CUDA_LAUNCH_H
#define GPUVET_CUDA_LAUNCH_H

#include "cuda/arguments.h"

/* What a trace needs of a launch beyond its shape. */
typedef struct {
    unsigned shared;
    bool is_cooperative;
    const CUlaunchConfig *config; /* or NULL */
} LaunchOptions;

CUresult launch_plain(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                      unsigned by, unsigned bz, unsigned shared, CUstream stream, void **arguments,
                      void **extra);
CUresult launch_cooperative(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                            unsigned by, unsigned bz, unsigned shared, CUstream stream,
                            void **arguments);
CUresult launch_configured(const CUlaunchConfig *config, CUfunction function, void **arguments,
                           void **extra);
/* What `config`, which may be NULL, means to a call with a default stream for each thread. */
const CUlaunchConfig *launch_in_own_stream(const CUlaunchConfig *config, CUlaunchConfig *room);
CUresult launch_on_devices(CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags);
CUresult launch_legacy(CUfunction function, int width, int height, CUstream stream);

/* Waits, within a limit, for all that a new launch in the stream would follow. False unless that
 * has ended well. */
bool launch_await(CUstream stream);

/* The stamp of a kernel that will run at some later time, with no word to say when. */
uint64_t launch_frozen_stamp(void);
/* Before `stream` frees a buffer: arranges for a launch on another stream to learn of it. */
void launch_overtake(const Buffer *buffer, CUstream stream);

/* Gives a launch without inline checks this level, unless there is an obstacle. */
void launch_settle_level(Launch *launch, Level level, const char *obstacle);

#endif
