/* What the writer writes is what the reader reads, and damage is never taken for data. Writers run
 * in children, since a process has one stream. */
#include "support.h"

#include "record/layout.h"
#include "record/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, PER_THREAD = 20000, FEW = 10 };

static char folder[PATH_MAX], stream_file[PATH_MAX];
static Reader *reader;
static Log seen;

static void close_reader(void) {
    reader_close(reader);
    reader = NULL;
    log_free(&seen);
}

static int teardown(void **state) {
    (void)state;
    close_reader();
    return 0;
}

static void create(void) {
    static const char *const command[] = {"program", "", "two words", NULL};
    snprintf(folder, sizeof folder, "%s", scratch_path("recording"));
    assert_true(recording_create(folder, &(RecordingRun){"check", command, true}, NULL));
}

static int record(void (*write)(void)) {
    create();
    int status = in_child(write);
    glob_t files;
    assert_int_equal(glob(scratch_path("recording/*.stream"), 0, NULL, &files), 0);
    snprintf(stream_file, sizeof stream_file, "%s", files.gl_pathv[0]);
    globfree(&files);
    return status;
}

static void open_reader(void) {
    close_reader();
    reader = reader_open(folder, NULL);
    assert_non_null(reader);
}

static const RecordStream *read_all(void) {
    open_reader();
    reader_finish(reader, log_take, &seen);
    assert_int_equal(reader_stream_count(reader), 1);
    return reader_stream(reader, 0);
}

static void overwrite(const char *path, uint64_t offset, uint32_t value) {
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, &value, sizeof value, (off_t)offset), sizeof value);
    close(fd);
}

static void release(uint64_t id) {
    writer_append(RECORD_RELEASE, &(RecordRelease){id}, sizeof(RecordRelease));
}

static void write_few(void) {
    writer_open(folder);
    for (uint64_t id = 1; id <= FEW; id++)
        release(id);
}

static void write_and_die(void) {
    write_few();
    raise(SIGKILL);
}

TEST(records_survive_sigkill_in_order) {
    assert_int_equal(record(write_and_die), SIGKILL);
    assert_null(read_all()->damage);
    assert_int_equal(seen.count, FEW);
    for (size_t i = 0; i < seen.count; i++)
        assert_int_equal(seen.items[i].release.id, i + 1);
}

TEST(the_manifest_says_what_ran_and_how_it_ended) {
    record(write_few);
    read_all();
    assert_false(reader_info(reader)->finished);
    assert_true(recording_finish(folder, 139, SIGSEGV, NULL));
    read_all();
    const RecordingInfo *info = reader_info(reader);
    assert_true(info->finished && info->run.leak_check && !info->outlived);
    assert_int_equal(info->status, 139);
    assert_int_equal(info->images, 1);
    assert_string_equal(info->run.command[2], "two words");
    assert_null(info->run.command[3]);
}

static char long_text[400000];

static void write_tails(void) {
    writer_open(folder);
    memset(long_text, 'x', sizeof long_text);
    for (uint32_t size = 0; size <= sizeof long_text; size = size * 3 + 1)
        writer_append_tail(RECORD_STRING, &(RecordString){size}, sizeof size, long_text, size);
}

TEST(tails_of_any_length_come_back_whole) {
    record(write_tails);
    assert_null(read_all()->damage);
    assert_int_equal(seen.count, 13);
    VEC_EACH (string, &seen)
        assert_int_equal(strlen(string->tail), string->string.id);
}

enum { BUSY_RECORDS = 8000, BUSY_TAIL = 1001 };

/* The thread's small chunks take the place of those that are mapped ahead for the shared lane. */
static void write_busily(void) {
    writer_open(folder);
    for (uint32_t id = 1; id <= BUSY_RECORDS; id++) {
        RecordString *string = writer_reserve(RECORD_STRING, sizeof *string, BUSY_TAIL);
        string->id = id;
        memset(string + 1, 'x', id % BUSY_TAIL);
        writer_publish();
        writer_append_local(RECORD_LAUNCH, &(RecordLaunch){.index = id}, sizeof(RecordLaunch));
    }
}

TEST(a_busy_stream_is_whole_and_its_room_starts_zeroed) {
    record(write_busily);
    assert_null(read_all()->damage);
    uint32_t strings = 0, launches = 0;
    VEC_EACH (next, &seen) {
        if (next->type == RECORD_LAUNCH) {
            assert_int_equal(next->launch.index, ++launches);
        } else {
            assert_int_equal(next->string.id, ++strings);
            assert_int_equal(strlen(next->tail), strings % BUSY_TAIL);
        }
    }
    assert_int_equal(strings, BUSY_RECORDS);
    assert_int_equal(launches, BUSY_RECORDS);
}

static void write_from_the_future(void) {
    writer_open(folder);
    writer_append_tail(999, "body", 4, "tail", 4);
    writer_append_tail(RECORD_STRING, (uint32_t[]){7, 8, 9}, 12, "text", 4);
}

TEST(unknown_types_and_added_fields_are_skipped) {
    record(write_from_the_future);
    assert_null(read_all()->damage);
    assert_int_equal(seen.count, 1);
    assert_string_equal(log_string(&seen, 7), "text");
}

static void write_false_stack(void) {
    write_few();
    writer_append_tail(RECORD_STACK, &(RecordStack){1, 2}, sizeof(RecordStack), "8 bytes", 8);
}

TEST(a_stack_cannot_claim_more_frames_than_it_has) {
    record(write_false_stack);
    assert_string_equal(read_all()->damage, "a record is damaged");
    assert_int_equal(seen.count, FEW);
}

TEST(each_kind_of_damage_is_named_and_earlier_records_stay) {
    const uint64_t chunk = (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t third = chunk + sizeof(ChunkHeader) + 2 * (sizeof(RecordHeader) + 8);
    const struct {
        uint64_t offset;
        uint32_t value, records;
        const char *damage;
    } cases[] = {
        {0, 0, 0, "it is not a stream"},
        {offsetof(StreamHeader, format), 2, 0, "it was written by a newer gpuvet"},
        {offsetof(StreamHeader, first_chunk), 0, 0, "its header is damaged"},
        {chunk + offsetof(ChunkHeader, lane), 0, 0, "a chunk's header is damaged"},
        {chunk + offsetof(ChunkHeader, size), 0, 0, "a chunk's header is damaged"},
        {chunk + offsetof(ChunkHeader, size), UINT32_MAX, 0, "a chunk's header is damaged"},
        {chunk + offsetof(ChunkHeader, state), CHUNK_MAX, 0, "a chunk's length is damaged"},
        {third, 0, 2, "a record is damaged"},
        {third, RECORD_FINDING | 8 << 16, 2, "a record is damaged"},
        {third + offsetof(RecordHeader, tail_size), UINT32_MAX, 2, "a record is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        record(write_few);
        overwrite(stream_file, cases[i].offset, cases[i].value);
        assert_string_equal(read_all()->damage, cases[i].damage);
        assert_int_equal(seen.count, cases[i].records);
    }
}

TEST(a_truncated_stream_gives_its_whole_records) {
    record(write_few);
    const off_t first = sysconf(_SC_PAGESIZE) + (off_t)sizeof(ChunkHeader);
    for (off_t size = first + FEW * 16; size >= 0; size -= size > first - 20 ? 1 : 97) {
        assert_int_equal(truncate(stream_file, size), 0);
        assert_string_equal(read_all()->damage, "it is cut short");
        assert_int_equal(seen.count, MAX(size - first, 0) / 16);
    }
}

TEST(a_foreign_newer_or_damaged_manifest_is_refused) {
    const struct {
        uint64_t offset;
        const char *message;
    } cases[] = {
        {0, "is not a gpuvet recording"},
        {offsetof(Manifest, format), "use a newer gpuvet"},
        {offsetof(Manifest, strings), "is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        create();
        overwrite(scratch_path("recording/manifest"), cases[i].offset, 9999);
        assert_null(reader_open(folder, &error));
        assert_contains(error.text, cases[i].message);
        unlink(scratch_path("recording/manifest"));
    }
}

static void write_past_a_limit(void) {
    write_few();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0});
    for (uint64_t id = FEW; id < PER_THREAD; id++)
        release(id);
}

TEST(every_record_is_either_written_or_counted_as_lost) {
    assert_int_equal(record(write_past_a_limit), 0);
    const RecordStream *stream = read_all();
    assert_int_equal(stream->lost_cause, EFBIG);
    assert_int_equal(stream->lost + seen.count, PER_THREAD);
}

/* Every launch uses an id that its thread has just defined in the shared lane. */
static void *write_launches(void *thread) {
    for (uint32_t i = 1; i <= PER_THREAD; i++) {
        RecordLaunch launch = {.index = i, .kernel = (uint32_t)(uintptr_t)thread};
        RecordRecount definition = {launch.kernel, i};
        writer_append(RECORD_RECOUNT, &definition, sizeof definition);
        writer_append_local(RECORD_LAUNCH, &launch, sizeof launch);
    }
    return NULL;
}

static void write_from_threads(void) {
    pthread_t threads[THREADS];
    writer_open(folder);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, write_launches, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

typedef struct {
    uint64_t defined, launched;
} Progress;

static void check_order(RecordStream *stream, const Record *next, void *data) {
    (void)stream;
    Progress *threads = data;
    if (next->type == RECORD_RECOUNT) {
        assert_int_equal(next->recount.count, ++threads[next->recount.id].defined);
    } else {
        Progress *thread = &threads[next->launch.kernel];
        assert_int_equal(next->launch.index, ++thread->launched);
        assert_true(thread->launched <= thread->defined);
    }
}

TEST(a_live_reader_sees_each_thread_in_order_and_definitions_first) {
    create();
    open_reader();
    pid_t child = fork();
    if (!child) {
        write_from_threads();
        _exit(0);
    }
    Progress threads[THREADS] = {0};
    while (waitpid(child, NULL, WNOHANG) == 0)
        reader_poll(reader, check_order, threads);
    reader_finish(reader, check_order, threads);
    assert_null(reader_stream(reader, 0)->damage);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(threads[i].launched, PER_THREAD);
}

enum { ROUNDS = 500, PER_ROUND = 64, ROUND_TAIL = 1000, LAUNCHES_EACH = 16 };

/* Both lanes are busy. The writer stops after each round, so every run sees the same sizes. */
static void write_in_rounds(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    writer_open(folder);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PER_ROUND; i++) {
            writer_append_tail(RECORD_STRING, &(RecordString){1}, sizeof(RecordString), long_text,
                               ROUND_TAIL);
            for (int k = 0; k < LAUNCHES_EACH; k++)
                writer_append_local(RECORD_LAUNCH, &(RecordLaunch){0}, sizeof(RecordLaunch));
        }
        raise(SIGSTOP);
    }
}

static void ignore(RecordStream *stream, const Record *next, void *data) {
    (void)stream, (void)next, (void)data;
}

static bool scratch_has_holes(void) {
    int fd = creat(scratch_path("holes"), 0600);
    bool has_holes = fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, CHUNK_MIN) == 0;
    close(fd);
    unlink(scratch_path("holes"));
    return has_holes;
}

TEST(a_stream_that_is_read_once_never_takes_much_more_than_16_mib) {
    if (!scratch_has_holes())
        skip();
    create();
    open_reader();
    reader_consume(reader);
    pid_t child = fork();
    if (!child) {
        write_in_rounds();
        _exit(0);
    }
    struct stat file = {0};
    uint64_t records = 0, peak = 0;
    for (int status; waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status);) {
        records += reader_poll(reader, ignore, NULL);
        assert_int_equal(stat(reader_stream(reader, 0)->path, &file), 0);
        peak = MAX(peak, (uint64_t)file.st_blocks * 512);
        kill(child, SIGCONT);
    }
    assert_null(reader_stream(reader, 0)->damage);
    assert_int_equal(records, ROUNDS * PER_ROUND * (1 + LAUNCHES_EACH));
    assert_true(file.st_size > 48 << 20);
    assert_in_range(peak, 1, 17 << 20);
}

TEST(removal_spares_files_that_are_not_the_recordings) {
    record(write_few);
    close(creat(scratch_path("recording/notes"), 0600));
    recording_remove(folder);
    assert_int_not_equal(access(stream_file, F_OK), 0);
    assert_int_equal(unlink(scratch_path("recording/notes")), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_survive_sigkill_in_order),
        cmocka_unit_test(the_manifest_says_what_ran_and_how_it_ended),
        cmocka_unit_test(tails_of_any_length_come_back_whole),
        cmocka_unit_test(a_busy_stream_is_whole_and_its_room_starts_zeroed),
        cmocka_unit_test(unknown_types_and_added_fields_are_skipped),
        cmocka_unit_test(a_stack_cannot_claim_more_frames_than_it_has),
        cmocka_unit_test(each_kind_of_damage_is_named_and_earlier_records_stay),
        cmocka_unit_test(a_truncated_stream_gives_its_whole_records),
        cmocka_unit_test(a_foreign_newer_or_damaged_manifest_is_refused),
        cmocka_unit_test(every_record_is_either_written_or_counted_as_lost),
        cmocka_unit_test(a_live_reader_sees_each_thread_in_order_and_definitions_first),
        cmocka_unit_test(a_stream_that_is_read_once_never_takes_much_more_than_16_mib),
        cmocka_unit_test(removal_spares_files_that_are_not_the_recordings),
    };
    return cmocka_run_group_tests(tests, NULL, teardown);
}
