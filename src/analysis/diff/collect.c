/* Keeps what a comparison needs of each launch. */
#include "analysis/diff/diff.h"

/* One launch's output is the next one's input, so equal digests are kept once. */
static const RecordDigest *intern(DiffRun *run, const Seen *seen) {
    if (!seen || !(seen->record.flags & VIEW_DIGESTED))
        return NULL;
    uint64_t key = hash_bytes(&seen->digest, sizeof seen->digest, 0);
    RecordDigest *digest = map_get(&run->digests, key);
    if (digest)
        return digest;
    digest = malloc(sizeof *digest);
    if (digest && map_put(&run->digests, key, digest))
        return memcpy(digest, &seen->digest, sizeof *digest);
    free(digest);
    run->failed = true;
    return NULL;
}

static DiffView *find_view(DiffLaunch *kept, const RecordView *record) {
    for (DiffView *view = kept->views; view < kept->views + kept->view_count; view++)
        if (view->argument == record->argument && view->at == record->at &&
            view->hop == record->hop)
            return view;
    return NULL;
}

static void keep_views(DiffRun *run, DiffLaunch *kept, const TracedLaunch *launch) {
    VEC_EACH (pointer, &launch->pointers)
        kept->views[kept->view_count++] = (DiffView){pointer->argument, .at = pointer->at};
    VEC_EACH (seen, &launch->views) {
        const RecordView *record = &seen->record;
        DiffView *view = find_view(kept, record);
        if (record->flags & VIEW_AFTER) {
            if (view)
                view->after = intern(run, seen);
        } else if (record->argument && record->argument <= launch->signature->count) {
            *(view ? view : &kept->views[kept->view_count++]) =
                (DiffView){record->argument,
                           record->at,
                           record->hop,
                           record->flags,
                           record->element,
                           record->size,
                           .before = intern(run, seen)};
        }
    }
}

static DiffProcess *process_of(DiffRun *run, const Thread *thread) {
    VEC_EACH (process, &run->processes)
        if (process->index == thread->process)
            return process;
    return vec_push(&run->processes,
                    (DiffProcess){thread->process, thread->has_peers, .rank = thread->rank})
               ? &run->processes.items[run->processes.count - 1]
               : NULL;
}

static void launched(void *data, const Thread *thread) {
    DiffRun *run = data;
    const TracedLaunch *launch = &thread->launch;
    if (launch->refusal)
        return;
    size_t views = launch->pointers.count;
    VEC_EACH (seen, &launch->views)
        views += !(seen->record.flags & VIEW_AFTER);
    DiffProcess *process = process_of(run, thread);
    DiffLaunch *kept = malloc(sizeof *kept + views * sizeof(DiffView) + launch->signature->size);
    if (!process || !kept || !vec_push(&process->launches, kept)) {
        run->failed = true;
        free(kept);
        return;
    }
    *kept = (DiffLaunch){
        launch->signature, launch->record.index, launch->stream,
        .bytes = memcpy(kept->views + views, launch->bytes.data, launch->signature->size)};
    memcpy(kept->grid, launch->record.grid, sizeof kept->grid);
    memcpy(kept->block, launch->record.block, sizeof kept->block);
    keep_views(run, kept, launch);
}

const TraceListener diff_listener = {.launched = launched};

void diff_free_run(DiffRun *run) {
    VEC_EACH (process, &run->processes) {
        VEC_EACH (launch, &process->launches)
            free(*launch);
        vec_free(&process->launches);
    }
    vec_free(&run->processes);
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&run->digests, &cursor));)
        free(entry->value);
    map_free(&run->digests);
}
