/* A signal does not say whom else it went to. So an idle process stands in the group, and what is
 * sent to all stays pending there. It is `cat` and no copy of gpuvet, so that `pkill gpuvet` passes
 * it by. The kernel signals a group's newest member first. */
#include "cli/witness.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PENDING_FIELD "\nShdPnd:"

static pid_t pid;     /* 0 if there is none */
static int lifeline;  /* its input, so that it ends with gpuvet */
static uint64_t seen; /* by earlier ones, and not yet asked about */

void witness_start(void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) ||
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) ||
        posix_spawn(&pid, "/bin/cat", &actions, NULL, (char *[]){"cat", NULL}, (char *[]){NULL}))
        pid = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    lifeline = ends[1];
    if (!pid)
        close(lifeline);
}

void witness_end(void) {
    if (!pid)
        return;
    close(lifeline);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    pid = 0;
}

static uint64_t pending(void) {
    char path[32];
    Text status = {0};
    snprintf(path, sizeof path, "/proc/%d/status", (int)pid);
    const char *field =
        pid && file_read(path, &status, NULL) ? strstr(status.data, PENDING_FIELD) : NULL;
    uint64_t signals = field ? strtoull(field + strlen(PENDING_FIELD), NULL, 16) : 0;
    text_free(&status);
    return signals;
}

/* Only a new process has nothing pending. */
bool witness_saw(int number) {
    uint64_t bit = 1ULL << (number - 1), signals = seen | pending();
    seen = signals & ~bit;
    witness_end();
    witness_start();
    return signals & bit;
}
