/* The OpenCL API, in every version, and the functions that calls are forwarded to. */
#ifndef GPUVET_OPENCL_API_H
#define GPUVET_OPENCL_API_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl_icd.h>

/* The next layer, or the loader. Nothing called through it comes back to the agent. It is filled in
 * before the first call, and a function that the loader lacks fails with CL_INVALID_OPERATION. */
extern cl_icd_dispatch ocl;

typedef void(CL_CALLBACK *ContextNotify)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *ProgramNotify)(cl_program, void *);
typedef void(CL_CALLBACK *MemoryNotify)(cl_mem, void *);
typedef void(CL_CALLBACK *EventNotify)(cl_event, cl_int, void *);
typedef void(CL_CALLBACK *SvmFreeFunction)(cl_command_queue, cl_uint, void **, void *);
typedef void(CL_CALLBACK *NativeKernel)(void *);

/* NVIDIA's clCreateBufferNV. */
typedef cl_mem CL_API_CALL CreateBufferNv(cl_context, cl_mem_flags, cl_bitfield, size_t, void *,
                                          cl_int *);
enum { LOCATION_HOST_NV = 1 };

#endif
