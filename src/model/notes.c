/* Records findings, and notes with their counts. */
#include "base/map.h"
#include "model/internal.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* A note is recorded each time at first, and then whenever it has come another 1/EXACT_CALLS as
 * often. So its records grow with the logarithm of its calls, and a kill loses few of them. */
enum { EXACT_CALLS = 64, MAX_NOTES = 4096, MAX_TEXT = 1024 };

typedef struct {
    RecordNote pending;
    uint64_t calls, next_record;
} Note;

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static Map notes;
static bool exiting;
static _Atomic uint64_t finding_count;

static void record(Note *note) {
    if (note->pending.count)
        names_append(RECORD_NOTE, &note->pending, sizeof note->pending);
    note->pending.count = 0;
    note->next_record = note->calls + note->calls / EXACT_CALLS;
}

static uint64_t key_of(NoteKind kind, const char *text) {
    return hash_bytes(text, strlen(text), kind);
}

static void add(NoteKind kind, uint64_t count, const char *text) {
    Note *note = map_get(&notes, key_of(kind, text));
    if (!note && notes.count >= MAX_NOTES) {
        text = "further notes were left out, since there are too many different ones";
        note = map_get(&notes, key_of(kind, text));
    }
    if (!note) {
        Note fresh = {.pending = {count, kind, model_string(text)}, .calls = 1};
        record(&fresh);
        note = malloc(sizeof *note);
        if (note && map_put(&notes, key_of(kind, text), note))
            *note = fresh;
        else
            free(note);
        return;
    }
    note->pending.count += count;
    if (++note->calls >= note->next_record || exiting)
        record(note);
}

void model_note(NoteKind kind, uint64_t count, const char *format, ...) {
    if (!count)
        return;
    int saved_errno = errno;
    char text[MAX_TEXT];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (pthread_mutex_lock(&lock) == 0) {
        add(kind, count, text);
        pthread_mutex_unlock(&lock);
    }
    errno = saved_errno;
}

void notes_out_of_memory(void) {
    model_note(NOTE_LOSS, 1, "gpuvet ran out of host memory, and lost track of something");
}

/* The lock fails if a signal handler calls exit in the middle of a note. */
void notes_flush(void) {
    if (pthread_mutex_lock(&lock) != 0)
        return;
    exiting = true;
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&notes, &cursor));)
        record(entry->value);
    pthread_mutex_unlock(&lock);
}

uint64_t model_finding(RecordFinding *finding) {
    return model_finding_with_source(finding, (Span){0});
}

uint64_t model_finding_with_source(RecordFinding *finding, Span line) {
    enum { LONGEST_LINE = 1024 };
    finding->id = ++finding_count;
    finding->count = MAX(finding->count, 1);
    model_record(RECORD_FINDING, finding, sizeof *finding,
                 (Span){line.data, MIN(line.size, LONGEST_LINE)});
    breaks_add(finding);
    return finding->id;
}

void model_finding_recount(uint64_t id, uint64_t count) {
    names_append(RECORD_RECOUNT, &(RecordRecount){id, count}, sizeof(RecordRecount));
}

void notes_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    notes = (Map){0};
    finding_count = 0;
}
