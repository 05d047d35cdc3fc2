/* Writes the file of steps. */
#include "record/steps.h"

#include "record/side.h"

const SideKind side_steps = {STEPS_MAGIC, STEPS_SUFFIX, "a file of steps"};
static SideFile file = {.kind = &side_steps};

uint64_t steps_append(const StepsEntry *entries, size_t count, const Span words[2]) {
    StepsBlock block = {(uint32_t)count,
                        (uint32_t)((words[0].size + words[1].size) / sizeof(uint64_t))};
    struct iovec parts[] = {{0},
                            {&block, sizeof block},
                            {(void *)entries, count * sizeof *entries},
                            {(void *)words[0].data, words[0].size},
                            {(void *)words[1].data, words[1].size}};
    return side_append(&file, parts, COUNT_OF(parts)) ? file.end : 0;
}

void steps_file_forked(void) {
    file = (SideFile){.kind = &side_steps};
}
