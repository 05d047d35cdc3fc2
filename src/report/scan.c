/* Writes the paths, and says what the search left out. */
#include "report/scan.h"

#include "base/escape.h"
#include "report/page/page.h"
#include "report/text_finding.h"

void scan_notes_text(const Snapshot *snapshot, Text *out) {
    for (const char *line = snapshot_string(snapshot, snapshot->facts.notes); *line;
         line += strspn(line, "\n")) {
        escape_line(out, "gpuvet: incomplete: %.*s", (int)strcspn(line, "\n"), line);
        line += strcspn(line, "\n");
    }
}

static json_t *of_notes(const Snapshot *snapshot) {
    json_t *all = json_array();
    char *copy = strdup(snapshot_string(snapshot, snapshot->facts.notes));
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && *line;)
        all = json_with(all, json_of_text(line));
    free(copy);
    return all;
}

static bool has_driver_roots(const Snapshot *snapshot) {
    VEC_EACH (root, &snapshot->roots)
        if (root->flags & ROOT_OF_DRIVER)
            return true;
    return false;
}

/* All that the options leave out, with a NUL after each. */
static void list_left_out(const ScanReport *report, Text *out) {
    const Query *query = &report->search->query;
    if (!query->allows_loops)
        text_printf(out, "paths that loop (--loops)%c", 0);
    if (query->alignment > 1)
        text_printf(out, "pointers that are not aligned to %" PRIu64 " (--align)%c",
                    query->alignment, 0);
    if (query->offsets_per_node)
        text_printf(out, "all but the %" PRIu64 " smallest offsets to each address%c",
                    query->offsets_per_node, 0);
    if (query->last_count)
        text_printf(out, "paths with other last offsets%c", 0);
    if (query->no_stacks)
        text_printf(out, "stacks and registers as roots%c", 0);
    if (!query->with_driver && !query->any_root && has_driver_roots(report->namer.snapshot))
        text_printf(out, "the GPU driver's own roots (--driver-roots)%c", 0);
}

static void write_ending(const ScanReport *report, Text *out) {
    const Search *search = report->search;
    Text line = {0}, left = {0};
    list_left_out(report, &left);
    for (size_t at = 0; at < left.size; at += strlen(left.data + at) + 1)
        text_printf(&line, "%s%s", at ? "; " : "gpuvet: left out: ", left.data + at);
    text_end_line(out, &line);
    text_free(&left);
    scan_notes_text(report->namer.snapshot, out);
    if (report->rescans)
        escape_line(out, "gpuvet: the rescan dropped " COUNTED,
                    COUNTED_ARGS(search->place.dropped, "path"));
    if (search->place.end == SEARCH_AT_CAP || search->place.end == SEARCH_AT_LIMIT)
        escape_line(out,
                    "gpuvet: CAPPED: there are more paths, of %" PRIu64
                    " steps or longer; raise %s, or narrow the search",
                    search->place.length,
                    search->place.end == SEARCH_AT_CAP ? "--max-paths" : "--memory-limit");
    if (report->state)
        escape_line(out, "gpuvet: UNFINISHED: go on with `gpuvet scan %s`", report->state);
    escape_line(out,
                "gpuvet: " COUNTED " of at most " COUNTED " with offsets to %" PRIu64
                ", among " COUNTED ".",
                COUNTED_ARGS(search->paths.lengths.count, "path"),
                COUNTED_ARGS(search->query.depth, "step"), search->query.max_offset,
                COUNTED_ARGS(search->engine->count, "pointer"));
}

void scan_text(ScanReport *report, TraceWriter *writer) {
    const Paths *paths = &report->search->paths;
    Path path = {paths->pairs.items, 0, report->search->query.block.start};
    size_t shown = report->shown ? MIN(report->shown, paths->lengths.count) : paths->lengths.count;
    for (size_t i = 0; i < shown; i++, path.pairs += path.length) {
        Text line = {0};
        path.length = paths->lengths.items[i];
        paths_text(&report->namer, path, &line);
        text_end_line(&writer->out, &line);
        writer_settle(writer);
    }
    if (shown < paths->lengths.count)
        escape_line(&writer->out, "and %zu more; --show 0 or --json lists all",
                    paths->lengths.count - shown);
    write_ending(report, &writer->out);
}

static json_t *of_search(const ScanReport *report) {
    static const char *const ends[] = {[SEARCH_GOING] = "unfinished",
                                       [SEARCH_AT_CAP] = "max-paths",
                                       [SEARCH_AT_LIMIT] = "memory-limit"};
    const Search *search = report->search;
    const Snapshot *snapshot = report->namer.snapshot;
    json_t *left_out = json_array();
    Text left = {0};
    list_left_out(report, &left);
    for (size_t at = 0; at < left.size; at += strlen(left.data + at) + 1)
        left_out = json_with(left_out, json_of_text(left.data + at));
    text_free(&left);
    const JsonField fields[] = {
        {"format", json_integer(1)},
        {"verb", json_string("scan")},
        {"target", json_of_address(search->query.block.start)},
        {"depth", json_of_count(search->query.depth)},
        {"max_offset", json_of_count(search->query.max_offset)},
        {"complete", json_boolean(search->place.end == SEARCH_DONE && !snapshot->facts.notes)},
        {"stopped", json_of_text(ends[search->place.end & 3])},
        {"state", json_of_text(report->state)},
        {"left_out", left_out},
        {"notes", of_notes(snapshot)},
        {"dropped_by_rescan", json_of_count(search->place.dropped)},
        {"pointers", json_of_count(search->engine->count)},
        {"engine", json_of_text(search->engine->name)},
        {"seconds",
         json_pack("{sfsfsf}", "map", report->map_seconds, "search", report->search_seconds,
                   "longest_launch", search->engine->longest_launch)},
        {0},
    };
    return json_of_fields(fields);
}

/* The paths may be millions, so they are written one by one in place of the object's last brace. */
void scan_json(ScanReport *report, TraceWriter *writer) {
    const Paths *paths = &report->search->paths;
    Text *out = &writer->out;
    json_write(of_search(report), out);
    while (out->size && strchr("}\n", out->data[out->size - 1]) && out->data[--out->size] != '}')
        continue;
    out->size -= out->size && out->data[out->size - 1] == '\n';
    text_puts(out, ",\n  \"paths\": [");
    Path path = {paths->pairs.items, 0, report->search->query.block.start};
    for (size_t i = 0; i < paths->lengths.count; i++, path.pairs += path.length) {
        path.length = paths->lengths.items[i];
        text_puts(out, i ? ",\n    " : "\n    ");
        paths_json(&report->namer, path, out);
        writer_settle(writer);
    }
    text_puts(out, "\n  ]\n}\n");
}

void scan_page(ScanReport *report, TraceWriter *writer) {
    enum { MOST_PATHS = 5000 };
    const Paths *paths = &report->search->paths;
    json_t *all = json_array();
    Path path = {paths->pairs.items, 0, report->search->query.block.start};
    for (size_t i = 0; i < MIN(paths->lengths.count, MOST_PATHS); i++, path.pairs += path.length) {
        path.length = paths->lengths.items[i];
        text_clear(&writer->line);
        paths_json(&report->namer, path, &writer->line);
        all = json_with(all, writer->line.failed ? NULL : json_loads(writer->line.data, 0, NULL));
    }
    Text ending = {0};
    write_ending(report, &ending);
    page_write(writer, JSON_OBJECT_OF({"scan", of_search(report)}, {"paths", all},
                                      {"found", json_of_count(paths->lengths.count)},
                                      {"ending", json_of_line(&ending)}));
}

void scan_list_text(const Snapshot *snapshot, Text *out) {
    Text line = {0};
    size_t in_heap = 0;
    VEC_EACH (buffer, &snapshot->buffers) {
        in_heap += !buffer->number;
        if (buffer->number)
            escape_line(out, "buffer %" PRIu64 ": %s0x%" PRIx64 ", " COUNTED ", %s%s",
                        buffer->number, buffer->flags & BUFFER_IS_HANDLE ? "handle " : "",
                        buffer->address, COUNTED_ARGS(buffer->size, "byte"),
                        result_object_type(buffer->kind)->noun,
                        buffer->flags & BUFFER_IS_FREED ? ", freed" : "");
    }
    scan_notes_text(snapshot, out);
    text_puts(&line, "gpuvet: ");
    paths_moment(&snapshot->facts, &line);
    text_printf(&line, ", with " COUNTED,
                COUNTED_ARGS(snapshot->buffers.count - in_heap, "buffer"));
    if (in_heap)
        text_printf(&line, " and " COUNTED " of the device heap", COUNTED_ARGS(in_heap, "block"));
    text_puts(&line, ".");
    text_end_line(out, &line);
}

void scan_list_json(const Snapshot *snapshot, Text *out) {
    const SnapshotFacts *facts = &snapshot->facts;
    json_t *buffers = json_array();
    VEC_EACH (buffer, &snapshot->buffers) {
        const JsonField fields[] = {
            {"number", json_if(buffer->number, json_of_count(buffer->number))},
            {"address", json_of_address(buffer->address)},
            {"size", json_of_count(buffer->size)},
            {"kind", json_string(result_object_type(buffer->kind)->name)},
            {"freed", json_boolean(buffer->flags & BUFFER_IS_FREED)},
            {0},
        };
        buffers = json_with(buffers, json_of_fields(fields));
    }
    const JsonField fields[] = {
        {"format", json_integer(1)},
        {"verb", json_string("snapshot")},
        {"pid", json_integer(facts->pid)},
        {"launch", json_if(facts->launch, json_of_count(facts->launch))},
        {"notes", of_notes(snapshot)},
        {"scanned_in_place", json_pack("{sosf}", "bytes", json_of_count(facts->sifted_bytes),
                                       "seconds", (double)facts->sifting_time / 1e9)},
        {"buffers", buffers},
        {0},
    };
    json_write(json_of_fields(fields), out);
}
