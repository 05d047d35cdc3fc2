/* Compares one instance with an EIP-3155 file, by the state before each step. */
#include "analysis/steps/compare.h"

enum { OP_SSTORE = 0x55, OP_CREATE = 0xf0 };

typedef struct {
    Playback playback;
    EipReader reader;
    StepsDiff *diff;
    uint32_t wanted; /* a bit for each field that is compared, if a line has it */
} Comparison;

static bool has(const Comparison *it, EipField field) {
    return (it->wanted & it->reader.line.present) >> field & 1;
}

static bool differs(Comparison *it, EipField field, uint64_t own) {
    return has(it, field) &&
           compare_numbers(it->diff, eip_field_name(field), own, it->reader.line.numbers[field]);
}

static bool differs_in_memory(Comparison *it) {
    const Text *bytes = &it->reader.line.bytes;
    for (size_t at = 0; has(it, EIP_MEMORY) && at < bytes->size; at += VM_PAGE) {
        size_t size = MIN(bytes->size - at, VM_PAGE);
        Span own = {(const char *)vm_page(vm_memory(&it->playback.vm), at), size};
        if (compare_bytes(it->diff, "memory", at, own, (Span){bytes->data + at, size}))
            return true;
    }
    return false;
}

/* Clients disagree on what a failed step costs, and on what a call does; the next step's gas shows
 * that anyway. geth counts an SSTORE's refund before the step. */
static bool differs_in_step(Comparison *it) {
    Playback *playback = &it->playback;
    const Vm *vm = &playback->vm;
    const EipLine *line = &it->reader.line;
    const VmStep *step = &playback->step;
    uint64_t refund = vm->refund;
    it->diff->is_before = true;
    if (differs(it, EIP_DEPTH, vm->frames.count) || differs(it, EIP_PC, step->pc) ||
        differs(it, EIP_OP, step->opcode) ||
        (has(it, EIP_STACK) && compare_stacks(it->diff, vm_stack(vm)->items, vm_stack(vm)->count,
                                              line->stack.items, line->stack.count)) ||
        differs(it, EIP_GAS, vm_gas_left(vm)) ||
        differs(it, EIP_MEMORY_SIZE, vm_memory(vm)->size) || differs_in_memory(it))
        return true;
    if (!playback_apply(playback))
        return false;
    if ((step->opcode != OP_SSTORE || line->numbers[EIP_REFUND] != vm->refund) &&
        differs(it, EIP_REFUND, refund))
        return true;
    it->diff->is_before = false;
    if (line->error.size && !step->error) {
        batch_put_error(playback->batch, 0, &it->diff->values[0]);
        text_puts(&it->diff->values[1], line->error.data);
        return compare_differ(it->diff, "error");
    }
    return step->error <= GPUVET_REVERTED && step->opcode < OP_CREATE &&
           differs(it, EIP_COST, step->cost);
}

/* Each client has its own words for an error, and some have none in the summary. */
static bool differs_in_summary(Comparison *it) {
    const Playback *playback = &it->playback;
    const EipLine *line = &it->reader.line;
    if (line->error.size && playback->error < GPUVET_REVERTED) {
        batch_put_error(playback->batch, playback->error, &it->diff->values[0]);
        text_puts(&it->diff->values[1], line->error.data);
        return compare_differ(it->diff, "error");
    }
    return (has(it, EIP_OUTPUT) &&
            compare_bytes(it->diff, "output", 0, text_span(&playback->output),
                          text_span(&line->bytes))) ||
           differs(it, EIP_GAS_USED, playback->gas_used);
}

/* The file is read to its end, so that a line which cannot be read is refused wherever it is. */
static bool read_through(Comparison *it, Error *error) {
    Playback *playback = &it->playback;
    StepsDiff *diff = it->diff;
    uint64_t steps = 0;
    bool is_over = false;
    for (EipKind kind; (kind = eip_next(&it->reader, error)) != EIP_END;
         steps += kind == EIP_STEP) {
        if (kind == EIP_FAILED)
            return false;
        if (diff->field || (kind == EIP_STEP && steps < playback->first))
            continue;
        diff->line = it->reader.line.number;
        is_over = is_over ||
                  (kind == EIP_STEP || steps == playback->made ? !playback_next(playback) : true);
        if (kind == EIP_STEP && !is_over) {
            diff->absent |= it->wanted & ~it->reader.line.present & EIP_STEP_FIELDS;
            diff->steps++;
            if (differs_in_step(it))
                compare_name_step(diff, playback);
        } else if (kind == EIP_SUMMARY && steps == playback->made && playback->has_ended) {
            diff->step = steps - (steps > 0);
            differs_in_summary(it);
        }
    }
    if (diff->field)
        return true;
    diff->step = MIN(steps, playback->made);
    if (!playback->is_whole && steps >= playback->made)
        diff->cut_short++;
    else
        compare_numbers(diff, "steps", playback->made, steps);
    return compare_is_sound(playback, error);
}

bool compare_with_file(const Stepping *run, int side, const char *path,
                       const StepsDiffOptions *options, StepsDiff *out, Error *error) {
    const uint32_t of_short_level =
        1 << EIP_PC | 1 << EIP_OP | 1 << EIP_DEPTH | 1 << EIP_STACK | 1 << EIP_OUTPUT;
    Comparison it = {.diff = out, .wanted = ~(uint32_t)options->ignored};
    out->instance = options->instance;
    if (!options->has_instance)
        batches_next_recorded(run, &out->instance);
    if (options->ignored >> EIP_GAS & 1)
        it.wanted &= ~(1U << EIP_COST | 1U << EIP_GAS_USED);
    bool is_good =
        eip_open(&it.reader, path, error) && playback_open(&it.playback, run, out->instance, error);
    if (is_good) {
        out->is_short = !playback_is_full(&it.playback);
        it.wanted &= out->is_short ? of_short_level : ~0U;
        out->instances = 1;
        out->left_out = options->has_instance ? 0 : run->recorded - 1;
        is_good = read_through(&it, error);
    }
    if (side) {
        Text own = out->values[0];
        out->values[0] = out->values[1];
        out->values[1] = own;
    }
    eip_close(&it.reader);
    playback_free(&it.playback);
    return is_good;
}
