/* What a manifest says of a module, before and after it has been saved. */
#include "../unit/support.h"
#include "sample.h"

#include "ptx/passes/bounds.h"

static Text saved_sample(void) {
    Manifest manifest = {0};
    Text saved = {0};
    assert_true(bounds_rewrite(span_of(sample), &(BoundsOptions){0}, &manifest, NULL));
    manifest_save(&manifest, &saved);
    manifest_free(&manifest);
    return saved;
}

static Manifest loaded_sample(void) {
    Manifest manifest = {0};
    Text saved = saved_sample();
    assert_true(manifest_load(&manifest, (Span){saved.data, saved.size}));
    text_free(&saved);
    return manifest;
}

TEST(a_loaded_manifest_describes_the_kernel) {
    Manifest manifest = loaded_sample();
    assert_int_equal(manifest.kernels.count, 1);
    const ManifestKernel *kernel = manifest.kernels.items;
    assert_string_equal(manifest_string(&manifest, kernel->name), "walk");
    assert_string_equal(manifest_string(&manifest, kernel->uncovered), "mbarrier 1");
    assert_int_equal(kernel->refusal, 0);
    assert_int_equal(kernel->covered, 5);
    assert_int_equal(kernel->slot_count, 1);
    assert_memory_equal(kernel->slots, (&(ManifestSlot){1, 16}), sizeof(ManifestSlot));
    assert_int_equal(kernel->parameter_count, 2);
    assert_memory_equal(manifest.parameters.items,
                        ((ManifestParameter[]){{0, 4, POINTER_NONE}, {8, 24, POINTER_NONE}}),
                        2 * sizeof(ManifestParameter));
    assert_int_equal(manifest.variables.count, 1);
    assert_string_equal(manifest_string(&manifest, manifest.variables.items[0]), "table");
    assert_contains(manifest.code.data, "__gpuvet_hidden[40]");
    assert_false(manifest.facts.recurses);
    manifest_free(&manifest);
}

TEST(a_site_has_its_line_and_what_it_reaches) {
    Manifest manifest = loaded_sample();
    Text sites = {0};
    text_puts(&sites, "sites: ");
    VEC_EACH (site, &manifest.sites) {
        text_printf(&sites, "(%s:%u, %s, %u)", manifest_string(&manifest, site->file), site->line,
                    manifest_string(&manifest, site->variable), site->argument);
    }
    assert_contains(sites.data, "(/src/app.cu:12, , 2)(/src/app.cu:12, dynamic, 0)"
                                "(/src/app.cu:14, table, 0)");
    text_free(&sites);
    manifest_free(&manifest);
}

TEST(saving_again_gives_the_same_bytes) {
    Text first = saved_sample();
    Text second = {0};
    Manifest manifest = loaded_sample();
    manifest_save(&manifest, &second);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
    manifest_free(&manifest);
    text_free(&first);
    text_free(&second);
}

TEST(a_manifest_that_is_cut_short_does_not_load) {
    Text saved = saved_sample();
    for (size_t size = 0; size < saved.size; size += size + 1000 < saved.size ? 97 : 1) {
        Manifest manifest = {0};
        assert_false(manifest_load(&manifest, (Span){saved.data, size}));
        manifest_free(&manifest);
    }
    text_free(&saved);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_manifest_describes_the_kernel),
        cmocka_unit_test(a_site_has_its_line_and_what_it_reaches),
        cmocka_unit_test(saving_again_gives_the_same_bytes),
        cmocka_unit_test(a_manifest_that_is_cut_short_does_not_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
