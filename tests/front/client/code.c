/* Cases that load code and launch it. */
#include "client.h"

#include <dlfcn.h>
#include <errno.h>

CASE(ordinary) {
    static const char host[BYTES + 1];
    CUfunction function = load_function();
    CUdeviceptr out;
    CU(cuMemAllocAsync, &out, BYTES, NULL);
    REQUIRE(TRY(cuMemcpyHtoD, out, host, BYTES + bad) == (bad ? CUDA_ERROR_INVALID_VALUE : 0));
    int count = COUNT;
    void *arguments[] = {&out, &count, NULL};
    size_t size = sizeof out + sizeof count;
    CUdeviceptr packed[] = {out, COUNT};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {.gridDimX = 1, .blockDimX = 256};
    launch(function, out);
    CU(cuLaunchKernel, function, 1, 1, 1, 256, 1, 1, 0, NULL, NULL, extra);
    CU(cuLaunchCooperativeKernel, function, 1, 1, 1, 256, 1, 1, 0, NULL, arguments);
    CU(cuLaunchKernelEx, &config, function, arguments, NULL);
    CU(cuLaunchKernelEx, &config, function, NULL, extra);
    CU(cuMemFreeAsync, out, NULL);
}

/* Options that the driver only reads may be constant. */
static CUmodule load_with_options(const char *image) {
    static const CUjit_option options[] = {CU_JIT_MAX_REGISTERS};
    static void *const values[] = {(void *)64};
    CUmodule module;
    CU(cuModuleLoadDataEx, &module, image, 1, (CUjit_option *)options, (void **)values);
    return module;
}

CUfunction load_by(const char *way, const char *name) {
    char *image = read_image(name);
    CUmodule module = NULL;
    CUlibrary library = NULL;
    CUfunction function = NULL;
    if (starts_with(way, "library-file"))
        CU(cuLibraryLoadFromFile, &library, name, NULL, NULL, 0, NULL, NULL, 0);
    else if (starts_with(way, "library"))
        library = load_library(name);
    else if (starts_with(way, "file"))
        CU(cuModuleLoad, &module, name);
    else if (starts_with(way, "fat"))
        CU(cuModuleLoadFatBinary, &module, image);
    else
        module = starts_with(way, "options") ? load_with_options(image) : load_module(name);
    free(image);
    if (starts_with(way, "library-module"))
        CU(cuLibraryGetModule, &module, library);
    if (starts_with(way, "library-function"))
        CU(cuKernelGetFunction, &function, (CUkernel)kernel_of(library));
    return function ? function : module ? function_of(module) : kernel_of(library);
}

/* The variant is WAY:IMAGE. */
CASE(load) {
    use(load_by(variant, strchr(variant, ':') + 1));
}

CASE(load_refused) {
    fake->refuses_rewritten = true;
    case_load();
}

CASE(load_on_mixed_devices) {
    fake->mixed_devices = true;
    case_load();
}

CASE(log_of_refused_attempt) {
    char log[100] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUmodule module;
    char *image = read_image("kernels.ptx");
    fake->refuses_rewritten = true;
    CU(cuModuleLoadDataEx, &module, image, 2, options, values);
    free(image);
    REQUIRE(!log[0]);
}

CASE(parameters) {
    CUresult (*ask)(void *, size_t, size_t *, size_t *) =
        find_symbol(is("library") ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo");
    CUfunction function = load_by(variant, "kernels.ptx");
    size_t offset;
    size_t size;
    for (size_t i = 0; i < 5; i++)
        REQUIRE(ask(function, i, &offset, &size) == (i < 2 ? 0 : CUDA_ERROR_INVALID_VALUE));
    use(function);
}

CASE(handles_used_again) {
    for (int i = 0; i < 4; i++) {
        CUmodule module = load_module(i % 2 ? "kernels.cubin" : "kernels.fatbin");
        use(function_of(module));
        CU(cuModuleUnload, module);
    }
}

/* The variant is the image. */
CASE(library_comes_and_goes) {
    for (int i = 0; i < 2; i++) {
        CUlibrary library = load_library(variant);
        use(kernel_of(library));
        fail("cuLibraryUnload", CUDA_ERROR_INVALID_VALUE, 1);
        REQUIRE(TRY(cuLibraryUnload, library) == CUDA_ERROR_INVALID_VALUE);
        CU(cuLibraryUnload, library);
    }
}

CASE(unload_that_fails) {
    CUmodule module = load_module("kernels.fatbin");
    CUlibrary library = load_library("kernels.fatbin");
    fail("cuModuleUnload", CUDA_ERROR_INVALID_CONTEXT, 1);
    REQUIRE(TRY(cuModuleUnload, module) == CUDA_ERROR_INVALID_CONTEXT);
    fail("cuLibraryUnload", CUDA_ERROR_INVALID_VALUE, 1);
    REQUIRE(TRY(cuLibraryUnload, library) == CUDA_ERROR_INVALID_VALUE);
    use(function_of(module));
    use(kernel_of(library));
}

CASE(launch_that_fails) {
    CUfunction function = load_function();
    fail("cuLaunchKernel", CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 1);
    REQUIRE(try_launch(function, 0, NULL) == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    REQUIRE(TRY(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) ==
            CUDA_ERROR_INVALID_VALUE);
    use(function);
}

CASE(device_fault) {
    use(load_function());
    fail("cuCtxSynchronize", CUDA_ERROR_ILLEGAL_ADDRESS, 1);
    REQUIRE(EXACT(cuCtxSynchronize, (void))() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

CASE(calls_per_launch) {
    CUfunction function = load_function();
    CUdeviceptr out = allocate(BYTES);
    launch(function, out);
    unsigned long before = fake->calls;
    launch(function, out);
    printf("calls count=%lu\n", fake->calls - before);
    CU(cuMemFree, out);
}

CASE(errno_kept) {
    char *image = read_image("kernels.ptx");
    CUmodule module;
    errno = EDOM;
    CU(cuModuleLoadData, &module, image);
    use(function_of(module));
    REQUIRE(errno == EDOM);
    free(image);
}

static CUfunction shared_function;
static CUdeviceptr shared_buffer;

static void launch_shared(void) {
    use_device(0);
    launch(shared_function, shared_buffer);
}

CASE(first_launches_together) {
    shared_function = load_function();
    shared_buffer = allocate(BYTES);
    race("cuModuleGetGlobal_v2", true, launch_shared);
    launch_shared();
    finish_race();
    CU(cuMemFree, shared_buffer);
}

CASE(first_recursive_launches_together) {
    shared_function = function_of(load_module("recursive.ptx"));
    shared_buffer = allocate(BYTES);
    race("cuCtxSetLimit", true, launch_shared);
    launch_shared();
    finish_race();
    size_t limit;
    CU(cuCtxGetLimit, &limit, CU_LIMIT_STACK_SIZE);
    REQUIRE(limit == 1024);
    CU(cuMemFree, shared_buffer);
}

CASE(launch_by_future_version) {
    CUresult (*future)(CUfunction, void **) = NULL;
    EXACT(cuGetProcAddress_v2, (const char *, void *, int, cuuint64_t, void *))
    ("cuLaunchKernel", (void *)&future, FAKE_FUTURE_VERSION, 0, NULL);
    CUdeviceptr out = allocate(BYTES);
    int count = COUNT;
    REQUIRE(future && !future(load_function(), (void *[]){&out, &count, NULL}));
    CU(cuMemFree, out);
}

/* The shim has the driver's names, and looks each up in the driver when it is called. */
CASE(unopened_behind_shim) {
    void *shim = dlopen("./libshim.so", RTLD_NOW | RTLD_LOCAL);
    CUresult (*shim_alloc)(CUdeviceptr *, size_t) = dlsym(shim, "cuMemAlloc_v2");
    CU(cuInit, 0);
    use_device(0);
    CUdeviceptr out;
    REQUIRE(!shim_alloc(&out, BYTES));
    launch(load_function(), out);
    CU(cuMemFree, out);
}

CASE(repeated) {
    CUfunction function = load_function();
    CUdeviceptr out = allocate(BYTES);
    for (long left = strtol(variant, NULL, 10); left > 0; left--)
        launch(function, out);
    CU(cuMemFree, out);
}
