/* Finds the driver's entry points. */
#include "cuda/driver.h"

#include "base/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

Driver driver;
static HOT_DATA atomic_bool opened;

static const char *const names[] = {
#define USE(name, parameters) #name,
#define HOOK(name, parameters, arguments, body) #name,
#include "cuda/calls.def"
};

static CUresult missing(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

const char *driver_file_at(const void *address, const char *const *prefixes) {
    Dl_info info;
    if (!address || !dladdr(address, &info) || !info.dli_fname)
        return NULL;
    const char *slash = strrchr(info.dli_fname, '/');
    while (*prefixes && !starts_with(slash ? slash + 1 : info.dli_fname, *prefixes))
        prefixes++;
    return *prefixes ? info.dli_fname : NULL;
}

static const char *driver_holding(const void *symbol) {
    return driver_file_at(symbol, (const char *const[]){"libcuda.so", NULL});
}

const char *driver_path(void) {
    return driver_holding((const void *)driver.cuInit);
}

/* Other libraries have the driver's names too, and look them up in the driver when called. */
static void *library_of(const void *symbol) {
    if (!symbol)
        return dlopen("libcuda.so.1", RTLD_LAZY);
    const char *path = driver_holding(symbol);
    return path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* The loader has a lock of its own, which a caller may hold, so ours covers the copy alone. */
static __attribute__((noinline)) void fill(const void *symbol) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *library = library_of(symbol);
    void *entries[COUNT_OF(names)];
    _Static_assert(sizeof entries == sizeof driver, "one entry for each name");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        entries[i] = library ? loader_symbol(library, names[i]) : NULL;
        entries[i] = entries[i] ? entries[i] : (void *)missing;
    }
    dlerror();
    pthread_mutex_lock(&lock);
    if (!opened)
        memcpy(&driver, (void *)entries, sizeof driver);
    opened = opened || library;
    pthread_mutex_unlock(&lock);
}

HOT void driver_open(const void *symbol) {
    if (!opened)
        fill(symbol);
}

int driver_version(void) {
    int version = 0;
    driver.cuDriverGetVersion(&version);
    return version;
}

unsigned driver_arch(CUdevice device) {
    int major = 0;
    int minor = 0;
    driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return (unsigned)(major * 10 + minor);
}

const char *driver_error_name(CUresult result) {
    /* By then the driver no longer answers. */
    const char *name = result == CUDA_ERROR_DEINITIALIZED ? "CUDA_ERROR_DEINITIALIZED" : NULL;
    if (!name)
        driver.cuGetErrorName(result, &name);
    return name ? name : "an unknown error";
}

HOT bool driver_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    return !driver_is_legacy(stream) && !driver.cuStreamIsCapturing(stream, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

uint64_t driver_stream_id(CUstream stream) {
    unsigned long long id = 0;
    driver.cuStreamGetId(stream, &id);
    return id;
}

Aside driver_step_aside(CUcontext context) {
    Aside aside = {CU_STREAM_CAPTURE_MODE_RELAXED, context && !driver.cuCtxPushCurrent_v2(context)};
    driver.cuThreadExchangeStreamCaptureMode(&aside.mode);
    return aside;
}

void driver_step_back(Aside aside) {
    driver.cuThreadExchangeStreamCaptureMode(&aside.mode);
    CUcontext popped;
    if (aside.pushed)
        driver.cuCtxPopCurrent_v2(&popped);
}
