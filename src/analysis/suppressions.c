/* Decides whether an entry matches a finding. */
#include "analysis/suppressions.h"

#include "analysis/glob.h"

#include <inttypes.h>
#include <stdio.h>

const char *const suppression_keys[KEY_COUNT] = {
    [KEY_KIND] = "kind",         [KEY_ACCESS] = "access", [KEY_SPACE] = "space",
    [KEY_MEMORY] = "memory",     [KEY_KERNEL] = "kernel", [KEY_CALL] = "call",
    [KEY_ARGUMENT] = "argument", [KEY_BUFFER] = "buffer", [KEY_SOURCE] = "source",
    [KEY_SITE] = "site",         [KEY_DEPTH] = "depth",   [KEY_STACK] = "stack",
};

const Stack *suppression_stack(const Finding *finding) {
    return finding->first.kind == FINDING_LEAK ? &finding->allocated : &finding->stack;
}

static const char *number(SuppressionNumber *room, uint64_t value) {
    snprintf(room->digits, sizeof room->digits, "%" PRIu64, value);
    return room->digits;
}

const char *suppression_value(const Finding *finding, SuppressionKey key, SuppressionNumber *room) {
    const RecordFinding *facts = &finding->first;
    if (key == KEY_ARGUMENT)
        return facts->argument ? number(room, facts->argument - 1) : "";
    if (key == KEY_SITE)
        return facts->site ? number(room, facts->site) : "";
    if (key == KEY_DEPTH)
        return number(room, suppression_stack(finding)->count);
    const char *const values[KEY_COUNT] = {
        [KEY_KIND] = record_kind_name(facts->kind),
        [KEY_ACCESS] = result_access_name(facts->access),
        [KEY_SPACE] = result_space_name(facts->space),
        [KEY_MEMORY] = facts->buffer_kind ? result_object_type(facts->buffer_kind)->name : NULL,
        [KEY_KERNEL] = finding->kernel,
        [KEY_CALL] = finding->call,
        [KEY_BUFFER] = finding->buffer_name,
        [KEY_SOURCE] = finding->file,
    };
    return values[key] ? values[key] : "";
}

/* The whole path, or what follows any slash, so that an entry works in every checkout. */
static bool matches_tail(const char *pattern, const char *path) {
    while (!glob_matches(pattern, path)) {
        path = strchr(path, '/');
        if (!path)
            return false;
        path++;
    }
    return true;
}

static bool matches_place(const char *pattern, const char *path, const char *within) {
    Text place = {0};
    text_printf(&place, "%s%s", path, within);
    bool matches =
        matches_tail(pattern, path) || (!place.failed && matches_tail(pattern, place.data));
    text_free(&place);
    return matches;
}

static bool matches_line(const char *pattern, const char *file, uint32_t line) {
    char within[16];
    snprintf(within, sizeof within, ":%" PRIu32, line);
    return matches_place(pattern, file, within);
}

static bool matches_frame(const char *pattern, const Frame *frame) {
    char within[24];
    snprintf(within, sizeof within, "+0x%" PRIx64, frame->address);
    return (frame->function && glob_matches(pattern, frame->function)) ||
           (frame->file && matches_line(pattern, frame->file, frame->line)) ||
           matches_place(pattern, frame->module, within);
}

static bool matches_value(const Condition *condition, const Finding *finding) {
    const char *pattern = condition->pattern;
    if (condition->key == KEY_SOURCE && finding->file)
        return matches_line(pattern, finding->file, finding->line);
    for (size_t i = 0; condition->key == KEY_KERNEL && i < COUNT_OF(finding->aliases); i++)
        if (finding->aliases[i] && glob_matches(pattern, finding->aliases[i]))
            return true;
    SuppressionNumber room;
    return glob_matches(pattern, suppression_value(finding, condition->key, &room));
}

bool suppression_matches(const Suppression *entry, const Finding *finding) {
    const Stack *stack = suppression_stack(finding);
    size_t frame = 0;
    for (const Condition *condition = entry->conditions; condition; condition = condition->next) {
        if (condition->key != KEY_STACK) {
            if (!matches_value(condition, finding))
                return false;
            continue;
        }
        while (frame < stack->count && !matches_frame(condition->pattern, stack->frames[frame]))
            frame++;
        if (frame++ == stack->count)
            return false;
    }
    return true;
}
