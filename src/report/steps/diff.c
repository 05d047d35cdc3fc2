/* The first difference between two runs of virtual machines, as text and as JSON. */
#include "base/escape.h"
#include "report/steps/steps.h"
#include "report/text_finding.h"

static bool has_lost(const StepsDiffReport *report) {
    return (report->reads[0] && report->reads[0]->lost) ||
           (report->reads[1] && report->reads[1]->lost);
}

static const char *shown(const Text *text) {
    return text->data ? text->data : "";
}

static void write_difference(const StepsDiffReport *report, Text *out) {
    const StepsDiff *diff = &report->result;
    escape_line(out, "gpuvet: first difference: instance %" PRIu64 ", step %" PRIu64 "%s%s",
                diff->instance, diff->step, diff->operation.size ? ", " : "",
                shown(&diff->operation));
    escape_line(out, "  %s%s%s",
                diff->operation.size ? diff->is_before ? "before the step: " : "at the step: " : "",
                strcmp(diff->field, "steps") == 0 || strcmp(diff->field, "instances") == 0
                    ? "the number of "
                    : "",
                shown(&diff->place));
    for (int side = 0; side < 2; side++) {
        Text line = {0};
        text_printf(&line, "  in %s", report->names[side]);
        if (!report->reads[side] && diff->line && strcmp(diff->field, "steps") != 0)
            text_printf(&line, ", line %" PRIu64, diff->line);
        text_printf(&line, ": %s", shown(&diff->values[side]));
        text_end_line(out, &line);
    }
}

/* Returns whether there are any. */
static bool write_gaps(const StepsDiffReport *report, Text *out) {
    const StepsDiff *diff = &report->result;
    size_t start = out->size;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; report->reads[side] && i < report->reads[side]->notes.count; i++)
            escape_line(out, "gpuvet: %s: %s", report->names[side],
                        report->reads[side]->notes.items[i]->text);
    if (diff->left_out && report->reads[0] && report->reads[1])
        escape_line(out, "gpuvet: NOT COMPARED: " COUNTED " that only one run recorded",
                    COUNTED_ARGS(diff->left_out, "instance"));
    else if (diff->left_out)
        escape_line(out,
                    "gpuvet: the file is compared with instance %" PRIu64
                    "; --instance chooses another",
                    diff->instance);
    if (diff->cut_short)
        escape_line(out, "gpuvet: NOT COMPARED: the end of " COUNTED ", which was not recorded",
                    COUNTED_ARGS(diff->cut_short, "instance"));
    if (diff->is_short)
        text_puts(out, "gpuvet: NOT COMPARED: gas, memory and keyed state, which the short level "
                       "leaves out\n");
    for (EipField field = 0; field < EIP_FIELDS; field++)
        if (diff->absent >> field & 1)
            escape_line(out, "gpuvet: NOT COMPARED: \"%s\", where the file leaves it out",
                        eip_field_name(field));
    return out->size > start;
}

void steps_diff_text(const StepsDiffReport *report, Text *out) {
    const StepsDiff *diff = &report->result;
    if (diff->field)
        write_difference(report, out);
    bool has_gaps = write_gaps(report, out);
    escape_line(out, "gpuvet: %s. " COUNTED " of " COUNTED " compared.",
                diff->field ? "the runs differ"
                : has_gaps  ? "no difference in what could be compared"
                            : "no difference",
                COUNTED_ARGS(diff->steps, "step"), COUNTED_ARGS(diff->instances, "instance"));
}

static json_t *of_difference(const StepsDiff *diff) {
    if (!diff->field)
        return json_null();
    const JsonField fields[] = {
        {"instance", json_of_count(diff->instance)},
        {"step", json_of_count(diff->step)},
        {"field", json_string(diff->field)},
        {"place", json_of_text(diff->place.data)},
        {"first", json_of_text(diff->values[0].data)},
        {"second", json_of_text(diff->values[1].data)},
        {"line", json_if(diff->line, json_of_count(diff->line))},
        {0},
    };
    return json_of_fields(fields);
}

void steps_diff_json(const StepsDiffReport *report, Text *out) {
    const StepsDiff *diff = &report->result;
    const JsonField fields[] = {
        {"format", json_integer(1)},
        {"verb", json_string("diff")},
        {"first_difference", of_difference(diff)},
        {"instances_compared", json_of_count(diff->instances)},
        {"steps_compared", json_of_count(diff->steps)},
        {"instances_not_compared", json_of_count(diff->left_out)},
        {"instances_without_end", json_of_count(diff->cut_short)},
        {"data_lost", json_boolean(has_lost(report))},
        {0},
    };
    json_write(json_of_fields(fields), out);
}
