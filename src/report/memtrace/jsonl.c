/* A full memory trace as one JSON object a line. */
#include "base/escape.h"
#include "report/memtrace/memtrace.h"

bool memtrace_wrote(TraceWriter *writer, double part) {
    writer_settle(writer);
    return !writer->advance || writer->advance(writer, part);
}

static void put_field(Text *out, const char *lead, uint64_t number) {
    text_puts(out, lead);
    text_put_number(out, number);
}

static void put_triple(Text *out, const char *lead, const uint32_t numbers[3]) {
    text_puts(out, lead);
    for (size_t axis = 0; axis < 3; axis++)
        put_field(out, axis ? "," : "[", numbers[axis]);
    text_puts(out, "]");
}

static void write_site(void *data, const Site *site) {
    TraceWriter *writer = data;
    json_t *facts = memtrace_json_site(site);
    char *text = facts ? json_dumps(facts, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_EMBED) : NULL;
    writer->out.failed |= !text;
    text_printf(&writer->out, "{\"type\":\"site\",%s}\n", text ? text : "");
    free(text);
    json_decref(facts);
    writer_settle(writer);
}

static void write_launch(void *data, const WarpedLaunch *launch) {
    TraceWriter *writer = data;
    Text *out = &writer->out;
    put_field(out, "{\"type\":\"launch\",\"pid\":", launch->pid);
    put_field(out, ",\"launch\":", launch->facts.index);
    text_puts(out, ",\"kernel\":");
    writer_word(writer, launch->kernel, escape_json);
    put_triple(out, ",\"grid\":", launch->facts.grid);
    put_triple(out, ",\"block\":", launch->facts.block);
    put_field(out, ",\"shared\":", launch->facts.shared);
    text_puts(out, ",\"stream\":\"");
    text_put_hex(out, launch->facts.stream);
    text_puts(out, "\"}\n");
    writer_settle(writer);
}

static bool write_request(void *data, const WarpRequest *request, double part) {
    TraceWriter *writer = data;
    Text *out = &writer->out;
    const WarpRecord *record = request->record;
    put_field(out, "{\"type\":\"access\",\"launch\":", request->launch->facts.index);
    put_triple(out, ",\"block\":", request->block);
    put_field(out, ",\"warp\":", request->warp);
    put_field(out, ",\"site\":", request->site->number);
    put_field(out, ",\"instruction\":", request->site->facts.instruction);
    put_field(out, ",\"width\":", request->site->facts.width);
    put_field(out, ",\"mask\":", record->mask);
    for (uint32_t lanes = record->mask; lanes; lanes &= lanes - 1) {
        text_puts(out, lanes == record->mask ? ",\"addresses\":[\"" : "\",\"");
        text_put_hex(out, record->addresses[__builtin_ctz(lanes)]);
    }
    text_puts(out, "\"]}\n");
    return memtrace_wrote(writer, part);
}

const WarpListener jsonl_listener = {write_site, write_launch, write_request};
