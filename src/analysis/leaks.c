/* Keeps a process's live objects, and groups those that are left at its exit. */
#include "analysis/state.h"

void leaks_create(Process *process, const Record *record) {
    const RecordCreate *object = &record->create;
    process->analysis->objects++;
    if (result_object_type(object->kind)->can_leak)
        store_copy(process->analysis, &process->objects, object->id, object, sizeof *object);
}

void leaks_release(Process *process, const Record *record) {
    free(map_remove(&process->objects, record->release.id));
}

static void merge(Process *process, const Leak *more) {
    Analysis *analysis = process->analysis;
    const uint64_t same[] = {more->kind, stacks_key(&more->stack), (uintptr_t)more->kernel,
                             (uintptr_t)more->file, more->file ? more->line : more->site};
    Leak *leak = map_get(&analysis->leaks, STORE_KEY(same));
    if (leak) {
        leak->count += more->count;
        leak->bytes += more->bytes;
        leak->holders.lost += more->holders.lost;
        leak->holders.reachable += more->holders.reachable;
        leak->holders.first = leak->holders.first ? leak->holders.first : more->holders.first;
    } else {
        leak = store_entry(analysis, &analysis->leaks, STORE_KEY(same), sizeof *leak);
        if (!leak || !store_check(analysis, vec_push(&analysis->result.leaks, leak)))
            return;
        *leak = *more;
    }
    store_rank(process, &leak->ranks);
}

static void add_leak(Process *process, const RecordCreate *object) {
    Leak leak = {.kind = object->kind,
                 .count = 1,
                 .bytes = object->size,
                 .first_size = object->size,
                 .pid = process->pid,
                 .stack = stacks_get(process, object->stack),
                 .holders = holders_of(process, false, object->id)};
    merge(process, &leak);
}

void leaks_add_recorded(Process *process, const RecordFinding *report) {
    const KernelInfo *kernel = map_get(&process->kernels, report->kernel);
    const char *file = report->line ? map_get(&process->strings, report->file) : NULL;
    Leak leak = {.kind = OBJECT_HEAP,
                 .count = MAX(report->count, 1),
                 .bytes = report->size,
                 .first_size = report->count > 1 ? report->buffer_size : report->size,
                 .pid = process->pid,
                 .kernel = kernel ? kernel->name : NULL,
                 .symbol = kernel ? kernel->symbol : NULL,
                 .file = file && *file ? file : NULL,
                 .line = report->line,
                 .site = report->site};
    merge(process, &leak);
}

static int by_age(const void *a, const void *b) {
    uint64_t first = ((const RecordCreate *)a)->id, second = ((const RecordCreate *)b)->id;
    return (first > second) - (first < second);
}

void leaks_collect(Process *process) {
    if (!process->exited && process->objects.count) {
        store_note(process->analysis, NOTE_INFO, 1,
                   "a process did not run its exit handlers, so its leaks are not counted");
        return;
    }
    VEC(RecordCreate) left = {0};
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&process->objects, &cursor));)
        store_check(process->analysis, vec_push(&left, *(RecordCreate *)entry->value));
    if (left.count)
        qsort(left.items, left.count, sizeof *left.items, by_age);
    VEC_EACH (object, &left)
        add_leak(process, object);
    vec_free(&left);
}
