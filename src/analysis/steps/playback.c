/* Chooses the chunks to play, and cuts their records into steps. */
#include "analysis/steps/playback.h"

#include <inttypes.h>

enum { CHUNKS_AT_ONCE = 1 << 20 };

static bool follows(const StepsChunk *chunk) {
    return (uint16_t)(chunk[0].entry.steps - chunk[-1].entry.steps) == 1;
}

/* The step before which a chunk describes the state; or UINT64_MAX if it does not start so. */
static uint64_t stated_at(Playback *playback, const StepsChunk *chunk) {
    Tape *tape = &playback->tape;
    tape->chunk = chunk;
    bool is_stated = chunk->entry.head & GPUVET__STARTS &&
                     tape_next(tape, &playback->record, &playback->bytes) &&
                     playback->record.kind == GPUVET__RESET;
    tape->chunk = chunk;
    tape->done = tape->at = tape->filled = 0;
    tape->is_damaged = false;
    return is_stated ? playback->record.operand : UINT64_MAX;
}

/* With --last there are gaps, and the run of chunks after the last gap counts. An instance that has
 * no end may stop within a step, which is left out. */
static void choose_chunks(Playback *playback) {
    Tape *tape = &playback->tape;
    uint64_t last = playback->batch->facts.last;
    const StepsChunk *start = tape->chunk, *end = start;
    for (const StepsChunk *chunk = start; chunk < tape->end && !playback->is_whole; chunk++) {
        if (chunk > start && !follows(chunk) && !last)
            break;
        end = chunk->entry.head & (GPUVET__SETTLES | GPUVET__ENDS) ? chunk + 1 : end;
        playback->is_whole = chunk->entry.head & GPUVET__ENDS;
    }
    tape->end = end;
    if (start == end)
        return;
    playback->made = playback->end = steps_made(&end[-1].entry);
    uint64_t wanted = last ? playback->made - MIN(last, playback->made) : 0, stated = UINT64_MAX;
    const StepsChunk *best = end;
    for (const StepsChunk *chunk = last ? end - 1 : start; stated > wanted; chunk--) {
        uint64_t step = stated_at(playback, chunk);
        best = step < stated ? chunk : best;
        stated = MIN(step, stated);
        if (chunk == start || !follows(chunk))
            break;
    }
    tape->chunk = best;
    playback->first = MIN(MAX(wanted, stated), playback->end);
    playback->next = playback->first;
    if (best == end)
        playback->problem = "the start of its records is missing";
}

static bool find_chunks(Playback *playback, Error *error) {
    const Batch *batch = playback->batch;
    playback->tape.chunk = playback->tape.end = NULL;
    playback->tape.at = playback->tape.filled = 0;
    playback->tape.is_damaged = false;
    playback->tape.later = UINT64_MAX;
    if (playback->stream != batch->stream) {
        steps_file_close(playback->file);
        playback->file = steps_file_open(batch->stream, error);
        playback->stream = playback->file ? batch->stream : NULL;
    }
    if (!playback->file)
        return !batch->arrived.file_size;
    uint64_t each = batch->arrived.chunks / batch->facts.recorded + 1;
    return steps_file_find(playback->file, playback->instance - batch->base,
                           playback->reads_on ? CHUNKS_AT_ONCE / MAX(each, 1) + 1 : 1,
                           &playback->tape) ||
           error_set(error, "out of memory");
}

bool playback_open(Playback *playback, const Stepping *all, uint64_t instance, Error *error) {
    const Batch *batch = batches_find(all, instance);
    if (!batch && !all->instances)
        return error_set(error, "the recording has no instances");
    if (!batch)
        return error_set(error, "there is no instance %" PRIu64 "; the recording has 0 to %" PRIu64,
                         instance, all->instances - 1);
    if (!batch_has_recorded(batch, instance))
        return error_set(error, "instance %" PRIu64 " was not recorded: %.300s", instance,
                         batch->reason ? batch->reason : "left out by --instance");
    playback->batch = batch;
    playback->instance = instance;
    playback->first = playback->end = playback->made = playback->next = 0;
    playback->is_whole = playback->has_ended = false;
    playback->has_record = playback->is_before = playback->has_amendments = false;
    playback->amendments.count = 0;
    playback->problem = NULL;
    if (!find_chunks(playback, error))
        return false;
    choose_chunks(playback);
    const StepsRecord reset = {.kind = GPUVET__RESET};
    return !vm_apply(&playback->vm, &reset, (Span){0}) || error_set(error, "out of memory");
}

uint64_t playback_blanks_after(const Playback *playback) {
    const RecordBatch *facts = &playback->batch->facts;
    uint64_t end = MIN(playback->tape.later, facts->first_recorded + facts->recorded);
    return playback->batch->base + end - playback->instance - 1;
}

void playback_free(Playback *playback) {
    steps_file_close(playback->file);
    vm_free(&playback->vm);
    vec_free(&playback->changes);
    vec_free(&playback->amendments);
    vec_free(&playback->amended);
    text_free(&playback->output);
    text_free(&playback->bytes);
}

static bool look(Playback *playback) {
    if (!playback->has_record && !playback->problem) {
        playback->has_record = tape_next(&playback->tape, &playback->record, &playback->bytes);
        playback->problem = playback->tape.is_damaged ? "a record is damaged" : NULL;
    }
    return playback->has_record && !playback->problem;
}

static void take(Playback *playback) {
    const StepsRecord *record = &playback->record;
    playback->has_record = false;
    playback->problem = vm_apply(&playback->vm, record, text_span(&playback->bytes));
    if (record->kind == GPUVET__RESET)
        playback->next = record->operand;
    if (record->kind == GPUVET__ERROR)
        playback->step.error = (uint8_t)record->operand;
    if (record->kind != GPUVET__END)
        return;
    playback->has_ended = true;
    playback->error = (uint8_t)record->values[0].limbs[0];
    playback->gas_used = record->values[1].limbs[0];
    text_clear(&playback->output);
    text_append(&playback->output, playback->bytes.data, playback->bytes.size);
}

static bool ends_step(uint32_t kind) {
    return kind == GPUVET__STEP || kind == GPUVET__CALL || kind == GPUVET__RETURN ||
           kind == GPUVET__RESET || kind == GPUVET__END;
}

bool playback_apply(Playback *playback) {
    if (!playback->is_before)
        return !playback->problem;
    playback->is_before = false;
    playback->changes.count = 0;
    do {
        uint32_t kind = playback->record.kind;
        if ((kind == GPUVET__MEMORY || kind >= GPUVET__BALANCE) &&
            !vec_push(&playback->changes, playback->record))
            playback->problem = "gpuvet ran out of memory";
        else
            take(playback);
    } while (look(playback) && !ends_step(playback->record.kind));
    playback->next += !playback->problem;
    return !playback->problem;
}

bool playback_next(Playback *playback) {
    while (playback_apply(playback)) {
        if (playback->next >= playback->end && playback->end < playback->made)
            return false;
        while (look(playback) && playback->record.kind != GPUVET__STEP)
            take(playback);
        if (!look(playback))
            break;
        const VmWord *values = playback->record.values;
        playback->step =
            (VmStep){playback->next, values[0].limbs[0], values[1].limbs[0], values[2].limbs[0], 0};
        playback->is_before = true;
        if (playback->next >= playback->first)
            return true;
    }
    if (!playback->problem &&
        (playback->next != playback->made || playback->is_whole != playback->has_ended))
        playback->problem = "its records do not add up";
    return false;
}

static int by_step(const void *left, const void *right) {
    const Amendment *a = left, *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* Reads on from the first call that is shown, once, for what comes back from it and from all later
 * ones. `latest` has each frame's last step, and outlasts a reset. */
static bool find_amendments(Playback *playback) {
    Tape tape = playback->tape;
    Text bytes = {0};
    VEC(uint64_t) latest = {0};
    size_t depth = playback->vm.frames.count;
    uint64_t next = playback->next;
    bool is_good = true, has_returned = false;
    StepsRecord record = playback->record;
    do {
        if (!(is_good = vec_reserve(&latest, depth + 1)))
            break;
        for (; latest.count <= depth; latest.count++)
            latest.items[latest.count] =
                latest.count == playback->vm.frames.count ? playback->step.number : UINT64_MAX;
        if (record.kind == GPUVET__STEP)
            latest.items[depth] = next++;
        Amendment amendment = {latest.items[depth], playback->amendments.count, record};
        if (record.kind == GPUVET__AMEND && has_returned)
            is_good = vec_push(&playback->amendments, amendment);
        has_returned = record.kind == GPUVET__RETURN || (has_returned && !ends_step(record.kind));
        depth += record.kind == GPUVET__CALL;
        depth =
            record.kind == GPUVET__RESET ? 1 : depth - (record.kind == GPUVET__RETURN && depth > 1);
    } while (is_good && tape_next(&tape, &record, &bytes));
    if (playback->amendments.count)
        qsort(playback->amendments.items, playback->amendments.count, sizeof(Amendment), by_step);
    text_free(&bytes);
    vec_free(&latest);
    return is_good;
}

const VmStack *playback_stack(Playback *playback) {
    const VmStack *stack = vm_stack(&playback->vm);
    if (!playback->has_record || playback->record.kind != GPUVET__CALL)
        return stack;
    bool is_good = playback->has_amendments || find_amendments(playback);
    playback->has_amendments = true;
    VmStack *amended = &playback->amended;
    amended->count = 0;
    VEC_EACH (word, stack)
        is_good = is_good && vec_push(amended, *word);
    Amendment wanted = {.step = playback->step.number};
    const Amendment *all = playback->amendments.items;
    size_t at = 0;
    for (size_t high = playback->amendments.count; at < high;) {
        size_t middle = at + (high - at) / 2;
        if (by_step(&all[middle], &wanted) < 0)
            at = middle + 1;
        else
            high = middle;
    }
    for (; is_good && at < playback->amendments.count && all[at].step == wanted.step; at++) {
        amended->count -= MIN(all[at].record.operand, amended->count);
        is_good = vec_push(amended, all[at].record.values[0]);
    }
    playback->problem = is_good ? playback->problem : "gpuvet ran out of memory";
    return amended;
}

void playback_put_opcode(const Playback *playback, Text *out) {
    const char *name = names_get(playback->batch->opcodes, playback->step.opcode);
    if (name)
        text_puts(out, name);
    else
        text_printf(out, "opcode 0x%" PRIx64, playback->step.opcode);
}

void batch_put_error(const Batch *batch, uint32_t error, Text *out) {
    static const char *const own[] = {"no error", "returned", "reverted"};
    const char *name = names_get(batch->errors, error);
    if (name || error < COUNT_OF(own))
        text_puts(out, name ? name : own[error]);
    else
        text_printf(out, "error %" PRIu32, error);
}
