/* A machine on the host whose state is small, and whose steps have records of any length.
 *
 * usage: uneven host STEPS LONGEST [stray]
 */
#include "gpuvet/steps.h"

#include <stdio.h>
#include <stdlib.h>

enum { INSTANCES = 24, HEIGHT = 20, MEMORY = 512, STRAY_EVERY = 50, STRAY_REACH = 100 };

static unsigned long steps, longest;
static int strays;

static unsigned below(unsigned *seed, unsigned long limit) {
    return (unsigned)((unsigned long)rand_r(seed) % limit);
}

/* Its place fixes a word, and how many limbs that has. */
static void push_up_to(GpuvetRecorder *r, unsigned height, unsigned wanted) {
    for (; height < wanted; height++) {
        GpuvetWord word = gpuvet_word(height);
        word.limbs[height % 4] |= height % 5 ? ~0ULL << height : 0;
        gpuvet_push(r, word);
    }
}

static void run(GpuvetChannel *channel, unsigned instance) {
    static const unsigned char zeros[MEMORY];
    GpuvetRecorder r = gpuvet_begin(channel, instance);
    unsigned seed = instance, height = 0;
    for (unsigned long step = 0; step < steps + instance; step++) {
        if (gpuvet_wants_state(&r)) {
            gpuvet_gas(&r, step, steps + INSTANCES, 0);
            gpuvet_memory_size(&r, MEMORY, MEMORY, 0);
            push_up_to(&r, 0, height);
        }
        unsigned pops = below(&seed, 8) ? 0 : below(&seed, height + 1);
        unsigned left = height - pops;
        gpuvet_step(&r, step, pops, pops, 1);
        height = left + below(&seed, left + 2 < HEIGHT ? 3 : 1);
        push_up_to(&r, left, height);
        if (below(&seed, 2))
            gpuvet_memory_write(&r, 0, zeros, below(&seed, longest + 1));
        if (strays && r.used > STRAY_REACH && step % STRAY_EVERY == 0)
            for (unsigned word = r.used - STRAY_REACH + GPUVET__COLD; word < r.used; word++)
                r.own[word] = instance % 2 ? ~0ULL : (gpuvet_u64)below(&seed, 1000);
    }
    gpuvet_end(&r, GPUVET_RETURNED, steps + instance, zeros, 0);
}

int main(int argc, char **argv) {
    if (argc < 4)
        return 2;
    steps = strtoul(argv[2], NULL, 10);
    longest = strtoul(argv[3], NULL, 10);
    strays = argc > 4;
    GpuvetChannel *channel = gpuvet_open(GPUVET_HOST, NULL, NULL, INSTANCES);
    for (unsigned instance = 0; instance < INSTANCES; instance++)
        run(channel, instance);
    gpuvet_close(channel);
    puts("done");
    return 0;
}
