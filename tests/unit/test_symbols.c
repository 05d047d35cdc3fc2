/* Demangling, and the names of kernels' parameters from their source. */
#include "support.h"

#include "base/file.h"
#include "symbols/source.h"
#include "types/demangle.h"

static void expect_and_free(char *actual, const char *expected) {
    assert_string_equal(actual ? actual : "(none)", expected ? expected : "(none)");
    free(actual);
}

TEST(names_come_in_three_lengths_and_damaged_ones_are_kept) {
    const char *symbol = "_ZN2ns5scaleIfEEvPT_i";
    expect_and_free(demangle(symbol, DEMANGLE_FULL), "void ns::scale<float>(float*, int)");
    expect_and_free(demangle(symbol, DEMANGLE_NAME), "ns::scale<float>");
    expect_and_free(demangle(symbol, DEMANGLE_BARE), "scale");
    expect_and_free(demangle("_Z99short", DEMANGLE_FULL), "_Z99short");
}

static const char *source_file(const char *text) {
    assert_true(file_write(scratch_path("k.cu"), text, strlen(text), NULL));
    return scratch_path("k.cu");
}

TEST(a_parameter_is_named_rightly_or_not_at_all) {
    static const char overloads[] = "__global__ void k(int a, int *b) {}\n"
                                    "__global__ void k(int a, float *c) {}\n";
    static const struct {
        const char *source;
        uint32_t line;
        const char *second;
    } cases[] = {
        {"__global__ void k(int a, const float *__restrict__ b)", 0, "b"},
        {"__global__ void k(Pair<int, int> a, ns::Type b = {1, 2})", 0, "b"},
        {"__global__ void k(int a /* , int x */, // int y,\n float b[][4])", 0, "b"},
        {"void k(int x, int y); __global__ void k(int a, int *b)", 0, "b"},
        {"__global__ void k(int a, float *)", 0, NULL},
        {"__global__ void k(int a, unsigned int)", 0, NULL},
        {"__global__ void k(int a, float (*b)[4])", 0, NULL},
        {"__global__ void k(int a)", 0, NULL},
        {"__global__ void k(COMMON, int *b)", 0, NULL},
        {"__global__ void k(int a,\n#ifdef X\nint *x,\n#endif\nint *b)", 0, NULL},
        {"__global__ void k(int a, int *b", 0, NULL},
        {overloads, 0, NULL},
        {overloads, 1, "b"},
        {overloads, 2, "c"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_and_free(
            source_kernel_parameter(source_file(cases[i].source), "k", 1, cases[i].line),
            cases[i].second);
}

TEST(a_line_comes_without_its_end) {
    const char *path = source_file("one\r\ntwo");
    expect_and_free(source_line(path, 1), "one");
    expect_and_free(source_line(path, 2), "two");
    expect_and_free(source_line(path, 3), NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_come_in_three_lengths_and_damaged_ones_are_kept),
        cmocka_unit_test(a_parameter_is_named_rightly_or_not_at_all),
        cmocka_unit_test(a_line_comes_without_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
