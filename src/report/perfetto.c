/* A timeline in the JSON Trace Event Format, which Perfetto and Chromium's viewer read. Processes
 * and tracks are numbered from 1, since ranks on different hosts can have one pid. */
#include "base/escape.h"
#include "report/arguments.h"
#include "report/export.h"
#include "report/short_name.h"
#include "report/text_finding.h"

static void put_field(Text *out, const char *key, uint64_t number) {
    text_puts(out, key);
    text_put_number(out, number);
}

/* In microseconds. */
static void put_time(Text *out, const char *key, uint64_t nanoseconds) {
    unsigned part = nanoseconds % 1000;
    put_field(out, key, nanoseconds / 1000);
    text_append(out, (char[]){'.', '0' + part / 100, '0' + part / 10 % 10, '0' + part % 10}, 4);
}

/* Quotes the writer's line, and empties that. */
static void put_line(TraceWriter *writer) {
    writer->out.failed |= writer->line.failed;
    escape_json(&writer->out, writer->line.size ? writer->line.data : "");
    text_clear(&writer->line);
}

static void start_event(TraceWriter *writer, const char *phase, size_t process) {
    writer_settle(writer);
    text_puts(&writer->out, writer->launches++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    text_puts(&writer->out, phase);
    put_field(&writer->out, "\",\"pid\":", process + 1);
}

static void put_names(TraceWriter *writer, const Timeline *timeline) {
    VEC_EACH (process, &timeline->processes) {
        start_event(writer, "M", (size_t)(process - timeline->processes.items));
        text_puts(&writer->out, ",\"name\":\"process_name\",\"args\":{\"name\":");
        export_process_name(process, &writer->line);
        text_puts(&writer->line, process->is_shifted ? ", by its own clock" : "");
        put_line(writer);
        text_puts(&writer->out, "}}");
    }
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        start_event(writer, "M", timeline->tracks.items[i].process);
        put_field(&writer->out, ",\"tid\":", timeline->processes.count + i + 1);
        text_puts(&writer->out, ",\"name\":\"thread_name\",\"args\":{\"name\":");
        export_track_name(timeline, &timeline->tracks.items[i], &writer->line);
        put_line(writer);
        text_puts(&writer->out, "}}");
    }
}

static void quote_short(Text *out, const char *name) {
    Text line = {0};
    short_name(&line, name);
    out->failed |= line.failed;
    escape_json(out, line.data ? line.data : "");
    text_free(&line);
}

static void start_on_track(TraceWriter *writer, const char *phase, const Timeline *timeline,
                           const Slice *slice) {
    start_event(writer, phase, timeline->tracks.items[slice->track].process);
    put_field(&writer->out, ",\"tid\":", timeline->processes.count + slice->track + 1);
    put_time(&writer->out, ",\"ts\":", slice->start);
}

/* Leaves its `args` open. */
static const Shape *start_slice(TraceWriter *writer, const Timeline *timeline, const Slice *slice,
                                const char *category) {
    const Shape *shape = &timeline->shapes.items[slice->shape];
    Text *out = &writer->out;
    start_on_track(writer, "X", timeline, slice);
    put_time(out, ",\"dur\":", slice->length);
    text_puts(out, ",\"cat\":\"");
    text_puts(out, category);
    text_puts(out, "\",\"name\":");
    writer_word(writer, shape->name, quote_short);
    text_puts(out, ",\"args\":{\"status\":");
    if (shape->failure)
        writer_word(writer, shape->failure, escape_json);
    else if (timeline->tracks.items[slice->track].is_thread && !slice->is_timed)
        text_puts(out, "\"no return was seen\"");
    else
        text_puts(out, slice->is_refused ? "\"refused\"" : "\"ok\"");
    return shape;
}

static void put_sizes(Text *out, const char *key, const uint32_t *sizes) {
    put_field(out, key, sizes[0]);
    put_field(out, ",", sizes[1]);
    put_field(out, ",", sizes[2]);
    text_puts(out, "]");
}

static void put_arguments(TraceWriter *writer, Span rest) {
    Text *line = &writer->line;
    text_puts(&writer->out, ",\"arguments\":[");
    KeptArgument argument;
    for (bool is_first = true; arguments_next(&rest, &argument); is_first = false) {
        text_puts(&writer->out, is_first ? "" : ",");
        text_puts(line, argument.name);
        if (argument.at >= 0)
            put_field(line, " at byte ", (uint64_t)argument.at);
        text_puts(line, " = ");
        text_puts(line, argument.value);
        put_line(writer);
    }
    text_puts(&writer->out, "]");
}

static void put_launch(TraceWriter *writer, const Timeline *timeline, const Slice *launch) {
    Text *out = &writer->out;
    const Shape *shape = start_slice(writer, timeline, launch, "launch");
    put_field(out, ",\"launch\":", launch->number);
    put_sizes(out, shape->flags & TRACED_FREE_GROUP ? ",\"work_items\":[" : ",\"grid\":[",
              shape->grid);
    if (!(shape->flags & TRACED_FREE_GROUP))
        put_sizes(out, ",\"block\":[", shape->block);
    text_puts(out, launch->is_timed ? ",\"timed\":true" : ",\"timed\":false");
    if (timeline->has_times)
        put_arguments(writer, timeline_arguments(timeline, shape));
    else
        text_printf(out, ",\"level\":\"%s\"", result_level_name(shape->level));
    text_puts(out, "}}");
}

static void put_call(TraceWriter *writer, const Timeline *timeline, const Slice *call) {
    const Shape *shape = start_slice(writer, timeline, call, "call");
    if (shape->bytes)
        text_printf(&writer->out, ",\"copy\":\"%s\",\"bytes\":%" PRIu64,
                    profile_direction_name(shape->direction), shape->bytes);
    text_puts(&writer->out, "}}");
}

static void put_memory(TraceWriter *writer, const Timeline *timeline) {
    MemoryChanges changes = {0};
    uint64_t *live = calloc(timeline->processes.count + 1, sizeof *live);
    writer->out.failed |= !live || !timeline_changes(timeline, &changes);
    for (size_t i = 0; live && i < changes.count; i++) {
        const Lifetime *buffer = changes.items[i].buffer;
        live[buffer->process] += changes.items[i].ends ? -buffer->size : buffer->size;
        start_event(writer, "C", buffer->process);
        put_time(&writer->out, ",\"ts\":", changes.items[i].time);
        put_field(&writer->out,
                  ",\"name\":\"device memory\",\"args\":{\"bytes\":", live[buffer->process]);
        text_puts(&writer->out, "}}");
    }
    free(live);
    vec_free(&changes);
}

/* One without a launch stands at the start. */
static void put_finding(TraceWriter *writer, const Timeline *timeline, const Finding *finding) {
    const Slice *launch = timeline_find(timeline, finding->pid, finding->first.launch);
    if (launch)
        start_on_track(writer, "i", timeline, launch);
    else
        start_event(writer, "i", 0);
    text_puts(&writer->out, launch ? ",\"s\":\"t\"" : ",\"tid\":1,\"ts\":0,\"s\":\"g\"");
    text_puts(&writer->out, ",\"cat\":\"finding\",\"name\":");
    text_headline(&writer->line, finding);
    put_line(writer);
    put_field(&writer->out, ",\"args\":{\"count\":", finding->count);
    if (finding->file) {
        text_puts(&writer->out, ",\"source\":");
        text_printf(&writer->line, "%s:%" PRIu32, finding->file, finding->line);
        put_line(writer);
    }
    text_puts(&writer->out, "}}");
}

bool export_perfetto(const Export *job, Error *error) {
    const Timeline *timeline = job->result->timeline;
    TraceWriter *writer = job->writer;
    if (job->result->kind == RUN_STEPS)
        return error_set(error, "a recording of steps has no launches or calls for --format "
                                "perfetto; `gpuvet trace -o REC` records those");
    text_puts(&writer->out, "{\"traceEvents\":[");
    put_names(writer, timeline);
    VEC_EACH (call, &timeline->calls)
        put_call(writer, timeline, call);
    VEC_EACH (launch, &timeline->launches)
        put_launch(writer, timeline, launch);
    if (timeline->has_times)
        put_memory(writer, timeline);
    VEC_EACH (finding, &job->result->findings)
        put_finding(writer, timeline, *finding);
    text_puts(&writer->out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"version\":"
                            "\"gpuvet " GPUVET_VERSION "\",\"verdict\":");
    report_verdict(job->result, &writer->line);
    put_line(writer);
    text_puts(&writer->out, "}}\n");
    return true;
}
