/* Loads one case, has its backend run it, and judges the result. */
#include "replay/session.h"

#include "base/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_CODE (UINT64_C(2) << 30)

const Backend *session_backend(uint64_t api) {
#if GPUVET_WITH_CUDA
    if (api == API_CUDA)
        return &replay_cuda;
#endif
    return api == API_OPENCL ? &replay_opencl : NULL;
}

void session_remark(Session *session, const char *format, ...) {
    char *remarks = session->outcome->remarks, line[256];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    size_t used = strlen(remarks);
    if (used + strlen(line) + 1 < sizeof session->outcome->remarks)
        sprintf(remarks + used, "%s\n", line);
}

bool session_read_code(Session *session, const char *name, Text *out) {
    char path[PATH_MAX];
    return capture_path(path, session->folder, name, "", session->error) &&
           file_read_regular(path, LARGEST_CODE, out, session->error);
}

/* An editor may have put a byte-order mark first, which no compiler in a driver expects. */
bool session_read_new_code(Session *session, Text *out) {
    if (!file_read_regular(session->options->code, LARGEST_CODE, out, session->error))
        return false;
    if (starts_with(out->data, "\xef\xbb\xbf"))
        memmove(out->data, out->data + 3, (out->size -= 3) + 1);
    return true;
}

bool session_new_code_is(const Session *session, const char *suffix) {
    const char *dot = session->options->code ? strrchr(session->options->code, '.') : NULL;
    return dot && strcasecmp(dot, suffix) == 0;
}

bool session_load(const char *library, const char *const *names, void *table, size_t size,
                  Error *error) {
    void *handle = dlopen(library, RTLD_NOW);
    for (size_t i = 0; handle && i < size / sizeof(void *); i++)
        ((void **)table)[i] = dlsym(handle, names[i]);
    return handle || error_set(error, "%s; `gpuvet doctor` says what is missing", dlerror());
}

/* Fails if the file does not have `size` bytes, but still gives those that it has. */
static bool map_file(const Session *session, const char *stem, const char *suffix, uint64_t size,
                     Mapping *out, Error *error) {
    char path[PATH_MAX];
    struct stat info;
    if (!capture_path(path, session->folder, stem, suffix, error))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set(error, "cannot read %s%s: %s", stem, suffix, strerror(errno));
    uint64_t found = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
    void *bytes = MIN(found, size)
                      ? mmap(NULL, MIN(found, size), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0)
                      : NULL;
    int cause = errno;
    close(fd);
    if (bytes == MAP_FAILED)
        return error_set(error, "cannot read %s%s: %s", stem, suffix, strerror(cause));
    *out = (Mapping){bytes, MIN(found, size)};
    return found == size ||
           error_set(error, "%s%s has %" PRIu64 " bytes where %" PRIu64 " were captured", stem,
                     suffix, found, size);
}

static void unmap(Mapping mapping) {
    if (mapping.size)
        munmap(mapping.bytes, mapping.size);
}

/* A damaged output is compared as far as it goes. */
static bool load_buffer(Session *session, const CaseBuffer *buffer, Held *held) {
    if (!map_file(session, buffer->file, CAPTURE_IN, buffer->size, &held->input, session->error))
        return false;
    if (capture_hash(0, held->input.bytes, held->input.size) != buffer->hash)
        session_remark(session, "%s" CAPTURE_IN " is not as it was captured", buffer->file);
    if (buffer->has_output && session->launch.finished)
        session->outcome->is_damaged |= !map_file(session, buffer->file, CAPTURE_OUT, buffer->size,
                                                  &held->expected, session->error);
    return true;
}

static bool load(Session *session) {
    const Case *launch = &session->launch;
    if (!capture_read(session->folder, &session->launch, session->error))
        return false;
    if (launch->obstacle)
        return error_set(session->error, "%s", launch->obstacle);
    if (!(session->backend = session_backend(launch->api)))
        return error_set(session->error, "this gpuvet was built without CUDA support");
    session->held = calloc(launch->buffers.count + 1, sizeof(Held));
    session->values = calloc(launch->arguments.count + 1, sizeof(Mapping));
    bool good = (session->held && session->values) || error_set(session->error, "out of memory");
    for (size_t i = 0; good && i < launch->buffers.count; i++)
        good = load_buffer(session, &launch->buffers.items[i], &session->held[i]);
    for (size_t i = 0; good && i < launch->arguments.count; i++) {
        const CaseArgument *argument = &launch->arguments.items[i];
        good = argument->kind != PARAMETER_BYTES ||
               map_file(session, argument->file, CAPTURE_IN, argument->size, &session->values[i],
                        session->error);
    }
    return good;
}

static bool copy_inputs(Session *session) {
    for (size_t i = 0; i < session->launch.buffers.count; i++) {
        const Held *held = &session->held[i];
        if (!held->is_absent && held->input.size &&
            !session->backend->copy(session, i, held->input.bytes, NULL))
            return false;
    }
    return true;
}

static bool compare_outputs(Session *session) {
    bool good = true;
    for (size_t i = 0; good && i < session->launch.buffers.count; i++) {
        const Held *held = &session->held[i];
        if (held->is_absent || !held->expected.size)
            continue;
        uint8_t *actual = malloc(held->input.size);
        good = actual ? session->backend->copy(session, i, NULL, actual)
                      : error_set(session->error, "out of memory");
        if (good)
            compare_buffer(session, i, actual);
        free(actual);
    }
    return good;
}

static int by_value(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Every run starts from the captured inputs, and is compared until one differs. */
static ReplayState run(Session *session, uint64_t *times, void (*launching)(const Outcome *)) {
    Outcome *outcome = session->outcome;
    for (; outcome->runs < session->options->repeats; outcome->runs++) {
        if (!copy_inputs(session))
            return REPLAY_UNUSABLE;
        launching(outcome);
        alarm((unsigned)MIN(session->options->time_limit, INT_MAX));
        bool has_run = session->backend->launch(session, &times[outcome->runs]);
        alarm(0);
        outcome->is_stranded = !has_run;
        if (!has_run)
            return REPLAY_FAILED;
        if (outcome->state == REPLAY_DIFFERENT)
            continue;
        outcome->outputs = outcome->mismatch_count = 0;
        if (!compare_outputs(session))
            return REPLAY_UNUSABLE;
    }
    qsort(times, outcome->runs, sizeof *times, by_value);
    outcome->least = times[0];
    outcome->median = times[outcome->runs / 2];
    return outcome->state == REPLAY_DIFFERENT || outcome->outputs ? outcome->state : REPLAY_RAN;
}

static void unload(Session *session) {
    for (size_t i = 0; session->held && i < session->launch.buffers.count; i++) {
        unmap(session->held[i].input);
        unmap(session->held[i].expected);
    }
    for (size_t i = 0; session->values && i < session->launch.arguments.count; i++)
        unmap(session->values[i]);
    free(session->held);
    free(session->values);
    capture_free(&session->launch);
}

void session_run(const char *folder, const ReplayOptions *options, Outcome *outcome,
                 void (*launching)(const Outcome *)) {
    *outcome = (Outcome){.state = REPLAY_SAME};
    Session session = {options, folder, .outcome = outcome, .error = &outcome->cause};
    uint64_t *times = calloc(options->repeats, sizeof *times);
    bool is_loaded = times ? load(&session) : error_set(session.error, "out of memory");
    bool is_ready = is_loaded && session.backend->open(&session) && pointers_relocate(&session) &&
                    session.backend->bind(&session);
    if (is_ready && !session.launch.finished)
        session_remark(&session, "the captured launch never ended, so it left no outputs");
    outcome->state = is_ready ? run(&session, times, launching) : REPLAY_UNUSABLE;
    if (is_loaded && !outcome->is_stranded)
        session.backend->close();
    unload(&session);
    free(times);
}
