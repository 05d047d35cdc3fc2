/* Fuzzes the PTX parser, and each pass behind it. The input is PTX as it is. */
#include "fuzz.h"

#include "proof/launch.h"
#include "ptx/module.h"
#include "ptx/passes/bounds.h"

#include <ctype.h>

static unsigned some_registers(void *data, const char *kernel) {
    (void)data;
    return (unsigned)strlen(kernel) * 7;
}

static bool parses(Span ptx) {
    PtxModule module = {0};
    Text printed = {0};
    Error error = {0};
    bool parsed = ptx_parse(&module, ptx, &error);
    if (parsed)
        ptx_print(&module, &printed);
    REQUIRE(parsed ? span_equal(text_span(&printed), ptx) : error.text[0]);
    text_free(&printed);
    ptx_free(&module);
    return parsed;
}

/* Every parameter has the same bytes, and so every pointer the same buffer. */
static void prove(const Manifest *manifest, const ManifestKernel *kernel, uint64_t seed) {
    enum { MOST_BYTES = 32768 };
    static uint32_t words[MOST_BYTES / 4];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uint32_t)(seed % 3 ? seed % 97 : seed * i);
    void **arguments = (void **)calloc(kernel->parameter_count + 1, sizeof *arguments);
    REQUIRE(arguments);
    for (size_t i = 0; i < kernel->parameter_count; i++)
        arguments[i] = words;
    uint64_t pointers[GV_MOST_SLOTS];
    GvBounds bounds[GV_MOST_SLOTS];
    for (size_t i = 0; i < GV_MOST_SLOTS; i++) {
        pointers[i] = UINT64_C(1) << 40;
        bounds[i] = (GvBounds){pointers[i], pointers[i] + (UINT64_C(1) << seed % 40)};
    }
    uint32_t sizes[3] = {1U << seed % 11, 1 + seed % 3, 1};
    proof_for_launch(manifest->steps.items + kernel->outline.first, kernel->outline.count,
                     &(ProofLaunch){sizes, sizes, (uint32_t)seed, arguments, pointers, bounds});
    free((void *)arguments);
}

static void rewrite(Span ptx, bool is_opencl, const Probing *probing) {
    Manifest manifest = {0};
    Error error = {0};
    BoundsOptions options = {some_registers, NULL, is_opencl, .probing = probing};
    bool is_rewritten = bounds_rewrite(ptx, &options, &manifest, &error);
    REQUIRE(is_rewritten ? manifest.code.size : error.text[0]);
    VEC_EACH (kernel, &manifest.kernels) {
        if (is_rewritten && kernel->outline.count)
            prove(&manifest, kernel, ptx.size);
    }
    manifest_free(&manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Span ptx = {(const char *)data, size};
    if (!size || !parses(ptx))
        return 0;
    bool is_opencl = memmem(data, size, "texmode_independent", strlen("texmode_independent"));
    rewrite(ptx, is_opencl, NULL);
    rewrite(ptx, is_opencl, &(Probing){size & 1, ~0U, 0, UINT32_MAX});
    return 0;
}

static bool in_statement(uint8_t c) {
    return c != ';' && c != '\n' && c != ':';
}

static bool in_operand(uint8_t c) {
    return c != ',' && in_statement(c) && !isspace(c);
}

static bool in_word(uint8_t c) {
    return isalnum(c) || c == '_' || c == '$' || c == '%';
}

typedef bool (*Within)(uint8_t);

static Span pick(const uint8_t *data, size_t size, Within within, unsigned *seed) {
    size_t first = fuzz_below(seed, size), end = first;
    while (first && within(data[first - 1]))
        first--;
    while (end < size && within(data[end]))
        end++;
    end += within == in_statement && end < size;
    return (Span){(const char *)data + first, end - first};
}

/* Few changes of bytes get past the parser, so most changes put a word, an operand or a statement
 * in place of another, or before it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    static const Within units[] = {in_statement, in_operand, in_word};
    if (!size || !fuzz_below(&seed, 4))
        return LLVMFuzzerMutate(data, size, room);
    Within within = units[fuzz_below(&seed, COUNT_OF(units))];
    Span old = pick(data, size, within, &seed), new = pick(data, size, within, &seed);
    if (within == in_statement && fuzz_below(&seed, 3))
        (fuzz_below(&seed, 2) ? &old : &new)->size = 0;
    return fuzz_replace(data, size, room, old, new);
}
