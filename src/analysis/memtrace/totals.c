/* Adds up a memory trace's tallies by site and by line, and keeps each buffer's latest ledger. */
#include "analysis/memtrace/state.h"
#include "symbols/source.h"
#include "types/demangle.h"

#include <inttypes.h>

enum { MOST_BUFFERS = 20000 };

Memtrace *memtrace_of(Process *process) {
    process->memtrace = process->memtrace ? process->memtrace : calloc(1, sizeof(Memtrace));
    store_check(process->analysis, process->memtrace);
    return process->memtrace;
}

/* What the program calls a variable, or one of a kernel's parameters. `place` may be NULL. */
static const char *name_of(Process *process, const RecordSite *given, const Site *place) {
    Analysis *analysis = process->analysis;
    const KernelInfo *kernel = map_get(&process->kernels, given->kernel);
    if (store_string_at(process, given->name))
        return findings_variable_name(analysis, store_string_at(process, given->name));
    if (!given->argument || !kernel)
        return NULL;
    uint64_t key = (uint64_t)given->kernel << 32 | given->argument;
    const char *name = map_get(&process->memtrace->names, key);
    if (name)
        return name;
    Stack stack = stacks_get(process, given->stack);
    ParameterClues clues = {kernel, stacks_pop_kernel(&stack, kernel), &stack,
                            place ? place->file : NULL, place ? place->facts.line : 0};
    name = kernel->api == API_CUDA ? parameters_name(analysis, &clues, given->argument - 1) : NULL;
    name = name ? name : store_printf(analysis, "arg%" PRIu32, given->argument - 1);
    store_check(analysis, name && map_put(&process->memtrace->names, key, (void *)name));
    return name;
}

/* `recorded` is the text of a line that is in no file, or NULL. */
static const char *source_of(Analysis *analysis, const Site *site, const char *recorded) {
    if (recorded || !site->file)
        return recorded ? store_adopt(analysis, source_first_line(recorded)) : NULL;
    const uint64_t place[] = {(uintptr_t)site->file, site->facts.line};
    const char *text = map_get(&analysis->source_lines, STORE_KEY(place));
    if (!text && (text = store_adopt(analysis, source_line(site->file, site->facts.line))))
        store_check(analysis, map_put(&analysis->source_lines, STORE_KEY(place), (void *)text));
    return text;
}

static Site *merge_site(Process *process, const RecordSite *record) {
    Analysis *analysis = process->analysis;
    const KernelInfo *kernel = map_get(&process->kernels, record->kernel);
    const char *function = store_string_at(process, record->function);
    Site draft = {analysis->result.totals.sites.count,
                  *record,
                  kernel ? kernel->name : UNNAMED_KERNEL,
                  function ? store_adopt(analysis, demangle(function, DEMANGLE_FULL)) : NULL,
                  store_string_at(process, record->text),
                  .file = record->line ? store_string_at(process, record->file) : NULL};
    const uint64_t same[] = {(uintptr_t)draft.kernel,
                             (uintptr_t)draft.function,
                             (uintptr_t)draft.text,
                             (uintptr_t)draft.file,
                             record->line,
                             record->instruction,
                             record->space,
                             record->access,
                             record->width,
                             record->flags};
    Site *site = map_get(&analysis->sites, STORE_KEY(same));
    if (site || !(site = store_entry(analysis, &analysis->sites, STORE_KEY(same), sizeof *site)))
        return site;
    *site = draft;
    site->name = name_of(process, record, site);
    site->source = source_of(analysis, site, store_string_at(process, record->source));
    store_check(analysis, vec_push(&analysis->result.totals.sites, site));
    return site;
}

Site *memtrace_find_site(Process *process, uint32_t id) {
    OwnSite *own = id ? map_get(&process->memtrace->sites, id) : NULL;
    if (own && !own->site)
        own->site = merge_site(process, &own->record);
    return own ? own->site : NULL;
}

void memtrace_site(Process *process, const Record *record) {
    if (memtrace_of(process))
        store_copy(process->analysis, &process->memtrace->sites, record->site.id,
                   &(OwnSite){.record = record->site}, sizeof(OwnSite));
}

static void add_costs(Costs *to, Costs more) {
    *to = (Costs){to->requests + more.requests,
                  to->accesses + more.accesses,
                  to->bytes + more.bytes,
                  to->sectors + more.sectors,
                  to->fewest_sectors + more.fewest_sectors,
                  to->bank_conflicts + more.bank_conflicts};
}

void memtrace_tally(Process *process, const Record *record) {
    const RecordTally *tally = record->tail, *end = tally + record->tail_size / sizeof *tally;
    for (; tally < end && memtrace_of(process); tally++) {
        Site *site = memtrace_find_site(process, tally->site);
        if (!site) {
            store_note(process->analysis, NOTE_LOSS, 1, "the totals of an instruction are damaged");
            continue;
        }
        bool is_shared = site->facts.space == SPACE_SHARED;
        Costs more = {tally->requests,
                      tally->accesses,
                      tally->accesses * site->facts.width,
                      tally->fewest + (is_shared ? 0 : tally->excess),
                      tally->fewest,
                      is_shared ? tally->excess : 0};
        add_costs(&site->costs, more);
        add_costs(&process->analysis->result.totals.costs, more);
        process->memtrace->requests += tally->requests;
        ((OwnSite *)map_get(&process->memtrace->sites, tally->site))->ledger = tally->ledger;
        if (tally->worst_excess > site->worst.worst_excess)
            site->worst = *tally;
    }
}

static BufferUse *add_buffer(Process *process, const RecordLedger *ledger) {
    static BufferUse unlisted;
    Analysis *analysis = process->analysis;
    Totals *totals = &analysis->result.totals;
    if (totals->buffers.count == MOST_BUFFERS) {
        totals->unlisted_buffers++;
        store_check(analysis, map_put(&process->memtrace->buffers, ledger->id, &unlisted));
        return NULL;
    }
    BufferUse *use = store_entry(analysis, &process->memtrace->buffers, ledger->id, sizeof *use);
    if (!use || !store_check(analysis, vec_push(&totals->buffers, use)))
        return NULL;
    Stack allocated = stacks_get(process, ledger->alloc_stack);
    *use = (BufferUse){totals->buffers.count, .pid = process->pid,
                       .allocated = allocated.count ? allocated.frames[0] : NULL};
    return use;
}

void memtrace_ledger(Process *process, const Record *record) {
    const RecordLedger *ledger = &record->ledger;
    if (!memtrace_of(process) || !ledger->id || !ledger->size || !ledger->bin)
        return;
    BufferUse *use = map_get(&process->memtrace->buffers, ledger->id);
    use = use ? use : add_buffer(process, ledger);
    if (!use || !use->number)
        return;
    const KernelInfo *kernel = map_get(&process->kernels, ledger->kernel);
    use->facts = *ledger;
    use->kernel = kernel ? kernel->name : NULL;
    use->name = name_of(process,
                        &(RecordSite){.kernel = ledger->kernel,
                                      .stack = ledger->stack,
                                      .argument = ledger->argument,
                                      .name = ledger->name},
                        NULL);
    memcpy(&use->heat, record->tail, sizeof use->heat);
    use->read = use->written = 0;
    for (size_t bin = 0; bin < LEDGER_BINS; bin++) {
        use->read += use->heat.read[bin];
        use->written += use->heat.written[bin];
    }
}

void memtrace_settled(Process *process, const Record *record) {
    if (memtrace_of(process))
        process->memtrace->settled += record->settled.launches;
}

static void note_dropped(Process *process) {
    Analysis *analysis = process->analysis;
    const Memtrace *own = process->memtrace;
    uint64_t dropped = own->requests - MIN(own->warps.records, own->requests);
    analysis->result.totals.dropped += dropped;
    if (!dropped && !own->warps.end)
        return;
    store_note(analysis, NOTE_UNCHECKED, 1,
               store_printf(analysis,
                            "the full trace of process %" PRIu32 " %s at launch %" PRIu64
                            " or soon after, and lacks %" PRIu64 " of its %" PRIu64 " records",
                            process->pid,
                            own->warps.end == WARPS_AT_LIMIT ? "reached --size-limit" : "ends",
                            own->warps.launch + 1, dropped, own->requests));
}

static void conclude_process(Process *process, const char *stream) {
    Analysis *analysis = process->analysis;
    Totals *totals = &analysis->result.totals;
    const Memtrace *own = process->memtrace;
    if (own->settled < own->launches)
        store_note(
            analysis, NOTE_UNCHECKED, own->launches - own->settled,
            "the totals lack all or part of a launch, since its kernel or its process ended badly");
    if (!own->launched.count)
        return;
    totals->is_full = true;
    totals->warps.records += own->warps.records;
    totals->warps.bytes += own->warps.bytes;
    totals->warps.is_kept |= own->warps.is_kept;
    note_dropped(process);
    Error error;
    if (analysis->warp_listener && own->warps.is_kept)
        warps_tell(process, stream);
    else if (own->warps.is_kept && own->warps.bytes &&
             !warps_are_there(stream, own->warps.bytes, &error))
        analysis_lose(analysis, error.text);
}

void memtrace_end_process(Process *process, const char *stream) {
    Memtrace *own = process->memtrace;
    if (!own)
        return;
    conclude_process(process, stream);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&own->sites, &cursor));) {
        OwnSite *each = slot->value;
        const BufferUse *use = each->ledger ? map_get(&own->buffers, each->ledger) : NULL;
        if (use && use->number && !each->site->buffer)
            each->site->buffer = use;
        free(each);
    }
    Map *maps[] = {&own->sites, &own->buffers, &own->names, &own->launch_places};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    vec_free(&own->launched);
    free(own);
}

static int by_waste(const void *a, const void *b) {
    const Line *lines[] = {*(Line *const *)a, *(Line *const *)b};
    uint64_t waste[] = {costs_waste(&lines[0]->costs), costs_waste(&lines[1]->costs)};
    if (waste[0] != waste[1])
        return waste[0] > waste[1] ? -1 : 1;
    if (lines[0]->costs.requests != lines[1]->costs.requests)
        return lines[0]->costs.requests > lines[1]->costs.requests ? -1 : 1;
    return lines[0]->site->number < lines[1]->site->number ? -1 : 1;
}

static void add_to_line(Analysis *analysis, Map *lines, Site *site) {
    const uint64_t place[] = {(uintptr_t)site->file, site->facts.line};
    const uint64_t same[] = {
        (uintptr_t)site->kernel, STORE_KEY(place),   site->file ? 0 : site->number,
        site->facts.space,       site->facts.access, (uintptr_t)site->name};
    Line *line = map_get(lines, STORE_KEY(same));
    if (!line && (!(line = store_entry(analysis, lines, STORE_KEY(same), sizeof *line)) ||
                  !store_check(analysis, vec_push(&analysis->result.totals.lines, line))))
        return;
    if (!line->sites++ || costs_waste(&site->costs) > costs_waste(&line->site->costs))
        line->site = site;
    add_costs(&line->costs, site->costs);
}

void memtrace_conclude(Analysis *analysis) {
    Totals *totals = &analysis->result.totals;
    Map lines = {0};
    VEC_EACH (site, &totals->sites)
        if ((*site)->costs.requests)
            add_to_line(analysis, &lines, *site);
    if (totals->lines.count)
        qsort((void *)totals->lines.items, totals->lines.count, sizeof(Line *), by_waste);
    map_free(&lines);
}

void memtrace_free(Analysis *analysis) {
    vec_free(&analysis->result.totals.sites);
    vec_free(&analysis->result.totals.lines);
    vec_free(&analysis->result.totals.buffers);
    map_free(&analysis->sites);
    map_free(&analysis->source_lines);
}

/* A block that is narrower than a warp breaks the pattern at the end of each row. */
Pattern totals_pattern(const Site *site) {
    const RecordTally *worst = &site->worst;
    if (!worst->worst_excess)
        return PATTERN_NONE;
    if (worst->agreeing * 4 < (worst->lanes - 1) * 3)
        return PATTERN_SCATTERED;
    if (worst->step > site->facts.width || worst->step < -(int64_t)site->facts.width)
        return PATTERN_STRIDED;
    if (worst->agreeing + 1 < worst->lanes)
        return PATTERN_RUNS;
    return site->facts.space == SPACE_GLOBAL ? PATTERN_MISALIGNED : PATTERN_SCATTERED;
}
