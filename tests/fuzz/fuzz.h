/* What the fuzzers share: libFuzzer's interface, a scratch folder, and a way to state what must
 * hold. */
#ifndef GPUVET_TESTS_FUZZ_H
#define GPUVET_TESTS_FUZZ_H

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
EXPORT size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* A number below `limit`, which is not 0. */
static inline size_t fuzz_below(unsigned *seed, size_t limit) {
    return (size_t)rand_r(seed) % limit;
}

/* Of this process alone, and removed at exit. Paths steer a run, so one that is to repeat names a
 * new folder in $GPUVET_FUZZ_FOLDER. */
const char *fuzz_folder(void);
/* A path in that. Valid until the next call. */
const char *fuzz_path(const char *name);
/* Writes a file there, and returns its path likewise. */
const char *fuzz_write(const char *name, Span bytes);
/* Copies the files of a folder there. */
void fuzz_copy_files(const char *folder);
/* Removes all files there. */
void fuzz_clear(void);

/* Puts `part` in place of some of the input, and returns the input's size. `part` may lie in it. */
size_t fuzz_replace(uint8_t *data, size_t size, size_t room, Span old, Span part);
/* A TraceWriter's `flush`. */
void fuzz_discard(void *data, Text *text);

#endif
