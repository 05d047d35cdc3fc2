/* Finds the files with which agents ask for a snapshot, and removes each to let its process go on.
 */
#include "cli/holds.h"

#include "base/escape.h"
#include "base/file.h"
#include "cli/output.h"
#include "report/scan.h"
#include "report/text_finding.h"
#include "scan/holders.h"
#include "scan/process.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum { MOST_HOLDERS = 8, MOST_PATHS = 10000 };

bool holds_create(const Holds *holds, pid_t pid, SnapshotWriter *writer, Error *error) {
    char path[PATH_MAX];
    writer->fd = -1;
    return output_expand(holds->pattern, pid, path, error) &&
           output_may_replace(path, holds->overwrite, error) &&
           snapshot_create(writer, path, error);
}

void holds_describe(const SnapshotWriter *writer, const Snapshot *snapshot, Text *out) {
    Text line = {0};
    scan_notes_text(snapshot, out);
    text_printf(&line, "gpuvet: wrote %s, %.1f MB: ", writer->path, (double)writer->end / 1e6);
    paths_moment(&snapshot->facts, &line);
    if (snapshot->buffers.count)
        text_printf(&line, ", with " COUNTED, COUNTED_ARGS(snapshot->buffers.count, "buffer"));
    text_end_line(out, &line);
}

/* A command that used no GPU, such as a shell, counts only if no other process does. */
static void keep(Holds *holds, Snapshot *snapshot) {
    SnapshotWriter writer;
    Error error;
    pid_t pid = (pid_t)snapshot->facts.pid;
    if (holds->taken && (!strstr(holds->pattern, "%p") || !snapshot->buffers.count))
        return;
    if (holds_create(holds, pid, &writer, &error) &&
        process_snapshot(pid, STOP_IF_ALLOWED, &writer, snapshot, &error)) {
        holds->taken++;
        holds_describe(&writer, snapshot, &holds->said);
    } else {
        holds->has_failed = true;
        escape_line(&holds->said, "gpuvet: %s", error.text);
    }
}

typedef struct {
    Text *out;
    PathNamer namer;
    bool *is_reached; /* for each buffer */
    uint64_t holders, paths;
} Teller;

static void start_line(Text *out, const Snapshot *snapshot, const char *key, uint64_t id) {
    text_printf(out, "{\"pid\":%" PRIu32 ",\"%s\":%" PRIu64, snapshot->facts.pid, key, id);
}

static void put_path(Teller *teller, Path path) {
    Text text = {0};
    paths_text(&teller->namer, path, &text);
    text_puts(teller->out, ",\"text\":");
    escape_json(teller->out, text.data);
    text_puts(teller->out, ",\"path\":");
    paths_json(&teller->namer, path, teller->out);
    text_free(&text);
}

static void tell(void *data, const SnapshotBuffer *buffer, const ScanPair *pairs, size_t length) {
    Teller *teller = data;
    const Snapshot *snapshot = teller->namer.snapshot;
    if (buffer ? snapshot->facts.moment != TAKEN_AT_EXIT || !buffer->number
               : ++teller->holders > MOST_HOLDERS || !length)
        return;
    start_line(teller->out, snapshot, buffer ? "buffer" : "finding",
               buffer ? buffer->number : snapshot->facts.finding);
    if (buffer) {
        teller->is_reached[buffer - snapshot->buffers.items] = true;
        text_puts(teller->out, ",\"reachable\":true");
    }
    if (length && teller->paths++ < MOST_PATHS)
        put_path(teller,
                 (Path){pairs, length, buffer ? buffer->address : snapshot->facts.subject.start});
    text_puts(teller->out, "}\n");
}

static void put_note(Text *out, const char *start, const char *cause, int size) {
    Text note = {0};
    text_printf(&note, "%s: %.*s", start, size, cause);
    text_puts(out, "{\"note\":");
    escape_json(out, note.data);
    text_puts(out, "}\n");
    text_free(&note);
}

/* With part of the memory missing, no buffer is called lost. */
static bool find_holders(const Snapshot *snapshot, Text *out, Error *error) {
    Budget budget = {.limit = budget_usual_limit()};
    Teller teller = {out,
                     {.snapshot = snapshot},
                     .is_reached = calloc(snapshot->buffers.count + 1, sizeof(bool))};
    bool is_good = teller.is_reached ? holders_find(snapshot, &budget, tell, &teller, error)
                                     : error_set(error, "out of memory");
    const char *notes = snapshot_string(snapshot, snapshot->facts.notes);
    for (size_t i = 0; is_good && !*notes && snapshot->facts.moment == TAKEN_AT_EXIT &&
                       i < snapshot->buffers.count;
         i++) {
        const SnapshotBuffer *buffer = &snapshot->buffers.items[i];
        if (teller.is_reached[i] || !buffer->number || buffer->flags & BUFFER_IS_FREED)
            continue;
        start_line(out, snapshot, "buffer", buffer->number);
        text_puts(out, ",\"reachable\":false}\n");
    }
    if (is_good && snapshot->facts.subject.end) {
        start_line(out, snapshot, "finding", snapshot->facts.finding);
        text_printf(out, ",\"count\":%" PRIu64 "}\n", teller.holders);
    }
    if (*notes)
        put_note(out, "some of what holds a buffer may be missing", notes,
                 (int)strcspn(notes, "\n"));
    paths_free(&teller.namer);
    free(teller.is_reached);
    return is_good;
}

/* The snapshot has no name once it is whole, and is searched while the process goes on. */
static void search(Holds *holds, const char *request, Snapshot *snapshot) {
    char path[2 * PATH_MAX];
    SnapshotWriter writer;
    Error error;
    snprintf(path, sizeof path, "%s.whole", request);
    bool is_good =
        snapshot_create(&writer, path, &error) &&
        process_snapshot((pid_t)snapshot->facts.pid, STOP_NEVER, &writer, snapshot, &error);
    unlink(path);
    unlink(request);
    if (!is_good || !find_holders(snapshot, &holds->holders, &error))
        put_note(&holds->holders, "what holds a buffer is not known", error.text,
                 (int)sizeof error.text);
}

void holds_serve(Holds *holds, const char *folder) {
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[PATH_MAX + NAME_MAX];
        Snapshot snapshot;
        if (strcmp(entry->d_name + strspn(entry->d_name, "0123456789"), SNAPSHOT_HOLD_SUFFIX) != 0)
            continue;
        flock(dirfd(listing), LOCK_EX);
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        bool is_open = layout_open(path, &snapshot, NULL);
        if (is_open && !holds->pattern) {
            search(holds, path, &snapshot);
        } else {
            if (is_open)
                keep(holds, &snapshot);
            unlink(path);
        }
        snapshot_free(&snapshot);
    }
    if (listing)
        closedir(listing);
}

void holds_free(Holds *holds) {
    text_free(&holds->said);
    text_free(&holds->holders);
}
