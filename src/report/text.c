/* The text format: findings as they come, then a summary of what was and was not checked. */
#include "base/escape.h"
#include "report/marks.h"
#include "report/memtrace/memtrace.h"
#include "report/short_name.h"
#include "report/steps/steps.h"
#include "report/text_finding.h"

/* JSON has them all. */
enum { MOST_KERNELS = 5, MOST_REASONS = 12, MOST_NOTES = 20 };

/* The words that differ between a check and a trace of either kind. */
typedef struct {
    const char *done, *shouted, *noun;
    const char *verdicts[LEVEL_COUNT], *levels[LEVEL_COUNT];
} Wording;

static const Wording *wording_of(const Result *result) {
    static const Wording check = {
        "checked",
        "CHECKED",
        "check",
        {"not checked", "checked by guard only", "checked deep, not inline",
         "with instructions that are not checked"},
        {"not checked", "checked by guard", "checked deep", "checked inline"}};
    static const Wording trace = {
        "traced",
        "TRACED",
        "trace",
        {"not traced", "not traced", "traced in machine code",
         "with instructions that are not traced"},
        {"not traced", "not traced", "traced in machine code", "traced inline"}};
    return result->kind == RUN_CHECK ? &check : &trace;
}

static size_t within_limit(const LiveText *live, size_t count) {
    return live->limit ? MIN(count, live->limit) : count;
}

void report_text_live(LiveText *live, const Result *result, size_t count, Text *out) {
    while (live->counts.count < within_limit(live, count) && !out->failed) {
        const Finding *finding = result->findings.items[live->counts.count];
        if (live->has_marks)
            marks_finding(finding, out);
        text_finding(result, finding, &live->hints, out);
        out->failed |= !vec_push(&live->counts, finding->count);
    }
}

static void write_leaks(const Result *result, Text *out) {
    Text line = {0};
    for (ObjectKind kind = OBJECT_NONE; kind <= OBJECT_HEAP; kind++) {
        uint64_t count = 0, bytes = 0;
        for (size_t i = 0; i < result->leaks.count; i++) {
            count += result->leaks.items[i]->kind == kind ? result->leaks.items[i]->count : 0;
            bytes += result->leaks.items[i]->kind == kind ? result->leaks.items[i]->bytes : 0;
        }
        if (count) {
            text_puts(&line, line.size ? ", " : "gpuvet: leaked at exit: ");
            text_objects(&line, kind, count, bytes);
        }
    }
    if (line.size && !result->leak_check)
        text_puts(&line, "; --leak-check full shows where");
    text_end_line(out, &line);
}

static void write_notes(const Result *result, NoteKind kind, const char *label, Text *out) {
    size_t seen = 0;
    for (size_t i = 0; i < result->notes.count; i++) {
        const Note *note = result->notes.items[i];
        if (note->kind != kind || ++seen > MOST_NOTES)
            continue;
        if (note->count > 1)
            escape_line(out, "gpuvet: %s: %s (%" PRIu64 " times)", label, note->text, note->count);
        else
            escape_line(out, "gpuvet: %s: %s", label, note->text);
    }
    if (seen > MOST_NOTES)
        escape_line(out, "gpuvet: %s: and %zu more; --json lists all", label, seen - MOST_NOTES);
}

static void write_adjustments(const Result *result, Text *out) {
    VEC_EACH (made, &result->adjustments)
        escape_line(out, "gpuvet: set for %s: %s, %s", (*made)->framework, (*made)->change,
                    (*made)->purpose);
    if (result->adjustments.count && result->status > 0 && !result->findings.count)
        text_puts(out, "gpuvet: if the program fails only under gpuvet, add --keep-environment\n");
}

static void write_suppressions(const Result *result, bool used, Text *out) {
    const char *label = used ? "suppressed" : "unused suppression";
    size_t seen = 0;
    for (size_t i = 0; i < result->suppressions.count; i++) {
        const Suppression *entry = result->suppressions.items[i];
        if ((entry->findings > 0) != used || ++seen > MOST_NOTES)
            continue;
        Text line = {0};
        text_printf(&line, "gpuvet: %s: ", label);
        if (used)
            text_printf(&line, COUNTED " (" COUNTED " in all) by ",
                        COUNTED_ARGS(entry->findings, "finding"),
                        COUNTED_ARGS(entry->count, "time"));
        text_printf(&line, "[%.200s], %s:%" PRIu32, entry->name, entry->file, entry->line);
        text_end_line(out, &line);
    }
    if (seen > MOST_NOTES)
        escape_line(out, "gpuvet: %s: and %zu more; --json lists all", label, seen - MOST_NOTES);
}

static void write_kernel(const Gap *gap, Text *out) {
    Text line = {0};
    text_printf(&line, "%8" PRIu64 " x ", gap->launches);
    short_name(&line, gap->kernel);
    text_end_line(out, &line);
}

static bool same_reason(const Gap *a, const Gap *b) {
    return a->level == b->level && a->topic == b->topic;
}

/* The reason of the gap at `first`, and every kernel that shares it. */
static void write_reason(const Result *result, size_t first, Text *out) {
    const Gap *reason = result->gaps.items[first];
    uint64_t launches = 0;
    for (size_t i = 0; i < result->gaps.count; i++)
        launches +=
            same_reason(result->gaps.items[i], reason) ? result->gaps.items[i]->launches : 0;
    escape_line(out, "gpuvet: %" PRIu64 " launch%s %s: %s", launches, launches == 1 ? "" : "es",
                wording_of(result)->verdicts[reason->level], reason->topic);
    size_t kernels = 0;
    for (size_t i = 0; i < result->gaps.count; i++)
        if (same_reason(result->gaps.items[i], reason) && ++kernels <= MOST_KERNELS)
            write_kernel(result->gaps.items[i], out);
    if (kernels > MOST_KERNELS)
        escape_line(out, "  and " COUNTED, COUNTED_ARGS(kernels - MOST_KERNELS, "more kernel"));
}

static void write_gaps(const Result *result, Level level, Text *out) {
    const Gap *written[MOST_REASONS];
    size_t count = 0;
    for (size_t i = 0; i < result->gaps.count; i++) {
        const Gap *gap = result->gaps.items[i];
        bool wanted = gap->level == level;
        for (size_t j = 0; j < count; j++)
            wanted &= !same_reason(gap, written[j]);
        if (!wanted)
            continue;
        if (count == MOST_REASONS) {
            text_puts(out, "gpuvet: there are more such reasons; --json lists all\n");
            return;
        }
        written[count++] = gap;
        write_reason(result, i, out);
    }
}

static void put_coverage(Text *line, const Result *result) {
    text_printf(line, " %" PRIu64 " launch%s", result->launches, result->launches == 1 ? "" : "es");
    const char *separator = ":";
    for (size_t level = LEVEL_COUNT; level-- > 0;) {
        if (!result->coverage[level])
            continue;
        text_printf(line, "%s %" PRIu64 " %s", separator, result->coverage[level],
                    wording_of(result)->levels[level]);
        separator = ",";
    }
    text_puts(line, result->kind == RUN_CHECK ? "." : "; accesses are not checked in a trace.");
}

static void put_traced(Text *line, const Result *result) {
    const Profile *profile = &result->profile;
    text_printf(line, " %" PRIu64 " launch%s traced", profile->launches,
                profile->launches == 1 ? "" : "es");
    if (profile->captured)
        text_printf(line, ", %" PRIu64 " captured", profile->captured);
    if (profile->left_out)
        text_printf(line, ", %" PRIu64 " left out", profile->left_out);
    text_puts(line, "; accesses are not checked in a trace.");
}

static void write_signal(const Result *result, Text *out) {
    if (result->signal)
        escape_line(out, "gpuvet: the program was ended by signal %d (%s)", result->signal,
                    strsignal(result->signal));
}

static void write_stepping(const Result *result, Text *out) {
    write_notes(result, NOTE_UNCHECKED, "incomplete", out);
    write_notes(result, NOTE_LOSS, "data lost", out);
    write_signal(result, out);
    if (result->not_checked)
        escape_line(out, "gpuvet: NOT RECORDED: %s", result->not_checked);
    steps_summary(result, out);
}

static void put_findings(Text *line, const Result *result) {
    text_printf(line, COUNTED, COUNTED_ARGS(result->findings.count, "finding"));
    if (result->suppressed)
        text_printf(line, ", %" PRIu64 " suppressed", result->suppressed);
    if (result->not_checked)
        text_printf(line, ", but the program was not %s", wording_of(result)->done);
    else if (result->lost)
        text_printf(line, ", but data was lost, so the %s is incomplete", wording_of(result)->noun);
    text_puts(line, ".");
    (result->kind == RUN_TRACE ? put_traced : put_coverage)(line, result);
}

void report_verdict(const Result *result, Text *line) {
    const Stepping *all = &result->stepping;
    if (result->not_checked)
        text_printf(line, "NOT %s: %s. ",
                    result->kind == RUN_STEPS ? "RECORDED" : wording_of(result)->shouted,
                    result->not_checked);
    if (result->kind == RUN_STEPS)
        text_printf(line, COUNTED " in %" PRIu64 " of " COUNTED "%s.",
                    COUNTED_ARGS(all->steps, "step"), all->recorded,
                    COUNTED_ARGS(all->instances, "instance"), result->clean ? "" : ", with gaps");
    else
        put_findings(line, result);
}

static void write_verdict(const Result *result, Text *out) {
    write_signal(result, out);
    if (result->not_checked)
        escape_line(out, "gpuvet: NOT %s: %s", wording_of(result)->shouted, result->not_checked);
    Text line = {0};
    text_puts(&line, "gpuvet: ");
    put_findings(&line, result);
    text_end_line(out, &line);
}

void report_text_end(LiveText *live, const Result *result, Text *out) {
    if (result->kind == RUN_STEPS) {
        write_stepping(result, out);
        return;
    }
    report_text_live(live, result, result->findings.count, out);
    for (size_t i = 0; i < live->counts.count; i++)
        if (live->counts.items[i] != result->findings.items[i]->count)
            text_finding_recount(result->findings.items[i], out);
    vec_free(&live->counts);
    size_t shown = within_limit(live, result->findings.count);
    for (size_t i = 0; i < shown; i++) {
        if (!result->findings.items[i]->holders.is_known)
            continue;
        escape_line(
            out,
            "gpuvet: pointers into the freed block of finding %zu, when that was made:", i + 1);
        text_holders(result->findings.items[i], out);
    }
    if (shown < result->findings.count)
        escape_line(out, "gpuvet: --print-limit leaves out " COUNTED "; --json lists all",
                    COUNTED_ARGS(result->findings.count - shown, "finding"));
    write_adjustments(result, out);
    write_notes(result, NOTE_INFO, "note", out);
    (result->kind == RUN_CHECK   ? write_leaks
     : result->kind == RUN_TRACE ? profile_text
                                 : memtrace_text)(result, out);
    for (Level level = LEVEL_COUNT; level-- > 0;)
        write_gaps(result, level, out);
    write_notes(result, NOTE_UNCHECKED, result->kind == RUN_MEMTRACE ? "incomplete" : "unchecked",
                out);
    write_notes(result, NOTE_LOSS, "data lost", out);
    write_suppressions(result, false, out);
    write_suppressions(result, true, out);
    write_verdict(result, out);
    if (live->has_marks)
        marks_end(result, out);
}

void report_text(const Result *result, Text *out) {
    report_text_end(&(LiveText){0}, result, out);
}
