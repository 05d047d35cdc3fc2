/* Where the machines run. Each back end has one block of memory, and ends the program if it fails.
 */
#ifndef EVM_BACKEND_H
#define EVM_BACKEND_H

#include "job.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    GpuvetApi api;
    void *queue;
    size_t room; /* the most that the block should take */
    u32 stride;
} Device;

typedef struct {
    const char *name;
    Device (*open)(void);
    void (*allocate)(size_t size);
    void (*write)(size_t offset, const void *from, size_t size);
    void (*read)(void *to, size_t offset, size_t size);
    /* Returns when the batch has ended. */
    void (*run)(const Job *job, void *channel);
    void (*close)(void);
} Backend;

extern const Backend cpu_backend, opencl_backend, cuda_backend;

enum { EVM_STATUS_FAILED = 2, EVM_STATUS_NO_DEVICE = 77, EVM_GROUP = 64 };
#define EVM_HOST_ROOM ((size_t)1 << 30)

__attribute__((noreturn, format(printf, 2, 3))) void fail(int status, const char *format, ...);

#ifdef __cplusplus
}
#endif

#endif
