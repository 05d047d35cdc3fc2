#include "opencl/settings.h"

#include "base/settings.h"

bool ocl_settings_wanted(void) {
    return settings.mode != MODE_GUARD;
}

/* Under the lock. */
static void store(KernelObject *kernel, cl_uint index, Setting model) {
    if (!kernel->settings && !(kernel->settings = calloc(kernel->count, sizeof(Setting))))
        return;
    Setting *setting = &kernel->settings[index];
    if (setting->kind != model.kind || setting->bytes.size != model.bytes.size)
        kernel->traced = NULL;
    Text bytes = setting->bytes;
    text_clear(&bytes);
    text_append(&bytes, model.bytes.data, model.bytes.size);
    *setting = model;
    setting->bytes = bytes;
    setting->is_set &= !bytes.failed;
}

void ocl_settings_put(KernelObject *kernel, cl_uint index, Setting model) {
    model.is_set = true;
    ocl_lock();
    store(kernel, index, model);
    ocl_unlock();
}

void ocl_settings_clone(KernelObject *clone, const KernelObject *source) {
    ocl_lock();
    for (cl_uint i = 0; source->settings && i < source->count; i++)
        store(clone, i, source->settings[i]);
    ocl_unlock();
}

void ocl_settings_forget(KernelObject *kernel) {
    for (cl_uint i = 0; kernel->settings && i < kernel->count; i++)
        text_free(&kernel->settings[i].bytes);
    free(kernel->settings);
}

Setting *ocl_settings_copy(const KernelObject *kernel) {
    ocl_lock();
    size_t size = kernel->count * sizeof(Setting) + 1;
    for (cl_uint i = 0; kernel->settings && i < kernel->count; i++)
        size += kernel->settings[i].bytes.size;
    Setting *copy = calloc(1, size);
    char *rest = copy ? (char *)(copy + kernel->count) : NULL;
    for (cl_uint i = 0; copy && kernel->settings && i < kernel->count; i++) {
        copy[i] = kernel->settings[i];
        if (copy[i].bytes.size)
            copy[i].bytes.data = memcpy(rest, copy[i].bytes.data, copy[i].bytes.size);
        rest += copy[i].bytes.size;
    }
    ocl_unlock();
    return copy;
}
