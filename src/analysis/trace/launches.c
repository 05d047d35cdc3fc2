/* Gives a traced launch's arguments their types, names and buffers. */
#include "analysis/trace/state.h"
#include "record/capture.h"
#include "types/demangle.h"

enum { LARGEST_LAUNCH = 1 << 20, MOST_VIEWS = 1 << 13 };

static bool describe_parameters(Process *process, Signature *signature,
                                const RecordParameter *given) {
    Analysis *analysis = process->analysis;
    Spellings spellings;
    bool is_mangled = type_parameters(signature->symbol, signature->count, &spellings), good = true;
    for (size_t i = 0; good && i < signature->count; i++) {
        const char *name = map_get(&process->strings, given[i].name);
        const char *type = is_mangled ? store_string(analysis, spellings.items[i])
                                      : map_get(&process->strings, given[i].type);
        Parameter *parameter = &signature->parameters[i];
        *parameter = (Parameter){name ? name : store_printf(analysis, "arg%zu", i),
                                 type,
                                 name != NULL,
                                 type_parse(type ? type : ""),
                                 given[i].kind,
                                 given[i].size,
                                 signature->size};
        if (given[i].element) {
            parameter->parsed.element = element_checked(given[i].element);
            parameter->parsed.lanes = MAX(given[i].lanes, 1);
        }
        good = parameter->name && given[i].size <= LARGEST_LAUNCH &&
               signature->size <= LARGEST_LAUNCH &&
               (given[i].kind == PARAMETER_BYTES || given[i].size == sizeof(uint64_t) ||
                !given[i].size);
        signature->size += (uint32_t)round_up(given[i].size, sizeof(uint64_t));
    }
    type_free_spellings(&spellings);
    return good;
}

void trace_signature(Process *process, const Record *record) {
    Analysis *analysis = process->analysis;
    const KernelInfo *kernel = map_get(&process->kernels, record->signature.kernel);
    Signature *signature =
        kernel && record->signature.id && trace_of(process)
            ? store_block(analysis, sizeof *signature + record->signature.count * sizeof(Parameter))
            : NULL;
    if (!signature)
        return;
    *signature = (Signature){kernel->api,
                             kernel->symbol,
                             kernel->name,
                             store_adopt(analysis, demangle(kernel->symbol, DEMANGLE_NAME)),
                             store_adopt(analysis, demangle(kernel->symbol, DEMANGLE_BARE)),
                             .is_unknown = record->signature.flags & SIGNATURE_UNKNOWN,
                             .kernel = record->signature.kernel,
                             .count = record->signature.count,
                             .times = profile_kernel(analysis, kernel->name)};
    if (signature->title && signature->bare && signature->times &&
        describe_parameters(process, signature, record->tail))
        store_check(analysis,
                    map_put(&process->trace->signatures, record->signature.id, signature));
}

static void seek_names(Process *process, Signature *signature, uint32_t stack_id) {
    const KernelInfo *kernel = map_get(&process->kernels, signature->kernel);
    signature->has_sought_names = true;
    if (signature->api != API_CUDA || !kernel || !stacks_has_lines(process, stack_id))
        return;
    Stack stack = stacks_get(process, stack_id);
    ParameterClues clues = {kernel, stacks_pop_kernel(&stack, kernel), .stack = &stack};
    for (size_t i = 0; i < signature->count; i++) {
        const char *name = parameters_name(process->analysis, &clues, i);
        signature->parameters[i].name = name ? name : signature->parameters[i].name;
        signature->parameters[i].is_named |= name != NULL;
    }
}

static LiveBuffer *buffer_of(const Trace *trace, const Parameter *parameter, uint64_t word) {
    return parameter->kind == PARAMETER_BUFFER ? map_get(&trace->buffers, word)
                                               : buffers_at(trace, word);
}

static LiveBuffer *buffer_behind(const Trace *trace, const TracedLaunch *launch,
                                 const Pointer *pointer) {
    const Parameter *parameter = &launch->signature->parameters[pointer->argument - 1];
    uint64_t word;
    memcpy(&word, launch->bytes.data + parameter->offset + pointer->at, sizeof word);
    return buffer_of(trace, parameter, word);
}

static bool only_reads(const Parameter *parameter, const LiveBuffer *buffer) {
    return parameter->parsed.is_const || buffer->flags & BUFFER_READ_ONLY;
}

/* Returns whether the argument may lead on to buffers that no argument shows. */
static bool find_pointers(Process *process, TracedLaunch *launch, uint32_t argument) {
    const Parameter *parameter = &launch->signature->parameters[argument - 1];
    if (parameter->kind != PARAMETER_BUFFER &&
        (parameter->kind != PARAMETER_BYTES || !type_may_point(&parameter->parsed)))
        return false;
    Element element = parameter->parsed.depth ? type_pointee(&parameter->parsed) : ELEMENT_UNKNOWN;
    bool leads_on = false;
    uint64_t word;
    for (uint32_t at = 0; at + sizeof word <= parameter->size; at += sizeof word) {
        memcpy(&word, launch->bytes.data + parameter->offset + at, sizeof word);
        LiveBuffer *buffer = buffer_of(process->trace, parameter, word);
        if (!buffer)
            continue;
        buffer->element = element ? element : buffer->element;
        if (!only_reads(parameter, buffer))
            buffers_write(process->trace, buffer);
        leads_on |= parameter->kind == PARAMETER_BYTES && element_may_hold_pointers(element);
        Pointer pointer = {argument, at,
                           buffers_place(buffer, parameter->kind == PARAMETER_BUFFER
                                                     ? 0
                                                     : word - buffer->created.address),
                           false};
        store_check(process->analysis, vec_push(&launch->pointers, pointer));
    }
    return leads_on;
}

static void warn(Analysis *analysis, const TracedLaunch *launch, const Pointer *pointer) {
    const Signature *signature = launch->signature;
    const uint64_t same[] = {(uintptr_t)signature->name, pointer->argument};
    Unwritten *warning = map_get(&analysis->unwritten, STORE_KEY(same));
    if (!warning) {
        warning = store_entry(analysis, &analysis->unwritten, STORE_KEY(same), sizeof *warning);
        if (!warning ||
            !store_check(analysis, vec_push(&analysis->result.profile.unwritten, warning)))
            return;
        *warning = (Unwritten){signature->name, signature->parameters[pointer->argument - 1].name,
                               launch->record.index, pointer->place.number, 0};
    }
    warning->count++;
}

/* What another argument lets the launch write, it may write first. */
static void follow_arguments(Process *process, TracedLaunch *launch) {
    Trace *trace = process->trace;
    bool is_opaque = launch->signature->is_unknown || trace->has_filled_variable;
    launch->pointers.count = 0;
    for (uint32_t argument = 1; argument <= launch->signature->count; argument++)
        is_opaque |= find_pointers(process, launch, argument);
    VEC_EACH (pointer, &launch->pointers) {
        pointer->is_unwritten = pointer->place.offset < pointer->place.size &&
                                buffers_is_unwritten(trace, buffer_behind(trace, launch, pointer));
        if (pointer->is_unwritten && !(launch->record.flags & TRACED_LEFT_OUT))
            warn(process->analysis, launch, pointer);
    }
    if (is_opaque)
        trace->blind_until = trace->buffer_count;
}

void launches_end(Process *process, Thread *thread) {
    TracedLaunch *launch = &thread->launch;
    if (!launch->signature)
        return;
    Profile *profile = &process->analysis->result.profile;
    launch->signature->times->launches += !launch->refusal;
    profile->launches += !launch->refusal;
    if (!thread->values.failed) {
        TRACE_TELL(process, launched, thread);
    }
    launch->signature = NULL;
    launch->views.count = 0;
}

void trace_launch(Process *process, const Record *record) {
    const RecordTraced *traced = &record->traced;
    if (traced->prototype)
        trace_enter(process, &(RecordCall){traced->time, traced->thread, traced->prototype}, NULL,
                    0);
    Thread *thread = trace_thread(process, record->traced.thread);
    if (!thread)
        return;
    Signature *signature = map_get(&process->trace->signatures, record->traced.signature);
    TracedLaunch *launch = &thread->launch;
    launches_end(process, thread);
    text_clear(&launch->bytes);
    text_append(&launch->bytes, record->tail, record->tail_size);
    if (!signature || launch->bytes.size < signature->size) {
        store_note(process->analysis, NOTE_LOSS, 1, "the record of a launch is damaged");
        return;
    }
    if (record->traced.stack && !signature->has_sought_names)
        seek_names(process, signature, record->traced.stack);
    launch->record = record->traced;
    launch->signature = signature;
    launch->stream = trace_stream(process, record->traced.stream);
    launch->is_timed = false;
    launch->refusal = NULL;
    thread->call.is_launch = !(launch->record.flags & TRACED_IN_GRAPH);
    follow_arguments(process, launch);
    if (launch->record.flags & TRACED_LEFT_OUT) {
        process->analysis->result.profile.left_out++;
        launch->signature = NULL;
    } else if (!thread->values.failed) {
        TRACE_TELL(process, launching, thread);
    }
}

void trace_view(Process *process, const Record *record) {
    Thread *thread = trace_thread(process, record->view.thread);
    size_t head = record->view.flags & VIEW_DIGESTED ? sizeof(RecordDigest) : 0;
    if (!thread || record->tail_size < head)
        return;
    if (thread->launch.views.count == MOST_VIEWS) {
        analysis_lose(process->analysis, "a launch has more than 8192 views of buffers");
        return;
    }
    const LiveBuffer *buffer = map_get(&process->trace->buffers, record->view.buffer);
    Seen seen = {.record = record->view,
                 .buffer = buffer ? buffer->number : 0,
                 .value_size = record->tail_size - head};
    seen.record.element = element_checked(seen.record.element);
    memcpy(&seen.digest, record->tail, head);
    seen.values = trace_keep_values(thread, (const char *)record->tail + head, seen.value_size);
    store_check(process->analysis, vec_push(&thread->launch.views, seen));
}

void trace_time(Process *process, const Record *record) {
    Trace *trace = process->trace;
    const Signature *signature = trace ? map_get(&trace->signatures, record->time.signature) : NULL;
    if (!signature)
        return;
    KernelTimes *times = signature->times;
    times->timed++;
    times->total += record->time.nanoseconds;
    times->longest = MAX(times->longest, record->time.nanoseconds);
    TracedLaunch *launch = trace->latest ? &trace->latest->launch : NULL;
    if (launch && launch->signature && launch->record.index == record->time.launch) {
        launch->is_timed = true;
        launch->nanoseconds = record->time.nanoseconds;
    }
}

void trace_captured(Process *process, const Record *record) {
    Analysis *analysis = process->analysis;
    const Signature *signature =
        process->trace ? map_get(&process->trace->signatures, record->captured.signature) : NULL;
    analysis->result.profile.captured++;
    if (!signature || signature->api != API_CUDA)
        return;
    Captured captured = {store_string(analysis, record->tail), signature};
    store_check(analysis, captured.folder && vec_push(&analysis->captured, captured));
}

static void name_case(Analysis *analysis, const Captured *captured) {
    const Signature *signature = captured->signature;
    const char **names = (const char **)calloc(signature->count + 1, sizeof *names);
    bool has_any = false;
    for (size_t i = 0; store_check(analysis, names) && i < signature->count; i++) {
        names[i] = signature->parameters[i].is_named ? signature->parameters[i].name : NULL;
        has_any |= names[i] != NULL;
    }
    Error error;
    if (has_any && !capture_rename(captured->folder, names, signature->count, &error))
        store_note(analysis, NOTE_INFO, 1, error.text);
    free((void *)names);
}

void analysis_name_captures(Analysis *analysis) {
    VEC_EACH (captured, &analysis->captured)
        name_case(analysis, captured);
}
