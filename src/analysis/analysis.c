/* Hands each record to the part that wants it, counts coverage, and gives the verdict. */
#include "analysis/state.h"

#include "symbols/program.h"
#include "types/demangle.h"

#include <inttypes.h>

Analysis *analysis_new(void) {
    return calloc(1, sizeof(Analysis));
}

void analysis_free(Analysis *analysis) {
    if (!analysis)
        return;
    VEC_EACH (finding, &analysis->result.findings)
        vec_free(&(*finding)->ranks);
    VEC_EACH (finding, &analysis->suppressed)
        vec_free(&(*finding)->ranks);
    VEC_EACH (leak, &analysis->result.leaks)
        vec_free(&(*leak)->ranks);
    if (analysis->chronicle)
        chronicle_free(analysis->chronicle);
    trace_free(analysis);
    memtrace_free(analysis);
    batches_free(analysis);
    VEC_EACH (block, &analysis->blocks)
        free(*block);
    vec_free(&analysis->blocks);
    vec_free(&analysis->idle);
    vec_free(&analysis->result.findings);
    vec_free(&analysis->result.leaks);
    vec_free(&analysis->result.gaps);
    vec_free(&analysis->result.notes);
    vec_free(&analysis->result.adjustments);
    vec_free(&analysis->result.suppressions);
    vec_free(&analysis->suppressed);
    text_free(&analysis->suppression_text);
    Map *maps[] = {
        &analysis->strings, &analysis->findings,    &analysis->leaks,  &analysis->gaps,
        &analysis->notes,   &analysis->adjustments, &analysis->judged, &analysis->suppression_files,
        &analysis->pointers};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    symbols_free(&analysis->symbols);
    free(analysis);
}

const Result *analysis_result(const Analysis *analysis) {
    return &analysis->result;
}

void analysis_listen(Analysis *analysis, const TraceListener *listener, void *data) {
    store_check(analysis, vec_push(&analysis->listeners, (Listening){listener, data}));
}

void analysis_listen_to_warps(Analysis *analysis, const WarpListener *listener, void *data) {
    analysis->warp_listener = listener;
    analysis->warp_data = data;
}

static void take_string(Process *process, const Record *record) {
    const char *string = store_string(process->analysis, record->tail);
    if (string && record->string.id)
        store_check(process->analysis,
                    map_put(&process->strings, record->string.id, (void *)string));
}

static void take_kernel(Process *process, const Record *record) {
    Analysis *analysis = process->analysis;
    const char *symbol = map_get(&process->strings, record->kernel.name);
    const char *uncovered = map_get(&process->strings, record->kernel.uncovered);
    KernelInfo kernel = {
        .api = record->kernel.api,
        .symbol = symbol && *symbol ? symbol : UNNAMED_KERNEL,
        .uncovered = uncovered && *uncovered ? uncovered : NULL,
    };
    kernel.name = store_adopt(analysis, demangle(kernel.symbol, DEMANGLE_FULL));
    if (store_check(analysis, kernel.name))
        store_copy(analysis, &process->kernels, record->kernel.id, &kernel, sizeof kernel);
}

static void take_note(Process *process, const Record *record) {
    /* A kind from a later version may be anything, so it rules out "clean". */
    NoteKind kind = record->note.kind <= NOTE_LOSS ? record->note.kind : NOTE_UNCHECKED;
    store_note(process->analysis, kind, record->note.count,
               map_get(&process->strings, record->note.text));
    trace_note(process, kind);
}

static void take_rank(Process *process, const Record *record) {
    process->rank = (Rank){true, record->rank.number, record->rank.size};
}

static void take_launch(Process *process, const Record *record) {
    gaps_launch(process, record);
    if (process->analysis->result.kind == RUN_MEMTRACE)
        memtrace_launch(process, record);
}

static void take_create(Process *process, const Record *record) {
    leaks_create(process, record);
    if (process->analysis->result.kind == RUN_TRACE)
        trace_create(process, record);
}

static void take_release(Process *process, const Record *record) {
    leaks_release(process, record);
    trace_release(process, record);
}

static void take_exit(Process *process, const Record *record) {
    (void)record;
    process->exited = true;
}

static void take(RecordStream *stream, const Record *record, void *data) {
    static RecordTaker *const handlers[] = {
        [RECORD_STRING] = take_string,       [RECORD_MODULE] = stacks_module,
        [RECORD_STACK] = stacks_define,      [RECORD_KERNEL] = take_kernel,
        [RECORD_LAUNCH] = take_launch,       [RECORD_REFUSED] = take_launch,
        [RECORD_CREATE] = take_create,       [RECORD_RELEASE] = take_release,
        [RECORD_FINDING] = findings_add,     [RECORD_NOTE] = take_note,
        [RECORD_RECOUNT] = findings_recount, [RECORD_EXIT] = take_exit,
        [RECORD_RANK] = take_rank,           [RECORD_CALL] = trace_call,
        [RECORD_RETURN] = trace_return,      [RECORD_SIGNATURE] = trace_signature,
        [RECORD_TRACED] = trace_launch,      [RECORD_BUFFER] = trace_buffer,
        [RECORD_COPY] = trace_copy,          [RECORD_VIEW] = trace_view,
        [RECORD_TIME] = trace_time,          [RECORD_MEMORY] = trace_memory,
        [RECORD_CAPTURED] = trace_captured,  [RECORD_SITE] = memtrace_site,
        [RECORD_TALLY] = memtrace_tally,     [RECORD_SETTLED] = memtrace_settled,
        [RECORD_LEDGER] = memtrace_ledger,   [RECORD_WARPED] = memtrace_warped,
        [RECORD_WARPS] = memtrace_warps,     [RECORD_BATCH] = batches_add,
        [RECORD_STEPPED] = batches_advance,
    };
    Analysis *analysis = data;
    Process *process = stream->user;
    if (!process) {
        stream->user = process = store_block(analysis, sizeof *process);
        if (!process)
            return;
        *process = (Process){
            .analysis = analysis, .pid = stream->pid, .index = analysis->result.processes++};
    }
    if (analysis->chronicle)
        chronicle_take(process, record);
    if (record->type < COUNT_OF(handlers) && handlers[record->type])
        handlers[record->type](process, record);
}

/* A copy, since findings outlive the reader. */
static void take_command(Analysis *analysis, const Reader *reader) {
    const char *const *words = reader_info(reader)->run.command;
    size_t count = 0;
    analysis->result.kind = reader_kind(reader);
    if (analysis->command || !words)
        return;
    while (words[count])
        count++;
    const char **copy = count ? store_block(analysis, (count + 1) * sizeof *copy) : NULL;
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = store_string(analysis, words[i]);
    analysis->command = copy;
    if (!analysis->result.command)
        analysis->result.command = copy;
}

size_t analysis_follow(Analysis *analysis, Reader *reader) {
    take_command(analysis, reader);
    size_t count = reader_poll(reader, take, analysis);
    for (size_t i = 0; analysis->result.kind == RUN_TRACE && i < reader_stream_count(reader); i++)
        if (reader_stream(reader, i)->user)
            trace_poll(reader_stream(reader, i)->user);
    return count;
}

static void free_process(Process *process) {
    trace_end_process(process);
    Map *owners[] = {&process->kernels, &process->objects, &process->reports};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        size_t cursor = 0;
        for (MapEntry *entry; (entry = map_next(owners[i], &cursor));)
            free(entry->value);
        map_free(owners[i]);
    }
    map_free(&process->strings);
    map_free(&process->stacks);
    vec_free(&process->modules);
}

static const char *cause_text(int cause) {
    return cause ? strerror(cause) : "the cause is not known";
}

static void end_stream(Analysis *analysis, RecordStream *stream) {
    if (stream->lost)
        store_note(analysis, NOTE_LOSS, 1,
                   store_printf(analysis,
                                "process %" PRIu32 " could not write %" PRIu64
                                " of its records: %s",
                                stream->pid, stream->lost, cause_text(stream->lost_cause)));
    if (stream->damage)
        store_note(analysis, NOTE_LOSS, 1,
                   store_printf(analysis, "the recording of process %" PRIu32 " is damaged: %s",
                                stream->pid, stream->damage));
    /* Without its releases, everything that the process freed would look like a leak. */
    if (stream->user && !stream->lost && !stream->damage)
        leaks_collect(stream->user);
    if (stream->user) {
        findings_add_holders(stream->user);
        memtrace_end_process(stream->user, stream->path);
        batches_end_process(stream->user, stream->path);
        free_process(stream->user);
    }
    stream->user = NULL;
}

static const char *why_idle(Analysis *analysis, const RecordingInfo *info) {
    const char *program = info->run.command && info->run.command[0] ? info->run.command[0] : "";
    const char *obstacle = program_obstacle(program);
    analysis->has_missed |= info->lost_streams || obstacle || !info->images;
    if (info->lost_streams)
        return "nothing could be recorded";
    if (obstacle)
        return store_printf(analysis, "%s %s", program, obstacle);
    if (!info->images)
        return store_printf(analysis, "gpuvet's agent was never loaded into %s", program);
    if (analysis->result.kind == RUN_STEPS)
        return store_printf(
            analysis,
            "%s never called gpuvet_open; it must use gpuvet/steps.h, without GPUVET_NO_STEPS",
            program);
    return store_printf(analysis, "%s never used a GPU through %s", program,
                        GPUVET_WITH_CUDA
                            ? "CUDA or OpenCL"
                            : "OpenCL, and this gpuvet was built without CUDA support");
}

static void take_ending(Analysis *analysis, const RecordingInfo *info) {
    Result *result = &analysis->result;
    result->leak_check |= info->run.leak_check;
    /* Of several runs, the first that went wrong speaks for all. */
    if (!result->status) {
        result->status = info->finished ? info->status : -1;
        result->signal = info->finished ? info->signal : 0;
    }
    if (!info->finished)
        store_note(analysis, NOTE_UNCHECKED, 1,
                   "the recording has no end: its run is still going, or gpuvet was killed");
    if (info->is_cut)
        store_note(analysis, NOTE_LOSS, 1, "the recording's manifest is cut short");
    if (info->outlived)
        store_note(analysis, NOTE_UNCHECKED, 1,
                   "a process that uses the GPU outlived the command, and what it did later was "
                   "not seen; make the command wait for it");
    if (info->lost_streams)
        store_note(analysis, NOTE_LOSS, info->lost_streams,
                   store_printf(analysis, "all records of a process are missing: %s",
                                cause_text(info->lost_cause)));
}

void analysis_add(Analysis *analysis, Reader *reader) {
    take_command(analysis, reader);
    reader_finish(reader, take, analysis);
    analysis->command = NULL;
    size_t processes = reader_stream_count(reader);
    for (size_t i = 0; i < processes; i++)
        end_stream(analysis, reader_stream(reader, i));
    take_ending(analysis, reader_info(reader));
    analysis->recordings++;
    if (!processes) {
        const char *why = why_idle(analysis, reader_info(reader));
        store_check(analysis, why && vec_push(&analysis->idle, why));
    }
}

void analysis_lose(Analysis *analysis, const char *what) {
    store_note(analysis, NOTE_LOSS, 1, what);
}

static const char *why_not_checked(const Analysis *analysis) {
    const Result *result = &analysis->result;
    if (result->stepping.batches.count)
        return result->stepping.recorded    ? NULL
               : result->stepping.instances ? "all instances were left out"
                                            : "no batch had an instance";
    if (result->findings.count || result->suppressed ||
        (result->kind == RUN_TRACE && result->processes) ||
        result->launches > result->coverage[LEVEL_NONE])
        return NULL;
    if (result->launches)
        return result->kind == RUN_CHECK ? "none of the program's launches was checked"
                                         : "none of the program's launches was traced";
    if (analysis->objects)
        return NULL;
    if (!result->processes && analysis->idle.count)
        return analysis->idle.items[0];
    if (result->lost)
        return "nothing could be recorded";
    return "the program called a GPU API, but allocated and launched nothing; "
           "`gpuvet doctor` shows whether there is a device";
}

static bool is_clean(const Result *result) {
    for (size_t i = 0; i < result->notes.count; i++)
        if (result->notes.items[i]->kind != NOTE_INFO)
            return false;
    for (size_t i = 0; i < result->gaps.count; i++)
        if (result->gaps.items[i]->level == LEVEL_NONE ||
            result->gaps.items[i]->level == LEVEL_INLINE)
            return false;
    return !result->findings.count && !result->not_checked && !result->lost && !result->signal;
}

void analysis_conclude(Analysis *analysis, bool leak_check) {
    Result *result = &analysis->result;
    result->leak_check |= leak_check;
    for (size_t i = 0; result->leak_check && i < result->leaks.count; i++)
        findings_add_leak(analysis, result->leaks.items[i]);
    findings_count_suppressed(analysis);
    if (result->kind == RUN_TRACE)
        trace_conclude(result);
    memtrace_conclude(analysis);
    if (analysis->chronicle)
        chronicle_conclude(analysis->chronicle);
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        result->launches += result->coverage[level];
    size_t kept = 0;
    for (size_t i = 0; i < result->gaps.count; i++)
        if (result->gaps.items[i]->launches)
            result->gaps.items[kept++] = result->gaps.items[i];
    result->gaps.count = kept;
    if (analysis->out_of_memory)
        analysis_lose(analysis, "gpuvet ran out of memory while it read the recording");
    result->not_checked = why_not_checked(analysis);
    result->is_idle = result->not_checked && !result->launches && !analysis->has_missed;
    /* One of several recordings may be empty, and the others must not hide that. */
    VEC_EACH (why, &analysis->idle)
        if (*why != result->not_checked)
            store_note(analysis, NOTE_UNCHECKED, 1, *why);
    result->clean = is_clean(result);
}
