/* Reads files of suppressions, and keeps them in recordings. */
#include "analysis/glob.h"
#include "analysis/state.h"
#include "analysis/suppressions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LARGEST_FILE = 16 << 20, LONGEST_QUOTE = 60, VALUES_TO_TRY = 64 };

typedef struct {
    Analysis *analysis;
    const char *path;
    uint32_t line;
    Suppression *entry; /* the one being read */
    Condition **end;    /* of its conditions */
    unsigned keys;      /* that it has, a bit for each */
    Error *error;
} Parser;

static bool refuse(Parser *parser, uint32_t line, const char *format, ...) PRINTF_LIKE(3, 4);

static bool refuse(Parser *parser, uint32_t line, const char *format, ...) {
    Text problem = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&problem, format, args);
    va_end(args);
    error_set(parser->error, "%.300s:%" PRIu32 ": %s", parser->path, line,
              problem.failed ? format : problem.data);
    text_free(&problem);
    return false;
}

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && strchr(" \t", end[-1]);)
        *--end = '\0';
    return text;
}

static bool end_entry(Parser *parser) {
    return !parser->entry || parser->keys ||
           refuse(parser, parser->entry->line,
                  "this entry is empty; add a line such as `kernel = NAME`");
}

/* header = "[" name "]" */
static bool parse_header(Parser *parser, char *line) {
    Analysis *analysis = parser->analysis;
    char *last = line + strlen(line) - 1;
    if (!end_entry(parser))
        return false;
    if (*last != ']')
        return refuse(parser, parser->line, "expected ] at the end of the entry's name");
    *last = '\0';
    const char *name = store_string(analysis, trim(line + 1));
    Suppression *entry = store_block(analysis, sizeof *entry);
    if (!name || !entry || !vec_push(&analysis->result.suppressions, entry))
        return refuse(parser, parser->line, "out of memory");
    *entry = (Suppression){.name = name, .file = parser->path, .line = parser->line};
    parser->entry = entry;
    parser->end = &entry->conditions;
    parser->keys = 0;
    return true;
}

static const char *object_name(uint32_t kind) {
    return result_object_type(kind)->name;
}

/* A value from a closed set is checked, since a misspelt one would never match. */
static bool can_match(SuppressionKey key, const char *pattern) {
    static const char *(*const names[KEY_COUNT])(uint32_t) = {
        [KEY_KIND] = record_kind_name,
        [KEY_ACCESS] = result_access_name,
        [KEY_SPACE] = result_space_name,
        [KEY_MEMORY] = object_name,
    };
    if (key == KEY_ARGUMENT || key == KEY_SITE || key == KEY_DEPTH)
        return !pattern[strspn(pattern, "0123456789*?")];
    if (!*pattern)
        return key != KEY_KIND && key != KEY_SPACE && key != KEY_STACK;
    for (uint32_t value = 0; names[key] && value < VALUES_TO_TRY; value++)
        if (names[key](value) && glob_matches(pattern, names[key](value)))
            return true;
    return !names[key];
}

static bool refuse_key(Parser *parser, const char *name) {
    Text keys = {0};
    for (size_t i = 0; i < KEY_COUNT; i++)
        text_printf(&keys, "%s%s", i ? ", " : "", suppression_keys[i]);
    refuse(parser, parser->line, "unknown key '%.*s'; expected %s", LONGEST_QUOTE, name,
           keys.failed ? "another" : keys.data);
    text_free(&keys);
    return false;
}

/* condition = key "=" pattern */
static bool parse_condition(Parser *parser, char *line) {
    char *equals = strchr(line, '=');
    if (!equals)
        return refuse(parser, parser->line, "expected `[NAME]` or `KEY = PATTERN`, not '%.*s'",
                      LONGEST_QUOTE, line);
    *equals = '\0';
    const char *name = trim(line), *pattern = trim(equals + 1);
    SuppressionKey key = 0;
    while (strcmp(name, suppression_keys[key]) != 0)
        if (++key == KEY_COUNT)
            return refuse_key(parser, name);
    if (!parser->entry)
        return refuse(parser, parser->line, "expected a line `[NAME]` before the first key");
    if (key != KEY_STACK && parser->keys & 1u << key)
        return refuse(parser, parser->line, "a second %s; start a new entry with `[NAME]`", name);
    if (*pattern == '"')
        return refuse(parser, parser->line, "write the pattern without quotes");
    if (!can_match(key, pattern))
        return refuse(parser, parser->line, "no finding has the %s '%.*s'", name, LONGEST_QUOTE,
                      pattern);
    Condition *condition = store_block(parser->analysis, sizeof *condition);
    pattern = store_string(parser->analysis, pattern);
    if (!condition || !pattern)
        return refuse(parser, parser->line, "out of memory");
    *condition = (Condition){key, pattern, NULL};
    *parser->end = condition;
    parser->end = &condition->next;
    parser->keys |= 1u << key;
    return true;
}

/* line = [header | condition | "#" comment] */
static bool parse_line(Parser *parser, char *line) {
    /* Not only on the first line: files are joined with cat. */
    if (starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    line = trim(line);
    if (!*line || *line == '#')
        return true;
    return *line == '[' ? parse_header(parser, line) : parse_condition(parser, line);
}

/* Takes the text apart in place. A NUL follows its `size` bytes. */
static bool parse_lines(Parser *parser, char *text, size_t size) {
    for (char *at = text; at < text + size;) {
        char *line = at;
        parser->line++;
        at += strcspn(at, "\r\n");
        if (!*at && at < text + size)
            return refuse(parser, parser->line, "a NUL byte; save the file as UTF-8 text");
        size_t ending = starts_with(at, "\r\n") ? 2 : 1;
        *at = '\0';
        at += ending;
        if (!parse_line(parser, line))
            return false;
    }
    return end_entry(parser);
}

/* A file that several recordings keep counts once. */
static bool add_file(Analysis *analysis, const char *path, char *text, size_t size, Error *error) {
    Parser parser = {.analysis = analysis, .path = store_string(analysis, path), .error = error};
    uint64_t key = hash_bytes(text, size, (uintptr_t)parser.path);
    if (map_get(&analysis->suppression_files, key))
        return true;
    Text *kept = &analysis->suppression_text;
    text_append(kept, path, strlen(path) + 1);
    text_append(kept, text, size + 1);
    if (kept->failed || !parser.path ||
        !store_entry(analysis, &analysis->suppression_files, key, 0))
        return error_set(error, "cannot read %.300s: %s", path, strerror(ENOMEM));
    return parse_lines(&parser, text, size);
}

/* It may be a pipe, or a device without an end. */
static bool read_file(const char *path, Text *text, Error *error) {
    FILE *file = fopen(path, "re");
    int cause = file ? 0 : errno;
    char block[16384];
    while (file && !cause && !feof(file)) {
        size_t got = fread(block, 1, sizeof block, file);
        cause = ferror(file) ? errno : 0;
        text_append(text, block, got);
        if (text->failed || text->size > LARGEST_FILE)
            cause = text->failed ? ENOMEM : EFBIG;
    }
    if (file)
        fclose(file);
    return !cause ||
           error_set(error, "cannot read the suppressions %.300s: %s", path,
                     cause == EFBIG ? "it is too large: the limit is 16 MiB" : strerror(cause));
}

bool analysis_read_suppressions(Analysis *analysis, const char *path, Error *error) {
    Text text = {0};
    bool done = read_file(path, &text, error) &&
                (!text.size || add_file(analysis, path, text.data, text.size, error));
    text_free(&text);
    return done;
}

bool analysis_keep_suppressions(const Analysis *analysis, const char *folder, Error *error) {
    const Text *kept = &analysis->suppression_text;
    return !kept->size || recording_write_part(folder, PART_SUPPRESSIONS, kept, error);
}

/* part = {path NUL text NUL} */
bool analysis_restore_suppressions(Analysis *analysis, const char *folder, Error *error) {
    Text part = {0};
    bool done = recording_read_part(folder, PART_SUPPRESSIONS, &part, error);
    for (size_t at = 0; done && at < part.size;) {
        const char *path = part.data + at;
        at += strlen(path) + 1;
        size_t size = at < part.size ? strlen(part.data + at) : 0;
        done =
            at + size < part.size
                ? add_file(analysis, path, part.data + at, size, error)
                : error_set(error, "the suppressions in the recording %.300s are damaged", folder);
        at += size + 1;
    }
    text_free(&part);
    return done;
}
