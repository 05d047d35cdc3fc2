/* Preloaded, it fails the full trace's writes after the first two. BAD_DISK is "full", "dead" (a
 * write never returns) or "slow". */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

__attribute__((visibility("default"))) ssize_t pwritev(int fd, const struct iovec *parts, int count,
                                                       off_t at) {
    static int writes;
    const char *fault = ++writes > 2 && getenv("BAD_DISK") ? getenv("BAD_DISK") : "";
    while (strcmp(fault, "dead") == 0)
        pause();
    if (strcmp(fault, "slow") == 0)
        usleep(5000);
    errno = ENOSPC;
    return strcmp(fault, "full") == 0 ? -1 : pwritev2(fd, parts, count, at, 0);
}
