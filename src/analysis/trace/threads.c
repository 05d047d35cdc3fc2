/* Follows each thread from a call's entry to its return. */
#include "analysis/trace/state.h"

enum { SLOW_POLLS = 10, LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };

Trace *trace_of(Process *process) {
    if (!process->trace &&
        store_check(process->analysis, (process->trace = calloc(1, sizeof(Trace)))))
        process->trace->lowest = UINT64_MAX;
    return process->trace;
}

Thread *trace_thread(Process *process, uint32_t number) {
    Trace *trace = trace_of(process);
    if (!trace || (trace->latest && trace->latest->number == number))
        return trace ? trace->latest : NULL;
    Thread *thread = map_get(&trace->threads, number + 1ULL);
    if (!thread) {
        thread = malloc(sizeof *thread);
        if (!store_check(process->analysis,
                         thread && map_put(&trace->threads, number + 1ULL, thread))) {
            free(thread);
            return NULL;
        }
        *thread = (Thread){process->index,
                           process->pid,
                           number,
                           process->rank.known,
                           rank_has_peers(process->rank),
                           .rank = process->rank.number};
    }
    return trace->latest = thread;
}

uint32_t trace_stream(Process *process, uint64_t handle) {
    Map *streams = &process->trace->streams;
    if (handle <= LEGACY_STREAM)
        return 0;
    if (!map_get(streams, handle))
        store_check(process->analysis, map_put(streams, handle, (void *)(streams->count + 1)));
    return (uint32_t)(uintptr_t)map_get(streams, handle);
}

size_t trace_keep_values(Thread *thread, const void *bytes, size_t size) {
    size_t place = thread->values.size;
    if (size)
        text_append(&thread->values, bytes, size);
    return place;
}

void trace_tell_call(Process *process, Thread *thread) {
    TracedCallEvent *call = &thread->call;
    if (!call->failure)
        buffers_count_copies(process, call);
    if (store_check(process->analysis, !thread->values.failed)) {
        TRACE_TELL(process, called, thread);
    }
    call->effects.count = call->count = 0;
    call->is_resumed = true;
}

static void tell_unfinished(Process *process, Thread *thread) {
    if (thread->call.prototype && (!thread->call.is_resumed || thread->call.effects.count))
        trace_tell_call(process, thread);
}

static void resolve_word(Process *process, const Thread *thread, WordKind kind, Word *word) {
    Trace *trace = process->trace;
    const Prototype *prototype = thread->call.prototype;
    LiveBuffer *buffer = kind == WORD_ADDRESS  ? buffers_at(trace, word->value)
                         : kind == WORD_MEMORY ? map_get(&trace->by_handle, word->value)
                                               : NULL;
    if (buffer)
        word->place =
            buffers_place(buffer, kind == WORD_ADDRESS ? word->value - buffer->created.address : 0);
    if (prototype->lends)
        buffers_write(trace, buffer);
    if (kind == WORD_TEXT)
        word->text = map_get(&process->strings, word->value);
    if (kind != WORD_STREAM)
        return;
    if (word->value == PER_THREAD_STREAM || (!word->value && prototype->is_per_thread))
        word->value = PER_THREAD_STREAM + ((uint64_t)thread->number << 48);
    word->value = trace_stream(process, word->value);
}

void trace_enter(Process *process, const RecordCall *entry, const uint64_t *words, size_t count) {
    Thread *thread = trace_thread(process, entry->thread);
    const Prototype *prototype = thread ? prototypes_get(process, entry->prototype) : NULL;
    if (!prototype)
        return;
    launches_end(process, thread);
    tell_unfinished(process, thread); /* whose callback makes this call */
    TracedCallEvent *call = &thread->call;
    call->prototype = prototype;
    call->count = MIN(prototype->count, count);
    call->is_resumed = call->has_returned = call->is_launch = false;
    call->failure = NULL;
    call->entered = entry->time;
    thread->polls = 0;
    thread->launch.views.count = 0;
    text_clear(&thread->values);
    for (size_t i = 0; i < call->count; i++) {
        call->words[i] = (Word){.value = words[i]};
        if (prototype->words[i].kind >= WORD_ADDRESS)
            resolve_word(process, thread, prototype->words[i].kind, &call->words[i]);
    }
    prototype->total->count++;
    if (prototype->blinds)
        process->trace->blind_until = process->trace->buffer_count;
}

void trace_call(Process *process, const Record *record) {
    trace_enter(process, &record->call, record->tail, record->tail_size / sizeof(uint64_t));
}

void trace_return(Process *process, const Record *record) {
    const RecordReturn *ending = &record->returned;
    Thread *thread = trace_thread(process, ending->thread);
    const Prototype *prototype = thread ? prototypes_get(process, ending->prototype) : NULL;
    if (!prototype)
        return;
    TracedCallEvent *call = &thread->call;
    if (call->prototype != prototype) {
        call->count = call->entered = 0;
        call->is_launch = false;
        call->is_resumed = true;
    }
    call->prototype = prototype;
    call->has_returned = true;
    call->value = ending->value;
    call->returned = ending->time;
    if (ending->status) {
        call->failure = map_get(&process->strings, ending->status_name);
        call->failure = call->failure ? call->failure : "an error";
        prototype->total->failed++;
    }
    if (ending->value && starts_with(prototype->name, "clCreateCommandQueue"))
        trace_stream(process, ending->value);
    thread->launch.refusal = call->failure;
    launches_end(process, thread);
    trace_tell_call(process, thread);
    call->prototype = NULL;
    call->failure = NULL;
}

void trace_note(Process *process, NoteKind kind) {
    if (kind != NOTE_INFO && process->trace)
        process->trace->is_blind = true;
}

void trace_poll(Process *process) {
    size_t cursor = 0;
    for (MapEntry *entry;
         process->trace && (entry = map_next(&process->trace->threads, &cursor));) {
        Thread *thread = entry->value;
        if (++thread->polls == SLOW_POLLS && !thread->call.is_launch)
            tell_unfinished(process, thread);
    }
}

static void free_thread(Thread *thread) {
    vec_free(&thread->call.effects);
    text_free(&thread->launch.bytes);
    vec_free(&thread->launch.pointers);
    vec_free(&thread->launch.views);
    text_free(&thread->values);
    free(thread);
}

void trace_end_process(Process *process) {
    Trace *trace = process->trace;
    if (!trace)
        return;
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&trace->threads, &cursor));) {
        launches_end(process, entry->value);
        tell_unfinished(process, entry->value);
        free_thread(entry->value);
    }
    profile_end(process);
    buffers_end(process);
    Map *maps[] = {&trace->threads, &trace->prototypes, &trace->signatures, &trace->streams};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    free(trace);
    process->trace = NULL;
}
