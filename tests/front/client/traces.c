/* Cases that launch a kernel often enough for a trace to take its shorter way. */
#include "client.h"

/* Each launch has its number as its grid and its count. The 95th is refused, and the last fails. */
CASE(numbered) {
    CUfunction function = load_function();
    CUstream streams[] = {NULL, new_stream()};
    CUdeviceptr packed[] = {allocate(BYTES), 0};
    size_t size = sizeof *packed + sizeof(int);
    void *list[] = {&packed[0], &packed[1]};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    for (unsigned n = 1; n <= 100; n++) {
        CUstream stream = streams[n / 3 % 2];
        CUlaunchConfig config = {n, 1, 1, n == 95 ? 0 : 32, 2, 1, 8 * n, stream, NULL, 0};
        packed[1] = n;
        function = n == 50 ? load_function() : function;
        if (n % 3 == 0)
            CU(cuLaunchCooperativeKernel, function, n, 1, 1, 32, 2, 1, 8 * n, stream, list);
        else if (n % 3 == 1)
            CU(cuLaunchKernel, function, n, 1, 1, 32, 2, 1, 8 * n, stream, NULL, extra);
        else
            REQUIRE(!TRY(cuLaunchKernelEx, &config, function, list, NULL) == (n != 95));
    }
    fail("cuCtxSynchronize", CUDA_ERROR_ILLEGAL_ADDRESS, 1);
    REQUIRE(EXACT(cuCtxSynchronize, (void))() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* Ten launches of `fill` and one that is only captured; then ten of `fall`, by the same handle. */
CASE(replaced) {
    CUmodule module = load_module("kernels.ptx");
    CUfunction first = function_of(module), second;
    CUstream stream = new_stream();
    CUgraph graph;
    for (int i = 0; i < 10; i++)
        REQUIRE(!try_launch(first, 0, stream));
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    REQUIRE(!try_launch(first, 0, stream));
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuModuleUnload, module);

    char *image = read_image("kernels.ptx");
    for (char *at = image; (at = strstr(at, "fill"));)
        at[1] = 'a';
    CU(cuModuleLoadData, &module, image);
    CU(cuModuleGetFunction, &second, module, "fall");
    REQUIRE(second == first);
    for (int i = 0; i < 10; i++)
        REQUIRE(!try_launch(second, 0, stream));
    free(image);
}

/* The kernels f000 to f299, launched in turn 12 times. */
CASE(crowded) {
    CUfunction functions[300];
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        char *image = read_image("kernels.ptx"), name[8];
        CUmodule module;
        snprintf(name, sizeof name, "f%03zu", i);
        for (char *at = image; (at = strstr(at, "fill"));)
            memcpy(at, name, strlen("fill"));
        CU(cuModuleLoadData, &module, image);
        CU(cuModuleGetFunction, &functions[i], module, name);
        free(image);
    }
    for (size_t i = 0; i < 12 * COUNT_OF(functions); i++)
        REQUIRE(!try_launch(functions[i % COUNT_OF(functions)], 0, NULL));
}
