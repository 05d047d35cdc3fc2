/* Runs the machines on the host, one after the other. */
#include "backend.h"
#include "run.h"

#include <stdlib.h>

static u8 *block;

static Device open_device(void) {
    return (Device){GPUVET_HOST, NULL, EVM_HOST_ROOM, 1};
}

static void allocate(size_t size) {
    if (!(block = malloc(size)))
        fail(EVM_STATUS_FAILED, "cannot allocate %zu bytes; lower --memory", size);
}

static void write_block(size_t offset, const void *from, size_t size) {
    memcpy(block + offset, from, size);
}

static void read_block(void *to, size_t offset, size_t size) {
    memcpy(to, block + offset, size);
}

static void run(const Job *job, void *channel) {
    for (u32 instance = 0; instance < job->count; instance++)
        evm_run(block, job, channel, instance);
}

static void close_device(void) {
    free(block);
}

const Backend cpu_backend = {"cpu",      open_device, allocate,    write_block,
                             read_block, run,         close_device};
