/* The stored recordings, snapshots and capture, with each of their files cut at every offset. */
#include "../unit/support.h"
#include "fuzz.h"
#include "reports.h"

#include "base/file.h"
#include "record/capture.h"
#include "record/layout.h"
#include "report/report.h"
#include "scan/layout.h"

#include <glob.h>
#include <unistd.h>

enum { LONG = 2048 };

/* A file in the scratch folder, which gets a byte shorter at a time. */
typedef struct {
    char path[PATH_MAX];
    Text whole;
    size_t size;
} Cut;

static Cut start(const char *folder, const char *pattern) {
    Cut cut = {0};
    glob_t found;
    if (folder) {
        fuzz_clear();
        fuzz_copy_files(folder);
    }
    assert_int_equal(glob(fuzz_path(pattern), 0, NULL, &found), 0);
    snprintf(cut.path, sizeof cut.path, "%s", found.gl_pathv[0]);
    globfree(&found);
    assert_true(file_read(cut.path, &cut.whole, NULL));
    cut.size = cut.whole.size;
    return cut;
}

/* False after the last, and then the file is whole again. Under the sanitizers some offsets of a
 * long one are passed over. */
static bool shorten(Cut *cut) {
    if (cut->size) {
        cut->size -= 1 + (size_t)(cut->size > LONG) * PASSED_OVER;
        assert_int_equal(truncate(cut->path, (off_t)cut->size), 0);
        return true;
    }
    assert_true(file_write(cut->path, cut->whole.data, cut->whole.size, NULL));
    text_free(&cut->whole);
    return false;
}

static Analysis *analyse(const WarpListener *listener, void *data) {
    Analysis *analysis = analysis_new();
    analysis_listen_to_warps(analysis, listener, data);
    assert_true(reports_read(analysis, fuzz_folder(), NULL));
    return analysis;
}

static void assert_whole(void) {
    Analysis *analysis = analyse(NULL, NULL);
    assert_false(analysis_result(analysis)->lost);
    analysis_free(analysis);
}

static void assert_lost(const Result *result) {
    assert_true(result->lost && !result->clean);
    VEC_EACH (note, &result->notes)
        if ((*note)->kind == NOTE_LOSS &&
            (strstr((*note)->text, "cut short") || strstr((*note)->text, " is not ")))
            return;
    fail_msg("no note says what was lost");
}

/* Returns the number of findings. */
static size_t analyse_loss(void) {
    Analysis *analysis = analyse(NULL, NULL);
    size_t findings = analysis_result(analysis)->findings.count;
    assert_lost(analysis_result(analysis));
    analysis_free(analysis);
    return findings;
}

typedef VEC(size_t) Offsets;

/* Where each record of a whole stream ends. */
static Offsets record_ends(const Text *stream) {
    Offsets ends = {0};
    const StreamHeader *header = (const void *)stream->data;
    for (size_t first = header->first_chunk; first < header->end;) {
        const ChunkHeader *chunk = (const void *)(stream->data + first);
        for (size_t at = first + sizeof *chunk; at < first + chunk->state % CHUNK_SEALED;) {
            at += layout_record_size((const void *)(stream->data + at));
            assert_true(vec_push(&ends, at));
        }
        first += chunk->size;
    }
    return ends;
}

static void ignore_record(RecordStream *stream, const Record *record, void *data) {
    (void)stream, (void)record, (void)data;
}

/* All that follows the reader sees only its records, and so runs once for each number of them. */
static void cut_stream(const char *folder) {
    Cut cut = start(folder, "*" STREAM_SUFFIX);
    Offsets ends = record_ends(&cut.whole);
    assert_true(ends.count > 5);
    assert_whole();
    for (size_t before = SIZE_MAX; shorten(&cut); before = ends.count) {
        while (ends.count && ends.items[ends.count - 1] > cut.size)
            ends.count--;
        Reader *reader = reader_open(fuzz_folder(), NULL);
        assert_int_equal(reader_finish(reader, ignore_record, NULL), ends.count);
        assert_string_equal(reader_stream(reader, 0)->damage, "it is cut short");
        reader_close(reader);
        if (ends.count != before || !cut.size) {
            analyse_loss();
            reports_write_all(fuzz_folder());
        }
    }
    vec_free(&ends);
}

TEST(a_cut_check_gives_each_whole_record_and_names_the_loss) {
    cut_stream(STORED "/cli");
}

TEST(a_cut_trace_does_too) {
    cut_stream(STORED "/trace/trace");
}

TEST(a_cut_memory_trace_does_too) {
    cut_stream(STORED "/memtrace/recording");
}

TEST(a_cut_recording_of_steps_does_too) {
    cut_stream(STORED "/steps/all");
}

static void ignore_launch(void *data, const WarpedLaunch *launch) {
    (void)data, (void)launch;
}

static bool count_request(void *count, const WarpRequest *request, double part) {
    (void)request, (void)part;
    ++*(size_t *)count;
    return true;
}

TEST(cut_warps_lose_a_record_at_a_time_and_each_format_says_so) {
    const WarpListener counter = {.launch = ignore_launch, .request = count_request};
    Cut cut = start(STORED "/memtrace/recording", "*" WARPS_SUFFIX);
    size_t before = 0;
    analysis_free(analyse(&counter, &before));
    assert_true(before > 10);
    while (shorten(&cut)) {
        size_t told = 0;
        Analysis *analysis = analyse(&counter, &told);
        assert_lost(analysis_result(analysis));
        analysis_free(analysis);
        assert_in_range(before - told, 0, 1);
        before = told;
        analyse_loss();
    }
    assert_int_equal(before, 0);
}

enum { MOST_STEPS = 1000 };

/* Plays an instance if the cut has changed its steps. `pcs` has those of the uncut one, or 0. */
static void play(Playback *playback, uint64_t *end, uint64_t pcs[MOST_STEPS]) {
    if (playback->end == *end)
        return;
    assert_in_range(playback->end, 0, MIN(*end, MOST_STEPS));
    assert_int_equal(playback->is_whole, *end == UINT64_MAX);
    *end = playback->end;
    uint64_t given = 0;
    for (; playback_next(playback); given++) {
        uint64_t *pc = &pcs[playback->step.number];
        *pc = *pc ? *pc : playback->step.pc + 1;
        assert_int_equal(*pc, playback->step.pc + 1);
    }
    assert_int_equal(given, playback->end - playback->first);
}

static void cut_steps(const char *folder) {
    Cut cut = start(folder, "*" STEPS_SUFFIX);
    uint64_t end = UINT64_MAX, pcs[MOST_STEPS] = {0}, instance = 0;
    assert_whole();
    do {
        Analysis *analysis = analyse(NULL, NULL);
        const Result *result = analysis_result(analysis);
        Playback playback = {0};
        if (cut.size < cut.whole.size)
            assert_lost(result);
        assert_non_null(batches_next_recorded(&result->stepping, &instance));
        if (playback_open(&playback, &result->stepping, instance, NULL))
            play(&playback, &end, pcs);
        else
            assert_true(cut.size < sizeof(SideHeader));
        playback_free(&playback);
        analysis_free(analysis);
    } while (shorten(&cut));
    assert_int_equal(end, 0);
}

TEST(cut_steps_give_the_first_ones_and_name_the_loss) {
    cut_steps(STORED "/steps/all");
}

TEST(cut_last_steps_give_earlier_ones_and_name_the_loss) {
    cut_steps(STORED "/steps/last");
}

/* The stored check's stream, with a manifest and parts as they are written now. */
static void record_anew(RunKind kind) {
    static const char kept[] = "a\0[a]\nkernel = none\n\0b\0[b]\nkernel = none\n";
    const char *const command[] = {"./app", "--size", "", "7", NULL};
    Cut stream = start(STORED "/cli", "*" STREAM_SUFFIX);
    Text holders = {0}, suppressions = {0};
    text_puts(&holders, "{\"note\":\"one\"}\n{\"note\":\"two\"}\n");
    text_append(&suppressions, kept, sizeof kept);
    assert_true(
        recording_create(fuzz_folder(), &(RecordingRun){reader_verb(kind), command, true}, NULL));
    assert_true(recording_write_part(fuzz_folder(), PART_SUPPRESSIONS, &suppressions, NULL));
    fuzz_write("1-7" STREAM_SUFFIX, text_span(&stream.whole));
    fuzz_write("frameworks", span_of("JAX\tA=1\tto see\nCuPy\tB=1\tto see\n"));
    assert_true(recording_finish(fuzz_folder(), 0, 0, NULL));
    assert_true(recording_write_part(fuzz_folder(), PART_HOLDERS, &holders, NULL));
    text_free(&holders);
    text_free(&suppressions);
    text_free(&stream.whole);
    assert_whole();
}

enum { STORED_FINDINGS = 3 };

TEST(a_cut_manifest_is_a_loss_or_without_its_verb_is_refused) {
    for (RunKind kind = RUN_CHECK; kind <= RUN_STEPS; kind++) {
        record_anew(kind);
        for (Cut cut = start(NULL, MANIFEST_NAME); shorten(&cut);) {
            Error error;
            if (cut.size > sizeof(Manifest) + strlen(reader_verb(kind))) {
                assert_int_equal(analyse_loss(), STORED_FINDINGS);
                continue;
            }
            assert_null(reader_open(fuzz_folder(), &error));
            assert_contains(error.text,
                            cut.size < strlen(MANIFEST_MAGIC) ? "is not a gpuvet" : "cut short");
        }
    }
}

/* It has no size, so a cut between two words of the command cannot show. */
TEST(the_oldest_manifest_is_a_loss_if_it_is_cut_within_a_word) {
    for (Cut cut = start(STORED "/cli", MANIFEST_NAME); shorten(&cut);) {
        if (cut.size < MANIFEST_OLDEST + sizeof "check")
            assert_null(reader_open(fuzz_folder(), NULL));
        else if (cut.whole.data[cut.size - 1])
            assert_int_equal(analyse_loss(), STORED_FINDINGS);
        else
            assert_whole();
    }
}

TEST(cut_holders_and_frameworks_give_their_whole_lines_and_name_the_loss) {
    record_anew(RUN_CHECK);
    for (Cut cut = start(NULL, "holders"); shorten(&cut);)
        assert_int_equal(analyse_loss(), STORED_FINDINGS);
    for (Cut cut = start(NULL, "frameworks"); shorten(&cut);) {
        Analysis *analysis = analyse(NULL, NULL);
        assert_lost(analysis_result(analysis));
        assert_int_equal(analysis_result(analysis)->adjustments.count,
                         cut.size > strcspn(cut.whole.data, "\n"));
        analysis_free(analysis);
    }
}

TEST(cut_suppressions_are_refused) {
    record_anew(RUN_CHECK);
    for (Cut cut = start(NULL, "suppressions"); shorten(&cut);) {
        Analysis *analysis = analysis_new();
        Error error;
        assert_false(reports_read(analysis, fuzz_folder(), &error));
        assert_contains(error.text, "suppressions is cut short");
        analysis_free(analysis);
    }
}

TEST(a_cut_snapshot_or_map_is_refused) {
    static const char *const names[] = {"snapshot", "map"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (Cut cut = start(STORED "/scan", names[i]); shorten(&cut);) {
            Snapshot snapshot;
            Error error;
            assert_false(layout_open(cut.path, &snapshot, &error));
            assert_contains(error.text, cut.size >= strlen("gpuvetP\n") ? "is cut short"
                                        : cut.size                      ? "neither a snapshot"
                                                                        : "is empty");
            snapshot_free(&snapshot);
        }
    }
}

TEST(a_cut_manifest_of_a_capture_is_refused) {
    for (Cut cut = start(STORED "/trace/capture/scale/1", CAPTURE_MANIFEST); shorten(&cut);) {
        Case launch;
        Error error;
        bool lacks_only_line_end = cut.size + 1 == cut.whole.size;
        assert_int_equal(capture_read(fuzz_folder(), &launch, &error), lacks_only_line_end);
        if (!lacks_only_line_end)
            assert_contains(error.text, "is damaged at line");
        capture_free(&launch);
    }
}

/* Two groups, so that two cores can share them. */
int main(int argc, char **argv) {
    (void)argv;
    const struct CMUnitTest streams[] = {
        cmocka_unit_test(a_cut_check_gives_each_whole_record_and_names_the_loss),
        cmocka_unit_test(a_cut_trace_does_too),
        cmocka_unit_test(a_cut_memory_trace_does_too),
        cmocka_unit_test(a_cut_recording_of_steps_does_too),
    };
    const struct CMUnitTest others[] = {
        cmocka_unit_test(cut_warps_lose_a_record_at_a_time_and_each_format_says_so),
        cmocka_unit_test(cut_steps_give_the_first_ones_and_name_the_loss),
        cmocka_unit_test(cut_last_steps_give_earlier_ones_and_name_the_loss),
        cmocka_unit_test(a_cut_manifest_is_a_loss_or_without_its_verb_is_refused),
        cmocka_unit_test(the_oldest_manifest_is_a_loss_if_it_is_cut_within_a_word),
        cmocka_unit_test(cut_holders_and_frameworks_give_their_whole_lines_and_name_the_loss),
        cmocka_unit_test(cut_suppressions_are_refused),
        cmocka_unit_test(a_cut_snapshot_or_map_is_refused),
        cmocka_unit_test(a_cut_manifest_of_a_capture_is_refused),
    };
    return argc > 1 ? cmocka_run_group_tests(others, NULL, NULL)
                    : cmocka_run_group_tests(streams, NULL, NULL);
}
