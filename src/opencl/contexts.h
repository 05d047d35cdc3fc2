/* Contexts, and what their devices allow. Queues and pending checks use their context, so it is
 * retired, and the agent's own objects in it are released, when no more launches can come. */
#ifndef GPUVET_OPENCL_CONTEXTS_H
#define GPUVET_OPENCL_CONTEXTS_H

#include "opencl/objects.h"

typedef struct Checker Checker;
typedef struct Helper Helper;
typedef struct Station Station;

typedef struct {
    Object object;
    cl_device_id first_device;
    size_t devices;
    uint64_t alignment, largest_buffer; /* that suit every device */
    size_t largest_group;
    bool on_host;    /* every device is a CPU */
    int pocl;        /* PoCL's major version, or 0 */
    bool system_svm; /* some device can use any host pointer */
    bool shared_svm; /* every device has fine-grained SVM with atomics */
    bool is_nvidia;

    Checker *checker;
    bool checker_failed;
    _Atomic(Station *) station;
    atomic_bool station_failed;
    _Atomic uint64_t svm_version; /* counts the changes to its SVM blocks */
    Helper *helpers;              /* a trace's idle ones */
    atomic_bool is_recorded;      /* its device's memory, in a trace */
    atomic_bool faulted;
    atomic_uint hidden; /* driver objects of the agent's, which a driver may count as references */
    atomic_int argument_info[2]; /* see programs.c */
} Context;

static inline bool ocl_is_pocl_before(const Context *context, int version) {
    return context->pocl && context->pocl < version;
}

void ocl_context_add(cl_context handle);
cl_int ocl_context_info(Call *call, cl_context handle, cl_context_info name, size_t room,
                        void *value, size_t *size);

#endif
