/* Drives NVIDIA's patching library, which is opened at run time. The numbers and layouts are those
 * of its headers, which a build does not need. */
#include "cuda/deep.h"

#include "base/loader.h"
#include "base/map.h"
#include "base/sanitizer_path.h"
#include "base/settings.h"
#include "cuda/trace/tracing.h"
#include "tools/meter/meter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { LAUNCH_DOMAIN = 5, LAUNCH_BEGINS = 1, GRAPH_DOMAIN = 10, NODE_BEGINS = 4 };
enum { RESOURCE_DOMAIN = 3, MODULE_UNLOADS = 10 };
enum { GLOBAL_ACCESS = 3, SHARED_ACCESS, LOCAL_ACCESS, ASYNC_COPY = 14, MATRIX_ACCESS = 19 };

static const struct {
    int kind;
    unsigned spaces; /* that it reaches */
    const char *check, *probe;
} patches[] = {
    {GLOBAL_ACCESS, 1 << GV_GLOBAL, "gpuvet_deep_access", "gpuvet_probe_global"},
    {ASYNC_COPY, 1 << GV_GLOBAL | 1 << GV_SHARED, "gpuvet_deep_copy", "gpuvet_probe_copy"},
    {SHARED_ACCESS, 1 << GV_SHARED, NULL, "gpuvet_probe_shared"},
    {MATRIX_ACCESS, 1 << GV_SHARED, NULL, "gpuvet_probe_matrix"},
    {LOCAL_ACCESS, 1 << GV_LOCAL, NULL, "gpuvet_probe_local"},
};

typedef struct {
    CUcontext context;
    CUstream stream;
    void *own_stream;
    CUmodule module;
    CUfunction function;
    const char *name;
    uint32_t shape[9];
    uint64_t grid;
    void *launch;
} LaunchEvent;

typedef struct {
    CUgraphExec exec;
    uint32_t launch_id;
    CUgraphNode node;
    CUgraphNodeType type;
    LaunchEvent launch;
} NodeEvent;

typedef struct {
    CUcontext context;
    CUmodule module;
} ModuleEvent;

typedef void Callback(void *data, int domain, uint32_t id, const void *event);

#define LIBRARY_CALLS(CALL)                                                                        \
    CALL(Subscribe, (void **subscriber, Callback *, void *data))                                   \
    CALL(EnableCallback, (uint32_t enable, void *subscriber, int domain, uint32_t id))             \
    CALL(AddPatches, (const void *image, CUcontext))                                               \
    CALL(PatchInstructions, (int kind, CUmodule, const char *patch))                               \
    CALL(PatchModule, (CUmodule))                                                                  \
    CALL(SetLaunchCallbackData, (void *launch, CUfunction, void *stream, const void *word))        \
    CALL(GetFunctionPcAndSize, (CUmodule, const char *name, uint64_t *start, uint64_t *size))

static struct {
#define DECLARE(name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    LIBRARY_CALLS(DECLARE)
} sanitizer;

typedef struct {
    uint64_t start, size;
    CUmodule module;
    bool is_outdated;
} Extent;

extern const char deep_image[], probe_deep_image[];

static atomic_bool is_on;
static _Atomic(const char *) obstacle = "--mode inline leaves kernels without PTX as they are";
/* The library wants its patching calls one at a time, and calls us from within the driver. */
static pthread_mutex_t patching = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map outcomes; /* by module: why it is not patched, or "" */
static Map extents;  /* by function */

static _Thread_local struct {
    Context *context;
    uint64_t salt, index;
    uint64_t (*index_of)(const void *plan, CUgraphNode);
    const void *plan;
    bool is_told, has_failed;
} launching;

static void note_extent(const LaunchEvent *event) {
    pthread_mutex_lock(&lock);
    const Extent *known = map_get(&extents, (uintptr_t)event->function);
    bool is_known = known && !known->is_outdated;
    pthread_mutex_unlock(&lock);
    Extent *extent = is_known ? NULL : calloc(1, sizeof *extent);
    if (!extent)
        return;
    extent->module = event->module;
    sanitizer.GetFunctionPcAndSize(event->module, event->name, &extent->start, &extent->size);
    pthread_mutex_lock(&lock);
    free(map_remove(&extents, (uintptr_t)event->function));
    if (!map_put(&extents, (uintptr_t)event->function, extent))
        free(extent);
    pthread_mutex_unlock(&lock);
}

/* Any other launch of a patched kernel gets the word 0, and so is not checked. */
static void tell(const LaunchEvent *event, uint64_t index) {
    if (!index)
        return;
    uint64_t word = settings_memtrace()
                        ? index
                        : launching.salt | launching.context->state | (index & GV_DEEP_INDEX_MASK);
    launching.has_failed |= sanitizer.SetLaunchCallbackData(event->launch, event->function,
                                                            event->own_stream, (void *)word) != 0;
    launching.is_told = true;
    note_extent(event);
}

static void forget(CUmodule module) {
    pthread_mutex_lock(&lock);
    map_remove(&outcomes, (uintptr_t)module);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&extents, &cursor));)
        ((Extent *)slot->value)->is_outdated |= ((Extent *)slot->value)->module == module;
    pthread_mutex_unlock(&lock);
}

static void hear(void *data, int domain, uint32_t id, const void *event) {
    (void)data;
    const NodeEvent *node = event;
    if (domain == LAUNCH_DOMAIN && id == LAUNCH_BEGINS)
        tell(event, launching.index);
    else if (domain == RESOURCE_DOMAIN && id == MODULE_UNLOADS)
        forget(((const ModuleEvent *)event)->module);
    else if (domain == GRAPH_DOMAIN && id == NODE_BEGINS && launching.plan &&
             node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        tell(&node->launch, launching.index_of(launching.plan, node->node));
}

static const char *open_library(void) {
    char path[PATH_MAX];
    void *library = sanitizer_path(path) ? dlopen(path, RTLD_LAZY) : NULL;
    if (!library)
        return SANITIZER_LIBRARY " is not found; install the cuda-sanitizer-api package, or set "
                                 "GPUVET_SANITIZER_LIBRARY";
    bool is_whole = true;
#define FIND(name, parameters)                                                                     \
    is_whole &= (*(void **)&sanitizer.name = loader_symbol(library, "sanitizer" #name)) != NULL;
    LIBRARY_CALLS(FIND)
    if (!is_whole)
        return SANITIZER_LIBRARY " is too old";
    void *subscriber;
    if (sanitizer.Subscribe(&subscriber, hear, NULL) ||
        sanitizer.EnableCallback(1, subscriber, LAUNCH_DOMAIN, LAUNCH_BEGINS) ||
        sanitizer.EnableCallback(1, subscriber, GRAPH_DOMAIN, NODE_BEGINS) ||
        sanitizer.EnableCallback(1, subscriber, RESOURCE_DOMAIN, MODULE_UNLOADS))
        return SANITIZER_LIBRARY " does not fit this driver, or another tool is using it";
    return NULL;
}

/* The library looks up the driver's calls, which comes back here. */
void deep_start(void) {
    static atomic_bool started;
    bool is_wanted =
        settings_memtrace() ? settings.probes != PROBES_INLINE : settings.mode == MODE_DEEP;
    if (!is_wanted || started || atomic_exchange(&started, true))
        return;
    const char *failure = open_library();
    dlerror();
    is_on = !failure;
    obstacle = failure;
    if (failure && settings_check())
        model_note(NOTE_UNCHECKED, 1, "--mode deep cannot be used, so the guard stands in: %s",
                   failure);
}

bool deep_is_on(void) {
    return is_on;
}

const char *deep_obstacle(void) {
    return obstacle;
}

static bool patch_instructions(CUmodule module) {
    const Probing *probing = meter_probing();
    for (size_t i = 0; i < COUNT_OF(patches); i++) {
        const char *patch = !probing                              ? patches[i].check
                            : probing->spaces & patches[i].spaces ? patches[i].probe
                                                                  : NULL;
        if (patch && sanitizer.PatchInstructions(patches[i].kind, module, patch))
            return false;
    }
    return !sanitizer.PatchModule(module);
}

static const char *patch_module(CUmodule module, Context *context) {
    if (context->state & GV_DEEP_INDEX_MASK && settings_check())
        return "the deep level cannot be set up in its context";
    if (!context->has_patches &&
        sanitizer.AddPatches(settings_check() ? deep_image : probe_deep_image, context->handle))
        return "NVIDIA's patching library refused gpuvet's patches for this GPU";
    context->has_patches = true;
    return patch_instructions(module) ? "" : "NVIDIA's patching library refused its module";
}

static CUmodule module_of(void *kernel) {
    const char *name;
    CUfunction function = kernel;
    CUmodule module = NULL;
    if (driver.cuKernelGetName(&name, kernel) || !driver.cuKernelGetFunction(&function, kernel))
        driver.cuFuncGetModule(&module, function);
    return module;
}

const char *deep_patch(void *kernel, Context *context) {
    if (!context)
        return "checks cannot be set up in its context";
    Aside aside = driver_step_aside(context->handle);
    CUmodule module = module_of(kernel);
    pthread_mutex_lock(&patching);
    pthread_mutex_lock(&lock);
    const char *outcome =
        module ? map_get(&outcomes, (uintptr_t)module) : "its module is not known";
    pthread_mutex_unlock(&lock);
    if (!outcome) {
        outcome = patch_module(module, context);
        pthread_mutex_lock(&lock);
        map_put(&outcomes, (uintptr_t)module, (void *)outcome);
        pthread_mutex_unlock(&lock);
    }
    pthread_mutex_unlock(&patching);
    driver_step_back(aside);
    return *outcome ? outcome : NULL;
}

bool deep_locate(void *kernel, const char *name, Context *context, uint64_t *start,
                 uint64_t *size) {
    Aside aside = driver_step_aside(context->handle);
    driver.cuFuncLoad(tracing_function(kernel));
    bool is_found = !sanitizer.GetFunctionPcAndSize(module_of(kernel), name, start, size) && *start;
    driver_step_back(aside);
    return is_found;
}

void deep_launching(Context *context, uint64_t index) {
    uint64_t *told = &context->channel->launches;
    uint64_t count = model_launch_count();
    for (uint64_t old = __atomic_load_n(told, __ATOMIC_RELAXED);
         old < count &&
         !__atomic_compare_exchange_n(told, &old, count, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED);)
        continue;
    launching.context = context;
    launching.salt = context_salt(context, table_epoch());
    launching.index = index;
}

void deep_launching_graph(Context *context, uint64_t (*index_of)(const void *plan, CUgraphNode),
                          const void *plan) {
    deep_launching(context, 0);
    launching.index_of = index_of;
    launching.plan = plan;
}

void deep_launched(CUresult result) {
    if (!launching.context)
        return;
    if (!result && (!launching.is_told || launching.has_failed))
        model_note(NOTE_UNCHECKED, 1,
                   "NVIDIA's patching library did not take a launch that counts as deep");
    memset(&launching, 0, sizeof launching);
}

bool deep_offset_of(uint64_t instruction, uint64_t *offset) {
    bool found = false;
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    for (const MapEntry *slot; !found && (slot = map_next(&extents, &cursor));) {
        const Extent *extent = slot->value;
        *offset = instruction - extent->start;
        found = *offset < extent->size;
    }
    pthread_mutex_unlock(&lock);
    return found;
}
