/* Cases for the guard, whose kernel has no PTX and really stores. */
#include "client.h"

#include <poll.h>
#include <unistd.h>

static CUfunction load_machine_code(void) {
    fake->stores = true;
    return function_of(load_module("kernels.cubin"));
}

static void store(CUfunction fill, CUdeviceptr out, int count, CUstream stream) {
    CU(cuLaunchKernel, fill, 1, 1, 1, 256, 1, 1, 0, stream, (void *[]){&out, &count, NULL}, NULL);
}

static void let_go(void) {
    fake->held = NULL;
    CU(cuCtxSynchronize);
}

CASE(guarded_overrun) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(BYTES);
    store(fill, out, COUNT, NULL);
    store(fill, out, COUNT + bad, NULL);
    store(fill, out, COUNT, NULL);
    CU(cuMemFree, out);
}

CASE(long_overrun) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(BYTES);
    store(fill, out, COUNT + 20000 * bad, NULL);
    CU(cuMemFree, out);
}

CASE(guarded_use_after_free) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(BYTES);
    store(fill, out, COUNT, NULL);
    CU(cuMemFree, out);
    if (bad)
        store(fill, out + 8, 1, NULL);
}

CASE(guarded_graph) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(BYTES);
    CUdeviceptr other = allocate(BYTES);
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec exec;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    store(fill, other, COUNT, stream);
    store(fill, out, COUNT + bad, stream);
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &exec, graph, 0);
    CU(cuGraphLaunch, exec, stream);
    CU(cuMemFree, out);
    CU(cuMemFree, other);
}

/* The launch is given one buffer, and the damage is next to another. */
CASE(damage_elsewhere) {
    CUfunction fill = load_machine_code();
    CUdeviceptr all[100];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = allocate(BYTES);
    store(fill, all[0], COUNT, NULL);
    ((float *)all[50])[COUNT - 1 + bad] = 1;
    if (is("bad"))
        exit(0);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        CU(cuMemFree, all[i]);
}

/* The same, in a program that goes on launching until its input ends. */
CASE(damage_elsewhere_while_busy) {
    CUfunction fill = load_machine_code();
    CUdeviceptr all[100];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = allocate(BYTES);
    fake->quiet = true;
    store(fill, all[0], COUNT, NULL);
    ((float *)all[50])[COUNT - 1 + bad] = 1;
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        store(fill, all[0], COUNT, NULL);
}

/* The kernel has done its damage and never ends. */
CASE(damage_while_running) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(BYTES);
    CUstream stream = new_stream();
    store(fill, out, COUNT, stream);
    fake->held = stream;
    store(fill, out, COUNT, stream);
    ((float *)out)[COUNT - 1 + bad] = 1;
    for (char byte; read(0, &byte, 1) > 0;)
        continue;
    let_go();
    CU(cuMemFree, out);
}

/* A sweep that was begun after the first launch gets its turn only once the second has run. */
CASE(sweep_is_overtaken) {
    CUfunction fill = load_machine_code();
    CUdeviceptr first = allocate(BYTES), out = allocate(BYTES);
    CUstream stream = new_stream();
    store(fill, first, COUNT, stream);
    fake->holds_all = true;
    fake->held = stream;
    for (int i = 0; i < 100 && !fake->held_back; i++)
        poll(NULL, 0, 10);
    store(fill, out, COUNT, stream);
    ((float *)out)[COUNT - 1 + bad] = 1;
    let_go();
    CU(cuMemFree, first);
    CU(cuMemFree, out);
}

/* A launch that merely holds a pointer still has its check waiting when the block is freed. */
CASE(check_outlasts_its_block) {
    CUfunction fill = load_machine_code();
    CUstream owner = new_stream();
    CUstream other = new_stream();
    CUdeviceptr out;
    CU(cuMemAllocAsync, &out, BYTES, owner);
    size_t used = fake->used[0];
    fake->held = other;
    store(fill, out, bad, other);
    CU(cuMemFreeAsync, out, owner);
    REQUIRE(fake->used[0] == used);
    let_go();
    CU(cuMemAllocAsync, &out, BYTES, owner);
    REQUIRE(!is("unquarantined") || fake->used[0] == used);
    CU(cuMemFreeAsync, out, owner);
}

/* The driver's memory stops growing once blocks are used again. The last round overruns. */
CASE(blocks_used_again) {
    enum { ROUNDS = 3000, SIZES = 7 };
    CUfunction fill = load_machine_code();
    CUstream streams[] = {new_stream(), new_stream()};
    fake->quiet = true;
    size_t before = fake->used[0];
    for (int round = 1; round <= ROUNDS; round++) {
        CUstream stream = streams[round % 2];
        int count = COUNT + round % SIZES * 3000;
        CUdeviceptr out;
        CU(cuMemAllocAsync, &out, (size_t)count * sizeof(float), stream);
        store(fill, out, count + (bad && round == ROUNDS), stream);
        CU(cuMemFreeAsync, out, stream);
    }
    REQUIRE(fake->used[0] - before <= 5 * (size_t)MEBIBYTE);
    fake->capacity = fake->used[0];
    CU(cuMemFree, allocate(MEBIBYTE));
}

CASE(tasks_per_launch) {
    CUfunction fill = load_machine_code();
    CUstream stream = new_stream();
    CUdeviceptr out = allocate(BYTES);
    fake->counted = stream;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 20 + 2000 * round; i++)
            allocate(BYTES);
        store(fill, out, COUNT, stream);
        fake->tasks = 0;
        store(fill, out, COUNT, stream);
        printf("tasks count=%lu\n", fake->tasks);
    }
}

/* The first launch has forty buffers to arm. The last is given one that has its poison already. */
CASE(jobs_per_launch) {
    CUfunction fill = load_machine_code();
    CUstream stream = new_stream();
    CUdeviceptr out, freed;
    for (int i = 0; i < 40; i++)
        out = allocate(BYTES);
    CU(cuMemAllocAsync, &freed, BYTES, stream);
    CU(cuMemFreeAsync, freed, stream);
    fake->counted = stream;
    store(fill, out, COUNT, stream);
    printf("jobs count=%lu\n", fake->jobs);
    fake->jobs = 0;
    store(fill, freed + 8, bad, stream);
    printf("jobs count=%lu\n", fake->jobs);
}

CASE(zones_of_many_buffers) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(1);
    size_t before = fake->used[0];
    for (int i = 0; i < 100; i++)
        out = allocate(4 * (size_t)MEBIBYTE);
    printf("zones bytes=%zu\n", fake->used[0] - before - 400 * (size_t)MEBIBYTE);
    store(fill, out, COUNT, NULL);
}

CASE(many_guarded_launches) {
    CUfunction fill = load_machine_code();
    CUdeviceptr out = allocate(BYTES);
    fake->quiet = true;
    for (int i = 0; i < 10000; i++)
        store(fill, out, COUNT + bad, NULL);
    CU(cuMemFree, out);
}
