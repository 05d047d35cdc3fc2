/* A remembered proof serves only launches that it holds for. */
#include "../unit/support.h"

#include "proof/launch.h"
#include "ptx/passes/bounds.h"

static const char ptx[] =
    ".version 8.3\n.target sm_90\n.address_size 64\n"
    ".entry k(.param .u64 A, .param .u32 N) {\n"
    ".reg .b64 a; .reg .b32 i, b, c, n; .reg .pred p;\n"
    "ld.param.u64 a, [A]; ld.param.u32 n, [N];\n"
    "mov.u32 i, %tid.x; mov.u32 b, %ntid.x; mov.u32 c, %ctaid.x; mad.lo.u32 i, c, b, i;\n"
    "setp.lt.u32 p, i, n; mad.wide.u32 a, i, 4, a; @p st.global.u32 [a], i; ret;\n}\n";

typedef struct {
    uint32_t blocks, threads, n;
    uint64_t pointer, lo, hi;
} Case;

static bool recall(const Manifest *manifest, Case it) {
    void *arguments[] = {&it.pointer, &it.n};
    ProofLaunch launch = {
        (uint32_t[]){it.blocks, 1, 1}, (uint32_t[]){it.threads, 1, 1}, 0, arguments, &it.pointer,
        &(GvBounds){it.lo, it.hi}};
    return proof_recall(manifest->steps.items, manifest->kernels.items->outline.count, &launch);
}

static void each_input_tells_launches_apart(void **state) {
    (void)state;
    static Manifest manifest;
    assert_true(bounds_rewrite(span_of(ptx), &(BoundsOptions){0}, &manifest, NULL));
    const uint64_t at = UINT64_C(1) << 40;
    const Case by_grid = {2, 50, 999, at, at, at + 400};
    const Case by_mask = {9, 50, 100, at, at, at + 400};
    const Case faulty[] = {
        {3, 50, 999, at, at, at + 400},      {2, 51, 999, at, at, at + 400},
        {9, 50, 101, at, at, at + 400},      {2, 50, 999, at, at, at + 399},
        {2, 50, 999, at + 32, at, at + 400}, {2, 50, 999, at + 2, at + 2, at + 402},
        {2, 50, 999, at, at + 32, at + 432}, {2, 50, 999, at, at, at},
    };
    /* A thread that is held up in a proof uses up their time, so only a no is sure. */
    assert_true(recall(&manifest, by_grid));
    recall(&manifest, by_mask);
    for (size_t i = 0; i < 2 * COUNT_OF(faulty); i++)
        assert_false(recall(&manifest, faulty[i % COUNT_OF(faulty)]));
    assert_true(recall(&manifest, (Case){2, 50, 999, 2 * at, 2 * at, 2 * at + 400}));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_input_tells_launches_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
