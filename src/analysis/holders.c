/* Takes what the CLI found to hold the leaked buffers, and the blocks that were used after their
 * free. */
#include "analysis/state.h"
#include "record/json_load.h"

enum { MOST_PATHS = 1024 }; /* for one buffer or finding */

static uint64_t key_of(uint64_t pid, bool is_finding, uint64_t id) {
    const uint64_t same[] = {pid, is_finding, id};
    return STORE_KEY(same);
}

static uint64_t number_of(const json_t *line, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(line, key));
}

static void take_line(Analysis *analysis, const json_t *line) {
    const char *note = json_string_value(json_object_get(line, "note")),
               *text = json_string_value(json_object_get(line, "text"));
    if (note) {
        store_note(analysis, NOTE_INFO, 1, store_string(analysis, note));
        return;
    }
    bool is_finding = json_object_get(line, "finding");
    uint64_t key = key_of(number_of(line, "pid"), is_finding,
                          number_of(line, is_finding ? "finding" : "buffer"));
    Holders *own = map_get(&analysis->pointers, key);
    if (!own && !(own = store_entry(analysis, &analysis->pointers, key, sizeof *own)))
        return;
    own->is_known = is_finding;
    own->count += number_of(line, "count");
    own->reachable += json_is_true(json_object_get(line, "reachable"));
    own->lost += json_is_false(json_object_get(line, "reachable"));
    HeldBy **end = &own->first;
    size_t listed = 0;
    for (; *end; listed++)
        end = &(*end)->next;
    HeldBy *holder = text && json_is_object(json_object_get(line, "path")) && listed < MOST_PATHS
                         ? store_block(analysis, sizeof *holder)
                         : NULL;
    if (!holder)
        return;
    holder->text = store_string(analysis, text);
    holder->json = store_adopt(analysis, json_dumps(json_object_get(line, "path"), JSON_COMPACT));
    *end = holder->text && holder->json ? holder : NULL;
}

void analysis_add_holders(Analysis *analysis, const char *folder) {
    Text text = {0};
    Error error;
    map_free(&analysis->pointers);
    if (!recording_read_part(folder, PART_HOLDERS, &text, &error))
        analysis_lose(analysis, error.text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        json_t *object = json_load_limited(span_of(line), 0, &(json_error_t){0});
        if (json_is_object(object))
            take_line(analysis, object);
        else if (*line)
            analysis_lose(analysis, "a line of the recording's holders is damaged");
        json_decref(object);
    }
    text_free(&text);
}

Holders holders_of(const Process *process, bool is_finding, uint64_t id) {
    const Holders *known =
        map_get(&process->analysis->pointers, key_of(process->pid, is_finding, id));
    return known ? *known : (Holders){0};
}
