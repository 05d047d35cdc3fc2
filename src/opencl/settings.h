/* What the program has set a kernel's arguments to. A trace shows that, and a checked twin of the
 * kernel is given the same. Thread-safe. */
#ifndef GPUVET_OPENCL_SETTINGS_H
#define GPUVET_OPENCL_SETTINGS_H

#include "opencl/kernels.h"

struct Setting {
    ParameterKind kind;
    bool is_set, is_svm;
    cl_mem handle; /* of a buffer */
    Text bytes;    /* the value; for a buffer its id, and for local memory its size */
};

/* Whether anything will ask for them. */
bool ocl_settings_wanted(void);
/* The model's `bytes` are only read. */
void ocl_settings_put(KernelObject *kernel, cl_uint index, Setting model);
void ocl_settings_clone(KernelObject *clone, const KernelObject *source);
void ocl_settings_forget(KernelObject *kernel);
/* All of them in one block, for the caller to free; or NULL. */
Setting *ocl_settings_copy(const KernelObject *kernel);

static inline uint64_t ocl_setting_word(const Setting *setting) {
    uint64_t word = 0;
    if (setting->bytes.size == sizeof word)
        memcpy(&word, setting->bytes.data, sizeof word);
    return word;
}

#endif
