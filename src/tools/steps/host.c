/* Channels for machines that run on the host. */
#include "tools/steps/steps.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

void *steps_map(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void steps_unmap(void *memory, size_t size) {
    if (memory)
        munmap(memory, size);
}

/* A job may have much less than the machine. */
static bool measure(StepsMemory *memory, Error *error) {
    (void)error;
    memory->unused =
        MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), STEPS_HOST_MEMORY);
    return true;
}

static bool allocate(StepsMemory *memory, Error *error) {
    if (!(memory->port = steps_map(memory->port_size)) ||
        !(memory->channel = steps_map(memory->size)))
        return error_set(error, STEPS_NO_MEMORY, memory->size, strerror(errno));
    memory->head.port = (uintptr_t)memory->port;
    memcpy(memory->channel, &memory->head, sizeof memory->head);
    return true;
}

static void await(StepsMemory *memory) {
    (void)memory;
}

static void release(StepsMemory *memory) {
    steps_unmap(memory->port, memory->port_size);
    steps_unmap(memory->channel, memory->size);
}

const StepsDevice steps_host = {GPUVET_HOST, measure, allocate, await, release};
