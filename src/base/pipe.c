/* A child that calls exec always signals its parent. So a go-between that never does starts the
 * program and waits for it. The streams are files in memory, which cannot fill up or break. */
#include "base/pipe.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, STACK_SIZE = 256 << 10 };

#define LOADER_COMPLAINT "error while loading shared libraries: "

/* Under its usual name ThreadSanitizer takes it for a fork, and ends the program at its next
 * thread.
 */
extern __typeof__(clone) plain_clone __asm__("__clone");

typedef struct {
    char *const *words, *const *environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int cause, ending;
} Errand;

/* It has the caller's memory, while the calling thread stands still, and its own signal handlers.
 */
static int go_between(void *data) {
    Errand *errand = data;
    pid_t pid;
    signal(SIGCHLD, SIG_DFL);
    errand->cause = posix_spawnp(&pid, errand->words[0], &errand->actions, &errand->attributes,
                                 errand->words, errand->environment);
    if (!errand->cause)
        syscall(SYS_wait4, pid, &errand->ending, 0, NULL);
    return 0;
}

static void run(Errand *errand) {
    sigset_t all, before;
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    errand->cause = ENOMEM;
    if (stack == MAP_FAILED)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = plain_clone(go_between, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, errand);
    if (pid < 0)
        errand->cause = errno;
    else
        waitpid(pid, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(stack, STACK_SIZE);
}

/* Above the standard streams, which the caller may have closed. */
static int open_stream(void) {
    int low = memfd_create("gpuvet", MFD_CLOEXEC);
    int fd = low < 0 ? low : fcntl(low, F_DUPFD_CLOEXEC, STREAMS);
    if (low >= 0)
        close(low);
    return fd;
}

static bool read_stream(int fd, Text *out) {
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0 || !text_reserve(out, (size_t)size) ||
        pread(fd, out->data + out->size, (size_t)size, 0) != size)
        return false;
    out->size += (size_t)size;
    out->data[out->size] = '\0';
    return true;
}

static bool explain(const Errand *errand, int errors, Error *error) {
    const char *name = basename(errand->words[0]);
    if (errand->cause)
        return error_set(error, "cannot run %s: %s", name, strerror(errand->cause));
    Text said = {0};
    const char *line = read_stream(errors, &said) ? said.data : "";
    const char *mark = strstr(line, "error:");
    while (mark && mark > line && mark[-1] != '\n')
        mark--;
    const char *library = strstr(line, LOADER_COMPLAINT);
    library = library ? library + strlen(LOADER_COMPLAINT) : NULL;
    line = mark ? mark : line;
    if (WIFSIGNALED(errand->ending))
        error_set(error, "%s ended: %s", name, strsignal(WTERMSIG(errand->ending)));
    else if (library)
        error_set(error, "%s cannot load %.*s; install that library", name,
                  (int)strcspn(library, ":\n"), library);
    else if (*line)
        error_set(error, "%.*s", (int)strcspn(line, "\n"), line);
    else
        error_set(error, "%s failed", name);
    text_free(&said);
    return false;
}

bool pipe_through(char *const *words, char *const *environment, Span input, Text *output,
                  Error *error) {
    Errand errand = {words, environment, .ending = 1};
    int fds[STREAMS], cancel_state;
    sigset_t none;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sigemptyset(&none);
    posix_spawnattr_init(&errand.attributes);
    posix_spawnattr_setsigmask(&errand.attributes, &none);
    posix_spawnattr_setflags(&errand.attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&errand.actions);
    for (int i = 0; i < STREAMS; i++) {
        fds[i] = open_stream();
        int cause =
            fds[i] < 0 ? errno : posix_spawn_file_actions_adddup2(&errand.actions, fds[i], i);
        errand.cause = cause ? cause : errand.cause;
    }
    if (!errand.cause &&
        (!file_fits_limit(input.size) || !file_write_all(fds[0], input.data, input.size) ||
         lseek(fds[0], 0, SEEK_SET)))
        errand.cause = errno;
    if (!errand.cause)
        run(&errand);
    bool done = errand.cause || errand.ending
                    ? explain(&errand, fds[STDERR_FILENO], error)
                    : read_stream(fds[STDOUT_FILENO], output) || error_set(error, "out of memory");
    for (int i = 0; i < STREAMS; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    posix_spawn_file_actions_destroy(&errand.actions);
    posix_spawnattr_destroy(&errand.attributes);
    pthread_setcancelstate(cancel_state, NULL);
    return done;
}
