/* Says which launches the agent would prove.
 *
 * usage: ptx-prove FILE < LAUNCHES
 *
 * A launch is a line "KERNEL GX GY GZ BX BY BZ SHARED ARGUMENT...". An argument is one or more
 * 64-bit words, joined by commas; POINTER:START:END is a word with bounds. The answer is a line
 * with "proven", "doubted", or "none" for a kernel with one copy.
 */
#include "base/file.h"
#include "proof/launch.h"
#include "ptx/passes/bounds.h"

#include <stdio.h>

enum { MOST_ARGUMENTS = 64, MOST_WORDS = 16 };

typedef struct {
    uint64_t words[MOST_WORDS];
    GvBounds bounds[MOST_WORDS];
} Argument;

static Argument read_argument(char *text) {
    Argument argument = {0};
    for (size_t i = 0; text && i < MOST_WORDS; i++) {
        argument.words[i] = strtoull(text, &text, 0);
        if (*text == ':') {
            argument.bounds[i].lo = strtoull(text + 1, &text, 0);
            argument.bounds[i].hi = strtoull(text + 1, &text, 0);
        }
        text = *text == ',' ? text + 1 : NULL;
    }
    return argument;
}

static const char *answer(const Manifest *manifest, char *line) {
    const ManifestKernel *kernel = manifest_kernel(manifest, strsep(&line, " "));
    if (!kernel || !kernel->outline.count)
        return kernel ? "none" : "no such kernel";
    uint32_t sizes[7];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = (uint32_t)read_argument(strsep(&line, " ")).words[0];
    static Argument arguments[MOST_ARGUMENTS];
    void *list[MOST_ARGUMENTS];
    for (size_t i = 0; i < MOST_ARGUMENTS; i++) {
        arguments[i] = read_argument(strsep(&line, " "));
        list[i] = arguments[i].words;
    }
    uint64_t pointers[GV_MOST_SLOTS];
    GvBounds bounds[GV_MOST_SLOTS];
    for (size_t i = 0; i < kernel->slot_count; i++) {
        const ManifestSlot *slot = &kernel->slots[i];
        pointers[i] = arguments[slot->parameter].words[slot->offset / 8];
        bounds[i] = arguments[slot->parameter].bounds[slot->offset / 8];
    }
    ProofLaunch launch = {sizes, sizes + 3, sizes[6], list, pointers, bounds};
    return proof_for_launch(manifest->steps.items + kernel->outline.first, kernel->outline.count,
                            &launch)
               ? "proven"
               : "doubted";
}

int main(int argc, char **argv) {
    Text ptx = {0};
    Manifest manifest = {0};
    Error error = {"usage: ptx-prove FILE < LAUNCHES"};
    bool is_ready = argc == 2 && file_read(argv[1], &ptx, &error) &&
                    bounds_rewrite(text_span(&ptx), &(BoundsOptions){0}, &manifest, &error);
    if (!is_ready)
        fprintf(stderr, "%s\n", error.text);
    char *line = NULL;
    for (size_t size = 0; is_ready && getline(&line, &size, stdin) > 0; fflush(stdout))
        puts(answer(&manifest, line));
    free(line);
    manifest_free(&manifest);
    text_free(&ptx);
    return !is_ready;
}
