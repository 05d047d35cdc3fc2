/* Starts the program, passes signals on to it, and learns how it ended. */
#include "cli/child.h"

#include "base/file.h"
#include "base/vec.h"
#include "cli/verb.h"
#include "cli/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The environment comes as strings with their NULs, and an empty one says that it is whole. */
static char **receive_environment(int channel, Text *text) {
    char block[4096];
    for (ssize_t got; (got = read(channel, block, sizeof block)) > 0;)
        text_append(text, block, (size_t)got);
    VEC(char *) variables = {0};
    for (size_t at = 0; !text->failed && at < text->size; at += strlen(text->data + at) + 1) {
        char *variable = text->data[at] ? text->data + at : NULL;
        if (!vec_push(&variables, variable))
            break;
        if (!variable)
            return variables.items;
    }
    vec_free(&variables);
    return NULL;
}

/* As in a shell, a file of no known format is a script, unless it is plainly not text. */
static bool looks_like_text(const char *path) {
    char start[128];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, start, sizeof start);
    return got >= 0 && !memchr(start, '\0', (size_t)got);
}

static _Noreturn void become_program(int channel, const char *path, char **command) {
    /* Killing gpuvet must stop the program, as killing the program itself would. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Text text = {0};
    char **environment = receive_environment(channel, &text);
    if (!environment)
        _exit(STATUS_FAILED);
    execve(path, command, environment);
    int cause = errno;
    if (cause == ENOEXEC && looks_like_text(path))
        execvpe(path, command, environment);
    file_write_all(channel, &cause, sizeof cause);
    _exit(STATUS_CANNOT_RUN);
}

bool child_hold(Child *child, const char *path, char **command, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start a process: %s", strerror(errno));
    *child = (Child){.pid = fork(), .channel = ends[0]};
    int cause = errno;
    if (child->pid <= 0)
        close(ends[0]);
    if (child->pid == 0)
        become_program(ends[1], path, command);
    close(ends[1]);
    /* Ignoring SIGCHLD would discard the status, and a failed write should be an error. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return child->pid > 0 || error_set(error, "cannot start a process: %s", strerror(cause));
}

static sigset_t awaited_signals(void) {
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&set, signals[i]);
    return set;
}

void child_take_signals(void) {
    sigset_t set = awaited_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
}

int child_release(Child *child) {
    witness_start();
    for (char **variable = environ; *variable; variable++)
        if (**variable)
            file_write_all(child->channel, *variable, strlen(*variable) + 1);
    file_write_all(child->channel, "", 1);
    shutdown(child->channel, SHUT_WR);
    int cause;
    if (read(child->channel, &cause, sizeof cause) != sizeof cause)
        cause = 0;
    close(child->channel);
    if (cause) {
        waitpid(child->pid, NULL, 0);
        witness_end();
    }
    return cause;
}

void child_abandon(Child *child) {
    close(child->channel);
    waitpid(child->pid, NULL, 0);
}

/* A terminal signals its whole foreground group, and a second Ctrl-C is not what was typed. Only
 * its hang-up goes to the leader of the session alone. */
static bool needs_forwarding(const Child *child, const siginfo_t *info) {
    if (info->si_signo == SIGCHLD)
        return false;
    bool has_it = witness_saw(info->si_signo) && getpgid(child->pid) == getpgrp();
    if (info->si_code != SI_KERNEL)
        return info->si_pid != child->pid && !has_it;
    if (info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid()))
        return true;
    return getpgid(child->pid) != getpgrp();
}

bool child_wait(Child *child, long milliseconds) {
    sigset_t set = awaited_signals();
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    siginfo_t info;
    if (sigtimedwait(&set, &info, &limit) > 0 && needs_forwarding(child, &info))
        kill(child->pid, info.si_signo);
    int ending;
    if (waitpid(child->pid, &ending, WNOHANG) != child->pid)
        return false;
    witness_end();
    child->signal = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;
    child->status = child->signal ? STATUS_SIGNAL + child->signal : WEXITSTATUS(ending);
    return true;
}
