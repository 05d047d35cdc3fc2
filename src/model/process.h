/* The model's life in a process, for the agent and the tools. Fronts need only model.h. */
#ifndef GPUVET_MODEL_PROCESS_H
#define GPUVET_MODEL_PROCESS_H

#include "model/model.h"

/* Whether the CLI started the agent, even if the fronts are idle. */
bool model_recording(void);
/* Records what is pending, and then the exit, if the process has recorded anything. The model
 * goes on working, for destructors that run later. */
void model_exit(void);
/* Whether this process was forked from one that used a GPU API, so that it may hold pointers which
 * the model never saw. The child of a fork starts with no buffers and a stream of its own; the
 * ids of strings and kernels stay valid in it. */
bool model_inherited(void);

#endif
