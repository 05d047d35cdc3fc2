/* Fetches the sections of hot.h. */
#include "base/hot.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <time.h>

enum { LINE = 64, CLOCK_CODE = 4096, SPARSE = 8 * LINE };

#define BOUND(name) __asm__(name) __attribute__((visibility("hidden")))
extern const char code_start[] BOUND("__start_gpuvet_hot_code");
extern const char code_stop[] BOUND("__stop_gpuvet_hot_code");
extern const char data_start[] BOUND("__start_gpuvet_hot_data");
extern const char data_stop[] BOUND("__stop_gpuvet_hot_data");

_Thread_local int *hot_own_errno;
static HOT_DATA uintptr_t kernel_code;

__attribute__((constructor)) static void find_kernel_code(void) {
    kernel_code = getauxval(AT_SYSINFO_EHDR);
}

static inline void fetch(uintptr_t start, uintptr_t stop, size_t stride) {
    for (uintptr_t at = start; at < stop; at += stride)
        __builtin_prefetch((const void *)at, 0, 2);
}

HOT void hot_fetch(void) {
    fetch((uintptr_t)data_start, (uintptr_t)data_stop, LINE);
    fetch((uintptr_t)clock_gettime, (uintptr_t)clock_gettime + LINE, LINE);
    fetch((uintptr_t)code_start, (uintptr_t)code_stop, LINE);
    fetch(kernel_code, kernel_code + CLOCK_CODE, SPARSE);
}
