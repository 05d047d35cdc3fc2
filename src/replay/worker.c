/* Runs the cases in a child process, and starts another where one dies. */
#include "base/file.h"
#include "replay/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What is known of a case if the child dies in it. They share this. */
static Outcome *so_far;

static void note_launching(const Outcome *outcome) {
    *so_far = *outcome;
    so_far->state = REPLAY_FAILED;
}

/* It ends by exit, so that a check around it sees that. What kernels print stays out of the result.
 */
static _Noreturn void work(const CaseFolders *folders, size_t first, const ReplayOptions *options,
                           int fd) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    Outcome outcome = {0};
    for (size_t i = first; i < folders->count && !outcome.is_stranded; i++) {
        session_run(folders->items[i], options, &outcome, note_launching);
        *so_far = (Outcome){.state = REPLAY_UNUSABLE};
        if (!file_write_all(fd, &outcome, sizeof outcome))
            break;
    }
    for (Api api = API_CUDA; api <= API_OPENCL && !outcome.is_stranded; api++)
        if (session_backend(api))
            session_backend(api)->finish();
    exit(0);
}

static Outcome outcome_of_death(int ending, const ReplayOptions *options) {
    Outcome outcome = *so_far;
    int signal = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;
    if (signal == SIGALRM)
        error_set(&outcome.cause, "it did not end in %llu s; --time-limit changes that",
                  (unsigned long long)options->time_limit);
    else
        error_set(&outcome.cause, "%s ended its process: %s",
                  outcome.state == REPLAY_FAILED ? "it" : "the driver",
                  signal ? strsignal(signal) : "it called exit");
    return outcome;
}

/* Advances `*next` by at least one. */
static bool supervise(const CaseFolders *folders, size_t *next, const ReplayOptions *options,
                      OutcomeHandler *handler, void *data) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *so_far = (Outcome){.state = REPLAY_UNUSABLE};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        work(folders, *next, options, ends[1]);
    }
    close(ends[1]);
    FILE *stream = pid > 0 ? fdopen(ends[0], "r") : NULL;
    if (!stream) {
        close(ends[0]);
        return false;
    }
    Outcome outcome = {0}, received;
    while (*next < folders->count && !outcome.is_stranded &&
           fread(&received, sizeof received, 1, stream) == 1) {
        outcome = received;
        handler((*next)++, &outcome, data);
    }
    fclose(stream);
    int ending = 0;
    waitpid(pid, &ending, 0);
    if (*next < folders->count && !outcome.is_stranded) {
        outcome = outcome_of_death(ending, options);
        handler((*next)++, &outcome, data);
    }
    return true;
}

bool replay_all(const CaseFolders *folders, const ReplayOptions *options, OutcomeHandler *handler,
                void *data, Error *error) {
    so_far = mmap(NULL, sizeof *so_far, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool good = so_far != MAP_FAILED;
    signal(SIGCHLD, SIG_DFL);
    for (size_t next = 0; good && next < folders->count;)
        good = supervise(folders, &next, options, handler, data);
    if (!good)
        error_set(error, "cannot start a process: %s", strerror(errno));
    if (so_far != MAP_FAILED)
        munmap(so_far, sizeof *so_far);
    return good;
}
