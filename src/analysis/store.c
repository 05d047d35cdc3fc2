/* Memory, strings and notes that last as long as the analysis. */
#include "analysis/state.h"

#include "base/text.h"

void *store_block(Analysis *analysis, size_t size) {
    void *block = calloc(1, MAX(size, 1));
    if (store_check(analysis, block && vec_push(&analysis->blocks, block)))
        return block;
    free(block);
    return NULL;
}

void *store_entry(Analysis *analysis, Map *map, uint64_t key, size_t size) {
    void *block = key ? store_block(analysis, size) : NULL;
    return block && store_check(analysis, map_put(map, key, block)) ? block : NULL;
}

const char *store_string(Analysis *analysis, const char *string) {
    if (!string)
        return NULL;
    size_t size = strlen(string) + 1;
    uint64_t key = hash_bytes(string, size, 0);
    char *copy = map_get(&analysis->strings, key);
    if (copy)
        return copy;
    copy = store_entry(analysis, &analysis->strings, key, size);
    return copy ? memcpy(copy, string, size) : NULL;
}

const char *store_adopt(Analysis *analysis, char *string) {
    const char *copy = store_string(analysis, string);
    free(string);
    return copy;
}

const char *store_printf(Analysis *analysis, const char *format, ...) {
    Text text = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    store_check(analysis, !text.failed);
    return store_adopt(analysis, text.data);
}

void store_copy(Analysis *analysis, Map *map, uint64_t id, const void *value, size_t size) {
    if (!id)
        return;
    free(map_remove(map, id));
    void *copy = malloc(size);
    if (!store_check(analysis, copy && map_put(map, id, memcpy(copy, value, size))))
        free(copy);
}

void store_note(Analysis *analysis, NoteKind kind, uint64_t count, const char *text) {
    analysis->result.lost |= kind == NOTE_LOSS;
    text = store_string(analysis, text ? text : "(the text was lost)");
    const uint64_t same[] = {kind, (uintptr_t)text};
    Note *note = map_get(&analysis->notes, STORE_KEY(same));
    if (!note) {
        note = text ? store_entry(analysis, &analysis->notes, STORE_KEY(same), sizeof *note) : NULL;
        if (!note || !store_check(analysis, vec_push(&analysis->result.notes, note)))
            return;
        *note = (Note){.kind = kind, .text = text};
    }
    note->count += count;
}

void store_rank(const Process *process, Ranks *ranks) {
    uint32_t rank = process->rank.number;
    size_t at = ranks->count;
    while (at && ranks->items[at - 1] > rank)
        at--;
    if (!rank_has_peers(process->rank) || (at && ranks->items[at - 1] == rank) ||
        !store_check(process->analysis, vec_reserve(ranks, ranks->count + 1)))
        return;
    memmove(ranks->items + at + 1, ranks->items + at, (ranks->count++ - at) * sizeof rank);
    ranks->items[at] = rank;
}

const char *store_string_at(const Process *process, uint32_t id) {
    const char *string = map_get(&process->strings, id);
    return string && *string ? string : NULL;
}
