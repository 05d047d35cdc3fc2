/* gpuvet scan: finds the pointer paths that lead to an address in a snapshot or a core file. */
#include "report/scan.h"

#include "cli/progress.h"
#include "cli/recordings.h"
#include "cli/scan_options.h"
#include "scan/layout.h"
#include "scan/rescan.h"
#include "scan/workers.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* For less, starting a GPU takes longer than the host's whole search. */
#define WORTH_A_GPU (UINT64_C(64) << 20)

typedef struct {
    const char *path;
    ScanOptions *wanted;
    Snapshot snapshot;
    VEC(Rescan) rescans;
    Search search;
    ScanReport report;
    Output text, json, page;
    char state[PATH_MAX];
    bool resumes;
} Scan;

static Budget budget;

static void interrupt(int signal) {
    (void)signal;
    budget.is_interrupted = true;
}

static void show_progress(const char *doing, double part) {
    static Progress progress;
    if (progress_is_due(&progress))
        fprintf(stderr, "gpuvet: %s, %.0f%%; Ctrl-C stops%s\n", doing, 100 * part,
                *doing == 'f' ? "" : " and saves the search");
}

/* line = target, a space and the path */
static bool open_rescans(Scan *scan, Error *error) {
    char *copy = strdup(scan->wanted->rescans.data ? scan->wanted->rescans.data : "");
    bool is_good = copy || error_set(error, "out of memory");
    for (char *rest = copy, *path; is_good && (path = strsep(&rest, "\n")) && *path;) {
        const char *target = strsep(&path, " ");
        ScanRange block = {0};
        if (!path || !vec_push(&scan->rescans, (Rescan){.snapshot = SNAPSHOT_EMPTY})) {
            is_good = error_set(error, "out of memory");
            break;
        }
        Rescan *rescan = &scan->rescans.items[scan->rescans.count - 1];
        is_good = output_spares(&scan->json, path, error) &&
                  output_spares(&scan->page, path, error) &&
                  layout_open(path, &rescan->snapshot, error) &&
                  scan_find_target(&rescan->snapshot, path, target, &block, error) &&
                  rescan_prepare(rescan, &scan->snapshot, (unsigned)scan->search.query.alignment,
                                 &budget, error);
        rescan->target = block.start;
    }
    free(copy);
    return is_good;
}

static bool holds_in_all(void *data, const ScanPair *pairs, size_t length) {
    const Scan *scan = data;
    VEC_EACH (rescan, &scan->rescans)
        if (!rescan_holds(rescan, &scan->snapshot, scan->search.query.block.start, pairs, length))
            return false;
    return true;
}

static bool settle_query(Scan *scan, Error *error) {
    ScanOptions *wanted = scan->wanted;
    Query *query = &scan->search.query;
    const SnapshotFacts *facts = &scan->snapshot.facts;
    scan->resumes = !wanted->target && !wanted->map && scan->snapshot.search.size;
    if (scan->resumes)
        return (!scan_options_change_search(wanted) ||
                error_set(error, "a saved search goes on with its own options; give --target to "
                                 "search its map anew")) &&
               search_load_query(&scan->snapshot, query, &wanted->rescans, error);
    *query = wanted->query;
    if (facts->alignment && query->alignment && query->alignment != facts->alignment)
        return error_set(error,
                         "the map was saved with --align %" PRIu32 "; scan the snapshot itself",
                         facts->alignment);
    query->alignment = facts->alignment   ? facts->alignment
                       : query->alignment ? query->alignment
                                          : sizeof(uint64_t);
    if (!wanted->target && !wanted->map && !facts->subject.end)
        return error_set(error,
                         "give --target ADDR or --target buffer:N; --list shows the buffers");
    query->block = facts->subject;
    return !wanted->target ||
           scan_find_target(&scan->snapshot, scan->path, wanted->target, &query->block, error);
}

static bool is_worth_a_gpu(const Snapshot *snapshot) {
    uint64_t size = snapshot->filed_pairs.size;
    VEC_EACH (extent, &snapshot->extents)
        size += extent->size;
    return size >= WORTH_A_GPU;
}

static bool start_on(Scan *scan, Engine *engine, Error *error) {
    Search *search = &scan->search;
    uint64_t start = clock_ns(), used = budget.used;
    if (!engine)
        return false;
    search->engine = engine;
    engine->build(engine, &scan->snapshot, (unsigned)search->query.alignment);
    engine->read(engine, &(char){0}, engine->pairs, engine->count > 0);
    uint64_t built = clock_ns();
    if (!engine->has_failed)
        search_start(search, &scan->snapshot);
    scan->report.map_seconds = (double)(built - start) / NS_PER_S;
    scan->report.search_seconds = (double)(clock_ns() - built) / NS_PER_S;
    if (!engine->has_failed)
        return true;
    *error = engine->cause;
    search_free(search);
    engine->close(engine);
    *search = (Search){.query = search->query};
    budget.used = used;
    return false;
}

static bool start(Scan *scan, Error *error) {
    uint64_t choice = scan->wanted->engine;
    if (choice == ENGINE_GPU || (choice == ENGINE_AUTO && is_worth_a_gpu(&scan->snapshot))) {
        Engine *gpu = engine_on_gpu(&budget, error);
        if (start_on(scan, gpu, error))
            return true;
        if (choice == ENGINE_GPU || budget.is_interrupted)
            return false;
        if (gpu)
            verb_fail("the GPU cannot be used, so the host does the work: %s", error->text);
    }
    return start_on(scan, engine_on_host(&budget, error), error);
}

static bool save_state(Scan *scan, Error *error) {
    const char *given = scan->wanted->state ? scan->wanted->state : scan->path;
    bool is_given = scan->wanted->state || scan->resumes;
    snprintf(scan->state, sizeof scan->state, "%s%s", is_given ? given : basename(given),
             is_given ? "" : ".resume");
    for (unsigned number = 2; !is_given && access(scan->state, F_OK) == 0; number++)
        snprintf(scan->state, sizeof scan->state, "%s.resume-%u", basename(scan->path), number);
    scan->report.state = scan->state;
    return search_save(scan->state, &scan->snapshot, scan->search.engine,
                       (unsigned)scan->search.query.alignment, &scan->search,
                       text_span(&scan->wanted->rescans), error);
}

static bool find_paths(Scan *scan, Error *error) {
    Search *search = &scan->search;
    search->keeps = scan->rescans.count ? holds_in_all : NULL;
    search->data = scan;
    if (scan->resumes && !search_load_state(&scan->snapshot, search, error))
        return false;
    uint64_t start = clock_ns();
    double limit = scan->wanted->time_limit;
    while (search_advance(search) && !budget.is_interrupted &&
           (!limit || (double)(clock_ns() - start) < limit * NS_PER_S))
        continue;
    scan->report.search_seconds += (double)(clock_ns() - start) / NS_PER_S;
    if (search->engine->has_failed)
        return error_set(error, "%s", search->engine->cause.text);
    return search->place.end || save_state(scan, error);
}

static void write_with(void (*format)(ScanReport *, TraceWriter *), Scan *scan, Output *output) {
    Rendering rendering = {.output = output};
    if (!output->open)
        return;
    rendering_start(&rendering, false);
    format(&scan->report, &rendering.writer);
    rendering_flush(&rendering);
    writer_free(&rendering.writer);
}

static bool list_buffers(Scan *scan) {
    Text text = {0};
    scan_list_text(&scan->snapshot, &text);
    output_write(&scan->text, &text);
    scan_list_json(&scan->snapshot, &text);
    output_write(&scan->json, &text);
    return true;
}

static bool perform(Scan *scan, Error *error) {
    const ScanOptions *wanted = scan->wanted;
    if (!layout_open(scan->path, &scan->snapshot, error) ||
        !output_open(&scan->json, wanted->json, getpid(), error) ||
        !output_spares(&scan->json, scan->path, error) ||
        !output_open(&scan->page, wanted->page, getpid(), error) ||
        !output_spares(&scan->page, scan->path, error) ||
        !output_distinct(&scan->json, &scan->page, error) ||
        !output_open(&scan->text, scan->json.standard || scan->page.standard ? NULL : "-", 0,
                     error))
        return false;
    if (wanted->lists)
        return list_buffers(scan);
    if (!output_may_replace(wanted->map, wanted->overwrite, error) ||
        !output_may_replace(wanted->state, wanted->overwrite, error) ||
        !settle_query(scan, error) || !open_rescans(scan, error) || !start(scan, error) ||
        (wanted->map &&
         !search_save(wanted->map, &scan->snapshot, scan->search.engine,
                      (unsigned)scan->search.query.alignment, NULL, (Span){0}, error)))
        return false;
    if (wanted->map && !wanted->target)
        return true;
    if (!find_paths(scan, error))
        return false;
    scan->report.search = &scan->search;
    scan->report.namer.snapshot = &scan->snapshot;
    scan->report.shown = wanted->shown;
    scan->report.rescans = scan->rescans.count;
    write_with(scan_text, scan, &scan->text);
    write_with(scan_json, scan, &scan->json);
    write_with(scan_page, scan, &scan->page);
    return true;
}

static int run(char **words) {
    ScanOptions wanted = scan_defaults();
    if (verb_parse(&scan_verb, words, &wanted) != 1)
        return verb_misused(&scan_verb,
                            "give one snapshot or core file; `gpuvet snapshot` makes one");
    Error error = {"out of memory"};
    Scan scan = {words[0], &wanted, .snapshot = SNAPSHOT_EMPTY};
    budget = (Budget){wanted.memory_limit ? wanted.memory_limit : budget_usual_limit(),
                      .progress = show_progress};
    workers_choose((unsigned)MIN(wanted.threads, MOST_WORKERS));
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    bool is_good = scan_options_settle(&wanted, &error) && perform(&scan, &error);
    is_good &= output_close(&scan.text, &error);
    is_good &= output_close(&scan.json, &error);
    is_good &= output_close(&scan.page, &error);
    int status = is_good ? 0 : verb_fail("%s", error.text);
    if (budget.is_interrupted && !scan.search.place.end)
        status = STATUS_SIGNAL + SIGINT;
    paths_free(&scan.report.namer);
    search_free(&scan.search);
    if (scan.search.engine)
        scan.search.engine->close(scan.search.engine);
    VEC_EACH (rescan, &scan.rescans)
        rescan_free(rescan);
    vec_free(&scan.rescans);
    snapshot_free(&scan.snapshot);
    text_free(&wanted.rescans);
    vec_free(&wanted.others);
    return status;
}

static const Example examples[] = {
    {"list a snapshot's buffers", "gpuvet scan app.snap --list"},
    {"find what holds one of them",
     "gpuvet scan app.snap --target buffer:7 --depth 5 --max-offset 256"},
    {0},
};

const Verb scan_verb = {
    .name = "scan",
    .usage = "FILE --target ADDR [OPTION]...",
    .summary = "find the pointer paths that lead to an address, in a snapshot or a core file",
    .options = scan_options,
    .examples = examples,
    .run = run,
};
