/* The three ways into the agent: as a layer, by its exported functions, and through dlsym.
 *
 * The last two are doors in front of a loader. A door asks once whether calls to its loader come
 * back to the agent. If they do, as a layer's will, it only forwards; so no call is seen twice. */
#include "agent/front.h"
#include "base/loader.h"
#include "opencl/extensions.h"
#include "opencl/inline/flights.h"
#include "opencl/results.h"
#include "opencl/spec.h"
#include "opencl/trace/tracing.h"

#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#define LOADER_MARK "clCreateContext"

typedef void (*Function)(void);

typedef struct {
    void *_Atomic loader; /* a handle for dlsym */
    atomic_bool open;
    cl_icd_dispatch next; /* constant once the door is open */
} Door;

typedef struct {
    const char *name;
    size_t offset;   /* in a dispatch table */
    Function opened; /* what dlsym gives; NULL if only the agent calls it */
} Name;

cl_icd_dispatch ocl;
static bool connected;
static Door linked_door, opened_door;

static const cl_icd_dispatch *pass(Door *door, const void *caller);

#define DOOR(door, type, name, parameters, arguments)                                              \
    parameters {                                                                                   \
        const cl_icd_dispatch *next = pass(&door, __builtin_return_address(0));                    \
        return next->name ? next->name arguments : MISSING(type);                                  \
    }
#define MISSING(type) _Generic((type)0, cl_int : CL_INVALID_OPERATION, default : (type)0)
#define VOID_DOOR(door, name, parameters, arguments)                                               \
    parameters {                                                                                   \
        const cl_icd_dispatch *next = pass(&door, __builtin_return_address(0));                    \
        if (next->name)                                                                            \
            next->name arguments;                                                                  \
    }
#define ENTRY(type, name, parameters, arguments, body)                                             \
    EXPORT type CL_API_CALL name DOOR(linked_door, type, name, parameters,                         \
                                      arguments) static type CL_API_CALL opened_##name             \
    DOOR(opened_door, type, name, parameters, arguments)
#define VOID_ENTRY(name, parameters, arguments, body)                                              \
    EXPORT void CL_API_CALL name VOID_DOOR(linked_door, name, parameters,                          \
                                           arguments) static void CL_API_CALL opened_##name        \
    VOID_DOOR(opened_door, name, parameters, arguments)
#include "opencl/calls.def"
#undef ENTRY
#undef VOID_ENTRY

#define NAME(name, opened) {#name, offsetof(cl_icd_dispatch, name), (Function)(opened)},
#define ENTRY(type, name, ...) NAME(name, opened_##name)
#define VOID_ENTRY(name, ...) NAME(name, opened_##name)
// clang-format off
static const Name names[] = {
#include "opencl/calls.def" // NOLINT(readability-duplicate-include)
    NAME(clGetPlatformIDs, NULL)
    NAME(clGetPlatformInfo, NULL)
    NAME(clGetDeviceInfo, NULL)
    NAME(clGetProgramInfo, NULL)
    NAME(clGetSamplerInfo, NULL)
    NAME(clGetKernelInfo, NULL)
};
// clang-format on

static Function get(const cl_icd_dispatch *table, const Name *name) {
    Function function;
    memcpy(&function, (const char *)table + name->offset, sizeof function);
    return function;
}

static void put(cl_icd_dispatch *table, const Name *name, Function function) {
    memcpy((char *)table + name->offset, &function, sizeof function);
}

static cl_int unavailable(void) {
    return CL_INVALID_OPERATION;
}

/* The first loader serves for all: each of them finds the driver in the object that it is given. */
static void connect_to(const cl_icd_dispatch *table, size_t size) {
    ocl_lock();
    for (const Name *name = names; !connected && name < names + COUNT_OF(names); name++) {
        Function function = name->offset < size ? get(table, name) : NULL;
        put(&ocl, name, function ? function : (Function)unavailable);
    }
    connected = true;
    ocl_unlock();
}

/* A handle that keeps the module in memory, if OpenCL is in it or in its dependencies. */
static void *open_module(const char *path) {
    void *handle = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *mark = handle ? loader_symbol(handle, LOADER_MARK) : NULL;
    if (mark && mark != (void *)clCreateContext)
        return handle;
    if (handle)
        dlclose(handle);
    return NULL;
}

static const char *module_path(const void *address) {
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fname : NULL;
}

typedef VEC(char *) Paths;

static int list_module(struct dl_phdr_info *module, size_t size, void *paths) {
    (void)size;
    char *path = strdup(module->dlpi_name);
    if (!vec_push((Paths *)paths, path))
        free(path);
    return 0;
}

/* A library that was opened with RTLD_LOCAL calls the agent's exports, but its loader is not in
 * the global scope. */
static void *find_linked_loader(const void *caller) {
    if (loader_symbol(RTLD_NEXT, LOADER_MARK))
        return RTLD_NEXT;
    void *handle = open_module(module_path(caller));
    Paths paths = {0};
    loader_walk(list_module, &paths);
    VEC_EACH (path, &paths) {
        handle = handle ? handle : open_module(*path);
        free(*path);
    }
    vec_free(&paths);
    return handle;
}

static bool comes_back(const cl_icd_dispatch *loader) {
    cl_uint platforms;
    if (loader->clGetPlatformIDs) /* which makes a loader set up its layers */
        loader->clGetPlatformIDs(0, NULL, &platforms);
    return loader->clGetExtensionFunctionAddressForPlatform &&
           loader->clGetExtensionFunctionAddressForPlatform(NULL, OCL_ECHO) == &ocl;
}

/* Threads that race here each do the work, so that none waits for another's driver call. */
static void open_door(Door *door, void *loader) {
    cl_icd_dispatch next = {0};
    for (const Name *name = names; name < names + COUNT_OF(names); name++)
        put(&next, name, (Function)loader_symbol(loader, name->name));
    /* The program may close the library that brought the loader. */
    open_module(module_path((void *)next.clCreateContext));
    if (model_active() && !comes_back(&next)) {
        connect_to(&next, sizeof next);
        for (const Name *name = names; name < names + COUNT_OF(names); name++)
            if (get(&next, name))
                put(&next, name, get(&ocl_hooks, name));
    }
    ocl_lock();
    if (!door->open)
        door->next = next;
    door->open = true;
    ocl_unlock();
}

static const cl_icd_dispatch *pass(Door *door, const void *caller) {
    static const cl_icd_dispatch nothing;
    if (door->open)
        return &door->next;
    int saved_errno = errno;
    void *loader = door->loader ? door->loader : find_linked_loader(caller);
    if (loader)
        open_door(door, loader);
    dlerror();
    errno = saved_errno;
    return loader ? &door->next : &nothing;
}

static const Name *find_name(const char *symbol) {
    if (symbol[0] != 'c' || symbol[1] != 'l' || symbol[2] < 'A' || symbol[2] > 'Z')
        return NULL;
    for (const Name *name = names; name < names + COUNT_OF(names); name++)
        if (name->opened && strcmp(name->name, symbol) == 0)
            return name;
    return NULL;
}

static bool wants_symbol(const char *symbol) {
    return find_name(symbol) != NULL;
}

/* The door is for the first library that is asked. A second may be what the first forwards to. */
static void *wrap_symbol(const char *symbol, void *real) {
    const char *path = module_path(real);
    /* Loaders ask drivers for this one. */
    if (!path || (strcmp(symbol, "clGetExtensionFunctionAddress") == 0 &&
                  !starts_with(basename(path), "libOpenCL")))
        return real;
    void *loader = open_module(path), *known = NULL;
    if (!loader)
        return real;
    if (!atomic_compare_exchange_strong(&opened_door.loader, &known, loader))
        dlclose(loader);
    return !known || known == loader ? (void *)find_name(symbol)->opened : real;
}

EXPORT cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                         void *param_value, size_t *param_value_size_ret) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    return ocl_answer(&version, sizeof version, param_value_size, param_value,
                      param_value_size_ret);
}

EXPORT cl_int CL_API_CALL clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                                      cl_uint *num_entries_ret,
                                      const cl_icd_dispatch **layer_dispatch_ret) {
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret)
        return CL_INVALID_VALUE;
    size_t size = MIN(num_entries * sizeof(Function), sizeof ocl_hooks);
    *layer_dispatch_ret = &ocl_hooks;
    *num_entries_ret = model_active() ? size / sizeof(Function) : 0;
    if (model_active())
        connect_to(target_dispatch, size);
    return CL_SUCCESS;
}

static void forked(void) {
    ocl_objects_forked();
    ocl_call_forked();
    ocl_results_forked();
    ocl_stations_forked();
    ocl_trace_forked();
}

extern const struct StepsDevice opencl_steps;
extern const struct HoldFront opencl_hold;
const Front opencl_front = {
    .wants_symbol = wants_symbol,
    .wrap_symbol = wrap_symbol,
    .forked = forked,
    .finish = ocl_results_finish,
    .steps = &opencl_steps,
    .hold = &opencl_hold,
};
