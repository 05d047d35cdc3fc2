/* Words the outcome of a replayed case. */
#include "report/replay.h"

#include "base/escape.h"
#include "report/text_finding.h"
#include "types/demangle.h"

static const char *const state_names[REPLAY_STATES] = {"same", "different", "ran", "failed",
                                                       "unusable"};

static size_t kept(const Outcome *outcome) {
    return MIN(outcome->mismatch_count, MOST_MISMATCHES);
}

static void write_mismatch(const Mismatch *mismatch, Text *out) {
    Text line = {0};
    text_printf(&line, "  `%s`: ", mismatch->name);
    if (mismatch->beyond)
        text_printf(&line, "%" PRIu64 " of " COUNTED " differ%s", mismatch->beyond,
                    COUNTED_ARGS(mismatch->elements, mismatch->element ? "element" : "byte"),
                    mismatch->beyond == 1 ? "s" : "");
    else
        text_puts(&line, "within the tolerance");
    text_printf(&line, "; largest difference %.6g at [%" PRIu64 "]: ", mismatch->largest,
                mismatch->index);
    element_put(&line, mismatch->element, mismatch->expected);
    text_puts(&line, " was captured, and now it is ");
    element_put(&line, mismatch->element, mismatch->actual);
    if (!mismatch->element)
        text_puts(&line, "; --type says what these bytes are");
    text_end_line(out, &line);
}

static void put_verdict(Text *line, const Outcome *outcome) {
    static const char *const phrases[REPLAY_STATES] = {
        "same", "DIFFERENT", "ran, with nothing to compare", "FAILED", "NOT REPLAYED"};
    text_puts(line, outcome->is_damaged && outcome->state == REPLAY_SAME
                        ? "same as far as it can be read"
                        : phrases[outcome->state]);
    if (outcome->state >= REPLAY_FAILED) {
        text_printf(line, ": %s", outcome->cause.text);
        return;
    }
    text_puts(line, ", ");
    writer_time(line, (double)outcome->median);
    if (outcome->runs > 1) {
        text_printf(line, " (median of %" PRIu64 "; least ", outcome->runs);
        writer_time(line, (double)outcome->least);
        text_puts(line, ")");
    }
    if (outcome->used_new_code)
        text_puts(line, ", with the new code");
}

void replay_text(const char *folder, const Case *launch, const Outcome *outcome, Text *out) {
    Text line = {0};
    text_printf(&line, "%s: ", folder);
    put_verdict(&line, outcome);
    text_end_line(out, &line);
    for (size_t i = 0; i < kept(outcome); i++)
        write_mismatch(&outcome->mismatches[i], out);
    if (outcome->mismatch_count > kept(outcome))
        escape_line(out, "  and " COUNTED,
                    COUNTED_ARGS(outcome->mismatch_count - kept(outcome), "more output"));
    if (outcome->is_damaged && outcome->state < REPLAY_FAILED)
        escape_line(out, "  damaged: %s", outcome->cause.text);
    if (*outcome->device && launch->device && strcmp(outcome->device, launch->device) != 0)
        escape_line(out, "  it was captured on %s, and ran on %s", launch->device, outcome->device);
    for (const char *at = outcome->remarks; *at; at += strcspn(at, "\n") + 1)
        escape_line(out, "  %.*s", (int)strcspn(at, "\n"), at);
}

static json_t *of_value(double value) {
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "nan"
                                         : value < 0  ? "-inf"
                                                      : "inf");
}

static json_t *of_mismatch(const Mismatch *mismatch) {
    const JsonField fields[] = {
        {"name", json_of_text(mismatch->name)},
        {"type", json_string(element_traits(mismatch->element)->name)},
        {"elements", json_of_count(mismatch->elements)},
        {"different", json_of_count(mismatch->beyond)},
        {"largest", of_value(mismatch->largest)},
        {"index", json_of_count(mismatch->index)},
        {"expected", of_value(element_value(mismatch->element, mismatch->expected))},
        {"actual", of_value(element_value(mismatch->element, mismatch->actual))},
        {0},
    };
    return json_of_fields(fields);
}

json_t *replay_json(const char *folder, const Case *launch, const Outcome *outcome) {
    json_t *mismatches = json_array();
    for (size_t i = 0; i < kept(outcome); i++)
        mismatches = json_with(mismatches, of_mismatch(&outcome->mismatches[i]));
    char *kernel = launch->kernel ? demangle(launch->kernel, DEMANGLE_FULL) : NULL;
    bool has_run = outcome->state < REPLAY_FAILED;
    const JsonField fields[] = {
        {"case", json_of_text(folder)},
        {"kernel", json_of_text(kernel)},
        {"launch", json_if(launch->launch, json_of_count(launch->launch))},
        {"result", json_string(state_names[outcome->state])},
        {"error", json_of_text(!has_run || outcome->is_damaged ? outcome->cause.text : NULL)},
        {"new_code", json_boolean(outcome->used_new_code)},
        {"median_ns", json_if(has_run, json_of_count(outcome->median))},
        {"least_ns", json_if(has_run, json_of_count(outcome->least))},
        {"differences", mismatches},
        {"remarks", json_of_text(outcome->remarks)},
        {0},
    };
    free(kernel);
    return json_of_fields(fields);
}

void replay_summary(const uint64_t counts[REPLAY_STATES], Text *out) {
    static const char *const phrases[REPLAY_STATES] = {"same", "different", "not compared",
                                                       "failed", "not replayed"};
    uint64_t all = 0;
    for (size_t state = 0; state < REPLAY_STATES; state++)
        all += counts[state];
    text_printf(out, "gpuvet: " COUNTED, COUNTED_ARGS(all, "case"));
    const char *separator = ":";
    for (size_t state = 0; state < REPLAY_STATES; state++) {
        if (counts[state])
            text_printf(out, "%s %" PRIu64 " %s", separator, counts[state], phrases[state]);
        separator = counts[state] ? "," : separator;
    }
    text_puts(out, ".\n");
}
