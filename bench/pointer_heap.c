/* Fills a heap with pointers to random places in it, prints a target, and waits for its input to
 * end.
 *
 * usage: pointer-heap MEGABYTES POINTERS */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { ROOTS = 1000 };

uint64_t *volatile roots[ROOTS];

static uint64_t below(uint64_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint64_t)((unsigned __int128)(state ^ state >> 29) * limit >> 64);
}

int main(int argc, char **argv) {
    size_t count = argc == 3 ? strtoull(argv[1], NULL, 10) * 1000000 / sizeof(uint64_t) : 0;
    uint64_t *words = count ? malloc(count * sizeof *words) : NULL;
    if (!words)
        return 2;
    uint64_t left = strtoull(argv[2], NULL, 10);
    for (size_t i = 0; i < count; i++) {
        int is_pointer = below(count - i) < left;
        left -= (uint64_t)is_pointer;
        words[i] = is_pointer ? (uintptr_t)&words[below(count)] : below(i % 2 ? 1000 : UINT64_MAX);
    }
    for (size_t i = 0; i < ROOTS; i++)
        roots[i] = &words[below(count)];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("0x%" PRIxPTR "\n", (uintptr_t)&words[count / 2]);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    free(words);
    return 0;
}
