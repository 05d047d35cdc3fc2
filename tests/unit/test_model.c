/* Names, stacks, notes, launches and buffers. */
#include "support.h"

#include "base/tree.h"
#include "model/process.h"

#include <pthread.h>

TEST(a_string_is_recorded_once) {
    uint32_t id = model_string("once");
    size_t strings = log_count(recorded(), RECORD_STRING);
    assert_int_equal(model_string((char[]){"once"}), id);
    assert_int_equal(log_count(recorded(), RECORD_STRING), strings);
    assert_string_equal(log_string(recorded(), id), "once");
    assert_int_equal(model_string(NULL), 0);
}

TEST(kernels_are_one_only_if_all_of_them_is_equal) {
    Kernel *kernel = model_kernel(API_CUDA, "k", NULL);
    assert_ptr_equal(model_kernel(API_CUDA, "k", ""), kernel);
    assert_ptr_not_equal(model_kernel(API_OPENCL, "k", NULL), kernel);
    assert_ptr_not_equal(model_kernel(API_CUDA, "k", "tex 1"), kernel);
}

TEST(a_launch_is_recorded_with_its_kernel_and_shape) {
    uint64_t first = model_launch_reserve(3);
    Launch launch = {.kernel = model_kernel(API_CUDA, "shaped", NULL),
                     .grid = {1, 2, 3},
                     .block = {4, 5, 6},
                     .level = LEVEL_INLINE,
                     .index = model_launch_reserve(1)};
    assert_true(model_launch_select(&launch));
    model_launch(&launch);
    model_launch_refused(&launch);
    const Log *log = recorded();
    const RecordLaunch *written = &log_last(log, RECORD_LAUNCH)->launch;
    assert_int_equal(written->index, first + 3);
    assert_int_equal(written->kernel, log_last(log, RECORD_KERNEL)->kernel.id);
    assert_memory_equal(written->grid, launch.grid, sizeof launch.grid);
    assert_memory_equal(written->block, launch.block, sizeof launch.block);
    assert_memory_equal(written, &log_last(log, RECORD_REFUSED)->launch, sizeof *written);
}

enum { DEPTH = 6, PATHS = 1 << DEPTH };
static volatile uint32_t left, right;

/* Every path is another stack, and all end at the same stack pointer. */
__attribute__((noinline)) static uint32_t descend(unsigned path, unsigned depth) {
    if (!depth)
        return left = model_stack();
    if (path & 1)
        return left = descend(path >> 1, depth - 1);
    return right = descend(path >> 1, depth - 1) ^ (right & 0);
}

static void *name_paths(void *out) {
    uint32_t *ids = out;
    for (volatile unsigned i = 0; i < 3 * PATHS; i++)
        ids[i] = descend(i % PATHS, DEPTH);
    return NULL;
}

TEST(remembered_stacks_equal_unwound_ones_in_every_thread) {
    uint32_t ids[2][3 * PATHS];
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, name_paths, ids[i]), 0);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert_memory_equal(ids[0], ids[1], sizeof ids[0]);
    for (size_t i = 0; i < 3 * PATHS; i++)
        for (size_t j = 0; j < i; j++)
            assert_int_equal(ids[0][i] == ids[0][j], i % PATHS == j % PATHS);
}

static bool in_earlier_module(const Log *log, const Record *stack, uint64_t address) {
    for (const Record *at = log->items; at < stack; at++)
        if (at->type == RECORD_MODULE && address > at->module.start && address <= at->module.end)
            return true;
    return false;
}

TEST(a_stack_comes_after_the_modules_of_its_frames) {
    uint32_t id = model_stack();
    const Log *log = recorded();
    const Record *stack = log_last(log, RECORD_STACK);
    const uint64_t *frames = stack->tail;
    assert_int_equal(stack->stack.id, id);
    assert_int_equal(frames[1], (uintptr_t)__builtin_return_address(0));
    for (size_t i = 0; i < stack->stack.frames; i++)
        assert_true(in_earlier_module(log, stack, frames[i]));
}

TEST(a_frequent_note_takes_few_records_and_is_exact_at_exit) {
    for (int i = 0; i < 100000; i++)
        model_note(NOTE_UNCHECKED, 2, "often, %d", 1);
    model_exit();
    const Log *log = recorded();
    uint64_t total = 0;
    for (size_t i = 0; i < log->count; i++)
        total += log->items[i].type == RECORD_NOTE ? log->items[i].note.count : 0;
    assert_int_equal(total, 200000);
    assert_in_range(log_count(log, RECORD_NOTE), 1, 1000);
    assert_string_equal(log_string(log, log_last(log, RECORD_NOTE)->note.text), "often, 1");
    assert_int_equal(log_count(log, RECORD_EXIT), 1);
}

TEST(a_tree_agrees_with_an_array) {
    enum { KEYS = 100 };
    TreeNode nodes[KEYS], *root = NULL;
    bool present[KEYS] = {0};
    for (int step = 0; step < 5000; step++) {
        uint64_t key = next_random() % KEYS;
        nodes[key].key = key;
        (present[key] ? tree_remove : tree_insert)(&root, &nodes[key]);
        present[key] = !present[key];
        int wanted = (int)(next_random() % KEYS), below = wanted, above = wanted;
        while (below >= 0 && !present[below])
            below--;
        while (above < KEYS && !present[above])
            above++;
        assert_ptr_equal(tree_floor(root, wanted), below < 0 ? NULL : &nodes[below]);
        assert_ptr_equal(tree_ceiling(root, wanted), above < KEYS ? &nodes[above] : NULL);
    }
}

static uint64_t add(uint64_t base, uint64_t size, uint64_t zones, void *owner) {
    Buffer buffer = {
        .kind = OBJECT_DEVICE, .base = base, .size = size, .front = zones, .back = zones};
    buffer.owner = owner;
    model_buffer_add(&buffer);
    return buffer.id;
}

static uint64_t id_from(bool (*query)(uint64_t, Buffer *), uint64_t address) {
    Buffer buffer;
    return query(address, &buffer) ? buffer.id : 0;
}

TEST(an_address_belongs_to_the_block_that_holds_it_or_ends_there) {
    uint64_t zoned = add(1000, 100, 10, NULL), neighbour = add(1110, 50, 0, NULL);
    assert_int_equal(id_from(model_buffer_find, 989), 0);
    assert_int_equal(id_from(model_buffer_find, 990), zoned);
    assert_int_equal(id_from(model_buffer_find, 1109), zoned);
    assert_int_equal(id_from(model_buffer_find, 1110), neighbour);
    assert_int_equal(id_from(model_buffer_find, 1160), neighbour);
    assert_int_equal(id_from(model_buffer_find, 1161), 0);
    assert_int_equal(id_from(model_buffer_next, 995), zoned);
    assert_int_equal(id_from(model_buffer_next, 1001), neighbour);
    assert_int_equal(id_from(model_buffer_next, UINT64_MAX), 0);
}

TEST(a_new_block_displaces_only_those_it_overlaps) {
    uint64_t ids[4];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = add(2000 + 100 * i, 100, 0, NULL);
    add(2199, 101, 0, NULL);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_equal(model_buffer_get(ids[i], NULL), i == 0 || i == 3);
    assert_int_equal(id_from(model_buffer_recall, 2100), ids[1]);
}

TEST(a_buffer_is_freed_once_and_remembers_when) {
    uint64_t id = add(3000, 8, 0, NULL);
    model_launch_reserve(2);
    Buffer buffer;
    assert_true(model_buffer_free(id, &buffer));
    assert_false(model_buffer_free(id, &buffer));
    assert_true(buffer.freed && buffer.free_stack && buffer.free_stack != buffer.alloc_stack);
    assert_int_equal(buffer.died - buffer.born, 2);
    assert_int_equal(log_count(recorded(), RECORD_RELEASE), 1);
}

TEST(an_owner_takes_all_its_buffers_with_it_and_no_others) {
    char owners[2];
    uint64_t ids[2000];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = add(10000 + 8 * i, 8, 0, &owners[i % 3 == 0]);
    model_buffer_forget_owner(&owners[0]);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_equal(model_buffer_get(ids[i], NULL), i % 3 == 0);
}

TEST(a_base_is_not_found_once_its_buffer_is_forgotten) {
    uint64_t id = add(50000, 8, 0, NULL);
    assert_int_equal(id_from(model_buffer_find, 50000), id);
    model_buffer_forget(id);
    assert_int_equal(id_from(model_buffer_find, 50000), 0);
}

enum { AREA = 200000, AREA_SIZE = 400, SOME_LOT = 1 };

static uint64_t end_of(const Buffer *buffer) {
    return buffer->base + buffer->size + buffer->back;
}

static void note_id(size_t nth, const Buffer *buffer, void *ids) {
    ((uint64_t *)ids)[nth] = buffer->id;
}

/* `known` has the buffers by the start of their blocks. */
static void assert_finds(const Buffer *known, uint64_t address) {
    uint64_t holder = 0, next = 0, found = 0;
    for (const Buffer *each = known; each < known + AREA_SIZE; each++) {
        if (each->id && address >= each->base - each->front && address <= end_of(each))
            holder = each->id;
        if (each->id && !next && each->base >= address)
            next = each->id;
    }
    assert_int_equal(id_from(model_buffer_find, address), holder);
    model_buffer_find_each(&address, sizeof address, 1, note_id, &found);
    assert_int_equal(found, holder);
    if (next && next_random() % 16 == 0)
        assert_int_equal(id_from(model_buffer_next, address), next);
}

TEST(forgotten_blocks_of_a_lot_never_show_and_may_come_again) {
    static Buffer known[AREA_SIZE];
    for (int step = 0; step < 20000; step++) {
        uint64_t start = next_random() % (AREA_SIZE / 8) * 8, zones = next_random() % 2 * 4;
        Buffer fresh = {.base = AREA + start + zones,
                        .size = 8 + next_random() % 2 * 8,
                        .front = zones,
                        .back = zones,
                        .lot = SOME_LOT};
        if (next_random() % 3) {
            model_buffer_forget(known[start].id);
            known[start].id = 0;
        } else {
            model_buffer_add(&fresh);
            for (Buffer *each = known; each < known + AREA_SIZE; each++)
                if (end_of(each) > AREA + start && each->base - each->front < end_of(&fresh))
                    each->id = 0;
            known[start] = fresh;
        }
        assert_finds(known, AREA + next_random() % (AREA_SIZE / 4) * 4);
    }
}

TEST(the_quick_test_passes_all_of_a_block_and_little_else) {
    const uint64_t gibibyte = 1 << 30;
    add(100 * gibibyte, 3 * gibibyte - 8, 8, NULL);
    for (uint64_t i = 100; i <= 103; i++)
        assert_true(model_buffer_may_hold(i * gibibyte));
    assert_true(model_buffer_may_hold(100 * gibibyte - 8));
    assert_false(model_buffer_may_hold(104 * gibibyte));
}

static unsigned heard;

static void hear(BufferEvent event, const Buffer *buffer) {
    if (buffer->owner == &heard)
        heard = heard * 10 + event + 1;
}

TEST(a_late_listener_hears_the_whole_story) {
    uint64_t id = add(4000, 8, 0, &heard);
    model_buffer_free(id, NULL);
    model_buffer_listen(hear);
    model_buffer_forget(id);
    assert_int_equal(heard, 123);
}

static uint64_t latest_base;

static void hear_in_order(BufferEvent event, const Buffer *buffer) {
    assert_true(event != BUFFER_ADDED || buffer->base >= latest_base);
    latest_base = buffer->base;
}

TEST(a_late_listener_hears_of_buffers_by_address) {
    for (uint64_t i = 0; i < 100; i++)
        add(100000 + i * 37 % 100 * 8, 8, 0, NULL);
    model_buffer_listen(hear_in_order);
    assert_true(latest_base >= 100000 + 99 * 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_string_is_recorded_once),
        cmocka_unit_test(kernels_are_one_only_if_all_of_them_is_equal),
        cmocka_unit_test(a_launch_is_recorded_with_its_kernel_and_shape),
        cmocka_unit_test(remembered_stacks_equal_unwound_ones_in_every_thread),
        cmocka_unit_test(a_stack_comes_after_the_modules_of_its_frames),
        cmocka_unit_test(a_frequent_note_takes_few_records_and_is_exact_at_exit),
        cmocka_unit_test(a_tree_agrees_with_an_array),
        cmocka_unit_test(an_address_belongs_to_the_block_that_holds_it_or_ends_there),
        cmocka_unit_test(a_new_block_displaces_only_those_it_overlaps),
        cmocka_unit_test(a_buffer_is_freed_once_and_remembers_when),
        cmocka_unit_test(an_owner_takes_all_its_buffers_with_it_and_no_others),
        cmocka_unit_test(a_base_is_not_found_once_its_buffer_is_forgotten),
        cmocka_unit_test(forgotten_blocks_of_a_lot_never_show_and_may_come_again),
        cmocka_unit_test(the_quick_test_passes_all_of_a_block_and_little_else),
        cmocka_unit_test(a_late_listener_hears_the_whole_story),
        cmocka_unit_test(a_late_listener_hears_of_buffers_by_address),
    };
    return cmocka_run_group_tests(tests, model_setup, model_teardown);
}
