/* The verbs of gpuvet-spir. Each reads a row of parts from its standard input.
 *
 *   compile               clang's options (a row), a prelude, and then pairs of a name and a text:
 *                         the source, and its headers. Writes bitcode.
 *   instrument TARGET     the bitcode of each source. Writes a manifest.
 *
 * TARGET is "POCL,WIDTH,CODE": PoCL's major version or 0, the bytes in a vector register, and
 * "spir" or a version of SPIR-V. For a memory trace ",SPACES,FIRST,LAST" follows, as in Probing. */
#include "base/file.h"
#include "base/parts.h"
#include "spir/spir.h"

#include <ctype.h>
#include <llvm-c/BitWriter.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_SECONDS = 300 };

static const unsigned char runtime[] = {
#include "runtime.inc"
};

static const unsigned char probe_runtime[] = {
#include "probe_runtime.inc"
};

void fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    _exit(1);
}

static void diagnose(LLVMDiagnosticInfoRef info, void *unused) {
    (void)unused;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError)
        fail("%s", LLVMGetDiagInfoDescription(info));
}

static uint32_t next_number(char **words) {
    return *words ? (uint32_t)strtoul(strsep(words, ","), NULL, 10) : 0;
}

static void instrument(Span request, char *words, Text *out) {
    Unit unit = {.context = LLVMContextCreate(), .pocl = next_number(&words)};
    unit.widest = next_number(&words);
    const char *target = strsep(&words, ",");
    Probing probing = {.spaces = next_number(&words)};
    unit.probing = words ? &probing : NULL;
    probing.first_instruction = next_number(&words);
    probing.last_instruction = next_number(&words);
    LLVMContextSetOpaquePointers(unit.context, false);
    LLVMContextSetDiagnosticHandler(unit.context, diagnose, NULL);
    unit.builder = LLVMCreateBuilderInContext(unit.context);
    unit.i32 = LLVMInt32TypeInContext(unit.context);
    unit.i64 = LLVMInt64TypeInContext(unit.context);
    unit.manifest.facts.tag =
        (uint32_t)(hash_bytes(request.data, request.size, 0) % GV_SITE_MODULE_MASK) + 1;
    manifest_add_string(&unit.manifest, span_of(""));
    for (Span bitcode; parts_next(&request, &bitcode);)
        module_link(&unit, bitcode);
    if (!unit.module || !target)
        fail("the request is damaged");
    Values kernels = {0};
    module_flatten(&unit, &kernels);
    for (size_t i = 0; unit.pocl && i < kernels.count; i++)
        pocl_review(&unit, kernels.items[i], &unit.manifest.kernels.items[i]);
    module_link(&unit, unit.probing ? (Span){(const char *)probe_runtime, sizeof probe_runtime}
                                    : (Span){(const char *)runtime, sizeof runtime});
    for (size_t i = 0; i < kernels.count; i++)
        (unit.probing ? probes_add : checks_add)(&unit, kernels.items[i],
                                                 &unit.manifest.kernels.items[i]);
    module_finish(&unit);
    if (unit.pocl)
        pocl_mend(&unit);
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(unit.module);
    text_append(&unit.manifest.code, LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode));
    if (isdigit((unsigned char)*target))
        compile_to_spirv(target, &unit.manifest.code);
    manifest_save(&unit.manifest, out);
    out->failed |= unit.manifest.code.failed || unit.manifest.strings.failed;
}

int main(int count, char **words) {
    Text request = {0}, answer = {0};
    const char *verb = count > 1 ? words[1] : "";
    bool compiles = strcmp(verb, "compile") == 0;
    if (!compiles && (count != 3 || strcmp(verb, "instrument") != 0))
        fail("gpuvet-spir is for gpuvet's own use\n");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_SECONDS, MOST_SECONDS + 1});
    char piece[1 << 16];
    for (size_t got; (got = fread(piece, 1, sizeof piece, stdin));)
        text_append(&request, piece, got);
    if (compiles)
        compile_source(text_span(&request), &answer);
    else
        instrument(text_span(&request), words[2], &answer);
    if (request.failed || answer.failed || !file_write_all(STDOUT_FILENO, answer.data, answer.size))
        fail("out of memory");
    _exit(0);
}
