/* What each API does for the steps of work.c. */
#ifndef GPUVET_TESTS_TRACE_WORK_H
#define GPUVET_TESTS_TRACE_WORK_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_ARGUMENTS = 8 };

typedef struct {
    void *handle;  /* OpenCL's, or NULL */
    char *address; /* or NULL */
    size_t size;
} Memory;

typedef struct {
    const Memory *memory; /* or else: */
    size_t local;         /* or else: */
    size_t size;
    char bytes[16];
} Argument;

typedef struct {
    const char *kernel;
    int stream;
    size_t groups, group; /* the driver picks a group of 0 */
    int count;
    Argument arguments[MOST_ARGUMENTS];
} Run;

void device_open(void);
void device_close(void);
Memory device_new(size_t size, const char *kind);
Memory device_part(const Memory *whole, size_t offset, size_t size);
void device_free(const Memory *memory);
void device_write(const Memory *memory, size_t offset, const void *bytes, size_t size);
void device_read(const Memory *memory, void *bytes);
void device_copy(const Memory *to, const Memory *from);
void device_clear(const Memory *memory);
void device_run(const Run *run);
void device_finish(void);
/* Holds back later work of stream 0, or lets it go. */
void device_gate(bool is_shut);
/* False if it has no such step of its own. */
bool device_step(const char *name);

#ifdef __cplusplus
}
#endif

#endif
