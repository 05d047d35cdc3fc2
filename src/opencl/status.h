/* For the front and for the replay. */
#ifndef GPUVET_OPENCL_STATUS_H
#define GPUVET_OPENCL_STATUS_H

#include "opencl/api.h"

const char *ocl_status_name(cl_int status);

#endif
