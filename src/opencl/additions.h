/* The build options that the agent adds: one for the names of arguments, and on NVIDIA's platform
 * one for line numbers. That compiler fails on some correct programs if it is given either, so
 * there a failed build is tried again with less. */
#ifndef GPUVET_OPENCL_ADDITIONS_H
#define GPUVET_OPENCL_ADDITIONS_H

#include "opencl/programs.h"

/* Makes the driver's call. */
cl_int additions_build(Program *program, const BuildRequest *request, ProgramNotify notify,
                       void *data);
/* Compiles the parts again without additions, if they cannot be linked with them. */
void additions_ready_link(cl_context context, const BuildRequest *request);
/* Takes them out of the options that the driver gives back. Returns by how much those shrank. */
size_t additions_hide(const Program *program, char *options);

#endif
