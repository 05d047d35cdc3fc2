/* Follows the buffers and the launches, writes the agent's part of a snapshot, and waits for the
 * CLI. */
#include "tools/hold.h"

#include "base/file.h"
#include "base/loader.h"
#include "base/map.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <unwind.h>

enum {
    MOST_FRONTS = 2,
    MOST_STALE = 4,
    PAUSE_US = 2000,
    PATIENCE_S = 10,
    COPIED_AT_ONCE = 1 << 20
};
enum { THREAD_RECORD = 2048 };

typedef struct {
    Buffer buffer;
    uint64_t handle;
    bool is_gone; /* with its context, and never freed */
    char *name;
} Known;

static const HoldFront *fronts[MOST_FRONTS];
static struct {
    pthread_mutex_t lock, turn; /* the second for a whole hold */
    Map buffers;
    Snapshot arguments; /* as roots */
    uint64_t launch;    /* whose they are */
    bool has_chosen, watches_exit;
    atomic_uint exits, findings;
} all = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, .arguments.fd = -1};
static _Thread_local uint64_t due_launch;

static bool can_leak(const Buffer *buffer) {
    return buffer->kind != OBJECT_VARIABLE && buffer->kind != OBJECT_GRAPH &&
           buffer->kind != OBJECT_IMPORTED;
}

void hold_mark_sifted(Hold *hold, uint64_t address) {
    SnapshotBuffer *buffer = (SnapshotBuffer *)snapshot_buffer_at(&hold->snapshot, address);
    if (buffer)
        buffer->flags |= BUFFER_IS_SIFTED;
}

void hold_add_pairs(Hold *hold, const ScanPair *pairs, size_t count) {
    snapshot_append(&hold->writer, pairs, count * sizeof *pairs);
    hold->snapshot.filed_pairs.size += count * sizeof *pairs;
}

bool hold_sift_copy(Hold *hold, const Buffer *buffer,
                    bool (*read)(void *, void *, uint64_t, size_t), void *data) {
    const Snapshot *snapshot = &hold->snapshot;
    ScanPair *pairs = malloc(COPIED_AT_ONCE * (sizeof(ScanPair) + sizeof(uint64_t)));
    uint64_t end = (buffer->base + buffer->size) / sizeof end * sizeof end;
    bool is_good = pairs;
    for (uint64_t at = round_up(buffer->base, sizeof at); is_good && at < end;
         at += COPIED_AT_ONCE * sizeof at) {
        uint64_t *words = (uint64_t *)(pairs + COPIED_AT_ONCE);
        size_t count = MIN((end - at) / sizeof at, COPIED_AT_ONCE), found = 0;
        is_good = read(data, words, at, count * sizeof at);
        for (size_t i = 0; is_good && i < count; i++)
            if (words[i] &&
                scan_holds(snapshot->ranges.items, (uint32_t)snapshot->ranges.count, words[i]))
                pairs[found++] = (ScanPair){words[i], at + i * sizeof at};
        hold_add_pairs(hold, pairs, found);
    }
    free(pairs);
    if (is_good)
        hold_mark_sifted(hold, buffer->base);
    return is_good;
}

typedef struct {
    Snapshot *snapshot;
    uintptr_t exit, agent;
    bool is_past_exit;
} Walk;

static uintptr_t module_of(uintptr_t address) {
    Dl_info info;
    return dladdr((void *)address, &info) ? (uintptr_t)info.dli_fbase : 0;
}

/* Frames below the program's own hold stale copies of its pointers. Registers count only if it goes
 * on. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *data) {
#ifdef __x86_64__
    static const struct {
        int number;
        const char *name;
    } kept[] = {{3, "rbx"}, {6, "rbp"}, {12, "r12"}, {13, "r13"}, {14, "r14"}, {15, "r15"}};
#endif
    Walk *walk = data;
    Snapshot *snapshot = walk->snapshot;
    if (module_of(_Unwind_GetIP(frame)) == walk->agent)
        return _URC_NO_REASON;
    if (walk->is_past_exit || !snapshot->facts.stack)
        snapshot->facts.stack = _Unwind_GetCFA(frame);
    if (snapshot->facts.moment == TAKEN_AT_EXIT && !walk->is_past_exit) {
        walk->is_past_exit = _Unwind_GetRegionStart(frame) == walk->exit;
        return _URC_NO_REASON;
    }
#ifdef __x86_64__
    for (size_t i = 0; !walk->is_past_exit && i < COUNT_OF(kept); i++)
        snapshot_add_loose_root(snapshot,
                                (Root){.kind = ROOT_REGISTER,
                                       .symbol = snapshot_add_string(snapshot, "%s", kept[i].name)},
                                0, _Unwind_GetGR(frame, kept[i].number));
#endif
    return _URC_END_OF_STACK;
}

/* Of this thread. The CLI knows whose module each is. */
static int add_locals(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    Snapshot *snapshot = data;
    uint64_t start = (uintptr_t)module->dlpi_tls_data;
    for (size_t i = 0; start && i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_TLS)
            continue;
        uint32_t path = *module->dlpi_name
                            ? snapshot_add_string(snapshot, "%s", basename(module->dlpi_name))
                            : 0;
        snapshot_add(snapshot, roots,
                     (Root){{start, start + module->dlpi_phdr[i].p_memsz},
                            start,
                            .kind = ROOT_THREAD_LOCAL,
                            .symbol = path});
    }
    return 0;
}

void hold_hide(Hold *hold, const void *start, size_t size) {
    ScanRange range = {(uintptr_t)start, (uintptr_t)start + size};
    snapshot_add(&hold->snapshot, roots,
                 (Root){range, range.start, .kind = ROOT_VARIABLE, .flags = ROOT_OF_GPUVET});
}

static void add_ranges(Snapshot *snapshot) {
    Text maps = {0};
    file_read("/proc/self/maps", &maps, NULL);
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + !!*line, NULL, 16);
        if (end <= SNAPSHOT_NOWHERE)
            snapshot_add(snapshot, ranges, (ScanRange){start, end});
    }
    text_free(&maps);
}

/* A finding names an OpenCL buffer only by its size and its stacks. */
static void find_subject(Snapshot *snapshot, const Known *known, const RecordFinding *finding,
                         uint64_t *latest) {
    const Buffer *buffer = &known->buffer;
    if (!finding || finding->address || !known->handle || buffer->size != finding->buffer_size ||
        buffer->alloc_stack != finding->alloc_stack || buffer->free_stack != finding->free_stack ||
        buffer->id < *latest)
        return;
    *latest = buffer->id;
    snapshot->facts.subject = (ScanRange){known->handle, known->handle + 1};
}

static void add_buffers(Hold *hold, const RecordFinding *finding) {
    Snapshot *snapshot = &hold->snapshot;
    VEC(Buffer) live = {0};
    size_t cursor = 0;
    uint64_t latest = 0;
    for (MapEntry *entry; (entry = map_next(&all.buffers, &cursor));) {
        const Known *known = entry->value;
        const Buffer *buffer = &known->buffer;
        SnapshotBuffer own = {
            buffer->base ? buffer->base : known->handle, buffer->size, buffer->id, buffer->kind,
            (buffer->freed ? BUFFER_IS_FREED : 0) | (buffer->base ? 0 : BUFFER_IS_HANDLE)};
        snapshot_add(snapshot, buffers, own);
        snapshot_add(snapshot, ranges, snapshot_buffer_range(&own));
        find_subject(snapshot, known, finding, &latest);
        if (buffer->kind == OBJECT_VARIABLE)
            snapshot_add(snapshot, roots,
                         (Root){snapshot_buffer_range(&own), own.address, .kind = ROOT_VARIABLE,
                                .symbol = snapshot_add_string(snapshot, "%s",
                                                              known->name ? known->name : "")});
        if (buffer->base && buffer->size && !buffer->freed && !known->is_gone)
            snapshot->failed |= !vec_push(&live, *buffer);
    }
    snapshot_settle(snapshot);
    snapshot->filed_pairs.offset = hold->writer.end;
    for (size_t i = 0; i < MOST_FRONTS && fronts[i] && !snapshot->failed; i++)
        fronts[i]->gather(hold, live.items, live.count);
    vec_free(&live);
    snapshot->ranges.count = 0;
}

/* The CLI locks the folder while it works for any process. */
static bool await_cli(const char *path) {
    int folder = open(settings.recording, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (unsigned idle = 0; access(path, F_OK) == 0 && idle < PATIENCE_S * (1000000 / PAUSE_US) &&
                            (kill((pid_t)settings.cli, 0) == 0 || errno == EPERM);
         usleep(PAUSE_US)) {
        bool is_idle = flock(folder, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        flock(folder, LOCK_UN);
        idle = is_idle ? idle + 1 : 0;
    }
    if (folder >= 0)
        close(folder);
    return unlink(path) != 0;
}

static void take_arguments(Snapshot *snapshot) {
    const Snapshot *own = &all.arguments;
    for (size_t i = 0; snapshot->facts.launch == all.launch && !own->failed && i < own->roots.count;
         i++) {
        Root root = own->roots.items[i];
        root.name = snapshot_add_string(snapshot, "%s", snapshot_string(own, root.name));
        root.symbol = snapshot_add_string(snapshot, "%s", snapshot_string(own, root.symbol));
        snapshot_add_loose_root(snapshot, root, root.range.start - root.base,
                                own->pairs.items[i].value);
    }
}

static void hold_now(SnapshotMoment moment, uint64_t launch, const RecordFinding *finding) {
    int saved_errno = errno;
    char path[PATH_MAX];
    Error error = {"out of memory"};
    Hold *hold = malloc(sizeof *hold);
    pthread_mutex_lock(&all.turn);
    snprintf(path, sizeof path, "%s/%d" SNAPSHOT_HOLD_SUFFIX, settings.recording, (int)getpid());
    bool is_good = hold && snapshot_create(&hold->writer, path, &error);
    if (is_good) {
        Snapshot *snapshot = &hold->snapshot;
        *snapshot = SNAPSHOT_EMPTY;
        snapshot->facts =
            (SnapshotFacts){launch, finding ? finding->id : 0, .pid = (uint32_t)getpid(),
                            .thread = (uint32_t)gettid(), .moment = moment};
        if (finding && finding->address && finding->flags & FINDING_HAS_BUFFER)
            snapshot->facts.subject = (ScanRange){finding->address - (uint64_t)finding->offset,
                                                  finding->address - (uint64_t)finding->offset +
                                                      MAX(finding->buffer_size, 1)};
        _Unwind_Backtrace(visit_frame,
                          &(Walk){snapshot, (uintptr_t)loader_symbol(RTLD_NEXT, "exit"),
                                  module_of((uintptr_t)hold_now), false});
        loader_walk(add_locals, snapshot);
        /* The records of other threads lead to the first one's, and that to all of the loader's. */
        if (getpid() == gettid())
            hold_hide(hold, (const void *)pthread_self(), THREAD_RECORD);
        add_ranges(snapshot);
        pthread_mutex_lock(&all.lock);
        take_arguments(snapshot);
        add_buffers(hold, finding);
        pthread_mutex_unlock(&all.lock);
        is_good = snapshot_finish(&hold->writer, snapshot, &error);
        snapshot_free(snapshot);
    }
    if (!is_good || !await_cli(path))
        model_note(NOTE_INFO, 1, "no snapshot could be taken: %s",
                   is_good ? "gpuvet did not answer" : error.text);
    pthread_mutex_unlock(&all.turn);
    free(hold);
    errno = saved_errno;
}

/* A signal handler may have called exit while this thread had a lock. */
static void at_exit(void) {
    struct timespec limit = {.tv_sec = time(NULL) + 1};
    if (all.exits++ || pthread_mutex_timedlock(&all.turn, &limit) != 0)
        return;
    pthread_mutex_unlock(&all.turn);
    if (pthread_mutex_timedlock(&all.lock, &limit) != 0)
        return;
    bool is_wanted = settings.holds & HOLD_AT_EXIT &&
                     (all.buffers.capacity || (uint64_t)getppid() == settings.cli);
    size_t cursor = 0;
    for (MapEntry *entry;
         settings.holds & HOLD_FOR_LEAKS && (entry = map_next(&all.buffers, &cursor));)
        is_wanted |= can_leak(entry->value) && !((Known *)entry->value)->buffer.freed;
    pthread_mutex_unlock(&all.lock);
    if (is_wanted)
        hold_now(TAKEN_AT_EXIT, 0, NULL);
}

/* Registered after the driver's and the runtime's own handlers, at_exit runs before them. */
static void hear(BufferEvent event, const Buffer *buffer) {
    pthread_mutex_lock(&all.lock);
    if (!all.watches_exit)
        all.watches_exit = !atexit(at_exit);
    Known *known = map_get(&all.buffers, buffer->id);
    if (event == BUFFER_ADDED && !known && (known = calloc(1, sizeof *known))) {
        for (size_t i = 0; i < MOST_FRONTS && fronts[i] && !buffer->base; i++)
            known->handle |= fronts[i]->handle ? fronts[i]->handle(buffer) : 0;
        if (!map_put(&all.buffers, buffer->id, known)) {
            free(known);
            known = NULL;
        }
    }
    if (known) {
        known->buffer = *buffer;
        known->is_gone = event == BUFFER_FORGOTTEN;
    }
    /* A span that is joined to its neighbour is forgotten too. */
    bool is_span = buffer->kind == OBJECT_MAPPED || buffer->kind == OBJECT_REGISTERED;
    if (known && known->is_gone && (buffer->freed || is_span || !can_leak(buffer))) {
        free(known->name);
        free(map_remove(&all.buffers, buffer->id));
    }
    pthread_mutex_unlock(&all.lock);
}

void hold_name_variable(uint64_t buffer, const char *name) {
    if (!settings.holds)
        return;
    pthread_mutex_lock(&all.lock);
    Known *known = map_get(&all.buffers, buffer);
    if (known && !known->name)
        known->name = strdup(name);
    pthread_mutex_unlock(&all.lock);
}

void hold_arguments(const Launch *launch, const HoldArgument *arguments, size_t count) {
    pthread_mutex_lock(&all.lock);
    Snapshot *own = &all.arguments;
    if (!all.has_chosen) {
        snapshot_free(own);
        all.launch = launch->index;
        Root root = {.kind = ROOT_ARGUMENT,
                     .name = snapshot_add_string(own, "%s", model_kernel_name(launch->kernel))};
        for (const HoldArgument *argument = arguments; count--; argument++) {
            root.symbol = argument->name ? snapshot_add_string(own, "%s", argument->name)
                                         : snapshot_add_string(own, "arg%u", argument->index);
            snapshot_add_loose_root(own, root, argument->offset, argument->value);
        }
    }
    pthread_mutex_unlock(&all.lock);
}

static void launched(const Launch *launch, bool is_selected) {
    if (!(settings.holds & HOLD_AT_LAUNCH) ||
        (settings.hold_launch ? launch->index != settings.hold_launch : !is_selected))
        return;
    pthread_mutex_lock(&all.lock);
    due_launch = all.has_chosen ? due_launch : launch->index;
    all.has_chosen = true;
    pthread_mutex_unlock(&all.lock);
}

bool hold_is_due(void) {
    return due_launch;
}

static void stopped(const RecordFinding *finding) {
    uint64_t launch = due_launch;
    due_launch = 0;
    if (launch)
        hold_now(TAKEN_AT_LAUNCH, launch, NULL);
    bool is_wanted =
        finding && (settings.holds & HOLD_AT_FINDING ||
                    (settings.holds & HOLD_FOR_STALE && finding->kind == FINDING_USE_AFTER_FREE));
    if (is_wanted && all.findings++ < (settings.holds & HOLD_AT_FINDING ? 1 : MOST_STALE))
        hold_now(TAKEN_AT_FINDING, finding->launch, finding);
}

void hold_add_front(const HoldFront *front) {
    fronts[fronts[0] != NULL] = front;
}

void hold_start(void) {
    static const BreakListener listener = {launched, stopped};
    if (settings.holds) {
        model_listen_to_breaks(&listener);
        model_buffer_listen(hear);
    }
}

void hold_finish(void) {
    if (settings.holds)
        at_exit();
}

void hold_forked(void) {
    all =
        (__typeof__(all)){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, .arguments.fd = -1};
    due_launch = 0;
}
