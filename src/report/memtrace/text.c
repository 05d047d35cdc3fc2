/* A memory trace's totals as text: the lines that waste most, the busiest ones, and the buffers. */
#include "base/escape.h"
#include "report/memtrace/memtrace.h"
#include "report/short_name.h"
#include "report/text_finding.h"

#include <math.h>

enum { MOST_WASTEFUL = 10, MOST_LINES = 20, MOST_BUFFERS = 10 }; /* JSON has them all */

static double ratio(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

static void put_mean(Text *out, uint64_t sum, uint64_t count, int digits) {
    text_printf(out, "%.*f", count && sum % count ? digits : 0, ratio(sum, count));
}

void memtrace_advice(const Site *site, const Costs *costs, Text *out) {
    const RecordTally *worst = &site->worst;
    Pattern pattern = totals_pattern(site);
    if (pattern == PATTERN_NONE || !costs_waste(costs))
        return;
    if (pattern == PATTERN_STRIDED)
        text_printf(out, "stride %" PRId64 " bytes: ", worst->step);
    else if (pattern == PATTERN_RUNS)
        text_printf(out, "%d separate runs of lanes: ", worst->lanes - worst->agreeing);
    else
        text_puts(out, pattern == PATTERN_MISALIGNED ? "in a row, but not aligned to 32 bytes: "
                                                     : "scattered: ");
    int digits = costs_waste(costs) < costs->requests / 10 ? 3 : 1;
    if (site->facts.space == SPACE_SHARED) {
        put_mean(out, costs->bank_conflicts, costs->requests, digits);
        text_printf(out, " bank conflict%s a request",
                    costs->bank_conflicts == costs->requests ? "" : "s");
        return;
    }
    put_mean(out, costs->sectors, costs->requests, digits);
    text_puts(out, " sectors a request where ");
    put_mean(out, costs->fewest_sectors, costs->requests, digits);
    text_puts(out, " would do");
}

static void put_access(Text *line, const Site *site) {
    const char *access = result_access_name(site->facts.access);
    text_printf(line, "%s %s", result_space_name(site->facts.space), access ? access : "access");
    if (site->name)
        text_printf(line, " of `%s`", site->name);
    else if (site->buffer)
        text_printf(line, " of buffer %zu", site->buffer->number);
    if (!site->name && site->buffer && site->buffer->name)
        text_printf(line, " (`%s`)", site->buffer->name);
    text_puts(line, " in ");
    short_name(line, site->function ? site->function : site->kernel);
    if (site->file)
        text_printf(line, ", at %s:%" PRIu32, basename(site->file), site->facts.line);
    else if (site->facts.flags & SITE_IN_MACHINE_CODE)
        text_printf(line, ", at offset %#" PRIx64, site->facts.instruction * UINT64_C(16));
    else
        text_printf(line, ", at instruction %" PRIu32, site->facts.instruction);
}

static void write_wasteful(const Line *each, size_t rank, const Costs *all, Text *out) {
    const Site *site = each->site;
    Text line = {0};
    text_printf(&line, "%4zu. ", rank);
    put_access(&line, site);
    text_end_line(out, &line);
    if (site->source)
        escape_line(out, "%10" PRIu32 " | %s", site->facts.line, site->source);
    text_puts(&line, "      ");
    memtrace_advice(site, &each->costs, &line);
    text_end_line(out, &line);
    escape_line(out, "      " COUNTED " in " COUNTED ": %.0f%% of all waste",
                COUNTED_ARGS(costs_waste(&each->costs),
                             site->facts.space == SPACE_SHARED ? "conflict" : "extra sector"),
                COUNTED_ARGS(each->costs.requests, "request"),
                100 * ratio(costs_waste(&each->costs), costs_waste(all)));
}

static void write_waste(const Totals *totals, Text *out) {
    size_t count = 0;
    bool lacks_lines = false;
    while (count < totals->lines.count && costs_waste(&totals->lines.items[count]->costs))
        count++;
    text_puts(out, count ? "gpuvet: lines by waste\n"
                         : "gpuvet: no line wastes a sector or has a bank conflict\n");
    for (size_t i = 0; i < MIN(count, MOST_WASTEFUL); i++) {
        const Site *site = totals->lines.items[i]->site;
        write_wasteful(totals->lines.items[i], i + 1, &totals->costs, out);
        lacks_lines |= !site->file && !site->facts.flags;
    }
    if (count > MOST_WASTEFUL)
        escape_line(out, "  and " COUNTED "; --json lists all",
                    COUNTED_ARGS(count - MOST_WASTEFUL, "more line"));
    if (lacks_lines)
        text_puts(out, "  hint: build the kernel with -lineinfo to see its source lines\n");
}

/* Finds the places of the largest few of `count` items, in their order where they are equal. */
typedef struct {
    size_t count, room;
    struct {
        uint64_t weight;
        const void *item;
    } best[MOST_LINES + 1];
} Podium;

static void podium_add(Podium *podium, const void *item, uint64_t weight) {
    size_t at = podium->count;
    for (; at && podium->best[at - 1].weight < weight; at--)
        podium->best[at] = podium->best[at - 1];
    podium->best[at].weight = weight;
    podium->best[at].item = item;
    podium->count += podium->count < podium->room;
}

static void write_table(const Totals *totals, Text *out) {
    Podium busiest = {.room = MOST_LINES};
    VEC_EACH (each, &totals->lines)
        podium_add(&busiest, *each, (*each)->costs.requests);
    text_printf(out, "gpuvet: lines by requests\n%12s%15s%13s%13s%12s%6s\n", "requests", "bytes",
                "sectors", "fewest", "conflicts", "idle");
    for (size_t i = 0; i < busiest.count; i++) {
        const Line *each = busiest.best[i].item;
        const Costs *costs = &each->costs;
        Text line = {0};
        text_printf(&line,
                    " %11" PRIu64 " %14" PRIu64 " %12" PRIu64 " %12" PRIu64 " %11" PRIu64
                    " %4.0f%%  ",
                    costs->requests, costs->bytes, costs->sectors, costs->fewest_sectors,
                    costs->bank_conflicts,
                    100 * ratio(costs_idle_lanes(costs), costs->requests * WARP_LANES));
        put_access(&line, each->site);
        text_end_line(out, &line);
    }
    if (totals->lines.count > busiest.count)
        escape_line(out, "  and " COUNTED,
                    COUNTED_ARGS(totals->lines.count - busiest.count, "more line"));
}

/* Each bin's traffic for its size, from 1 to 9 against the hottest; a dot for none. */
static void put_heat(Text *line, const BufferUse *use) {
    size_t count = MIN((use->facts.size - 1) / use->facts.bin + 1, LEDGER_BINS);
    double heat[LEDGER_BINS], hottest = 0;
    for (size_t bin = 0; bin < count; bin++) {
        heat[bin] = ratio(use->heat.read[bin] + use->heat.written[bin],
                          MIN(use->facts.bin, use->facts.size - bin * use->facts.bin));
        hottest = MAX(hottest, heat[bin]);
    }
    for (size_t bin = 0; bin < count; bin++)
        text_append(line, &".123456789"[heat[bin] > 0 ? (int)ceil(heat[bin] / hottest * 9) : 0], 1);
}

static void write_buffer(const BufferUse *use, Text *out) {
    const RecordLedger *facts = &use->facts;
    Text line = {0};
    text_printf(&line, "  buffer %zu (" COUNTED ")", use->number,
                COUNTED_ARGS(facts->size, "byte"));
    if (use->name)
        text_printf(&line, ", `%s`%s", use->name, use->kernel ? " of " : "");
    if (use->name && use->kernel)
        short_name(&line, use->kernel);
    if (use->allocated && use->allocated->file)
        text_printf(&line, ", allocated at %s:%" PRIu32, basename(use->allocated->file),
                    use->allocated->line);
    text_end_line(out, &line);
    escape_line(out, "    " COUNTED " read, %" PRIu64 " written", COUNTED_ARGS(use->read, "byte"),
                use->written);
    if (facts->untouched)
        escape_line(out,
                    "    never touched: " COUNTED " (%.0f%%) in whole pieces of %" PRIu64
                    "; the most in a row is %" PRIu64 ", from offset %" PRIu64,
                    COUNTED_ARGS(facts->untouched, "byte"),
                    floor(100 * ratio(facts->untouched, facts->size)), facts->piece,
                    use->heat.gaps[0].size, use->heat.gaps[0].offset);
    text_puts(&line, "    heat [");
    put_heat(&line, use);
    text_printf(&line, "], %" PRIu64 " bytes to a place", facts->bin);
    text_end_line(out, &line);
}

static void write_buffers(const Totals *totals, Text *out) {
    Podium busiest = {.room = MOST_BUFFERS};
    VEC_EACH (use, &totals->buffers)
        podium_add(&busiest, *use, (*use)->read + (*use)->written);
    if (busiest.count)
        text_puts(out, "gpuvet: buffers by traffic\n");
    for (size_t i = 0; i < busiest.count; i++)
        write_buffer(busiest.best[i].item, out);
    uint64_t rest = totals->buffers.count - busiest.count + totals->unlisted_buffers;
    if (rest)
        escape_line(out, "  and " COUNTED, COUNTED_ARGS(rest, "more buffer"));
}

void memtrace_text(const Result *result, Text *out) {
    const Totals *totals = &result->totals;
    if (totals->lines.count) {
        write_waste(totals, out);
        write_table(totals, out);
        write_buffers(totals, out);
    }
    if (totals->is_full)
        escape_line(out, "gpuvet: full trace: " COUNTED " in " COUNTED "; %s",
                    COUNTED_ARGS(totals->warps.records, "record"),
                    COUNTED_ARGS(totals->warps.bytes, "byte"),
                    totals->warps.is_kept ? "`gpuvet report --format nvbit` or `jsonl` prints it"
                                          : "add -o REC to keep it");
}
