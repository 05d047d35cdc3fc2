/* Compares two recordings of steps, by the state after each. */
#include "analysis/steps/compare.h"

#include <inttypes.h>

enum { SHOWN_BYTES = 32 };

bool compare_differ(StepsDiff *diff, const char *field) {
    diff->field = field;
    text_puts(&diff->place, field);
    return true;
}

bool compare_numbers(StepsDiff *diff, const char *field, uint64_t a, uint64_t b) {
    if (a == b)
        return false;
    text_put_number(&diff->values[0], a);
    text_put_number(&diff->values[1], b);
    return compare_differ(diff, field);
}

static bool compare_words(StepsDiff *diff, const char *field, const VmWord *a, const VmWord *b) {
    if (!word_compare(a, b))
        return false;
    word_put(&diff->values[0], a, 1);
    word_put(&diff->values[1], b, 1);
    return compare_differ(diff, field);
}

bool compare_stacks(StepsDiff *diff, const VmWord *a, size_t a_count, const VmWord *b,
                    size_t b_count) {
    if (compare_numbers(diff, "stack", a_count, b_count)) {
        text_puts(&diff->place, " size");
        return true;
    }
    if (!a_count || memcmp(a, b, a_count * sizeof *a) == 0)
        return false;
    size_t at = a_count - 1;
    while (!compare_words(diff, "stack", &a[at], &b[at]))
        at--;
    text_printf(&diff->place, ", %zu below the top", a_count - 1 - at);
    return true;
}

bool compare_bytes(StepsDiff *diff, const char *field, uint64_t offset, Span a, Span b) {
    if (span_equal(a, b))
        return false;
    size_t at = 0;
    while (at < a.size && at < b.size && a.data[at] == b.data[at])
        at++;
    for (int side = 0; side < 2; side++) {
        Span bytes = side ? b : a;
        text_puts(&diff->values[side], at < bytes.size ? "0x" : "no more bytes");
        for (size_t i = at; i < bytes.size && i < at + SHOWN_BYTES; i++)
            text_printf(&diff->values[side], "%02x", (uint8_t)bytes.data[i]);
    }
    compare_differ(diff, field);
    text_printf(&diff->place, " from byte %" PRIu64, offset + at);
    return true;
}

static Span page_at(const VmMemory *memory, uint64_t offset) {
    return (Span){(const char *)vm_page(memory, offset), VM_PAGE};
}

static bool compare_memories(StepsDiff *diff, const VmMemory *a, const VmMemory *b) {
    uint64_t lowest = UINT64_MAX;
    for (int side = 0; side < 2 && a->hash != b->hash; side++) {
        size_t cursor = 0;
        for (MapEntry *entry; (entry = map_next(side ? &b->pages : &a->pages, &cursor));) {
            uint64_t offset = (entry->key - 1) * VM_PAGE;
            if (offset < lowest && !span_equal(page_at(a, offset), page_at(b, offset)))
                lowest = offset;
        }
    }
    return lowest != UINT64_MAX &&
           compare_bytes(diff, "memory", lowest, page_at(a, lowest), page_at(b, lowest));
}

static bool compare_entry(StepsDiff *diff, const VmEntry *a, const VmEntry *b) {
    int order = a && b ? vm_compare_places(a, b) : a ? -1 : 1;
    const VmEntry *first = order > 0 ? b : a;
    if (!first)
        return false;
    const char *field = vm_entry_name(first->kind);
    if (order) {
        compare_differ(diff, field);
        text_puts(&diff->values[order < 0], "not touched");
        if (first->kind == GPUVET__CODE || first->kind == GPUVET__DELETE)
            text_puts(&diff->values[order > 0], "touched");
        else
            word_put(&diff->values[order > 0], &first->value, 1);
    } else if (!compare_words(diff, field, &a->value, &b->value) &&
               !compare_bytes(diff, field, 0, text_span(&a->code), text_span(&b->code))) {
        return false;
    }
    if (first->kind == GPUVET__STORAGE) {
        text_puts(&diff->place, " at ");
        word_put(&diff->place, &first->key, 1);
    }
    text_puts(&diff->place, " of ");
    word_put(&diff->place, &first->account, 1);
    return true;
}

static bool compare_entries(StepsDiff *diff, Vm *a, Vm *b) {
    if (a->entries_hash == b->entries_hash)
        return false;
    vm_order_entries(a);
    vm_order_entries(b);
    for (size_t i = 0; i < MAX(a->entries.count, b->entries.count); i++)
        if (compare_entry(diff, i < a->entries.count ? &a->entries.items[i] : NULL,
                          i < b->entries.count ? &b->entries.items[i] : NULL))
            return true;
    return false;
}

static bool compare_errors(StepsDiff *diff, const Playback sides[2], uint32_t a, uint32_t b) {
    if (a == b)
        return false;
    batch_put_error(sides[0].batch, a, &diff->values[0]);
    batch_put_error(sides[1].batch, b, &diff->values[1]);
    return compare_differ(diff, "error");
}

static bool compare_full_states(StepsDiff *diff, Vm *a, Vm *b, uint64_t ignored) {
    const VmMemory *x = vm_memory(a), *y = vm_memory(b);
    bool with_gas = !(ignored >> EIP_GAS & 1), with_size = !(ignored >> EIP_MEMORY_SIZE & 1);
    return (!(ignored >> EIP_MEMORY & 1) && compare_memories(diff, x, y)) ||
           compare_entries(diff, a, b) ||
           (with_size && (compare_numbers(diff, "memory_size", x->size, y->size) ||
                          compare_numbers(diff, "allocated_size", x->allocated, y->allocated) ||
                          compare_numbers(diff, "memory_cost", x->cost, y->cost))) ||
           (with_gas && (compare_numbers(diff, "gas_limit", vm_gas(a)->limit, vm_gas(b)->limit) ||
                         compare_numbers(diff, "gas_used", vm_gas(a)->used, vm_gas(b)->used))) ||
           (!(ignored >> EIP_REFUND & 1) && compare_numbers(diff, "refund", a->refund, b->refund));
}

/* A call's result is left to the step after it, since its cause lies in the steps between. */
static bool compare_steps(StepsDiff *diff, Playback sides[2], bool is_full, uint64_t ignored) {
    Vm *a = &sides[0].vm, *b = &sides[1].vm;
    const VmStep *x = &sides[0].step, *y = &sides[1].step;
    if (!playback_apply(&sides[0]) || !playback_apply(&sides[1]))
        return false;
    const VmStack *left = vm_stack(a), *right = vm_stack(b);
    return compare_numbers(diff, "depth", a->frames.count, b->frames.count) ||
           compare_words(diff, "address", &vm_frame(a)->address, &vm_frame(b)->address) ||
           compare_numbers(diff, "pc", x->pc, y->pc) ||
           compare_numbers(diff, "opcode", x->opcode, y->opcode) ||
           compare_errors(diff, sides, x->error, y->error) ||
           (!(ignored >> EIP_STACK & 1) &&
            compare_stacks(diff, left->items, left->count, right->items, right->count)) ||
           (is_full && compare_full_states(diff, a, b, ignored));
}

void compare_name_step(StepsDiff *diff, const Playback *playback) {
    diff->step = playback->step.number;
    playback_put_opcode(playback, &diff->operation);
    text_printf(&diff->operation, " at pc %" PRIu64, playback->step.pc);
}

bool compare_is_sound(const Playback *playback, Error *error) {
    return !playback->problem ||
           error_set(error, "instance %" PRIu64 " cannot be read from step %" PRIu64 " on: %s",
                     playback->instance, playback->next, playback->problem);
}

static void compare_ends(StepsDiff *diff, const Playback sides[2], bool with_gas) {
    const Playback *a = &sides[0], *b = &sides[1], *shorter = a->made < b->made ? a : b;
    diff->step = shorter->made;
    if (shorter->is_whole && compare_numbers(diff, "steps", a->made, b->made))
        return;
    diff->step -= diff->step > 0;
    if (!a->is_whole || !b->is_whole)
        diff->cut_short++;
    else if (!compare_errors(diff, sides, a->error, b->error) &&
             !compare_bytes(diff, "output", 0, text_span(&a->output), text_span(&b->output)) &&
             with_gas)
        compare_numbers(diff, "gas_used", a->gas_used, b->gas_used);
}

/* Equal words need not be decoded. */
static bool are_identical(const Playback sides[2]) {
    if (!sides[0].is_whole || !sides[1].is_whole || sides[0].problem || sides[1].problem)
        return false;
    Tape a = sides[0].tape, b = sides[1].tape;
    return tape_equals(&a, &b);
}

static bool compare_instance(StepsDiff *diff, Playback sides[2], uint64_t ignored, Error *error) {
    bool is_full = playback_is_full(&sides[0]) && playback_is_full(&sides[1]);
    uint64_t first = sides[0].first = sides[1].first = MAX(sides[0].first, sides[1].first);
    diff->is_short |= playback_is_full(&sides[0]) != playback_is_full(&sides[1]);
    diff->instances++;
    if (are_identical(sides)) {
        diff->steps += sides[0].made - MIN(first, sides[0].made);
        return true;
    }
    for (bool goes_on = true; goes_on && !diff->field; diff->steps += goes_on) {
        goes_on = playback_next(&sides[0]);
        goes_on = playback_next(&sides[1]) && goes_on;
        if (goes_on && compare_steps(diff, sides, is_full, ignored))
            compare_name_step(diff, &sides[0]);
    }
    if (diff->field)
        return true;
    compare_ends(diff, sides, is_full && !(ignored >> EIP_GAS & 1));
    return compare_is_sound(&sides[0], error) && compare_is_sound(&sides[1], error);
}

/* The next instance that both runs recorded. */
static bool find_common(const Stepping *const runs[2], uint64_t *instance) {
    for (uint64_t before = UINT64_MAX; before != *instance;) {
        before = *instance;
        if (!batches_next_recorded(runs[0], instance) || !batches_next_recorded(runs[1], instance))
            return false;
    }
    return true;
}

/* Instances that left nothing in either run are only counted, since they may be billions. */
static uint64_t pass_blanks(StepsDiff *diff, const Playback sides[2]) {
    uint64_t count = MIN(playback_blanks_after(&sides[0]), playback_blanks_after(&sides[1]));
    diff->instances += count;
    diff->cut_short += count;
    return count;
}

bool compare_recordings(const Stepping *const runs[2], const StepsDiffOptions *options,
                        StepsDiff *out, Error *error) {
    Playback sides[2] = {{.reads_on = !options->has_instance},
                         {.reads_on = !options->has_instance}};
    bool is_good = true;
    for (uint64_t instance = options->instance;
         is_good && !out->field &&
         (options->has_instance ? !out->instances : find_common(runs, &instance));
         instance++) {
        out->instance = instance;
        is_good = playback_open(&sides[0], runs[0], instance, error) &&
                  playback_open(&sides[1], runs[1], instance, error) &&
                  compare_instance(out, sides, options->ignored, error);
        if (is_good && !out->field && !options->has_instance)
            instance += pass_blanks(out, sides);
    }
    playback_free(&sides[0]);
    playback_free(&sides[1]);
    if (!is_good || out->field || options->has_instance)
        return is_good;
    out->instance = MIN(runs[0]->instances, runs[1]->instances);
    out->step = 0;
    if (compare_numbers(out, "instances", runs[0]->instances, runs[1]->instances))
        return true;
    out->left_out = runs[0]->recorded + runs[1]->recorded - 2 * out->instances;
    return out->instances || error_set(error, "no instance was recorded in both runs");
}

void compare_free_diff(StepsDiff *diff) {
    text_free(&diff->place);
    text_free(&diff->values[0]);
    text_free(&diff->values[1]);
    text_free(&diff->operation);
}
