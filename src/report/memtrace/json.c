/* A memory trace's totals as JSON. */
#include "report/memtrace/memtrace.h"

static json_t *of_place(const Site *site) {
    const RecordSite *facts = &site->facts;
    const JsonField source[] = {
        {"file", json_of_text(site->file)},
        {"line", json_if(site->file, json_integer(facts->line))},
        {"text", json_of_text(site->source)},
        {0},
    };
    const JsonField fields[] = {
        {"kernel", json_of_text(site->kernel)},
        {"space", json_string(result_space_name(facts->space))},
        {"access", json_of_text(result_access_name(facts->access))},
        {"source", json_of_fields(source)},
        {"argument", json_of_text(facts->argument ? site->name : NULL)},
        {"argument_index", json_if(facts->argument, json_integer(facts->argument - 1))},
        {"variable", json_of_text(facts->argument ? NULL : site->name)},
        {0},
    };
    return json_of_fields(fields);
}

/* text = ["@" ["!"] guard " "] opcode " " operands */
static json_t *of_opcode(const Site *site) {
    Text own = {0};
    const char *text = site->text;
    text = text && *text == '@' && strchr(text, ' ') ? strchr(text, ' ') + 1 : text;
    if (text)
        text_append(&own, text, strcspn(text, " "));
    else
        memtrace_opcode(site, &own);
    json_t *opcode = own.failed ? NULL : json_of_text(own.data);
    text_free(&own);
    return opcode;
}

static json_t *of_registers(const char *text) {
    json_t *all = json_array();
    while (text && (text = strchr(text, '%'))) {
        size_t size =
            1 +
            strspn(text + 1, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$");
        all = json_with(all, json_stringn(text, size));
        text += size;
    }
    return all;
}

json_t *memtrace_json_site(const Site *site) {
    const RecordSite *facts = &site->facts;
    const JsonField fields[] = {
        {"site", json_of_count(site->number)},
        {"function", json_of_text(site->function)},
        {"instruction", json_integer(facts->instruction)},
        {"opcode", of_opcode(site)},
        {"registers", of_registers(site->text)},
        {"text", json_of_text(site->text)},
        {"width", json_integer(facts->width)},
        {"level", json_string(result_level_name(
                      facts->flags & SITE_IN_MACHINE_CODE ? LEVEL_DEEP : LEVEL_INLINE))},
        {"real_warps", json_boolean(!(facts->flags & SITE_WITHOUT_WARPS))},
        {0},
    };
    return json_joined(of_place(site), json_of_fields(fields));
}

static json_t *of_costs(const Costs *costs) {
    const JsonField fields[] = {
        {"accesses", json_of_count(costs->accesses)},
        {"bytes", json_of_count(costs->bytes)},
        {"requests", json_of_count(costs->requests)},
        {"sectors", json_of_count(costs->sectors)},
        {"fewest_sectors", json_of_count(costs->fewest_sectors)},
        {"bank_conflicts", json_of_count(costs->bank_conflicts)},
        {"idle_lanes", json_of_count(costs_idle_lanes(costs))},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_verdict(const Site *site, const Costs *costs) {
    static const char *const patterns[] = {[PATTERN_STRIDED] = "strided",
                                           [PATTERN_MISALIGNED] = "misaligned",
                                           [PATTERN_RUNS] = "runs",
                                           [PATTERN_SCATTERED] = "scattered"};
    Pattern pattern = totals_pattern(site);
    Text advice = {0};
    memtrace_advice(site, costs, &advice);
    const JsonField fields[] = {
        {"buffer", json_if(site->buffer, json_of_count(site->buffer ? site->buffer->number : 0))},
        {"pattern", json_of_text(patterns[pattern])},
        {"stride", json_if(pattern == PATTERN_STRIDED, json_integer(site->worst.step))},
        {"waste", json_of_text(advice.data)},
        {0},
    };
    text_free(&advice);
    return json_joined(of_costs(costs), json_of_fields(fields));
}

static json_t *of_bins(const BufferUse *use, const uint64_t *bins) {
    json_t *all = json_array();
    for (size_t bin = 0; bin < LEDGER_BINS && bin <= (use->facts.size - 1) / use->facts.bin; bin++)
        all = json_with(all, json_of_count(bins[bin]));
    return all;
}

static json_t *of_buffer(const BufferUse *use) {
    json_t *gaps = json_array();
    for (size_t i = 0; i < LEDGER_GAPS && use->heat.gaps[i].size; i++)
        gaps = json_with(
            gaps, json_of_fields((JsonField[]){{"offset", json_of_count(use->heat.gaps[i].offset)},
                                               {"size", json_of_count(use->heat.gaps[i].size)},
                                               {0}}));
    const JsonField untouched[] = {{"bytes", json_of_count(use->facts.untouched)},
                                   {"piece", json_of_count(use->facts.piece)},
                                   {"largest", gaps},
                                   {0}};
    const JsonField heat[] = {{"bin", json_of_count(use->facts.bin)},
                              {"read", of_bins(use, use->heat.read)},
                              {"written", of_bins(use, use->heat.written)},
                              {0}};
    const JsonField fields[] = {
        {"buffer", json_of_count(use->number)},
        {"pid", json_integer(use->pid)},
        {"name", json_of_text(use->name)},
        {"kernel", json_of_text(use->kernel)},
        {"kind", json_of_text(result_object_type(use->facts.kind)->name)},
        {"address", json_if(use->facts.address, json_of_address(use->facts.address))},
        {"size", json_of_count(use->facts.size)},
        {"allocated", use->allocated ? report_json_frame(use->allocated) : json_null()},
        {"read", json_of_count(use->read)},
        {"written", json_of_count(use->written)},
        {"untouched", json_of_fields(untouched)},
        {"heat", json_of_fields(heat)},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_trace(const Totals *totals) {
    const JsonField fields[] = {
        {"records", json_of_count(totals->warps.records)},
        {"bytes", json_of_count(totals->warps.bytes)},
        {"dropped", json_of_count(totals->dropped)},
        {"kept", json_boolean(totals->warps.is_kept)},
        {0},
    };
    return json_if(totals->is_full, json_of_fields(fields));
}

/* A check also lists the kernels that it patched. */
static json_t *of_untraced(const json_t *document) {
    json_t *all = json_array(), *gap;
    size_t nth;
    json_array_foreach(json_object_get(document, "unchecked"), nth, gap) {
        const char *level = json_string_value(json_object_get(gap, "level"));
        if (!level || strcmp(level, result_level_name(LEVEL_DEEP)) != 0)
            all = json_with(all, json_incref(gap));
    }
    return all;
}

json_t *memtrace_json(json_t *document, const Result *result) {
    static const char *const of_checks[] = {"clean", "checked", "not_checked", "unchecked",
                                            "leaks"};
    const Totals *totals = &result->totals;
    json_t *sites = json_array(), *lines = json_array(), *buffers = json_array();
    VEC_EACH (site, &totals->sites)
        if ((*site)->costs.requests)
            sites = json_with(
                sites, json_joined(memtrace_json_site(*site), of_verdict(*site, &(*site)->costs)));
    VEC_EACH (line, &totals->lines)
        lines = json_with(lines, json_joined(of_place((*line)->site),
                                             of_verdict((*line)->site, &(*line)->costs)));
    VEC_EACH (use, &totals->buffers)
        buffers = json_with(buffers, of_buffer(*use));
    const JsonField fields[] = {
        {"complete", json_boolean(result->clean)},
        {"not_traced", json_of_text(result->not_checked)},
        {"untraced", of_untraced(document)},
        {"totals", of_costs(&totals->costs)},
        {"trace", of_trace(totals)},
        {"sites", sites},
        {"lines", lines},
        {"buffers", buffers},
        {"unlisted_buffers", json_of_count(totals->unlisted_buffers)},
        {0},
    };
    for (size_t i = 0; i < COUNT_OF(of_checks); i++)
        json_object_del(document, of_checks[i]);
    return json_joined(document, json_of_fields(fields));
}
