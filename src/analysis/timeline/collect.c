/* Keeps the launches, calls and buffers that go by. */
#include "analysis/timeline/state.h"
#include "analysis/trace/state.h"

static size_t place_at(const Map *map, uint64_t key) {
    return (uintptr_t)map_get(map, key);
}

/* Files the last of `count` items under the key, if it was `added`. Returns its place, or 0. */
static size_t file_last(Chronicle *chronicle, bool added, Map *map, uint64_t key, size_t count) {
    return store_check(chronicle->analysis, added && map_put(map, key, (void *)count)) ? count : 0;
}

static Participant *participant_of(Chronicle *chronicle, const Process *process) {
    Timeline *timeline = &chronicle->timeline;
    while (timeline->processes.count <= process->index)
        if (!store_check(chronicle->analysis, vec_push(&timeline->processes, (Participant){0})))
            return NULL;
    Participant *participant = &timeline->processes.items[process->index];
    participant->pid = process->pid;
    participant->rank = process->rank;
    participant->recording = chronicle->analysis->recordings;
    return participant;
}

static void see_time(Participant *participant, uint64_t time) {
    if (time && (!participant->first || time < participant->first))
        participant->first = time;
    participant->last = MAX(participant->last, time);
}

static size_t track_of(Chronicle *chronicle, Track track) {
    Timeline *timeline = &chronicle->timeline;
    if (track.process >= timeline->processes.count)
        return 0;
    Map *tracks = &timeline->processes.items[track.process].tracks;
    uint64_t key = (track.number + 1ULL) * 2 + track.is_thread;
    if (place_at(tracks, key))
        return place_at(tracks, key);
    bool added = vec_push(&timeline->tracks, track);
    return file_last(chronicle, added, tracks, key, timeline->tracks.count);
}

/* Its arguments are the end of the timeline's text, and are taken off if the shape is known. */
static size_t shape_of(Chronicle *chronicle, Shape *shape) {
    Timeline *timeline = &chronicle->timeline;
    if (!store_check(chronicle->analysis, !timeline->arguments.failed))
        return 0;
    Span arguments = timeline_arguments(timeline, shape);
    uint64_t key = hash_bytes(arguments.data, arguments.size,
                              hash_bytes(shape, offsetof(Shape, arguments), 0));
    if (place_at(&chronicle->shapes, key)) {
        timeline->arguments.size -= arguments.size;
        return place_at(&chronicle->shapes, key);
    }
    bool added = vec_push(&timeline->shapes, *shape);
    return file_last(chronicle, added, &chronicle->shapes, key, timeline->shapes.count);
}

static void add_slice(Chronicle *chronicle, Track track, Shape *shape, Slice slice) {
    Slices *slices = track.is_thread ? &chronicle->timeline.calls : &chronicle->timeline.launches;
    size_t track_place = track_of(chronicle, track), shape_place = shape_of(chronicle, shape);
    slice.track = (uint32_t)track_place - 1;
    slice.shape = (uint32_t)shape_place - 1;
    store_check(chronicle->analysis, track_place && shape_place && vec_push(slices, slice));
}

static void launched(void *data, const Thread *thread) {
    Chronicle *chronicle = data;
    const TracedLaunch *launch = &thread->launch;
    const RecordTraced *record = &launch->record;
    Text *arguments = &chronicle->timeline.arguments;
    Shape shape = {launch->signature->name,  launch->refusal,        launch->signature->times,
                   .shared = record->shared, .flags = record->flags, .arguments = arguments->size};
    memcpy(shape.grid, record->grid, sizeof shape.grid);
    memcpy(shape.block, record->block, sizeof shape.block);
    chronicle->describe(thread, arguments);
    shape.arguments_size = arguments->size - shape.arguments;
    add_slice(chronicle, (Track){(uint32_t)thread->process, .number = launch->stream}, &shape,
              (Slice){record->index, record->time, .is_refused = launch->refusal != NULL});
}

static void called(void *data, const Thread *thread) {
    const TracedCallEvent *call = &thread->call;
    if (!call->prototype || call->is_launch || !call->entered)
        return;
    Shape shape = {call->prototype->name, .failure = call->failure};
    VEC_EACH (effect, &call->effects) {
        if (effect->type == EFFECT_COPIED && !call->failure) {
            shape.direction = effect->direction;
            shape.bytes += effect->size;
        }
    }
    uint64_t length = call->has_returned ? MAX(call->returned, call->entered) - call->entered : 0;
    add_slice(data, (Track){(uint32_t)thread->process, thread->number, .is_thread = true}, &shape,
              (Slice){.made = call->entered, .length = length, .is_timed = call->has_returned});
}

static void add_afterword(Chronicle *chronicle, Afterword afterword) {
    store_check(chronicle->analysis, vec_push(&chronicle->afterwords, afterword));
}

static void add_checked(Chronicle *chronicle, Process *process, const RecordLaunch *launch) {
    enum { MICROSECOND = 1000 };
    const KernelInfo *kernel = map_get(&process->kernels, launch->kernel);
    Shape shape = {kernel ? kernel->name : UNNAMED_KERNEL,
                   .level = launch->level < LEVEL_COUNT ? launch->level : LEVEL_NONE};
    memcpy(shape.grid, launch->grid, sizeof shape.grid);
    memcpy(shape.block, launch->block, sizeof shape.block);
    add_slice(chronicle, (Track){.process = (uint32_t)process->index}, &shape,
              (Slice){launch->index, launch->index * MICROSECOND, .length = MICROSECOND});
}

static size_t allocator_of(Chronicle *chronicle, Process *process, const RecordCreate *created) {
    Timeline *timeline = &chronicle->timeline;
    Allocator allocator = {created->kind, stacks_get(process, created->stack)};
    const uint64_t same[] = {allocator.kind, stacks_key(&allocator.stack)};
    if (place_at(&chronicle->allocators, STORE_KEY(same)))
        return place_at(&chronicle->allocators, STORE_KEY(same));
    bool added = vec_push(&timeline->allocators, allocator);
    return file_last(chronicle, added, &chronicle->allocators, STORE_KEY(same),
                     timeline->allocators.count);
}

static uint64_t time_of_change(Chronicle *chronicle, Participant *participant) {
    if (chronicle->timeline.has_times)
        return participant->last;
    participant->last = chronicle->changes + 1;
    return chronicle->changes++;
}

static void end_buffer(Chronicle *chronicle, Participant *participant, uint64_t id) {
    size_t place = (uintptr_t)map_remove(&participant->live, id);
    if (place)
        chronicle->timeline.buffers.items[place - 1].released =
            time_of_change(chronicle, participant);
}

static void add_buffer(Chronicle *chronicle, Process *process, Participant *participant,
                       const RecordCreate *created) {
    Timeline *timeline = &chronicle->timeline;
    size_t allocator = created->id && created->kind <= OBJECT_CL_IMAGE
                           ? allocator_of(chronicle, process, created)
                           : 0;
    if (!allocator)
        return;
    Lifetime buffer = {++participant->buffers,  created->address,
                       created->size,           time_of_change(chronicle, participant),
                       TIMELINE_NEVER,          (uint32_t)process->index,
                       (uint32_t)allocator - 1, profile_is_device_memory(created->kind)};
    bool added = vec_push(&timeline->buffers, buffer);
    file_last(chronicle, added, &participant->live, created->id, timeline->buffers.count);
}

static void amend_buffer(Chronicle *chronicle, Participant *participant,
                         const RecordBuffer *facts) {
    size_t place = place_at(&participant->live, facts->id);
    if (facts->flags & BUFFER_ENDS)
        end_buffer(chronicle, participant, facts->id);
    else if (place && facts->parent && facts->parent != facts->id)
        chronicle->timeline.buffers.items[place - 1].is_on_device = false;
}

void chronicle_take(Process *process, const Record *record) {
    Chronicle *chronicle = process->analysis->chronicle;
    Participant *participant = participant_of(chronicle, process);
    uint32_t index = (uint32_t)process->index;
    bool has_times = chronicle->timeline.has_times = process->analysis->result.kind == RUN_TRACE;
    if (!participant)
        return;
    if (record->type == RECORD_CALL)
        see_time(participant, record->call.time);
    else if (record->type == RECORD_RETURN)
        see_time(participant, record->returned.time);
    else if (record->type == RECORD_TRACED)
        see_time(participant, record->traced.time);
    else if (record->type == RECORD_TIME)
        add_afterword(chronicle,
                      (Afterword){record->time.launch, record->time.nanoseconds, index, false});
    else if (record->type == RECORD_LAUNCH && !has_times)
        add_checked(chronicle, process, &record->launch);
    else if (record->type == RECORD_REFUSED)
        add_afterword(chronicle, (Afterword){record->launch.index, 0, index, true});
    else if (record->type == RECORD_CREATE)
        add_buffer(chronicle, process, participant, &record->create);
    else if (record->type == RECORD_RELEASE)
        end_buffer(chronicle, participant, record->release.id);
    else if (record->type == RECORD_BUFFER)
        amend_buffer(chronicle, participant, &record->buffer);
}

void analysis_keep_timeline(Analysis *analysis, Describer *describe) {
    static const TraceListener listener = {.called = called, .launched = launched};
    Chronicle *chronicle = analysis->chronicle = store_block(analysis, sizeof *chronicle);
    if (!chronicle)
        return;
    *chronicle = (Chronicle){.analysis = analysis, .describe = describe};
    analysis_listen(analysis, &listener, chronicle);
}

void chronicle_conclude(Chronicle *chronicle) {
    chronicle_arrange(chronicle);
    chronicle->analysis->result.timeline = &chronicle->timeline;
}

void chronicle_free(Chronicle *chronicle) {
    Timeline *timeline = &chronicle->timeline;
    VEC_EACH (participant, &timeline->processes) {
        map_free(&participant->tracks);
        map_free(&participant->live);
    }
    vec_free(&timeline->processes);
    vec_free(&timeline->tracks);
    vec_free(&timeline->shapes);
    vec_free(&timeline->launches);
    vec_free(&timeline->calls);
    vec_free(&timeline->allocators);
    vec_free(&timeline->buffers);
    text_free(&timeline->arguments);
    map_free(&chronicle->shapes);
    map_free(&chronicle->allocators);
    vec_free(&chronicle->afterwords);
}
