/* Words the first difference between two traces. */
#include "report/diff.h"

#include "base/escape.h"
#include "report/json_value.h"
#include "report/short_name.h"
#include "report/text_finding.h"

static const DiffLaunch *named_launch(const Difference *difference) {
    return difference->launches[!difference->launches[0]];
}

static const Parameter *parameter_of(const Difference *difference, size_t side) {
    uint32_t argument = difference->arguments[side];
    return argument ? &difference->launches[side]->signature->parameters[argument - 1] : NULL;
}

/* The second run may know a name that the first does not. */
static const char *argument_name(const Difference *difference) {
    const Parameter *first = parameter_of(difference, 0), *second = parameter_of(difference, 1);
    return !first ? NULL : first->is_named || !second->is_named ? first->name : second->name;
}

static void write_headline(const DiffResult *result, Text *out) {
    const Difference *difference = &result->first;
    const DiffView *view = difference->views[0];
    Text line = {0};
    text_printf(&line, "gpuvet: first difference: launch %" PRIu64 ", ",
                named_launch(difference)->index);
    short_name(&line, named_launch(difference)->signature->title);
    if (argument_name(difference))
        text_printf(&line, ", argument `%s`", argument_name(difference));
    if (view && parameter_of(difference, 0)->size > sizeof(uint64_t))
        text_printf(&line, " at byte %" PRIu32, view->at);
    if (view && view->hop)
        text_puts(&line, ", in a buffer that its stored pointers lead to");
    if (result->process && result->process->has_peers)
        text_printf(&line, ", on rank %" PRIu32, result->process->rank);
    text_end_line(out, &line);
}

static const char *cause_of(const Difference *difference) {
    switch (difference->kind) {
    case DIFFERS_IN_VALUE:
        return "its inputs were not equal: it was given another value";
    case DIFFERS_BEFORE:
        return "its inputs were not equal: the buffer differed before the launch, so the host, a "
               "copy or an extra launch is the cause";
    case DIFFERS_IN_ENDING:
        return "the launch ended in only one of the runs";
    case DIFFERS_IN_SIZES:
        return "its sizes differ, and its buffers could not be compared";
    case DIFFERS_WHOLLY:
        return "the runs have no kernel in common; --rename FIRST=SECOND pairs two names";
    default:
        return !difference->inputs_equal ? "the buffer differs after the launch, and its inputs "
                                           "were not equal: one that it overwrote differed"
               : difference->inputs_unsure
                   ? "its inputs were equal, as far as they could be compared, and the buffer "
                     "differs after the launch"
                   : "its inputs were still equal, so this launch made the difference";
    }
}

static void put_contents(Text *line, const DiffView *view, const RecordDigest *digest) {
    text_printf(line, ": " COUNTED, COUNTED_ARGS(view->size, "byte"));
    if (!digest) {
        text_puts(line, ", never ended");
        return;
    }
    if (element_is_floating(view->element) && digest->least <= digest->most)
        text_printf(line, " of %s from %.7g to %.7g, sum %.10g",
                    element_traits(view->element)->name, digest->least, digest->most, digest->sum);
    else
        text_printf(line, ", hash %016" PRIx64, digest->placed_hash);
    if (digest->nans || digest->infinities)
        text_printf(line, ", %" PRIu64 " NaN, %" PRIu64 " infinite", digest->nans,
                    digest->infinities);
}

static void write_side(const DiffReport *report, size_t side, Text *out) {
    const Difference *difference = &report->result.first;
    const DiffLaunch *launch = difference->launches[side];
    const DiffView *view = difference->views[side];
    const Parameter *parameter = parameter_of(difference, side);
    if (!launch)
        return;
    Text line = {0};
    text_printf(&line, "  %s: launch %" PRIu64 " of ", report->names[side], launch->index);
    short_name(&line, launch->signature->bare);
    text_printf(&line, ", grid (%u,%u,%u), block (%u,%u,%u)", launch->grid[0], launch->grid[1],
                launch->grid[2], launch->block[0], launch->block[1], launch->block[2]);
    if (view) {
        put_contents(&line, view, difference->kind == DIFFERS_BEFORE ? view->before : view->after);
    } else if (parameter) {
        text_puts(&line, ": ");
        trace_text_value(&line, parameter, launch->bytes + parameter->offset,
                         parameter->parsed.depth);
    }
    text_end_line(out, &line);
}

static void write_distance(const Difference *difference, Text *out) {
    const DiffView *view = difference->views[0];
    if (view && difference->kind != DIFFERS_IN_ENDING &&
        (!view->element || !difference->views[1]->element))
        text_puts(out,
                  "  its type is not known, so no tolerance applies; `trace --type` gives one\n");
    if (!view || difference->distance < 0)
        return;
    Text line = {0};
    text_printf(&line, "  the finite values are about %.2g apart, relative to their size",
                difference->distance);
    if (difference->section < DIGEST_SECTIONS) {
        uint64_t size = element_traits(view->element)->size;
        uint64_t length =
            round_up(round_up(view->size, 8) / 8, DIGEST_SECTIONS) / DIGEST_SECTIONS * 8 / size;
        text_printf(&line, ", mostly in elements %" PRIu64 " to %" PRIu64,
                    difference->section * length,
                    MIN((difference->section + 1) * length, view->size / size) - 1);
    }
    text_printf(&line, "; --tolerance is %.2g", difference->tolerance);
    text_end_line(out, &line);
}

static void write_gaps(const DiffReport *report, size_t side, Text *out) {
    const DiffResult *result = &report->result;
    if (result->extra[side]) {
        Text line = {0};
        text_printf(&line, "gpuvet: %" PRIu64 " launch%s only in %s, from launch %" PRIu64 ", ",
                    result->extra[side], result->extra[side] == 1 ? " is" : "es are",
                    report->names[side], result->first_extra[side]->index);
        short_name(&line, result->first_extra[side]->signature->title);
        text_end_line(out, &line);
    }
    VEC_EACH (note, &report->reads[side]->notes)
        if ((*note)->kind != NOTE_INFO)
            escape_line(out, "gpuvet: %s: %s%s", report->names[side],
                        (*note)->kind == NOTE_LOSS ? "data lost: " : "", (*note)->text);
}

void diff_text(const DiffReport *report, Text *out) {
    const DiffResult *result = &report->result;
    if (result->first.kind) {
        write_headline(result, out);
        escape_line(out, "  %s", cause_of(&result->first));
        write_side(report, 0, out);
        write_side(report, 1, out);
        write_distance(&result->first, out);
    }
    write_gaps(report, 0, out);
    write_gaps(report, 1, out);
    if (result->not_compared)
        escape_line(
            out,
            "gpuvet: NOT COMPARED: " COUNTED
            ", for want of a digest or of a common type; record both runs with `trace --digest`",
            COUNTED_ARGS(result->not_compared, "buffer"));
    bool is_whole = !result->not_compared && !report->reads[0]->lost && !report->reads[1]->lost;
    escape_line(out, "gpuvet: %s. %" PRIu64 " launch%s paired, " COUNTED " compared.",
                result->first.kind ? "the runs differ"
                : is_whole         ? "no difference"
                                   : "no difference in what could be compared",
                result->paired, result->paired == 1 ? "" : "es",
                COUNTED_ARGS(result->compared, "buffer"));
}

static json_t *of_difference(const DiffResult *result) {
    static const char *const kinds[] = {
        [DIFFERS_IN_VALUE] = "value",   [DIFFERS_BEFORE] = "input",   [DIFFERS_AFTER] = "output",
        [DIFFERS_IN_ENDING] = "ending", [DIFFERS_IN_SIZES] = "sizes", [DIFFERS_WHOLLY] = "kernels"};
    const Difference *difference = &result->first;
    if (!difference->kind)
        return json_null();
    const DiffLaunch *other = difference->launches[1];
    bool has_distance = difference->distance >= 0 && isfinite(difference->distance);
    const JsonField fields[] = {
        {"launch", json_of_count(named_launch(difference)->index)},
        {"kernel", json_of_text(named_launch(difference)->signature->name)},
        {"argument", json_of_text(argument_name(difference))},
        {"kind", json_string(kinds[difference->kind])},
        {"other_launch", other ? json_of_count(other->index) : json_null()},
        {"inputs_equal", json_boolean(difference->inputs_equal)},
        {"distance", has_distance ? json_real(difference->distance) : json_null()},
        {"rank", result->process && result->process->has_peers ? json_integer(result->process->rank)
                                                               : json_null()},
        {0},
    };
    return json_of_fields(fields);
}

void diff_json(const DiffReport *report, Text *out) {
    const DiffResult *result = &report->result;
    const JsonField fields[] = {
        {"format", json_integer(1)},
        {"verb", json_string("diff")},
        {"first_difference", of_difference(result)},
        {"paired", json_of_count(result->paired)},
        {"only_in_first", json_of_count(result->extra[0])},
        {"only_in_second", json_of_count(result->extra[1])},
        {"buffers_compared", json_of_count(result->compared)},
        {"buffers_not_compared", json_of_count(result->not_compared)},
        {"data_lost", json_boolean(report->reads[0]->lost || report->reads[1]->lost)},
        {0},
    };
    json_write(json_of_fields(fields), out);
}
