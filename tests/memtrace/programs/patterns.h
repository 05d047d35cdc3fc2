/* What each API does for patterns.c. */
#ifndef GPUVET_TESTS_MEMTRACE_PATTERNS_H
#define GPUVET_TESTS_MEMTRACE_PATTERNS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WORDS = 1 << 18 };

/* `out` starts as zeros. */
void device_open(const int *in);
/* A block of 0 leaves it to the driver. */
void device_run(const char *name, const size_t grid[3], const size_t block[3], int n);
void device_read(int *out);
void device_close(void);

#ifdef __cplusplus
}
#endif

#endif
