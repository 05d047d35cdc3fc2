/* Names the parts of a path. */
#include "report/paths.h"

#include "base/escape.h"
#include "scan/rescan.h"
#include "types/demangle.h"

#include <inttypes.h>

enum { LONGEST_BUILD_ID = 64, LONGEST_RUN = 5 };

typedef struct {
    Text text, json;
} Named;

static void put_offset(Text *out, int64_t offset) {
    text_puts(out, offset < 0 ? "-" : "+");
    text_put_hex(out, offset < 0 ? 0 - (uint64_t)offset : (uint64_t)offset);
}

/* "buffer 3+0x28" */
static void put_place(const SnapshotBuffer *buffer, uint64_t address, Text *out) {
    if (buffer->number)
        text_printf(out, "%sbuffer %" PRIu64, buffer->flags & BUFFER_IS_FREED ? "freed " : "",
                    buffer->number);
    else
        text_printf(out, "device heap block 0x%" PRIx64, buffer->address);
    if (address != buffer->address)
        put_offset(out, (int64_t)(address - buffer->address));
}

void paths_moment(const SnapshotFacts *facts, Text *out) {
    static const char *const moments[] = {"while it ran", "at exit", "after launch", "at a finding",
                                          "from a core file"};
    text_printf(out, "process %" PRIu32 " %s", facts->pid,
                moments[facts->moment < COUNT_OF(moments) ? facts->moment : 0]);
    if (facts->launch)
        text_printf(out, "%s %" PRIu64, facts->moment == TAKEN_AT_LAUNCH ? "" : " in launch",
                    facts->launch);
}

static const char *module_symbol(PathNamer *namer, const Root *root, uint64_t location,
                                 uint64_t *offset) {
    const char *hex = snapshot_string(namer->snapshot, root->symbol);
    uint8_t id[LONGEST_BUILD_ID];
    size_t size = MIN(strlen(hex) / 2, sizeof id);
    for (size_t i = 0; i < size; i++)
        id[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    Binary *binary =
        symbols_binary(&namer->symbols, snapshot_string(namer->snapshot, root->name), id, size);
    return binary ? symbols_variable(binary, location - root->bias, offset) : NULL;
}

/* The parts of a root's name. Each text may be NULL. */
typedef struct {
    const char *kind, *module, *path, *symbol;
    int64_t offset;
    uint64_t within;
} Parts;

static void write_names(const Root *root, uint64_t location, Parts parts, Named *out) {
    Text *text = &out->text, *json = &out->json;
    text_puts(text, parts.symbol ? parts.symbol : "");
    if (parts.within)
        put_offset(text, (int64_t)parts.within);
    if (!root)
        text_put_hex(text, location);
    else
        text_printf(text, "%s%s%s", parts.symbol ? " (" : "",
                    (const char *[ROOT_KINDS]){"", "the stack of ", "a register of ",
                                               "the variables of ", "an argument of ",
                                               "a variable of the "}[root->kind],
                    parts.module);
    if (root && (root->kind == ROOT_MODULE || !parts.symbol))
        put_offset(text, parts.offset);
    text_puts(text, parts.symbol ? ")" : "");

    text_puts(json, "{\"module\":");
    escape_json(json, parts.module);
    text_printf(json, ",\"offset\":%" PRId64 ",\"symbol\":", parts.offset);
    escape_json(json, parts.symbol);
    text_printf(json, ",\"symbol_offset\":%" PRIu64 ",\"kind\":\"%s\",\"path\":", parts.within,
                parts.kind);
    escape_json(json, parts.path);
    if (location < SNAPSHOT_NOWHERE)
        text_printf(json, ",\"address\":\"0x%" PRIx64 "\"}", location);
    else
        text_puts(json, ",\"address\":null}");
}

static void name_root(PathNamer *namer, uint64_t location, Named *out) {
    static const char *const kinds[ROOT_KINDS] = {"module",       "stack",    "register",
                                                  "thread-local", "argument", "variable"};
    const Root *root = snapshot_root_at(namer->snapshot, location);
    if (!root) {
        write_names(NULL, location, (Parts){"none", .offset = (int64_t)location}, out);
        return;
    }
    const char *name = snapshot_string(namer->snapshot, root->name),
               *raw = snapshot_string(namer->snapshot, root->symbol);
    Parts parts = {kinds[root->kind], root->kind == ROOT_VARIABLE ? "device" : name,
                   .offset = (int64_t)(location - root->base)};
    parts.within = *raw && root->kind != ROOT_MODULE ? (uint64_t)parts.offset : 0;
    if (root->kind == ROOT_MODULE) {
        parts.module = basename(parts.path = name);
        raw = module_symbol(namer, root, location, &parts.within);
    }
    char *symbol = raw && *raw ? demangle(raw, DEMANGLE_NAME) : NULL;
    char *kernel = root->kind == ROOT_ARGUMENT ? demangle(name, DEMANGLE_NAME) : NULL;
    parts.symbol = symbol;
    parts.module = kernel ? kernel : parts.module;
    write_names(root, location, parts, out);
    free(symbol);
    free(kernel);
}

static void put_root(PathNamer *namer, uint64_t location, bool as_json, Text *out) {
    Named *named = map_get(&namer->roots, location);
    if (!named) {
        if (!(named = calloc(1, sizeof *named)) || !map_put(&namer->roots, location, named)) {
            free(named);
            out->failed = true;
            return;
        }
        name_root(namer, location, named);
    }
    const Text *own = as_json ? &named->json : &named->text;
    out->failed |= own->failed;
    text_append(out, own->data, own->size);
}

static uint64_t sum_after(Path path, size_t index) {
    return index + 1 < path.length ? path.pairs[index + 1].location : path.target;
}

/* How often a step along a list on the host is repeated. */
static size_t run_at(const PathNamer *namer, Path path, size_t first) {
    size_t end = first;
    while (end < path.length && !snapshot_buffer_at(namer->snapshot, sum_after(path, end)) &&
           path_offset(path.pairs, path.length, end, path.target) ==
               path_offset(path.pairs, path.length, first, path.target))
        end++;
    return end - first;
}

void paths_text(PathNamer *namer, Path path, Text *out) {
    put_root(namer, path.pairs->location, false, out);
    for (size_t i = 0; i < path.length; i++) {
        const SnapshotBuffer *buffer = snapshot_buffer_at(namer->snapshot, sum_after(path, i));
        text_puts(out, " -> ");
        put_offset(out, path_offset(path.pairs, path.length, i, path.target));
        size_t run = run_at(namer, path, i);
        if (run > LONGEST_RUN) {
            text_printf(out, " (%zu times)", run);
            i += run - 1;
        }
        if (!buffer)
            continue;
        text_puts(out, " [");
        put_place(buffer, sum_after(path, i), out);
        text_puts(out, "]");
    }
}

void paths_json(PathNamer *namer, Path path, Text *out) {
    text_puts(out, "{\"root\":");
    put_root(namer, path.pairs->location, true, out);
    for (size_t i = 0; i < path.length; i++) {
        text_puts(out, i ? "," : ",\"offsets\":[");
        text_put_signed(out, path_offset(path.pairs, path.length, i, path.target));
    }
    for (size_t i = 0; i < path.length; i++) {
        const SnapshotBuffer *buffer = snapshot_buffer_at(namer->snapshot, sum_after(path, i));
        text_puts(out, i ? "," : "],\"buffers\":[");
        if (buffer)
            text_put_number(out, buffer->number);
        else
            text_puts(out, "null");
    }
    text_puts(out, "]}");
}

void paths_free(PathNamer *namer) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&namer->roots, &cursor));) {
        text_free(&((Named *)entry->value)->text);
        text_free(&((Named *)entry->value)->json);
        free(entry->value);
    }
    map_free(&namer->roots);
    symbols_free(&namer->symbols);
}
