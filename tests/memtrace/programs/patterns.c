/* Runs kernels of patterns.cl on two buffers. It prints their addresses, which its first launch
 * finds out, and at the end a checksum. The step "die" kills it.
 *
 * usage: patterns KERNEL:X,Y,Z:X,Y,Z:N...     (the grid, the block, and the kernel's `n`) */
#include "patterns.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int words[WORDS];

static void take_step(char *step) {
    size_t sizes[6];
    if (strcmp(step, "die") == 0) {
        device_read(words);
        raise(SIGKILL);
    }
    const char *name = strsep(&step, ":");
    for (int i = 0; i < 6; i++)
        sizes[i] = strtoul(strsep(&step, ":,"), NULL, 10);
    device_run(name, sizes, sizes + 3, (int)strtol(step, NULL, 10));
}

int main(int count, char **steps) {
    const size_t one[] = {1, 1, 1};
    uint64_t addresses[2], sum = 0;
    for (uint64_t i = 0; i < WORDS; i++)
        words[i] = (int)((i * i * 14 + i * 4099 + 5) % WORDS);
    device_open(words);
    device_run("where", one, one, 0);
    device_read(words);
    memcpy(addresses, words, sizeof addresses);
    printf("out %" PRIu64 "\nin %" PRIu64 "\n", addresses[0], addresses[1]);
    fflush(stdout);
    for (int i = 1; i < count; i++)
        take_step(steps[i]);
    device_read(words);
    for (size_t i = 4; i < WORDS; i++)
        sum = sum * 31 + (unsigned)words[i];
    printf("sum %" PRIu64 "\n", sum);
    device_close();
    return 0;
}
