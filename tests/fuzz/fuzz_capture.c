/* Fuzzes the reader of a capture's manifest, and the replay up to its back end. The input is a
 * manifest, which is put beside the files of a stored case. */
#include "fuzz.h"
#include "replay/session.h"

/* A device whose buffers are at new addresses, and whose launches change nothing. */
static bool open_case(Session *session) {
    for (size_t i = 0; i < session->launch.buffers.count; i++)
        session->held[i].address = (i + 1) << 32;
    return true;
}

static bool bind(Session *session) {
    (void)session;
    return true;
}

static bool copy(Session *session, size_t buffer, const void *from, void *to) {
    (void)from;
    if (to)
        memcpy(to, session->held[buffer].input.bytes, session->launch.buffers.items[buffer].size);
    return true;
}

static bool launch(Session *session, uint64_t *nanoseconds) {
    *nanoseconds = session->launch.number;
    return true;
}

static void do_nothing(void) {
}

static void before_launch(const Outcome *outcome) {
    (void)outcome;
}

const Backend replay_opencl = {open_case, bind, copy, launch, do_nothing, do_nothing};
extern const Backend replay_cuda __attribute__((alias("replay_opencl")));

/* What was read can be written, and read again. */
static void rewrite(void) {
    Case first, second = {0};
    if (capture_read(fuzz_folder(), &first, NULL)) {
        REQUIRE(capture_write(fuzz_folder(), &first, NULL));
        REQUIRE(capture_read(fuzz_folder(), &second, NULL));
        REQUIRE(first.arguments.count == second.arguments.count &&
                first.buffers.count == second.buffers.count);
    }
    capture_free(&first);
    capture_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool has_files;
    if (!has_files)
        fuzz_copy_files(STORED "/trace/capture/scale/1");
    has_files = true;
    fuzz_write(CAPTURE_MANIFEST, (Span){(const char *)data, size});
    Outcome outcome;
    session_run(fuzz_folder(), &(ReplayOptions){.repeats = 1}, &outcome, before_launch);
    REQUIRE(outcome.state != REPLAY_UNUSABLE || outcome.cause.text[0]);
    rewrite();
    return 0;
}
