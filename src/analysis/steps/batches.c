/* Gathers the batches, numbers their instances, and says what is missing of them. */
#include "analysis/state.h"
#include "record/steps.h"

#include <inttypes.h>

enum { MOST_ENDINGS = 1 << 12 };

static const Names *names_at(Process *process, uint32_t id) {
    Analysis *analysis = process->analysis;
    const char *lines = store_string_at(process, id);
    Names *names = lines ? map_get(&analysis->vm_names, (uintptr_t)lines) : NULL;
    if (!lines || names)
        return names;
    size_t count = 0;
    for (const char *at = lines; (at = strchr(at, '\n')); at++)
        count++;
    names = store_entry(analysis, &analysis->vm_names, (uintptr_t)lines,
                        sizeof *names + count * sizeof(char *));
    for (; names && names->count < count; lines += strcspn(lines, "\n") + 1) {
        names->items = (const char **)(names + 1);
        int size = (int)strcspn(lines, "\n");
        names->items[names->count++] = size ? store_printf(analysis, "%.*s", size, lines) : NULL;
    }
    return names;
}

/* Its drain may have spoken of it already. */
static Batch *batch_at(Process *process, uint32_t id) {
    Batch *batch = map_get(&process->batches, id + UINT64_C(1));
    return batch
               ? batch
               : store_entry(process->analysis, &process->batches, id + UINT64_C(1), sizeof *batch);
}

void batches_add(Process *process, const Record *record) {
    Batch *batch = batch_at(process, record->batch.id);
    if (!batch)
        return;
    batch->facts = record->batch;
    batch->pid = process->pid;
    batch->name = store_string_at(process, record->batch.name);
    batch->reason = store_string_at(process, record->batch.reason);
    batch->opcodes = names_at(process, record->batch.opcodes);
    batch->errors = names_at(process, record->batch.errors);
}

void batches_advance(Process *process, const Record *record) {
    Batch *batch = batch_at(process, record->stepped.batch);
    size_t count = record->tail_size / sizeof(RecordEnding);
    if (!batch || !store_check(process->analysis, vec_reserve(&batch->endings, count + 1)))
        return;
    batch->arrived = record->stepped;
    batch->endings.count = count;
    memcpy(batch->endings.items, record->tail, count * sizeof(RecordEnding));
}

static void add_ending(Analysis *analysis, Batch *batch, const RecordEnding *found) {
    Stepping *all = &analysis->result.stepping;
    batch->ended += found->instances;
    VEC_EACH (known, &all->endings) {
        if (known->error == found->error && known->batch->name == batch->name) {
            known->instances += found->instances;
            return;
        }
    }
    Ending ending = {batch, found->error, found->instances, batch->base + found->first};
    if (all->endings.count < MOST_ENDINGS)
        store_check(analysis, vec_push(&all->endings, ending));
    else
        analysis_lose(analysis,
                      "instances ended in more than 4096 ways, and the rest are not listed");
}

static void note_unended(Analysis *analysis, const Batch *batch) {
    static const char *const causes[] = {
        [STEPS_FLOWING] =
            "their program ended before it closed their batch; with --sync, no step is held back",
        [STEPS_CLOSED] = "they never ran, their kernel failed, or they did not call gpuvet_end",
        [STEPS_AT_LIMIT] =
            "the recording reached --size-limit; --last or --instance makes it smaller",
    };
    uint32_t end = batch->arrived.end;
    if (batch->ended < batch->facts.recorded)
        store_note(analysis, NOTE_UNCHECKED, 1,
                   store_printf(analysis,
                                "the end of %" PRIu64 " of the instances of a batch is missing: %s",
                                batch->facts.recorded - batch->ended,
                                end < COUNT_OF(causes) ? causes[end] : "recording failed"));
}

static void check_file(Analysis *analysis, const char *stream, uint64_t size) {
    Error error;
    StepsFile *file = steps_file_open(stream, &error);
    if (file && steps_file_size(file) < size)
        error_describe(&error, "the steps beside %.300s are cut short", stream);
    if (!file || steps_file_size(file) < size)
        store_note(analysis, NOTE_LOSS, 1, store_string(analysis, error.text));
    steps_file_close(file);
}

static bool is_sound(const RecordBatch *facts, uint64_t first) {
    return facts->first >= first && facts->first >> 62 == 0 && facts->count <= UINT32_MAX &&
           (!facts->recorded ||
            (facts->recorded <= facts->count &&
             facts->first_recorded - facts->first <= facts->count - facts->recorded));
}

static int by_id(const void *left, const void *right) {
    uint32_t a = (*(Batch *const *)left)->facts.id, b = (*(Batch *const *)right)->facts.id;
    return (a > b) - (a < b);
}

void batches_end_process(Process *process, const char *stream) {
    Analysis *analysis = process->analysis;
    Stepping *all = &analysis->result.stepping;
    size_t start = all->batches.count, cursor = 0;
    for (MapEntry *entry; (entry = map_next(&process->batches, &cursor));) {
        Batch *batch = entry->value;
        if (!batch->facts.id || !store_check(analysis, vec_push(&all->batches, batch)))
            vec_free(&batch->endings);
    }
    map_free(&process->batches);
    if (all->batches.count == start)
        return;
    qsort((void *)(all->batches.items + start), all->batches.count - start, sizeof(Batch *), by_id);
    uint64_t base = all->instances, file_size = 0;
    for (size_t i = start; i < all->batches.count; i++) {
        Batch *batch = all->batches.items[i];
        if (!is_sound(&batch->facts, all->instances - base)) {
            store_note(analysis, NOTE_LOSS, 1, "the record of a batch is damaged");
            batch->facts = (RecordBatch){.first = all->instances - base};
        }
        batch->base = base;
        batch->name = batch->name ? batch->name : "vm";
        batch->stream = store_string(analysis, stream);
        VEC_EACH (ending, &batch->endings)
            add_ending(analysis, batch, ending);
        note_unended(analysis, batch);
        file_size = MAX(file_size, batch->arrived.file_size);
        all->instances = base + batch->facts.first + batch->facts.count;
        all->recorded += batch->facts.recorded;
        all->ended += batch->ended;
        all->steps += batch->arrived.steps;
        all->bytes += batch->arrived.bytes;
    }
    if (file_size)
        check_file(analysis, stream, file_size);
}

void batches_free(Analysis *analysis) {
    Stepping *all = &analysis->result.stepping;
    VEC_EACH (batch, &all->batches)
        vec_free(&(*batch)->endings);
    vec_free(&all->batches);
    vec_free(&all->endings);
    map_free(&analysis->vm_names);
}

/* The first that ends after the instance. */
static size_t place_of(const Stepping *all, uint64_t instance) {
    size_t low = 0;
    for (size_t high = all->batches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const Batch *batch = all->batches.items[middle];
        if (batch->base + batch->facts.first + batch->facts.count <= instance)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Batch *batches_find(const Stepping *all, uint64_t instance) {
    size_t place = place_of(all, instance);
    return place < all->batches.count ? all->batches.items[place] : NULL;
}

const Batch *batches_next_recorded(const Stepping *all, uint64_t *instance) {
    for (size_t place = place_of(all, *instance); place < all->batches.count; place++) {
        const Batch *batch = all->batches.items[place];
        uint64_t next = MAX(*instance, batch_first_recorded(batch));
        if (batch_has_recorded(batch, next)) {
            *instance = next;
            return batch;
        }
    }
    return NULL;
}
