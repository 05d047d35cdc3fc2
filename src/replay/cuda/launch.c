/* Replays a case through CUDA's driver. */
#include "image/image.h"
#include "replay/cuda/cuda.h"

enum { LOG_SIZE = 1024, USUAL_CLUSTER = 8 };

CudaCalls cu;

static CUdevice device = -1;
static CUmodule module;
static CUfunction function;
static VEC(void *) arguments;
static VEC(uint64_t) pointers;

bool cuda_succeeds(Session *session, const char *what, CUresult result) {
    const char *name = NULL;
    if (result)
        cu.cuGetErrorName(result, &name);
    return !result ||
           error_set(session->error, "%s failed with %s", what, name ? name : "an unknown error");
}

static void finish(void) {
    if (device >= 0)
        cu.cuDevicePrimaryCtxRelease_v2(device);
    device = -1;
}

static CUdevice choose_device(Session *session) {
    const char *wanted = session->options->device, *captured = session->launch.device;
    CUdevice best = -1;
    int count = 0;
    cu.cuDeviceGetCount(&count);
    for (CUdevice each = 0; each < count; each++) {
        char name[sizeof session->outcome->device] = "";
        cu.cuDeviceGetName(name, sizeof name - 1, each);
        if (wanted && !strcasestr(name, wanted))
            continue;
        if (captured && strcmp(name, captured) == 0)
            return each;
        best = best < 0 ? each : best;
    }
    return best;
}

static bool open_device(Session *session) {
#define AS_NAME(name) #name,
    static const char *const names[] = {CUDA_FUNCTIONS(AS_NAME) "cuFuncGetParamInfo"};
    if (!cu.cuInit && !session_load("libcuda.so.1", names, &cu, sizeof cu, session->error))
        return false;
    if (!cu.cuLaunchKernelEx)
        return error_set(session->error, "the CUDA driver is older than 12.0");
    if (!cuda_succeeds(session, "starting CUDA", cu.cuInit(0)))
        return false;
    CUdevice chosen = choose_device(session);
    if (chosen < 0)
        return error_set(session->error, "there is no CUDA device%s; `gpuvet doctor` lists them",
                         session->options->device ? " with that name" : "");
    cu.cuDeviceGetName(session->outcome->device, sizeof session->outcome->device - 1, chosen);
    if (chosen == device)
        return true;
    finish();
    CUcontext context;
    if (!cuda_succeeds(session, "opening the device",
                       cu.cuDevicePrimaryCtxRetain(&context, chosen)))
        return false;
    device = chosen;
    return cuda_succeeds(session, "opening the device", cu.cuCtxSetCurrent(context));
}

/* Sets `module` and `function`, unless the code loads and has no such kernel. */
static bool load(Session *session, const Text *code) {
    char log[LOG_SIZE] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    Image image;
    bool is_whole = image_open(code->data, code->size, 0, false, &image, session->error);
    image_free(&image);
    if (!is_whole) /* the driver trusts the sizes in it */
        return false;
    CUresult result =
        cu.cuModuleLoadDataEx(&module, code->data, COUNT_OF(options), options, values);
    for (char *rest = result ? log : NULL; rest && *rest;)
        session_remark(session, "%s", strsep(&rest, "\n"));
    if (!result && cu.cuModuleGetFunction(&function, module, session->launch.kernel)) {
        cu.cuModuleUnload(module);
        function = NULL;
    }
    module = function ? module : NULL;
    return cuda_succeeds(session, "loading the code", result);
}

static bool load_new_code(Session *session) {
    if (session_new_code_is(session, ".cu")) {
        int major = 0, minor = 0;
        cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
        cu.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
        const Text *compiled = compile_source(session, (unsigned)(major * 10 + minor));
        return compiled && load(session, compiled);
    }
    Text code = {0};
    bool good = session_read_new_code(session, &code) && load(session, &code);
    text_free(&code);
    return good;
}

static bool takes_arguments(Session *session) {
    const Case *launch = &session->launch;
    size_t count = 0, offset, size;
    for (; cu.cuFuncGetParamInfo && !cu.cuFuncGetParamInfo(function, count, &offset, &size);
         count++) {
        const CaseArgument *argument =
            count < launch->arguments.count ? &launch->arguments.items[count] : NULL;
        if (argument &&
            size != (argument->kind == PARAMETER_BYTES ? argument->size : sizeof(uint64_t)))
            return error_set(
                session->error,
                "the kernel takes %zu bytes for `%.100s`, which is not what was captured", size,
                argument->name);
    }
    return !cu.cuFuncGetParamInfo || count == launch->arguments.count ||
           error_set(session->error, "the kernel takes %zu arguments, and %zu were captured", count,
                     launch->arguments.count);
}

static bool open_kernel(Session *session) {
    bool is_new = session->options->code && !session_new_code_is(session, ".cl") &&
                  !session_new_code_is(session, ".bin");
    bool good = !is_new || load_new_code(session);
    session->outcome->used_new_code = !good || function;
    Text code = {0};
    if (good && !function && session->launch.code)
        good = session_read_code(session, session->launch.code, &code) && load(session, &code);
    text_free(&code);
    return good && (function ? takes_arguments(session)
                             : error_set(session->error, "its code has no kernel %.300s",
                                         session->launch.kernel));
}

static void find_variables(Session *session) {
    for (size_t i = 0; i < session->launch.buffers.count; i++) {
        const CaseBuffer *buffer = &session->launch.buffers.items[i];
        CUdeviceptr address = 0;
        size_t size = 0;
        if (!buffer->variable)
            continue;
        session->held[i].is_absent =
            cu.cuModuleGetGlobal_v2(&address, &size, module, buffer->variable) ||
            size != buffer->size;
        session->held[i].address = address;
        if (session->held[i].is_absent)
            session_remark(session, "the code has no variable %s of the captured size",
                           buffer->variable);
    }
}

static bool open_case(Session *session) {
    if (!open_device(session) || !addresses_allocate(session, device) || !open_kernel(session))
        return false;
    find_variables(session);
    return true;
}

static bool bind(Session *session) {
    const Case *launch = &session->launch;
    if (!vec_reserve(&arguments, launch->arguments.count + 1) ||
        !vec_reserve(&pointers, launch->arguments.count + 1))
        return error_set(session->error, "out of memory");
    for (size_t i = 0; i < launch->arguments.count; i++) {
        const CaseArgument *argument = &launch->arguments.items[i];
        pointers.items[i] =
            argument->buffer ? session->held[argument->buffer - 1].address + argument->offset : 0;
        arguments.items[i] = argument->kind == PARAMETER_BYTES ? (void *)session->values[i].bytes
                                                               : &pointers.items[i];
    }
    if (launch->cluster[0] * launch->cluster[1] * launch->cluster[2] > USUAL_CLUSTER)
        cu.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return !launch->shared ||
           cuda_succeeds(session, "asking for its shared memory",
                         cu.cuFuncSetAttribute(function,
                                               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                               (int)launch->shared));
}

static bool copy(Session *session, size_t index, const void *from, void *to) {
    const Held *held = &session->held[index];
    return cuda_succeeds(session, "copying a buffer",
                         from ? cu.cuMemcpyHtoD_v2(held->address, from, held->input.size)
                              : cu.cuMemcpyDtoH_v2(to, held->address, held->input.size));
}

static CUresult submit(const Case *launch) {
    CUlaunchAttribute attributes[2] = {0};
    CUlaunchConfig config = {launch->grid[0],  launch->grid[1],    launch->grid[2],
                             launch->block[0], launch->block[1],   launch->block[2],
                             launch->shared,   .attrs = attributes};
    if (launch->cooperative)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (launch->cluster[0])
        attributes[config.numAttrs++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            .value.clusterDim = {launch->cluster[0], launch->cluster[1], launch->cluster[2]}};
    return cu.cuLaunchKernelEx(&config, function, launch->arguments.count ? arguments.items : NULL,
                               NULL);
}

static bool launch(Session *session, uint64_t *nanoseconds) {
    CUevent start = NULL, stop = NULL;
    float milliseconds = 0;
    cu.cuEventCreate(&start, CU_EVENT_DEFAULT);
    cu.cuEventCreate(&stop, CU_EVENT_DEFAULT);
    cu.cuEventRecord(start, NULL);
    CUresult result = submit(&session->launch);
    cu.cuEventRecord(stop, NULL);
    result = result ? result : cu.cuCtxSynchronize();
    cu.cuEventElapsedTime(&milliseconds, start, stop);
    cu.cuEventDestroy_v2(start);
    cu.cuEventDestroy_v2(stop);
    *nanoseconds = (uint64_t)(milliseconds * 1e6);
    return cuda_succeeds(session, "the launch", result);
}

static void close_case(void) {
    if (module)
        cu.cuModuleUnload(module);
    module = NULL;
    function = NULL;
    addresses_free();
}

const Backend replay_cuda = {open_case, bind, copy, launch, close_case, finish};
