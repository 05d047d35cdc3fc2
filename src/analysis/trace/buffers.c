/* Keeps a traced process's live buffers, and knows which of them nothing can have written. */
#include "analysis/trace/state.h"

LiveBuffer *buffers_at(const Trace *trace, uint64_t address) {
    if (address < trace->lowest || address > trace->highest)
        return NULL;
    LiveBuffer *buffer = (LiveBuffer *)tree_floor(trace->by_address, address);
    return buffer && address - buffer->created.address <= buffer->created.size ? buffer : NULL;
}

BufferPlace buffers_place(const LiveBuffer *buffer, uint64_t offset) {
    return buffer ? (BufferPlace){buffer->number, offset, buffer->created.size,
                                  buffer->created.kind, buffer->element}
                  : (BufferPlace){0};
}

static LiveBuffer *parent_of(const Trace *trace, const LiveBuffer *buffer) {
    return buffer->parent ? map_get(&trace->buffers, buffer->parent) : NULL;
}

void buffers_write(const Trace *trace, LiveBuffer *buffer) {
    if (!buffer)
        return;
    buffer->is_written = true;
    LiveBuffer *parent = parent_of(trace, buffer);
    if (parent)
        parent->is_written = true;
}

bool buffers_is_unwritten(const Trace *trace, const LiveBuffer *buffer) {
    const LiveBuffer *whole = buffer->parent ? parent_of(trace, buffer) : buffer;
    return whole && !whole->is_written && !trace->is_blind && whole->number > trace->blind_until;
}

static void unplace(Trace *trace, LiveBuffer *buffer) {
    if (buffer->is_placed)
        tree_remove(&trace->by_address, &buffer->node);
    buffer->is_placed = false;
    if (map_get(&trace->by_handle, buffer->handle) == buffer)
        map_remove(&trace->by_handle, buffer->handle);
    profile_release(trace, buffer);
}

static void drop(Trace *trace, uint64_t id) {
    LiveBuffer *buffer = map_remove(&trace->buffers, id);
    if (buffer)
        unplace(trace, buffer);
    free(buffer);
}

static void place(Trace *trace, LiveBuffer *buffer) {
    uint64_t start = buffer->created.address, last = start + MAX(buffer->created.size, 1) - 1;
    if (!start || last < start)
        return;
    LiveBuffer *other;
    while ((other = (LiveBuffer *)tree_floor(trace->by_address, last)) &&
           other->node.key + MAX(other->created.size, 1) - 1 >= start)
        unplace(trace, other);
    buffer->node.key = start;
    buffer->is_placed = true;
    tree_insert(&trace->by_address, &buffer->node);
    trace->lowest = MIN(trace->lowest, start);
    trace->highest = MAX(trace->highest, last + 1);
}

void trace_create(Process *process, const Record *record) {
    const RecordCreate *created = &record->create;
    Trace *trace = created->id && created->kind <= OBJECT_CL_IMAGE ? trace_of(process) : NULL;
    if (!trace)
        return;
    drop(trace, created->id);
    LiveBuffer *buffer = malloc(sizeof *buffer);
    if (!store_check(process->analysis, buffer && map_put(&trace->buffers, created->id, buffer))) {
        free(buffer);
        return;
    }
    *buffer =
        (LiveBuffer){.created = *created, .number = ++trace->buffer_count, .is_written = true};
    place(trace, buffer);
}

void trace_release(Process *process, const Record *record) {
    if (process->trace)
        drop(process->trace, record->release.id);
}

static void add_effect(Process *process, Thread *thread, Effect effect) {
    store_check(process->analysis, vec_push(&thread->call.effects, effect));
    if (!thread->call.prototype)
        trace_tell_call(process, thread);
}

/* A network card can write a rank's device memory. */
static bool starts_unwritten(const Process *process, const Thread *thread,
                             const LiveBuffer *buffer) {
    const char *call = thread->call.prototype ? thread->call.prototype->name : "";
    if (buffer->created.kind == OBJECT_DEVICE || buffer->created.kind == OBJECT_STREAM_ORDERED)
        return !rank_has_peers(process->rank);
    return (strcmp(call, "clCreateBuffer") == 0 || strcmp(call, "clSVMAlloc") == 0) &&
           !(buffer->flags &
             (BUFFER_USES_HOST | BUFFER_COPIES_HOST | BUFFER_FINE_GRAIN | BUFFER_FOREIGN));
}

static void start(Process *process, const Thread *thread, LiveBuffer *buffer,
                  const RecordBuffer *facts) {
    Trace *trace = process->trace;
    buffer->parent = facts->parent == facts->id ? 0 : facts->parent;
    buffer->flags = facts->flags;
    if (!buffer->handle && (buffer->handle = facts->handle))
        store_check(process->analysis, map_put(&trace->by_handle, facts->handle, buffer));
    buffer->is_written = !starts_unwritten(process, thread, buffer);
    profile_hold(process, buffer);
}

void trace_buffer(Process *process, const Record *record) {
    const RecordBuffer *facts = &record->buffer;
    Thread *thread = trace_thread(process, facts->thread);
    LiveBuffer *buffer = thread ? map_get(&process->trace->buffers, facts->id) : NULL;
    if (!buffer)
        return;
    bool ends = facts->flags & BUFFER_ENDS;
    if (!ends)
        start(process, thread, buffer, facts);
    add_effect(process, thread,
               (Effect){ends ? EFFECT_RELEASED : EFFECT_CREATED, buffers_place(buffer, 0),
                        buffers_place(parent_of(process->trace, buffer), facts->origin),
                        buffer->created.address, buffer->flags,
                        .name = map_get(&process->strings, facts->name)});
    if (ends)
        drop(process->trace, facts->id);
}

static LiveBuffer *find_side(const Trace *trace, RecordPlace side, BufferPlace *out) {
    LiveBuffer *buffer =
        side.buffer ? map_get(&trace->buffers, side.buffer) : buffers_at(trace, side.offset);
    if (buffer && !side.buffer && side.offset - buffer->created.address == buffer->created.size)
        buffer = NULL;
    *out = buffers_place(buffer, side.buffer || !buffer ? side.offset
                                                        : side.offset - buffer->created.address);
    return buffer;
}

static bool is_on_device(RecordPlace side, BufferPlace place) {
    return place.number ? place.kind != OBJECT_PINNED && place.kind != OBJECT_REGISTERED
                        : side.buffer || !side.offset;
}

static Direction direction_of(const RecordCopy *copy, const Effect *effect) {
    if (copy->kind != COPY_PLAIN)
        return copy->kind == COPY_FILL ? DIRECTION_FILL : DIRECTION_MAP;
    if (is_on_device(copy->from, effect->other))
        return is_on_device(copy->to, effect->place) ? DEVICE_TO_DEVICE : DEVICE_TO_HOST;
    return is_on_device(copy->to, effect->place) ? HOST_TO_DEVICE : HOST_TO_HOST;
}

void trace_copy(Process *process, const Record *record) {
    const RecordCopy *copy = &record->copy;
    Thread *thread = trace_thread(process, copy->thread);
    if (!thread)
        return;
    Trace *trace = process->trace;
    Effect effect = {.type = EFFECT_COPIED, .size = copy->size, .value_size = record->tail_size};
    LiveBuffer *target = find_side(trace, copy->to, &effect.place);
    find_side(trace, copy->from, &effect.other);
    effect.direction = direction_of(copy, &effect);
    effect.values = trace_keep_values(thread, record->tail, record->tail_size);
    if (copy->kind != COPY_MAP_TO_READ)
        buffers_write(trace, target);
    trace->has_filled_variable |=
        effect.place.kind == OBJECT_VARIABLE && copy->size >= sizeof(uint64_t);
    add_effect(process, thread, effect);
}

void buffers_count_copies(Process *process, const TracedCallEvent *call) {
    Profile *profile = &process->analysis->result.profile;
    VEC_EACH (effect, &call->effects) {
        if (effect->type == EFFECT_COPIED) {
            profile->copies[effect->direction].count++;
            profile->copies[effect->direction].bytes += effect->size;
        }
    }
}

void buffers_end(Process *process) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&process->trace->buffers, &cursor));)
        free(entry->value);
    map_free(&process->trace->buffers);
    map_free(&process->trace->by_handle);
}
