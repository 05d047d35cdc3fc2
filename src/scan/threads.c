/* Stops a process's threads for a moment, and reads their registers. */
#include "base/clock.h"
#include "base/file.h"
#include "scan/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (5 * NS_PER_S)
enum { PAUSE_US = 200, PEEKS = 100 };

bool threads_read_proc(pid_t pid, const char *name, Text *out) {
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return file_read(path, out, NULL) && out->data;
}

/* What follows a key of the status file, cut to a few bytes; empty if there is none. */
static const char *status_of(pid_t thread, const char *key, char out[32]) {
    Text status = {0};
    const char *line =
        threads_read_proc(thread, "status", &status) ? strstr(status.data, key) : NULL;
    snprintf(out, 32, "%s", line ? line + strlen(key) : "");
    text_free(&status);
    return out;
}

static bool is_dead(pid_t thread) {
    char state[32];
    return strchr("ZX", *status_of(thread, "\nState:\t", state));
}

static long number_of(pid_t thread, const char *key) {
    char number[32];
    return strtol(status_of(thread, key, number), NULL, 10);
}

bool threads_explain(pid_t pid, int cause, Error *error) {
    char state[32];
    long tracer = number_of(pid, "\nTracerPid:\t"), user = number_of(pid, "\nUid:\t");
    if (!*status_of(pid, "\nState:\t", state))
        return error_set(error, "there is no process %d", (int)pid);
    if (is_dead(pid))
        return error_set(error, "process %d has exited", (int)pid);
    if (cause != EPERM && cause != EACCES)
        return error_set(error, "cannot read process %d: %s", (int)pid, strerror(cause));
    if (tracer && tracer != getpid())
        return error_set(error,
                         "process %d is being traced by process %ld; detach that debugger, or scan "
                         "a core file that it writes",
                         (int)pid, tracer);
    if (user != (long)getuid() && getuid())
        return error_set(error, "process %d belongs to user %ld; take the snapshot as that user",
                         (int)pid, user);
    char path[64];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%d/mem", (int)pid);
    if (stat(path, &info) == 0 && info.st_uid != getuid() && getuid())
        return error_set(
            error,
            "process %d may not be read: it has changed its rights, or has asked not to be dumped",
            (int)pid);
    Text scope = {0};
    int level = file_read("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL) && scope.data
                    ? *scope.data - '0'
                    : 0;
    text_free(&scope);
    if (level)
        return error_set(error,
                         "kernel.yama.ptrace_scope is %d, which does not let gpuvet read process "
                         "%d; %sask the administrator",
                         level, (int)pid,
                         level == 1 ? "start the program with `gpuvet snapshot -o FILE -- CMD`, or "
                                    : "");
    return error_set(error,
                     "the kernel does not let gpuvet trace process %d; a container or a security "
                     "module may forbid that",
                     (int)pid);
}

static bool list_threads(pid_t pid, Stopped *out) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *folder = opendir(path);
    bool is_good = folder;
    for (struct dirent *entry; is_good && (entry = readdir(folder));)
        is_good = *entry->d_name == '.' || vec_push(out, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    return is_good;
}

/* It asks rather than waits, so that it never takes a child's exit status. */
static bool await_stop(pid_t id, Layout *layout, Error *error) {
    elf_gregset_t registers;
    struct iovec into = {registers, sizeof registers};
    for (uint64_t start = clock_ns(); ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &into) != 0;
         usleep(PAUSE_US)) {
        if (is_dead(id))
            return true;
        if (clock_ns() - start > PATIENCE)
            return error_set(error,
                             "thread %d does not stop; it may be waiting for a disk or a driver",
                             (int)id);
    }
    if (into.iov_len != sizeof registers)
        return error_set(error, "process %d is not a 64-bit program", (int)id);
    ThreadState thread = {.id = (uint32_t)id};
    layout_take_registers(&thread, registers);
    return vec_push(&layout->threads, thread) || error_set(error, "out of memory");
}

static bool seize(pid_t pid, pid_t id, Stopped *stopped, Error *error) {
    VEC_EACH (known, stopped)
        if (*known == id)
            return true;
    if (!vec_reserve(stopped, stopped->count + 1))
        return error_set(error, "out of memory");
    if (ptrace(PTRACE_SEIZE, id, NULL, NULL) != 0) {
        int cause = errno;
        return is_dead(id) || threads_explain(pid, cause, error);
    }
    stopped->items[stopped->count++] = id;
    ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
    return true;
}

/* A thread may start another before it stops, so the list is read until it has no new one. */
bool threads_stop(pid_t pid, Stopped *stopped, Layout *layout, Error *error) {
    bool is_good = true;
    for (size_t before = SIZE_MAX; is_good && before != stopped->count;) {
        Stopped all = {0};
        before = stopped->count;
        is_good = list_threads(pid, &all) || threads_explain(pid, errno, error);
        VEC_EACH (id, &all)
            is_good = is_good && seize(pid, *id, stopped, error);
        vec_free(&all);
        for (size_t i = before; i < stopped->count; i++)
            is_good = await_stop(stopped->items[i], layout, is_good ? error : NULL) && is_good;
    }
    return is_good && (layout->threads.count || threads_explain(pid, ESRCH, error));
}

/* A thread that stopped for a signal, rather than for us, still gets it. */
void threads_let_go(pid_t pid, Stopped *stopped) {
    VEC_EACH (id, stopped) {
        siginfo_t info;
        long signal = ptrace(PTRACE_GETSIGINFO, *id, NULL, &info) == 0 &&
                              info.si_code >> 8 != PTRACE_EVENT_STOP
                          ? info.si_signo
                          : 0;
        if (ptrace(PTRACE_DETACH, *id, NULL, signal) != 0 && *id != pid)
            waitpid(*id, NULL, __WALL | (is_dead(pid) ? 0 : WNOHANG));
    }
    vec_free(stopped);
}

/* The kernel tells the stack pointer of a thread that is waiting: the last word but one. */
static uint64_t peek_at_stack(pid_t id) {
    uint64_t stack = 0;
    for (int tries = 0; !stack && tries < PEEKS; tries++) {
        Text call = {0};
        bool is_there = threads_read_proc(id, "syscall", &call);
        char *last = is_there ? strrchr(call.data, ' ') : NULL;
        if (last)
            *last = '\0';
        stack = last && strrchr(call.data, ' ') ? strtoull(strrchr(call.data, ' '), NULL, 16) : 0;
        text_free(&call);
        if (!is_there)
            break;
        if (!stack)
            usleep(PAUSE_US);
    }
    return stack;
}

size_t threads_peek(pid_t pid, Layout *layout) {
    Stopped all = {0};
    size_t unknown = 0;
    list_threads(pid, &all);
    VEC_EACH (id, &all) {
        ThreadState thread = {(uint32_t)*id, .stack = peek_at_stack(*id)};
        unknown += !vec_push(&layout->threads, thread) || (!thread.stack && !is_dead(*id));
    }
    vec_free(&all);
    return unknown;
}
