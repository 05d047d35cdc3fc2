/* Frees, copies and the quarantine. */
#include "support.h"

#include "base/settings.h"
#include "tools/lifetime.h"
#include "tools/quarantine.h"

enum { DEVICE = KIND_BIT(OBJECT_DEVICE), ZONE = 16 };

static Buffer add_at(ObjectKind kind, uint64_t base, uint64_t size, uint64_t back) {
    Buffer buffer = {.kind = kind, .base = base, .size = size, .back = back};
    model_buffer_add(&buffer);
    return buffer;
}

static Buffer add(ObjectKind kind, uint64_t size, uint64_t back) {
    static uint64_t base;
    return add_at(kind, base += 1 << 20, size, back);
}

/* What was found since the last call; its kind is 0 if nothing was. */
static RecordFinding found(void) {
    static size_t known;
    size_t fresh = log_count(recorded(), RECORD_FINDING) - known;
    known += fresh;
    assert_in_range(fresh, 0, 1);
    return fresh ? log_last(recorded(), RECORD_FINDING)->finding : (RecordFinding){0};
}

static FreeVerdict free_at(uint64_t address) {
    Buffer buffer;
    return lifetime_free("free", address, DEVICE, &buffer);
}

TEST(a_second_free_is_refused_and_names_the_first) {
    Buffer buffer = add(OBJECT_DEVICE, 100, ZONE);
    assert_int_equal(free_at(buffer.base), FREE_DONE);
    assert_int_equal(found().kind, 0);
    assert_int_equal(free_at(buffer.base), FREE_REFUSED);
    RecordFinding finding = found();
    assert_int_equal(finding.kind, FINDING_DOUBLE_FREE);
    assert_true(finding.free_stack && finding.free_stack != finding.stack);
    assert_string_equal(log_string(recorded(), finding.call), "free");
}

TEST(a_free_inside_a_buffer_or_of_another_kind_leaves_it_live) {
    Buffer device = add(OBJECT_DEVICE, 100, ZONE), pinned = add(OBJECT_PINNED, 100, ZONE);
    assert_int_equal(free_at(device.base + 4), FREE_REFUSED);
    assert_int_equal(found().offset, 4);
    assert_int_equal(free_at(pinned.base), FREE_REFUSED);
    assert_int_equal(found().kind, FINDING_INVALID_FREE);
    assert_int_equal(free_at(device.base), FREE_DONE);
    assert_true(model_buffer_free(pinned.id, NULL));
}

TEST(memory_just_after_a_block_is_not_judged) {
    Buffer buffer = add(OBJECT_DEVICE, 100, 0);
    assert_int_equal(free_at(buffer.base + 100), FREE_UNKNOWN);
    assert_true(lifetime_check_range("copy", buffer.base + 100, 8, ACCESS_READ));
    assert_int_equal(found().kind, 0);
}

TEST(a_failed_free_is_double_if_the_buffer_is_recalled) {
    Buffer buffer = add(OBJECT_DEVICE, 100, ZONE);
    free_at(buffer.base);
    model_buffer_forget(buffer.id);
    assert_int_equal(free_at(buffer.base), FREE_UNKNOWN);
    lifetime_free_failed("free", buffer.base);
    assert_int_equal(found().kind, FINDING_DOUBLE_FREE);
    lifetime_free_failed("free", 8);
    assert_int_equal(found().kind, FINDING_INVALID_FREE);
    lifetime_free_failed("free", 0);
    assert_int_equal(found().kind, 0);
}

TEST(ranges_are_exact_to_the_byte_and_cannot_wrap) {
    static const struct {
        int64_t offset;
        uint64_t size;
        bool legal;
    } cases[] = {
        {0, 100, true},  {99, 1, true},  {100, 0, true},         {0, 101, false},
        {100, 1, false}, {-1, 1, false}, {1, UINT64_MAX, false}, {INT64_MAX, 2, false},
    };
    Buffer buffer = add(OBJECT_DEVICE, 100, ZONE);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(
            lifetime_check_offset("copy", &buffer, cases[i].offset, cases[i].size, ACCESS_WRITE),
            cases[i].legal);
        RecordFinding finding = found();
        assert_int_equal(finding.kind, cases[i].legal ? 0 : FINDING_OUT_OF_BOUNDS);
        assert_int_equal(finding.offset, cases[i].legal ? 0 : cases[i].offset);
    }
}

TEST(a_copy_may_run_on_past_registered_memory) {
    Buffer host = add(OBJECT_REGISTERED, 100, 0);
    assert_true(lifetime_check_range("copy", host.base + 50, 200, ACCESS_WRITE));
    assert_int_equal(found().kind, 0);
}

TEST(freed_memory_may_not_be_copied_but_unregistered_memory_may) {
    Buffer device = add(OBJECT_DEVICE, 100, ZONE), host = add(OBJECT_REGISTERED, 100, 0);
    model_buffer_free(device.id, NULL);
    model_buffer_free(host.id, NULL);
    assert_true(lifetime_check_range("copy", host.base, 200, ACCESS_READ));
    assert_false(lifetime_check_range("copy", device.base, 1, ACCESS_READ));
    assert_int_equal(found().kind, FINDING_USE_AFTER_FREE);
}

TEST(a_copy_may_cross_adjoining_mappings_but_not_their_end) {
    Buffer first = add(OBJECT_MAPPED, 100, 0);
    add_at(OBJECT_MAPPED, first.base + 100, 100, 0);
    assert_true(lifetime_check_range("copy", first.base + 50, 150, ACCESS_READ));
    assert_false(lifetime_check_range("copy", first.base + 50, 151, ACCESS_READ));
    assert_int_equal(found().kind, FINDING_OUT_OF_BOUNDS);
}

/* The names of the blocks that were given back, in order. */
static char released[16];

static void release(const Buffer *buffer, void *name) {
    assert_false(model_buffer_get(buffer->id, NULL));
    quarantine_size(NULL); /* would hang if the lock were held */
    released[strlen(released)] = *(const char *)name;
}

static void release_otherwise(const Buffer *buffer, void *name) {
    release(buffer, "!");
    released[strlen(released)] = *(const char *)name;
}

static void start_quarantine(uint64_t cap) {
    quarantine_flush(NULL);
    memset(released, 0, sizeof released);
    settings.quarantine_bytes = cap;
}

static void hold(const char *name, uint64_t real_size, void *owner, QuarantineRelease *how) {
    Buffer buffer = add(OBJECT_DEVICE, real_size - ZONE, ZONE);
    buffer.owner = owner;
    quarantine_hold(&buffer, how, (void *)name);
}

TEST(the_oldest_blocks_make_way_and_red_zones_count) {
    start_quarantine(300);
    hold("a", 100, NULL, release);
    hold("b", 100, NULL, release);
    hold("c", 100, NULL, release);
    assert_string_equal(released, "");
    hold("d", 101, NULL, release);
    assert_string_equal(released, "ab");
    assert_int_equal(quarantine_size(NULL), 201);
}

TEST(a_block_above_the_cap_goes_back_alone) {
    start_quarantine(300);
    hold("a", 100, NULL, release);
    hold("b", 301, NULL, release);
    assert_string_equal(released, "b");
}

TEST(a_block_never_displaces_one_that_is_released_otherwise) {
    start_quarantine(300);
    hold("a", 250, NULL, release);
    hold("b", 100, NULL, release_otherwise);
    assert_string_equal(released, "!b");
}

TEST(a_flush_takes_one_owner_or_all) {
    char first, second;
    start_quarantine(1000);
    hold("a", 100, &first, release);
    hold("b", 200, &second, release);
    hold("c", 300, &first, release);
    assert_int_equal(quarantine_size(&first), 400);
    assert_true(quarantine_flush(&first));
    assert_false(quarantine_flush(&first));
    assert_int_equal(quarantine_size(NULL), 200);
    assert_true(quarantine_flush(NULL));
    assert_string_equal(released, "acb");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_free_is_refused_and_names_the_first),
        cmocka_unit_test(a_free_inside_a_buffer_or_of_another_kind_leaves_it_live),
        cmocka_unit_test(memory_just_after_a_block_is_not_judged),
        cmocka_unit_test(a_failed_free_is_double_if_the_buffer_is_recalled),
        cmocka_unit_test(ranges_are_exact_to_the_byte_and_cannot_wrap),
        cmocka_unit_test(a_copy_may_run_on_past_registered_memory),
        cmocka_unit_test(freed_memory_may_not_be_copied_but_unregistered_memory_may),
        cmocka_unit_test(a_copy_may_cross_adjoining_mappings_but_not_their_end),
        cmocka_unit_test(the_oldest_blocks_make_way_and_red_zones_count),
        cmocka_unit_test(a_block_above_the_cap_goes_back_alone),
        cmocka_unit_test(a_block_never_displaces_one_that_is_released_otherwise),
        cmocka_unit_test(a_flush_takes_one_owner_or_all),
    };
    return cmocka_run_group_tests(tests, model_setup, model_teardown);
}
