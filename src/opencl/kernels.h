/* Kernels, and the memory that their arguments name. */
#ifndef GPUVET_OPENCL_KERNELS_H
#define GPUVET_OPENCL_KERNELS_H

#include "opencl/memory.h"
#include "opencl/programs.h"
#include "tools/trace.h"

typedef struct {
    enum { TAKES_UNKNOWN, TAKES_MEMORY, TAKES_OTHER } kind;
    bool read_only;
    char *name; /* or NULL */
    uint32_t name_id;
} Parameter;

typedef struct {
    Memory *memory;  /* held; or NULL */
    bool unknown;    /* it is memory, but the agent has no record of it */
    bool reported;   /* it had been released when it was set, so the driver never got it */
    uint32_t number; /* from 1; 0 for SVM that the kernel reaches through other memory */
} Argument;

typedef VEC(Argument) Arguments;
typedef struct Setting Setting;
typedef struct Spare Spare;

typedef struct {
    Object object;
    Program *program; /* used until this is retired; NULL if it is unknown */
    Kernel *model;
    char *name;
    cl_uint count;
    Parameter *parameters;         /* `count`, and constant */
    Arguments arguments;           /* `count`, and then those of clSetKernelExecInfo */
    Setting *settings;             /* `count`, or NULL */
    _Atomic(TraceKernel *) traced; /* what those amount to, or NULL */
    Twins twins; /* of its program when it was made; constant until it is retired */
    _Atomic(Spare *) spare;
} KernelObject;

/* A copy of the arguments that are memory, for ocl_arguments_free. False if memory ran out. */
bool ocl_kernel_arguments(const KernelObject *kernel, Arguments *out);
void ocl_arguments_free(Arguments *arguments);
/* The one with this number, or NULL. */
const Argument *ocl_arguments_find(const Arguments *arguments, uint32_t number);
const Parameter *ocl_kernel_parameter(const KernelObject *kernel, const Argument *argument);
/* Reports the use of a released argument, by the launch with this index or else by `call`. */
void ocl_argument_report(Call *call, const KernelObject *kernel, const Argument *argument,
                         uint64_t launch);

cl_kernel ocl_kernel_create(Call *call, cl_program program, const char *name);
cl_int ocl_kernel_create_all(Call *call, cl_program program, cl_uint room, cl_kernel *kernels,
                             cl_uint *count);
cl_kernel ocl_kernel_clone(Call *call, cl_kernel handle);
cl_int ocl_kernel_argument_info(Call *call, cl_kernel handle, cl_uint index,
                                cl_kernel_arg_info name, size_t room, void *value, size_t *size);
cl_int ocl_kernel_set(Call *call, cl_kernel handle, cl_uint index, size_t size, const void *value);
cl_int ocl_kernel_set_svm(Call *call, cl_kernel handle, cl_uint index, const void *address);
cl_int ocl_kernel_set_indirect(Call *call, cl_kernel handle, cl_kernel_exec_info name, size_t size,
                               const void *value);

#endif
