/* The parser on good and bad text, and the pass on all that the parser lets through. */
#include "../unit/support.h"
#include "sample.h"

#include "ptx/module.h"
#include "ptx/passes/bounds.h"

/* On the heap and with no NUL after it, so that a sanitizer sees a read past its end. */
static Span exact_copy(Span text) {
    char *copy = malloc(MAX(text.size, 1));
    assert_non_null(copy);
    return (Span){memcpy(copy, text.data, text.size), text.size};
}

static void assert_reprints(Span text) {
    PtxModule module = {0};
    Error error;
    Text printed = {0};
    if (!ptx_parse(&module, text, &error))
        fail_msg("%s", error.text);
    ptx_print(&module, &printed);
    assert_int_equal(printed.size, text.size);
    assert_memory_equal(printed.data, text.data, text.size);
    text_free(&printed);
    ptx_free(&module);
}

static bool rewrites(Span text, Error *error) {
    Span copy = exact_copy(text);
    Manifest manifest = {0};
    bool done = bounds_rewrite(copy, &(BoundsOptions){0}, &manifest, error);
    manifest_free(&manifest);
    free((void *)copy.data);
    return done;
}

TEST(printing_gives_the_source_back) {
    assert_reprints(span_of(sample));
    assert_reprints(span_of(HEAD));
    assert_reprints(span_of(HEAD ".global .u32 %counter<4>;"));
    assert_reprints(span_of(HEAD ".section .debug_str {\n.b8 123 // {lambda()#1}\n}"));
    assert_reprints(span_of(".version 8.3\r\n.target sm_90\r\n.entry k {\r\n\tret;\r\n} // end"));
}

TEST(a_mistake_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {"", "line 1 of the PTX: expected `.version`, found the end"},
        {"\xef\xbb\xbf" HEAD, "line 1 of the PTX: a character that PTX does not have"},
        {".version 8.3\n", "line 2 of the PTX: expected `.target`"},
        {HEAD "/* open\n\n", "line 4 of the PTX: a comment is not closed"},
        {HEAD ".file 1 \"open\n", "line 4 of the PTX: a string is not closed"},
        {HEAD ".section .debug_str {\n", "line 4 of the PTX: a section is not closed"},
        {HEAD ".entry k() {\n{ ret; }\n", "line 6 of the PTX: expected an instruction"},
        {HEAD ".entry k() { ret; }\n}", "line 5 of the PTX: expected a declaration"},
        {HEAD ".entry k() {\nst.u32 [8, 1; }", "line 5 of the PTX: expected a closing bracket"},
        {HEAD ".entry k() {\nst.u32 [8]; }", "line 5 of the PTX: an operand is missing"},
        {HEAD ".entry k() {\n@p ret; }", "line 5 of the PTX: expected a declared predicate"},
        {HEAD ".entry k() {\nbra away; }", "line 5 of the PTX: a branch to a label that does not"},
        {HEAD ".func f() {}\n.func f() {}", "line 5 of the PTX: a function is defined twice"},
        {HEAD ".global .b8 x[18446744073709551616];", "line 4 of the PTX: expected an integer"},
        {HEAD ".global .u64 x[4294967296][4294967296];",
         "line 4 of the PTX: an array is too large"},
        {HEAD ".entry k() {\nst.u32 [0x10000000000000000], 1; }", "line 5 of the PTX: a number is"},
        {HEAD ".reg .b32 %r<4>;", "line 4 of the PTX: a register outside any function"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_false(rewrites(span_of(cases[i][0]), &error));
        assert_contains(error.text, cases[i][1]);
    }
}

TEST(too_much_text_is_refused_unread) {
    PtxModule module = {0};
    Error error;
    assert_false(ptx_parse(&module, (Span){HEAD, (1 << 30) + 1}, &error));
    assert_string_equal(error.text, "the PTX is larger than 1 GiB");
    ptx_free(&module);
}

TEST(a_nul_is_no_end_of_text) {
    static const char text[] = HEAD "\0.entry k() { ret; }";
    Error error;
    assert_false(rewrites((Span){text, sizeof text - 1}, &error));
    assert_contains(error.text, "line 4 of the PTX: a character");
}

TEST(text_cut_inside_a_function_is_refused) {
    const char *start = strstr(sample, ".visible") + 1;
    const char *end = strstr(sample, "}\n.section");
    for (const char *cut = start; cut <= end; cut++) {
        Error error;
        assert_false(rewrites((Span){sample, (size_t)(cut - sample)}, &error));
        assert_contains(error.text, " of the PTX: ");
    }
}

TEST(any_changed_byte_gives_a_rewrite_or_a_reason) {
    static const char bytes[] = " ,;{}[(%0a";
    char changed[sizeof sample];
    size_t refused = 0;
    for (size_t at = 0; at < sizeof sample - 1; at++) {
        for (size_t i = at % 2; i < sizeof bytes - 1; i += 2) {
            memcpy(changed, sample, sizeof sample);
            changed[at] = bytes[i];
            Error error = {""};
            bool done = rewrites(span_of(changed), &error);
            assert_true(done || *error.text);
            refused += !done;
        }
    }
    assert_in_range(refused, sizeof sample, sizeof sample * 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printing_gives_the_source_back),
        cmocka_unit_test(a_mistake_is_named_with_its_line),
        cmocka_unit_test(too_much_text_is_refused_unread),
        cmocka_unit_test(a_nul_is_no_end_of_text),
        cmocka_unit_test(text_cut_inside_a_function_is_refused),
        cmocka_unit_test(any_changed_byte_gives_a_rewrite_or_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
