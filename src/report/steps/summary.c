/* How many instances there were and how they ended, as text and as JSON. */
#include "base/escape.h"
#include "report/steps/steps.h"
#include "report/text_finding.h"

enum { SHOWN_STEPS = 20 };

static void write_only_instance(const Stepping *all, Text *out) {
    Playback playback = {0};
    uint64_t instance = 0;
    if (batches_next_recorded(all, &instance) && playback_open(&playback, all, instance, NULL) &&
        playback.first < playback.end) {
        TraceWriter writer = {.out = *out};
        playback.first = MAX(playback.first, playback.end - MIN(playback.end, SHOWN_STEPS));
        steps_text(&playback, &writer);
        *out = writer.out;
        writer.out = (Text){0};
        writer_free(&writer);
    }
    if (playback.problem)
        escape_line(out, "gpuvet: step %" PRIu64 " cannot be read: %s", playback.next,
                    playback.problem);
    playback_free(&playback);
}

static void write_endings(const Stepping *all, Text *out) {
    VEC_EACH (ending, &all->endings) {
        Text line = {0};
        text_printf(&line, "%10" PRIu64 " x %s: ", ending->instances, ending->batch->name);
        batch_put_error(ending->batch, ending->error, &line);
        text_printf(&line, "; %sinstance %" PRIu64, ending->instances > 1 ? "the first is " : "",
                    ending->first);
        text_end_line(out, &line);
    }
}

void steps_summary(const Result *result, Text *out) {
    const Stepping *all = &result->stepping;
    uint64_t instance = 0;
    const Batch *first = batches_next_recorded(all, &instance);
    if (!first)
        return;
    if (all->recorded == 1)
        write_only_instance(all, out);
    else if (all->endings.count)
        text_puts(out, "gpuvet: how the instances ended:\n");
    if (all->recorded > 1)
        write_endings(all, out);
    Text line = {0};
    text_printf(&line, "gpuvet: " COUNTED " in ", COUNTED_ARGS(all->steps, "step"));
    if (all->recorded < all->instances)
        text_printf(&line, "%" PRIu64 " of ", all->recorded);
    text_printf(&line, COUNTED "%s", COUNTED_ARGS(all->instances, "instance"),
                result->clean ? "" : ", with the gaps above");
    if (first->facts.last)
        text_printf(&line, "; the last %" PRIu64 " of each take %.1f MB.", first->facts.last,
                    (double)all->bytes / 1e6);
    else
        text_printf(&line, "; %.1f bytes a step.", (double)all->bytes / (double)MAX(all->steps, 1));
    bool are_kept = true;
    VEC_EACH (batch, &all->batches)
        are_kept &= !(*batch)->facts.recorded || (*batch)->facts.flags & BATCH_IS_KEPT;
    if (all->recorded > 1)
        text_puts(&line, are_kept ? " `gpuvet report REC --instance N` shows one."
                                  : " Add -o REC to keep them, or --instance N to see one.");
    text_end_line(out, &line);
}

static json_t *of_batch(const Batch *batch) {
    const RecordBatch *facts = &batch->facts;
    const JsonField fields[] = {
        {"name", json_of_text(batch->name)},
        {"pid", json_integer(batch->pid)},
        {"first", json_of_count(batch->base + facts->first)},
        {"instances", json_of_count(facts->count)},
        {"first_recorded", json_if(facts->recorded, json_of_count(batch_first_recorded(batch)))},
        {"recorded", json_of_count(facts->recorded)},
        {"ended", json_of_count(batch->ended)},
        {"steps", json_of_count(batch->arrived.steps)},
        {"level", json_string(facts->flags & BATCH_IS_SHORT ? "short" : "full")},
        {"last", json_if(facts->last, json_of_count(facts->last))},
        {"reason", json_of_text(batch->reason)},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_ending(const Ending *ending) {
    const JsonField fields[] = {
        {"name", json_of_text(ending->batch->name)},
        {"error_code", json_integer(ending->error)},
        {"error", json_of_text(names_get(ending->batch->errors, ending->error))},
        {"instances", json_of_count(ending->instances)},
        {"first", json_of_count(ending->first)},
        {0},
    };
    return json_of_fields(fields);
}

json_t *steps_json(json_t *document, const Result *result) {
    static const char *const of_checks[] = {"clean",     "checked", "not_checked",
                                            "unchecked", "leaks",   "coverage"};
    const Stepping *all = &result->stepping;
    json_t *batches = json_array(), *endings = json_array();
    VEC_EACH (batch, &all->batches)
        batches = json_with(batches, of_batch(*batch));
    VEC_EACH (ending, &all->endings)
        endings = json_with(endings, of_ending(ending));
    const JsonField fields[] = {
        {"complete", json_boolean(result->clean)},
        {"not_recorded", json_of_text(result->not_checked)},
        {"instances", json_of_count(all->instances)},
        {"recorded", json_of_count(all->recorded)},
        {"ended", json_of_count(all->ended)},
        {"steps", json_of_count(all->steps)},
        {"bytes", json_of_count(all->bytes)},
        {"endings", endings},
        {"batches", batches},
        {0},
    };
    for (size_t i = 0; i < COUNT_OF(of_checks); i++)
        json_object_del(document, of_checks[i]);
    return json_joined(document, json_of_fields(fields));
}
