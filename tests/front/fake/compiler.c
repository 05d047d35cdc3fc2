/* The fake driver's compiler. Its machine code is the PTX behind a first line that says so. With
 * FAKE_COMPILER=fails it makes none, and with =errs some that the driver refuses. */
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_told(const char *word) {
    const char *told = getenv("FAKE_COMPILER");
    return told && strcmp(told, word) == 0;
}

EXPORT int nvPTXCompilerCreate(Text **job, size_t size, const char *ptx) {
    *job = calloc(1, sizeof **job);
    if (!*job)
        return 1;
    text_printf(*job, "//%s\n%.*s", is_told("errs") ? "garbage" : "compiled", (int)size, ptx);
    return 0;
}

EXPORT int nvPTXCompilerCompile(const Text *job, int count, const char *const *options) {
    printf("compile for=%s\n", count ? strchr(options[0], '=') + 1 : "");
    return job->failed || is_told("fails");
}

EXPORT int nvPTXCompilerGetCompiledProgramSize(const Text *job, size_t *size) {
    *size = job->size + 1;
    return 0;
}

EXPORT int nvPTXCompilerGetCompiledProgram(const Text *job, void *code) {
    memcpy(code, job->data, job->size + 1);
    return 0;
}

EXPORT int nvPTXCompilerDestroy(Text **job) {
    text_free(*job);
    free(*job);
    return 0;
}
