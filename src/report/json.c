/* The JSON format. Every key is always there, and null where its value is not known. */
#include "report/memtrace/memtrace.h"
#include "report/report.h"
#include "report/rerun.h"
#include "report/steps/steps.h"
#include "report/trace/profile_json.h"

json_t *report_json_frame(const Frame *frame) {
    const JsonField fields[] = {
        {"function", json_of_text(frame->function)},
        {"file", json_of_text(frame->file)},
        {"line", json_if(frame->file, json_integer(frame->line))},
        {"module", json_of_text(frame->module)},
        {"address", json_of_address(frame->address)},
        {0},
    };
    return json_of_fields(fields);
}

json_t *report_json_stack(const Stack *stack) {
    json_t *frames = json_array();
    for (size_t i = 0; i < stack->count; i++)
        frames = json_with(frames, report_json_frame(stack->frames[i]));
    return frames;
}

static json_t *of_argument(const Finding *finding) {
    if (!finding->buffer_name && finding->first.argument)
        return json_sprintf("arg%u", finding->first.argument - 1);
    return json_of_text(finding->buffer_name);
}

static json_t *of_buffer(const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    const char *kind = result_object_type(facts->buffer_kind)->name;
    const JsonField fields[] = {
        {"size", json_if(facts->flags & FINDING_HAS_BUFFER, json_of_count(facts->buffer_size))},
        {"argument", of_argument(finding)},
        {"argument_index", json_if(facts->argument, json_integer(facts->argument - 1))},
        {"kind", json_if(facts->buffer_kind, json_string(kind))},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_source(const Finding *finding) {
    const JsonField fields[] = {
        {"file", json_of_text(finding->file)},
        {"line", json_if(finding->file, json_integer(finding->line))},
        {"text", json_of_text(finding->source)},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_stacks(const Finding *finding) {
    const JsonField fields[] = {
        {"call", report_json_stack(&finding->stack)},
        {"allocation", report_json_stack(&finding->allocated)},
        {"free", report_json_stack(&finding->freed)},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_rerun(const Finding *finding) {
    Text command = {0};
    rerun_command(&command, finding);
    json_t *value = command.failed ? NULL : json_of_text(command.data);
    text_free(&command);
    return value;
}

static json_t *of_ranks(const Ranks *ranks) {
    json_t *all = json_array();
    VEC_EACH (rank, ranks)
        all = json_with(all, json_integer(*rank));
    return all;
}

static json_t *of_holders(const Holders *holders) {
    bool is_of_leak = holders->lost || holders->reachable;
    if (!is_of_leak && !holders->is_known)
        return json_null();
    json_t *paths = json_array();
    for (const HeldBy *holder = holders->first; holder; holder = holder->next)
        paths = json_with(paths, json_loads(holder->json, 0, NULL));
    const JsonField fields[] = {
        {"lost", json_if(is_of_leak, json_of_count(holders->lost))},
        {"reachable", json_if(is_of_leak, json_of_count(holders->reachable))},
        {"pointers", json_if(holders->is_known, json_of_count(holders->count))},
        {"paths", paths},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_finding(const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    bool has_offset = facts->flags & FINDING_HAS_BUFFER && facts->kind != FINDING_LEAK;
    bool has_address = facts->address || facts->flags & FINDING_HAS_THREAD;
    const JsonField fields[] = {
        {"kind", json_string(record_kind_name(facts->kind))},
        {"count", json_of_count(finding->count)},
        {"kernel", json_of_text(finding->kernel)},
        {"launch", json_if(facts->launch, json_of_count(facts->launch))},
        {"call", json_of_text(finding->call)},
        {"access", json_of_text(result_access_name(facts->access))},
        {"space", json_string(result_space_name(facts->space))},
        {"address", json_if(has_address, json_of_address(facts->address))},
        {"size", json_if(facts->size, json_of_count(facts->size))},
        {"offset", json_if(has_offset, json_integer(facts->offset))},
        {"buffer", of_buffer(finding)},
        {"source", of_source(finding)},
        {"block", json_if(facts->flags & FINDING_HAS_THREAD, json_of_triple(facts->block))},
        {"thread", json_if(facts->flags & FINDING_HAS_THREAD, json_of_triple(facts->thread))},
        {"skipped", json_boolean(facts->flags & FINDING_SKIPPED)},
        {"stopped", json_boolean(facts->flags & FINDING_STOPPED)},
        {"detail", json_of_text(finding->detail)},
        {"rerun", of_rerun(finding)},
        {"pid", json_integer(finding->pid)},
        {"ranks", of_ranks(&finding->ranks)},
        {"stacks", of_stacks(finding)},
        {"holders", of_holders(&finding->holders)},
        {0},
    };
    return json_of_fields(fields);
}

json_t *report_json_leak(const Leak *leak) {
    const JsonField fields[] = {
        {"kind", json_string(result_object_type(leak->kind)->name)},
        {"count", json_of_count(leak->count)},
        {"bytes", json_of_count(leak->bytes)},
        {"stack", report_json_stack(&leak->stack)},
        {"kernel", json_of_text(leak->kernel)},
        {"file", json_of_text(leak->file)},
        {"line", json_if(leak->file, json_integer(leak->line))},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_gap(const Gap *gap) {
    const JsonField fields[] = {
        {"kernel", json_of_text(gap->kernel)},
        {"level", json_string(result_level_name(gap->level))},
        {"reason", json_of_text(gap->reason)},
        {"launches", json_of_count(gap->launches)},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_note(const Note *note) {
    const JsonField fields[] = {
        {"kind", json_string(result_note_name(note->kind))},
        {"text", json_of_text(note->text)},
        {"count", json_of_count(note->count)},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_adjustments(const Result *result) {
    json_t *all = json_array();
    VEC_EACH (made, &result->adjustments) {
        const JsonField fields[] = {
            {"framework", json_of_text((*made)->framework)},
            {"setting", json_of_text((*made)->change)},
            {"purpose", json_of_text((*made)->purpose)},
            {0},
        };
        all = json_with(all, json_of_fields(fields));
    }
    return all;
}

static json_t *of_suppressions(const Result *result) {
    json_t *all = json_array();
    VEC_EACH (entry, &result->suppressions) {
        const JsonField fields[] = {
            {"name", json_of_text((*entry)->name)},
            {"file", json_of_text((*entry)->file)},
            {"line", json_integer((*entry)->line)},
            {"findings", json_of_count((*entry)->findings)},
            {"count", json_of_count((*entry)->count)},
            {0},
        };
        all = json_with(all, json_of_fields(fields));
    }
    return all;
}

static json_t *of_coverage(const Result *result) {
    JsonField fields[LEVEL_COUNT + 1] = {0};
    for (size_t i = 0; i < LEVEL_COUNT; i++) {
        Level level = LEVEL_COUNT - 1 - i;
        fields[i] = (JsonField){result_level_name(level), json_of_count(result->coverage[level])};
    }
    return json_of_fields(fields);
}

json_t *report_json_document(const Result *result) {
    static json_t *(*const additions[])(json_t *, const Result *) = {
        [RUN_TRACE] = profile_json, [RUN_MEMTRACE] = memtrace_json, [RUN_STEPS] = steps_json};
    json_t *findings = json_array(), *leaks = json_array();
    json_t *gaps = json_array(), *notes = json_array();
    for (size_t i = 0; i < result->findings.count; i++)
        findings = json_with(findings, of_finding(result->findings.items[i]));
    for (size_t i = 0; i < result->leaks.count; i++)
        leaks = json_with(leaks, report_json_leak(result->leaks.items[i]));
    for (size_t i = 0; i < result->gaps.count; i++)
        gaps = json_with(gaps, of_gap(result->gaps.items[i]));
    for (size_t i = 0; i < result->notes.count; i++)
        notes = json_with(notes, of_note(result->notes.items[i]));
    const JsonField fields[] = {
        {"format", json_integer(1)},
        {"verb", json_string(reader_verb(result->kind))},
        {"clean", json_boolean(result->clean)},
        {"checked", json_boolean(!result->not_checked)},
        {"not_checked", json_of_text(result->not_checked)},
        {"data_lost", json_boolean(result->lost)},
        {"program_status", json_if(result->status >= 0, json_integer(result->status))},
        {"program_signal", json_if(result->signal, json_integer(result->signal))},
        {"findings", findings},
        {"suppressed", json_of_count(result->suppressed)},
        {"suppressions", of_suppressions(result)},
        {"coverage", of_coverage(result)},
        {"unchecked", gaps},
        {"leaks", leaks},
        {"notes", notes},
        {"settings", of_adjustments(result)},
        {0},
    };
    json_t *document = json_of_fields(fields);
    return result->kind == RUN_CHECK ? document : additions[result->kind](document, result);
}

void report_json(const Result *result, Text *out) {
    json_write(report_json_document(result), out);
}
