/* Programs. Their own queries are answered as if the agent had added no build options. */
#ifndef GPUVET_OPENCL_PROGRAMS_H
#define GPUVET_OPENCL_PROGRAMS_H

#include "opencl/contexts.h"

typedef struct Twin Twin;
typedef VEC(Twin *) Twins;

enum { ADDED_NAMES = 1, ADDED_LINES = 2 };

typedef struct {
    Object object;
    Context *context; /* held; NULL if it is unknown */
    bool from_source;
    atomic_uint added;       /* to the options of its last build */
    atomic_bool had_options; /* the program's own were not NULL */
    Text recipe;             /* how to compile it again; under the lock */
    Twins twins;
} Program;

/* A call that builds, compiles or links. */
typedef struct {
    cl_program handle;
    cl_uint device_count;
    const cl_device_id *devices;
    const char *options;
    bool only_compiles;
    cl_uint part_count; /* headers, or the programs to link */
    const cl_program *parts;
    const char **header_names;
} BuildRequest;

void ocl_program_add(cl_program handle, cl_context context, bool from_source);
/* Whether the driver has argument information only because of the agent's option. */
bool ocl_program_hides_arguments(const Program *program);

/* Builds one of the agent's own programs: for a device, or with NULL for all. */
cl_int ocl_program_build_own(cl_program handle, cl_device_id device, const char *options);

cl_program ocl_program_of(cl_kernel kernel);
/* Fills an empty text with an answer about a program or, given a device, about its build. */
void ocl_program_text(cl_program handle, cl_device_id device, cl_uint name, Text *out);

cl_int ocl_program_build(Call *call, cl_program handle, cl_uint count, const cl_device_id *devices,
                         const char *options, ProgramNotify notify, void *data);
cl_int ocl_program_compile(Call *call, cl_program handle, cl_uint count,
                           const cl_device_id *devices, const char *options, cl_uint header_count,
                           const cl_program *headers, const char **header_names,
                           ProgramNotify notify, void *data);
cl_program ocl_program_link(Call *call, cl_context context, cl_uint count,
                            const cl_device_id *devices, const char *options, cl_uint part_count,
                            const cl_program *parts, ProgramNotify notify, void *data);
cl_int ocl_program_build_info(Call *call, cl_program handle, cl_device_id device,
                              cl_program_build_info name, size_t room, void *value, size_t *size);

#endif
