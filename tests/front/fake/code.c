/* The fake driver's modules, libraries, launches and graphs. Every image holds the kernel `fill`,
 * whose parameters are read from its text if it is PTX, and the variable `table`. */
#include "fake.h"

#include "base/file.h"
#include "gpuvet/abi.h"

#include <dlfcn.h>

enum { VARIABLE_BYTES = 1000, REGISTERS = 16, OWN_PARAMETERS = 2, UPDATABLE_ATTRIBUTE = 13 };

/* requests = "__gpuvet_requests[" COUNT "] = {" SITE "," REST ("," SITE "," REST)* "}" */
static uint64_t store_in(const char *ptx) {
    const char *list = strstr(ptx, "__gpuvet_requests[");
    for (char *at = list ? strchr(list, '{') : NULL; at && *at != '}';) {
        uint64_t site = strtoull(at + 1, &at, 16);
        if ((site >> GV_SITE_ACCESS_SHIFT & 3) == GV_WRITE)
            return site;
        at = strpbrk(at + 1, ",}");
    }
    return 0;
}

/* parameter = ".param" ... NAME ["[" BYTES "]"] */
static Signature signature_in(const char *ptx) {
    Signature found = {"fill", OWN_PARAMETERS, {0, 8}, {8, 4}, store_in(ptx)};
    const char *entry = strstr(ptx, ".entry f"); /* a client may have changed the other letters */
    if (entry)
        memcpy(found.name, entry + strlen(".entry "), strlen("fill"));
    const char *array = entry ? strchr(entry, '[') : NULL;
    if (array && array < strchr(entry, ')')) {
        found.offsets[found.count] = 16;
        found.sizes[found.count++] = strtoul(array + 1, NULL, 10);
    }
    return found;
}

typedef struct {
    unsigned count;
    const CUjit_option *options;
    void **values;
} Jit;

static void write_error_log(Jit jit, const char *text) {
    for (unsigned i = 0; i < jit.count; i++)
        if (jit.options[i] == CU_JIT_ERROR_LOG_BUFFER)
            memcpy(jit.values[i], text, strlen(text) + 1);
}

/* A library is compiled only when it is first used. */
static CUresult load(Object **out, Kind kind, const char *image, Jit jit) {
    REFUSE(kind == MODULE && !current(), CUDA_ERROR_INVALID_CONTEXT);
    Dl_info file;
    if (dladdr(image, &file) && strstr(file.dli_fname, "libgpuvet-agent")) {
        *out = object_new(kind, NULL, NULL);
        (*out)->is_guards = true;
        return CUDA_SUCCESS;
    }
    bool is_text = image[0] == '/' || image[0] == '.' || image[0] == '\n';
    Signature signature = signature_in(is_text ? image : "");
    bool rewritten = signature.count > OWN_PARAMETERS;
    REFUSE(starts_with(image, "//garbage"), CUDA_ERROR_INVALID_IMAGE);
    const char *form = rewritten ? "rewritten" : is_text ? "ptx" : "binary";
    LOG("load form=%s\n", starts_with(image, "//compiled") ? "compiled" : form);
    if (rewritten && fake.refuses_rewritten && kind == MODULE) {
        write_error_log(jit, "the rewritten code is refused");
        return CUDA_ERROR_INVALID_PTX;
    }
    *out = object_new(kind, kind == MODULE ? current() : NULL, NULL);
    (*out)->signature = signature;
    (*out)->rewritten = rewritten;
    return CUDA_SUCCESS;
}

static CUresult load_file(Object **out, Kind kind, const char *path, Jit jit) {
    Text file = {0};
    CUresult result =
        file_read(path, &file, NULL) ? load(out, kind, file.data, jit) : CUDA_ERROR_FILE_NOT_FOUND;
    text_free(&file);
    return result;
}

static Object *part_of(Object *parent, Kind kind, Object *context) {
    EACH (part, kind)
        if (part->parent == parent && part->context == context)
            return part;
    Object *part = object_new(kind, context, parent);
    part->signature = parent->signature;
    part->rewritten = parent->rewritten;
    part->is_guards = parent->is_guards;
    return part;
}

static CUresult get_kernel(Object **out, Object *parent, Kind kind, const char *name) {
    bool is_there = parent->is_guards || starts_with(name, "unused");
    REFUSE(!is_there && strcmp(name, parent->signature.name) != 0, CUDA_ERROR_NOT_FOUND);
    *out = part_of(parent, kind, parent->context);
    return CUDA_SUCCESS;
}

static CUresult get_variable(CUdeviceptr *address, size_t *size, Object *module, const char *name) {
    REFUSE(strcmp(name, "table") != 0, CUDA_ERROR_NOT_FOUND);
    TRY(variable_new(module, VARIABLE_BYTES));
    if (address)
        *address = module->variable;
    if (size)
        *size = VARIABLE_BYTES;
    return CUDA_SUCCESS;
}

static Object *function_in(const void *handle, Object *context) {
    if (!object_is(handle, KERNEL))
        return object_of(handle, FUNCTION);
    return part_of(part_of(object_of(handle, KERNEL)->parent, MODULE, context), FUNCTION, context);
}

API(cuModuleLoad, (Object * *module, const char *path),
    { TRY(load_file(module, MODULE, path, (Jit){0})); })
API(cuModuleLoadData, (Object * *module, const char *image),
    { TRY(load(module, MODULE, image, (Jit){0})); })
API(cuModuleLoadFatBinary, (Object * *module, const char *image),
    { TRY(load(module, MODULE, image, (Jit){0})); })
API(cuModuleLoadDataEx,
    (Object * *module, const char *image, unsigned count, CUjit_option *options, void **values), {
        TRY(load(module, MODULE, image, (Jit){count, options, values}));
    })
API(cuLibraryLoadData,
    (Object * *library, const char *image, CUjit_option *options, void **values, unsigned count,
     const CUlibraryOption *own, void **own_values, unsigned own_count),
    {
        TRY(load(library, LIBRARY, image, (Jit){count, options, values}));
        for (unsigned i = 0; i < own_count; i++)
            if (own[i] == CU_LIBRARY_BINARY_IS_PRESERVED && own_values[i])
                (*library)->preserved = image;
    })
API(cuLibraryLoadFromFile,
    (Object * *library, const char *path, CUjit_option *options, void **values, unsigned count), {
        TRY(load_file(library, LIBRARY, path, (Jit){count, options, values}));
    })
API(cuModuleUnload, (CUmodule module), { object_end(object_of(module, MODULE)); })
API(cuLibraryUnload, (CUlibrary library), {
    const char *image = object_of(library, LIBRARY)->preserved;
    if (image)
        LOG("preserved starts=%.10s\n", image);
    object_end(object_of(library, LIBRARY));
})

API(cuModuleGetFunction, (Object * *function, CUmodule module, const char *name),
    { TRY(get_kernel(function, object_of(module, MODULE), FUNCTION, name)); })
API(cuLibraryGetKernel, (Object * *kernel, CUlibrary library, const char *name),
    { TRY(get_kernel(kernel, object_of(library, LIBRARY), KERNEL, name)); })
API(cuLibraryGetModule, (Object * *module, CUlibrary library), {
    REFUSE(!current(), CUDA_ERROR_INVALID_CONTEXT);
    *module = part_of(object_of(library, LIBRARY), MODULE, current());
})
API(cuKernelGetFunction, (Object * *function, CUkernel kernel),
    { *function = function_in(kernel, current()); })
API(cuModuleGetGlobal_v2, (CUdeviceptr * address, size_t *size, CUmodule module, const char *name),
    { TRY(get_variable(address, size, object_of(module, MODULE), name)); })
API(cuLibraryGetGlobal, (CUdeviceptr * address, size_t *size, CUlibrary library, const char *name),
    {
        Object *module = part_of(object_of(library, LIBRARY), MODULE, current());
        TRY(get_variable(address, size, module, name));
    })
API(cuKernelGetAttribute, (int *value, CUfunction_attribute which, CUkernel kernel), {
    REFUSE(object_of(kernel, KERNEL)->rewritten && fake.refuses_rewritten, CUDA_ERROR_INVALID_PTX);
    *value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? REGISTERS : 0;
})
API(cuFuncGetModule, (Object * *module, CUfunction function),
    { *module = object_of(function, FUNCTION)->parent; })

#if FAKE_VERSION >= 12050
static CUresult get_name(const char **name, const void *handle, Kind kind) {
    REFUSE(!object_is(handle, kind), CUDA_ERROR_INVALID_HANDLE);
    *name = object_of(handle, kind)->signature.name;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(const Object *kernel, size_t index, size_t *offset, size_t *size) {
    REFUSE(index >= kernel->signature.count, CUDA_ERROR_INVALID_VALUE);
    *offset = kernel->signature.offsets[index];
    *size = kernel->signature.sizes[index];
    return CUDA_SUCCESS;
}

API(cuFuncGetName, (const char **name, void *handle), { TRY(get_name(name, handle, FUNCTION)); })
API(cuKernelGetName, (const char **name, void *handle), { TRY(get_name(name, handle, KERNEL)); })
API(cuKernelGetLibrary, (Object * *library, CUkernel kernel),
    { *library = object_of(kernel, KERNEL)->parent; })
API(cuFuncGetParamInfo, (void *handle, size_t index, size_t *offset, size_t *size),
    { TRY(get_parameter(object_of(handle, FUNCTION), index, offset, size)); })
API(cuKernelGetParamInfo, (void *handle, size_t index, size_t *offset, size_t *size),
    { TRY(get_parameter(object_of(handle, KERNEL), index, offset, size)); })
#endif

/* The clients end their lists with NULL, so that a read past the end shows. */
static CUresult take(Parameters *out, const Signature *signature, void **list, void **extra) {
    REFUSE(!list == !extra, CUDA_ERROR_INVALID_VALUE);
    Parameters taken = {0};
    for (size_t i = 0; i < signature->count; i++) {
        size_t offset = signature->offsets[i];
        if (list ? !list[i] : offset + signature->sizes[i] > *(size_t *)extra[3])
            misuse("a kernel is given too few arguments");
        memcpy(taken.bytes + offset, list ? list[i] : (char *)extra[1] + offset,
               signature->sizes[i]);
        taken.list[i] = out->bytes + offset;
    }
    *out = taken;
    return CUDA_SUCCESS;
}

/* The size of the live buffer at `address`, in the table that the context's kernels search. */
static uint64_t size_in_table(const GvState *state, uint64_t address) {
    const GvTable *table = (const GvTable *)state->table;
    for (uint32_t i = 0; i < table->count; i++) {
        const GvBuffer *each = &table->buffers[GV_TABLE_PLACE(i, table->count, table->gap)];
        if (each->lo == address && each->died == GV_ALIVE)
            return each->hi - each->lo;
    }
    return 0;
}

static void log_hidden(const Object *function, uint64_t pointer, const GvHidden *hidden) {
    const GvBounds *bounds = (const GvBounds *)(hidden + 1);
    const GvState *state = (const GvState *)hidden->state;
    if (memory_context(hidden->state) != function->context ||
        memory_context(state->table) != function->context ||
        (hidden->link && memory_context(hidden->link) != function->context))
        misuse("a kernel is given the state of another context");
    if (fake.quiet)
        return;
    uint64_t stamp = hidden->stamp + (hidden->link ? *(const uint64_t *)hidden->link : 0);
    printf(" index=%llu", stamp >> GV_STAMP_INDEX_SHIFT & GV_STAMP_INDEX_MASK);
    if (bounds->hi == GV_HIGHEST_ADDRESS)
        printf(" bounds=all");
    else
        printf(" bounds=%ld:%ld", (long)(bounds->lo - pointer), (long)(bounds->hi - pointer));
    const Object *module = function->parent;
    printf(" table=%lu variable=%lu stale=%d", (unsigned long)size_in_table(state, pointer),
           (unsigned long)size_in_table(state, module->variable), (int)(stamp & GV_STAMP_STALE));
}

static void run(const Object *function, const Parameters *given, CUstream stream) {
    function->context->busy = true;
    LOG("launch device=%d stack=%zu stream=%s n=%d", function->context->device,
        function->context->stack, stream == CU_STREAM_PER_THREAD ? "per-thread" : "other",
        *(const int *)given->list[1]);
    CUdeviceptr out = *(const uint64_t *)given->list[0];
    int count = *(const int *)given->list[1];
    if (function->rewritten) {
        log_hidden(function, out, given->list[OWN_PARAMETERS]);
        kernels_check(out, count, function->signature.store, given->list[OWN_PARAMETERS]);
    } else {
        kernels_fill(out, count, stream);
    }
    LOG("\n");
}

static CUresult add_node(Object **out, Object *graph, Object *function, void **list, void **extra) {
    *out = object_new(NODE, NULL, graph);
    (*out)->function = function;
    return take(&(*out)->parameters, &function->signature, list, extra);
}

typedef struct {
    unsigned grid[3], block[3], shared;
} Shape;

static CUresult launch(CUfunction handle, Shape shape, CUstream stream, void **list, void **extra) {
    Object *context = context_of(stream);
    REFUSE(!context, CUDA_ERROR_INVALID_CONTEXT);
    Object *function = function_in(handle, context);
    REFUSE(function->context != context, CUDA_ERROR_INVALID_HANDLE);
    REFUSE(!shape.grid[0] || !shape.block[0], CUDA_ERROR_INVALID_VALUE);
    if (function->is_guards) {
        kernels_guard(list[0], shape.grid[0], stream);
        return CUDA_SUCCESS;
    }
    Object *node;
    if (capture_of(stream))
        return add_node(&node, capture_of(stream), function, list, extra);
    Parameters given;
    TRY(take(&given, &function->signature, list, extra));
    run(function, &given, stream);
    return CUDA_SUCCESS;
}

#define DIMENSIONS                                                                                 \
    unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared
#define SHAPE ((Shape){{gx, gy, gz}, {bx, by, bz}, shared})
#define LAUNCHES(suffix, meaning)                                                                  \
    API(cuLaunchKernel##suffix,                                                                    \
        (CUfunction function, DIMENSIONS, CUstream stream, void **list, void **extra),             \
        { TRY(launch(function, SHAPE, meaning(stream), list, extra)); })                           \
    API(cuLaunchCooperativeKernel##suffix,                                                         \
        (CUfunction function, DIMENSIONS, CUstream stream, void **list),                           \
        { TRY(launch(function, SHAPE, meaning(stream), list, NULL)); })                            \
    API(cuLaunchKernelEx##suffix,                                                                  \
        (const CUlaunchConfig *config, CUfunction function, void **list, void **extra), {          \
            Shape shape = {{config->gridDimX}, {config->blockDimX}, 0};                            \
            TRY(launch(function, shape, meaning(config->hStream), list, extra));                   \
        })
LAUNCHES(, )
LAUNCHES(_ptsz, own_stream)
/* A version that no driver has yet. */
API(cuLaunchKernel_v9, (CUfunction function, void **list), {
    TRY(launch(function, (Shape){{1}, {1}, 0}, NULL, list, NULL));
})

API(cuGraphCreate, (Object * *graph), { *graph = object_new(GRAPH, NULL, NULL); })
API(cuGraphAddKernelNode_v2,
    (Object * *node, CUgraph graph, const void *after, size_t count,
     const CUDA_KERNEL_NODE_PARAMS *given),
    {
        REFUSE(after || count, CUDA_ERROR_NOT_SUPPORTED);
        TRY(add_node(node, object_of(graph, GRAPH), function_in(given->func, current()),
                     given->kernelParams, given->extra));
    })
API(cuGraphGetNodes, (CUgraph graph, Object **nodes, size_t *count), {
    *count = 0;
    EACH (node, NODE) {
        if (nodes && node->parent == (Object *)graph)
            nodes[*count] = node;
        *count += node->parent == (Object *)graph;
    }
})
API(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType *type),
    { *type = object_of(node, NODE) ? CU_GRAPH_NODE_TYPE_KERNEL : 0; })
API(cuGraphKernelNodeGetParams_v2, (CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *out), {
    Object *node = object_of(handle, NODE);
    *out = (CUDA_KERNEL_NODE_PARAMS){.func = (CUfunction)node->function,
                                     .kernelParams = node->parameters.list};
})
API(cuGraphKernelNodeSetParams_v2, (CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *given), {
    Object *node = object_of(handle, NODE);
    TRY(take(&node->parameters, &node->function->signature, given->kernelParams, given->extra));
})
API(cuGraphKernelNodeSetAttribute, (CUgraphNode node, int which, const int *value), {
    REFUSE(which != UPDATABLE_ATTRIBUTE, CUDA_ERROR_INVALID_VALUE);
    object_of(node, NODE)->updatable = *value;
})
API(cuGraphKernelNodeGetAttribute, (CUgraphNode node, int which, int *value), {
    REFUSE(which != UPDATABLE_ATTRIBUTE, CUDA_ERROR_INVALID_VALUE);
    *value = object_of(node, NODE)->updatable;
})
/* An executable graph is a copy. */
API(cuGraphInstantiateWithFlags, (Object * *exec, CUgraph graph), {
    *exec = object_new(GRAPH, NULL, NULL);
    Object *copy;
    EACH (node, NODE)
        if (node->parent == object_of(graph, GRAPH))
            TRY(add_node(&copy, *exec, node->function, node->parameters.list, NULL));
})
API(cuGraphLaunch, (CUgraphExec exec, CUstream stream), {
    EACH (node, NODE)
        if (node->parent == object_of(exec, GRAPH))
            run(node->function, &node->parameters, stream);
})
API(cuGraphExecDestroy, (CUgraphExec exec), { object_end(object_of(exec, GRAPH)); })
