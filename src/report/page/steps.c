/* A page's instances of a virtual machine. The state after a step is three texts, and each step has
 * only the part of them that it changed. */
#include "report/page/page.h"
#include "report/steps/state.h"

#include <inttypes.h>

enum { MOST_INSTANCES = 8, MOST_STEPS = 10000 };
enum { MOST_KEPT = 4 << 20, MOST_WRITTEN = 256 << 20 }; /* bytes of those texts, for an instance */
enum { PART_STACK, PART_MEMORY, PART_KEYED, PARTS };

typedef struct {
    Playback playback;
    TraceWriter draft;
    Text parts[PARTS];
    uint64_t hashes[PARTS], kept, written;
} Viewer;

/* Equal for equal texts; 0 where it is no quicker to tell. */
static uint64_t hash_of(const Vm *vm, int part) {
    const VmMemory *memory = vm_memory(vm);
    const uint64_t facts[] = {memory->hash, memory->size, memory->allocated, memory->cost};
    return part == PART_MEMORY  ? hash_bytes(facts, sizeof facts, 0)
           : part == PART_KEYED ? hash_bytes(&vm->entries_hash, sizeof vm->entries_hash, 0)
                                : 0;
}

static void write_part(Playback *playback, int part, TraceWriter *draft) {
    if (part == PART_STACK) {
        VEC_EACH (word, playback_stack(playback)) {
            word_put(&draft->out, word, 1);
            text_puts(&draft->out, "\n");
        }
    } else if (part == PART_KEYED) {
        vm_order_entries(&playback->vm);
        VEC_EACH (entry, &playback->vm.entries)
            steps_put_entry(&draft->out, entry, entry->code.size);
    } else if (playback_is_full(playback)) {
        steps_put_rows(vm_memory(&playback->vm), draft);
    }
}

/* edit = [characters that stay at the start, and at the end, the text between], or null */
static json_t *of_edit(Viewer *viewer, int part) {
    uint64_t hash = hash_of(&viewer->playback.vm, part);
    if (hash && hash == viewer->hashes[part])
        return json_null();
    viewer->hashes[part] = hash;
    Text *now = &viewer->draft.out, old = viewer->parts[part];
    text_clear(now);
    text_puts(now, "");
    write_part(&viewer->playback, part, &viewer->draft);
    if (now->failed)
        return NULL;
    size_t start = 0, end = 0, most = MIN(now->size, old.size);
    while (start < most && now->data[start] == old.data[start])
        start++;
    while (start + end < most && now->data[now->size - end - 1] == old.data[old.size - end - 1])
        end++;
    viewer->kept += now->size - start - end;
    viewer->written += now->size;
    json_t *edit = json_pack("[IIs%]", (json_int_t)start, (json_int_t)end, now->data + start,
                             now->size - start - end);
    viewer->parts[part] = *now;
    *now = old;
    return edit;
}

/* As text, since a script's numbers have only 53 bits. */
static json_t *of_digits(uint64_t number) {
    Text digits = {0};
    text_put_number(&digits, number);
    return json_of_line(&digits);
}

static json_t *of_step(Viewer *viewer) {
    const Playback *playback = &viewer->playback;
    const Vm *vm = &playback->vm;
    Text opcode = {0}, error = {0}, address = {0};
    playback_put_opcode(playback, &opcode);
    if (playback->step.error)
        batch_put_error(playback->batch, playback->step.error, &error);
    word_put(&address, &vm_frame(vm)->address, 1);
    json_t *edits = json_array();
    for (int part = 0; part < PARTS; part++)
        edits = json_with(edits, of_edit(viewer, part));
    return JSON_OBJECT_OF(
        {"pc", of_digits(playback->step.pc)}, {"op", json_of_line(&opcode)},
        {"depth", json_of_count(vm->frames.count)}, {"code", json_of_line(&address)},
        {"gas", of_digits(vm_gas(vm)->used)}, {"limit", of_digits(vm_gas(vm)->limit)},
        {"refund", of_digits(vm->refund)}, {"error", json_of_line(&error)}, {"edits", edits});
}

static json_t *of_instance(Viewer *viewer) {
    Playback *playback = &viewer->playback;
    json_t *steps = json_array();
    while (viewer->kept < MOST_KEPT && viewer->written < MOST_WRITTEN && playback_next(playback) &&
           playback_apply(playback))
        steps = json_with(steps, of_step(viewer));
    Text ending = {0};
    if (playback->problem)
        text_printf(&ending, "step %" PRIu64 " cannot be read: %s", playback->next,
                    playback->problem);
    else if (playback->has_ended)
        steps_put_end(playback, &ending);
    else if (!playback->is_whole)
        text_puts(&ending, "its end was not recorded");
    return JSON_OBJECT_OF({"number", json_of_count(playback->instance)},
                          {"name", json_of_text(playback->batch->name)},
                          {"is_full", json_boolean(playback_is_full(playback))},
                          {"first", json_of_count(playback->first)},
                          {"made", json_of_count(playback->made)},
                          {"ending", json_of_line(&ending)}, {"steps", steps});
}

/* Of too many steps it keeps the last, unless they were chosen. */
static json_t *with_instance(json_t *all, const Export *job, uint64_t instance, Error *error) {
    Viewer viewer = {0};
    Playback *playback = &viewer.playback;
    if (playback_open(playback, &job->result->stepping, instance, error) &&
        (!job->steps.is_given || steps_narrow(playback, job->steps, error))) {
        uint64_t excess = playback->end - playback->first;
        excess -= MIN(excess, MOST_STEPS);
        playback->first += job->steps.is_given ? 0 : excess;
        playback->end -= job->steps.is_given ? excess : 0;
        all = json_with(all, of_instance(&viewer));
    } else {
        json_decref(all);
        all = NULL;
    }
    playback_free(playback);
    writer_free(&viewer.draft);
    for (int part = 0; part < PARTS; part++)
        text_free(&viewer.parts[part]);
    return all;
}

json_t *page_steps(const Export *job, Error *error) {
    const Stepping *stepping = &job->result->stepping;
    uint64_t instance = job->instance.first;
    json_t *all = json_array();
    error_describe(error, "out of memory");
    if (job->instance.is_given || job->steps.is_given || !stepping->endings.count)
        return job->instance.is_given || batches_next_recorded(stepping, &instance)
                   ? with_instance(all, job, instance, error)
                   : all;
    for (size_t i = 0; all && i < MIN(stepping->endings.count, MOST_INSTANCES); i++)
        all = with_instance(all, job, stepping->endings.items[i].first, error);
    return all;
}
