/* Merges reports by their place, adds names and source text to the first of each, and sets aside
 * those that are suppressed. */
#include "analysis/state.h"

#include "analysis/suppressions.h"
#include "symbols/source.h"
#include "types/demangle.h"

/* One stream's share of a finding. */
typedef struct {
    Finding *finding;
    uint64_t count;
} Report;

/* A function's own array is mangled as "kernel(float*)::tile"; the finding names the kernel. */
const char *findings_variable_name(Analysis *analysis, const char *symbol) {
    DemangleStyle style = starts_with(symbol, "_ZZ") ? DEMANGLE_BARE : DEMANGLE_FULL;
    return store_adopt(analysis, demangle(symbol, style));
}

static void place_on_host(Finding *finding, const Stack *stack) {
    if (stack->count) {
        finding->file = stack->frames[0]->file;
        finding->line = stack->frames[0]->line;
    }
}

static uint64_t key_of(const Finding *finding) {
    const RecordFinding *first = &finding->first;
    bool has_line = finding->kernel && finding->file;
    const uint64_t same[] = {
        first->kind,
        first->access,
        first->space,
        first->argument,
        (uintptr_t)finding->kernel,
        (uintptr_t)finding->call,
        (uintptr_t)finding->buffer_name,
        has_line ? (uintptr_t)finding->file : 0,
        has_line ? finding->line : first->site,
        has_line || first->site ? 0 : stacks_key(&finding->stack),
    };
    return STORE_KEY(same);
}

static void name_kernel(Analysis *analysis, Finding *finding, const char *symbol) {
    if (!symbol || strcmp(symbol, UNNAMED_KERNEL) == 0)
        return;
    finding->aliases[ALIAS_SYMBOL] = symbol;
    finding->aliases[ALIAS_SCOPED] = store_adopt(analysis, demangle(symbol, DEMANGLE_SCOPED));
    finding->aliases[ALIAS_BARE] = store_adopt(analysis, demangle(symbol, DEMANGLE_BARE));
}

static Suppression *first_match(const Analysis *analysis, const Finding *finding) {
    VEC_EACH (entry, &analysis->result.suppressions)
        if (suppression_matches(*entry, finding))
            return *entry;
    return NULL;
}

static void publish(Analysis *analysis, Finding *finding, const Finding *draft) {
    if (!finding)
        return;
    *finding = *draft;
    if (finding->suppression) {
        store_check(analysis, vec_push(&analysis->suppressed, finding));
        return;
    }
    if (finding->file && !finding->source)
        finding->source = store_adopt(analysis, source_line(finding->file, finding->line));
    store_check(analysis, vec_push(&analysis->result.findings, finding));
}

/* The guard finds damage after the fact, so it knows the launch and not the thread. */
static bool is_guards(const RecordFinding *report) {
    return (report->kind == FINDING_OUT_OF_BOUNDS || report->kind == FINDING_USE_AFTER_FREE) &&
           report->access == ACCESS_WRITE &&
           !(report->flags & (FINDING_HAS_THREAD | FINDING_SKIPPED));
}

/* Adds what takes time to find out. */
static void complete(Process *process, Finding *draft, const KernelInfo *kernel,
                     const Frame *host_function) {
    Analysis *analysis = process->analysis;
    const RecordFinding *report = &draft->first;
    bool is_cuda = kernel && kernel->api == API_CUDA;
    draft->allocated = stacks_get(process, report->alloc_stack);
    draft->freed = stacks_get(process, report->free_stack);
    if (draft->buffer_name)
        draft->buffer_name = findings_variable_name(analysis, draft->buffer_name);
    else if (report->argument && is_cuda)
        draft->buffer_name = parameters_name(
            analysis,
            &(ParameterClues){kernel, host_function, &draft->stack, draft->file, draft->line},
            report->argument - 1);
    if (!kernel && !draft->file && draft->call)
        place_on_host(draft, &draft->stack);
    name_kernel(analysis, draft, kernel ? kernel->symbol : NULL);
    if (is_cuda && is_guards(report))
        draft->rerun = analysis->command;
    draft->suppression = first_match(analysis, draft);
}

/* Reports from one place may come from several stacks, of which an entry matches only some. So each
 * is judged before it is merged. */
static Finding *merge(Process *process, const Record *record) {
    const RecordFinding *report = &record->finding;
    Analysis *analysis = process->analysis;
    const KernelInfo *kernel = map_get(&process->kernels, report->kernel);
    Finding draft = {
        .first = *report,
        .pid = process->pid,
        .kernel = kernel ? kernel->name : NULL,
        .call = store_string_at(process, report->call),
        .detail = store_string_at(process, report->detail),
        .buffer_name = store_string_at(process, report->buffer_name),
        .file = report->line ? store_string_at(process, report->file) : NULL,
        .stack = stacks_get(process, report->stack),
    };
    draft.line = draft.file ? report->line : 0;
    const Frame *host_function = kernel ? stacks_pop_kernel(&draft.stack, kernel) : NULL;
    uint64_t place = key_of(&draft);
    const uint64_t seen[] = {place, stacks_key(&draft.stack), report->buffer_kind, report->site};
    Finding *finding = map_get(&analysis->judged, STORE_KEY(seen));
    if (finding)
        return finding;

    complete(process, &draft, kernel, host_function);
    const uint64_t same[] = {place, (uintptr_t)draft.suppression};
    finding = map_get(&analysis->findings, STORE_KEY(same));
    if (!finding) {
        finding = store_entry(analysis, &analysis->findings, STORE_KEY(same), sizeof *finding);
        if (record->tail_size && draft.file)
            draft.source = store_adopt(analysis, source_first_line(record->tail));
        publish(analysis, finding, &draft);
    }
    store_check(analysis, finding && map_put(&analysis->judged, STORE_KEY(seen), finding));
    return finding;
}

void findings_add(Process *process, const Record *record) {
    if (record->finding.kind == FINDING_LEAK) {
        leaks_add_recorded(process, &record->finding);
        return;
    }
    Report report = {merge(process, record), MAX(record->finding.count, 1)};
    if (!report.finding)
        return;
    report.finding->count += report.count;
    store_rank(process, &report.finding->ranks);
    store_copy(process->analysis, &process->reports, record->finding.id, &report, sizeof report);
}

void findings_recount(Process *process, const Record *record) {
    Report *report = map_get(&process->reports, record->recount.id);
    if (!report || record->recount.count <= report->count)
        return;
    report->finding->count += record->recount.count - report->count;
    report->count = record->recount.count;
}

void findings_add_holders(Process *process) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&process->reports, &cursor));) {
        Finding *finding = ((Report *)entry->value)->finding;
        if (finding->pid == process->pid && finding->first.id == entry->key &&
            !finding->holders.is_known)
            finding->holders = holders_of(process, true, entry->key);
    }
}

void findings_add_leak(Analysis *analysis, const Leak *leak) {
    bool in_heap = leak->kind == OBJECT_HEAP;
    Finding draft = {
        .first = {.kind = FINDING_LEAK,
                  .space = in_heap ? SPACE_HEAP : SPACE_GLOBAL,
                  .flags = in_heap && !leak->first_size ? 0 : FINDING_HAS_BUFFER,
                  .size = leak->bytes,
                  .buffer_size = leak->first_size,
                  .buffer_kind = leak->kind,
                  .site = leak->site},
        .count = leak->count,
        .pid = leak->pid,
        .kernel = leak->kernel,
        .file = leak->file,
        .line = leak->line,
        .allocated = leak->stack,
        .holders = leak->holders,
    };
    VEC_EACH (rank, &leak->ranks)
        store_check(analysis, vec_push(&draft.ranks, *rank));
    place_on_host(&draft, &leak->stack);
    name_kernel(analysis, &draft, leak->symbol);
    draft.suppression = first_match(analysis, &draft);
    publish(analysis, store_block(analysis, sizeof draft), &draft);
}

void findings_count_suppressed(Analysis *analysis) {
    analysis->result.suppressed = analysis->suppressed.count;
    VEC_EACH (finding, &analysis->suppressed) {
        (*finding)->suppression->findings++;
        (*finding)->suppression->count += (*finding)->count;
    }
}
