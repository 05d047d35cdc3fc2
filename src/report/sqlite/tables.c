/* A result and its timeline as the tables of schema.sql. */
#include "base/embed.h"
#include "report/arguments.h"
#include "report/export.h"
#include "report/json.h"
#include "report/rerun.h"
#include "report/sqlite/database.h"
#include "report/text_finding.h"

#include <stdio.h>

EMBED(sqlite_schema, "report/sqlite/schema.sql");

typedef struct {
    Database database;
    const Result *result;
    const Timeline *timeline;
    json_t *document;
    uint64_t stacks; /* so far */
} Tables;

/* Tables that are arrays of the JSON. */
static const struct {
    const char *table, *key, *paths;
} copies[] = {
    {"notes", "notes", "kind text count"},
    {"unchecked", "unchecked", "kernel level reason launches"},
    {"unchecked", "untraced", "kernel level reason launches"},
    {"sites", "sites",
     "site kernel space access source.file source.line source.text argument instruction opcode "
     "width accesses bytes requests sectors fewest_sectors bank_conflicts idle_lanes pattern "
     "stride"},
    {"buffer_use", "buffers", "buffer pid name kernel size read written untouched.bytes"},
    {"batches", "batches", "name pid first instances recorded ended steps level"},
    {"endings", "endings", "name error_code error instances first"},
};

static void add_copies(Tables *tables) {
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        const json_t *rows = json_object_get(tables->document, copies[i].key);
        for (size_t row = 0; row < json_array_size(rows); row++) {
            database_row(&tables->database, copies[i].table);
            database_values(&tables->database, json_array_get(rows, row), copies[i].paths);
            database_insert(&tables->database);
        }
    }
}

static void bind_line(Database *database, Text *line) {
    database_text(database, line->failed ? NULL : line->data);
    text_free(line);
}

static void bind_address(Database *database, uint64_t address) {
    char hex[24];
    snprintf(hex, sizeof hex, "0x%" PRIx64, address);
    database_text(database, address ? hex : NULL);
}

static void add_run(Tables *tables) {
    Database *database = &tables->database;
    Text line = {0};
    database_row(database, "run");
    database_values(database, tables->document, "verb");
    rerun_words(&line, tables->result->command);
    bind_line(database, &line);
    report_verdict(tables->result, &line);
    bind_line(database, &line);
    database_values(database, tables->document, "clean data_lost program_status program_signal");
    database_text(database, GPUVET_VERSION);
    database_insert(database);
}

/* Returns its number, or 0 for an empty one. */
static uint64_t add_stack(Tables *tables, const Stack *stack) {
    Database *database = &tables->database;
    tables->stacks += stack->count > 0;
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *frame = stack->frames[i];
        database_row(database, "frames");
        database_number(database, tables->stacks);
        database_number(database, i);
        database_text(database, frame->function);
        database_text(database, frame->file);
        database_number_if(database, frame->file, frame->line);
        database_text(database, frame->module);
        bind_address(database, frame->address);
        database_insert(database);
    }
    return stack->count ? tables->stacks : 0;
}

static void add_finding(Tables *tables, size_t place) {
    Database *database = &tables->database;
    const Finding *finding = tables->result->findings.items[place];
    const json_t *object = json_array_get(json_object_get(tables->document, "findings"), place);
    const Stack *const stacks[] = {&finding->stack, &finding->allocated, &finding->freed};
    uint64_t numbers[COUNT_OF(stacks)];
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        numbers[i] = add_stack(tables, stacks[i]);
    Text line = {0};
    database_row(database, "findings");
    database_number(database, place + 1);
    database_values(database, object, "kind");
    text_headline(&line, finding);
    bind_line(database, &line);
    database_values(database, object,
                    "count kernel launch call access space address size offset buffer.size "
                    "buffer.argument source.file source.line source.text pid ranks");
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        database_number_if(database, numbers[i], numbers[i]);
    database_insert(database);
}

static void add_leak(Tables *tables, const Leak *leak) {
    Database *database = &tables->database;
    uint64_t stack = add_stack(tables, &leak->stack);
    database_row(database, "leaks");
    database_text(database, result_object_type(leak->kind)->name);
    database_number(database, leak->count);
    database_number(database, leak->bytes);
    database_number_if(database, stack, stack);
    database_text(database, leak->kernel);
    database_text(database, leak->file);
    database_number_if(database, leak->file, leak->line);
    database_insert(database);
}

static void add_processes(Database *database, const Timeline *timeline) {
    for (size_t i = 0; i < timeline->processes.count; i++) {
        const Participant *process = &timeline->processes.items[i];
        database_row(database, "processes");
        database_number(database, i + 1);
        database_number(database, process->pid);
        database_number_if(database, process->rank.known, process->rank.number);
        database_number(database, process->is_shifted);
        database_insert(database);
    }
}

static bool add_buffers(Tables *tables) {
    Database *database = &tables->database;
    const Timeline *timeline = tables->timeline;
    uint64_t *stacks = calloc(timeline->allocators.count + 1, sizeof *stacks);
    if (!stacks)
        return false;
    for (size_t i = 0; i < timeline->allocators.count; i++)
        stacks[i] = add_stack(tables, &timeline->allocators.items[i].stack);
    VEC_EACH (buffer, &timeline->buffers) {
        bool is_released = buffer->released != TIMELINE_NEVER;
        database_row(database, "buffers");
        database_number(database, buffer->process + 1);
        database_number(database, buffer->number);
        database_text(database,
                      result_object_type(timeline->allocators.items[buffer->allocator].kind)->name);
        bind_address(database, buffer->address);
        database_number(database, buffer->size);
        database_number(database, buffer->is_on_device);
        database_number_if(database, timeline->has_times, buffer->created);
        database_number_if(database, timeline->has_times && is_released, buffer->released);
        database_number(database, is_released);
        database_number_if(database, stacks[buffer->allocator], stacks[buffer->allocator]);
        database_insert(database);
    }
    free(stacks);
    return true;
}

static void add_call(Database *database, const Timeline *timeline, const Slice *call) {
    const Shape *shape = &timeline->shapes.items[call->shape];
    const Track *track = &timeline->tracks.items[call->track];
    database_row(database, "calls");
    database_number(database, track->process + 1);
    database_number(database, track->number);
    database_text(database, shape->name);
    database_number(database, call->start);
    database_number_if(database, call->is_timed, call->length);
    database_text(database, shape->failure);
    database_text(database, shape->bytes ? profile_direction_name(shape->direction) : NULL);
    database_number_if(database, shape->bytes, shape->bytes);
    database_insert(database);
}

static void add_argument(Database *database, uint64_t setup, const KeptArgument *argument) {
    database_row(database, "setup_arguments");
    database_number(database, setup);
    database_number(database, argument->position);
    database_number_if(database, argument->at >= 0, (uint64_t)argument->at);
    database_text(database, argument->name);
    database_text(database, argument->type);
    database_text(database, argument->value);
    database_number_if(database, argument->buffer, argument->buffer);
    database_number_if(database, argument->buffer, argument->offset);
    database_text(database, argument->before);
    database_text(database, argument->after);
    database_insert(database);
}

static void add_setup(Database *database, const Timeline *timeline, size_t place) {
    const Shape *shape = &timeline->shapes.items[place];
    database_row(database, "setups");
    database_number(database, place + 1);
    database_text(database, shape->name);
    for (size_t axis = 0; axis < 3; axis++)
        database_number(database, shape->grid[axis]);
    for (size_t axis = 0; axis < 3; axis++)
        database_number_if(database, !(shape->flags & TRACED_FREE_GROUP), shape->block[axis]);
    database_number_if(database, timeline->has_times, shape->shared);
    database_text(database, timeline->has_times ? NULL : result_level_name(shape->level));
    database_text(database, shape->failure);
    database_insert(database);
    KeptArgument argument;
    for (Span rest = timeline_arguments(timeline, shape); arguments_next(&rest, &argument);)
        add_argument(database, place + 1, &argument);
}

static bool add_launches(Database *database, const Timeline *timeline) {
    bool *is_added = calloc(timeline->shapes.count + 1, sizeof *is_added);
    for (size_t i = 0; is_added && i < timeline->launches.count; i++) {
        const Slice *launch = &timeline->launches.items[i];
        const Track *track = &timeline->tracks.items[launch->track];
        if (!is_added[launch->shape])
            add_setup(database, timeline, launch->shape);
        is_added[launch->shape] = true;
        database_row(database, "launch_rows");
        database_number(database, i + 1);
        database_number(database, track->process + 1);
        database_number(database, launch->number);
        database_number_if(database, timeline->has_times, track->number);
        database_number(database, launch->shape + 1);
        database_number_if(database, timeline->has_times, launch->made);
        database_number_if(database, launch->is_timed, launch->length);
        database_number(database, launch->is_refused);
        database_insert(database);
    }
    bool is_whole = is_added;
    free(is_added);
    return is_whole;
}

bool export_sqlite(const Export *job, Error *error) {
    const Result *result = job->result;
    Tables tables = {.result = result, result->timeline, report_json_document(result)};
    database_open(&tables.database, sqlite_schema, error);
    add_run(&tables);
    add_copies(&tables);
    for (size_t i = 0; i < result->findings.count; i++)
        add_finding(&tables, i);
    VEC_EACH (leak, &result->leaks)
        add_leak(&tables, *leak);
    add_processes(&tables.database, result->timeline);
    VEC_EACH (call, &result->timeline->calls)
        add_call(&tables.database, result->timeline, call);
    job->writer->out.failed |= !tables.document || !add_buffers(&tables) ||
                               !add_launches(&tables.database, result->timeline);
    json_decref(tables.document);
    return database_close(&tables.database, job->writer);
}
