/* Finds the agent, and names it to the dynamic loader and the OpenCL loader. */
#include "cli/inject.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AGENT_NAME "libgpuvet-agent.so"

static void drop_last_part(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

bool inject_find_agent(char path[PATH_MAX], Error *error) {
    char prefix[PATH_MAX];
    if (!realpath("/proc/self/exe", prefix))
        return error_set(error, "cannot find gpuvet's own file: %s", strerror(errno));
    drop_last_part(prefix);
    drop_last_part(prefix);
    errno = ENAMETOOLONG;
    if (snprintf(path, PATH_MAX, "%s/lib/gpuvet/" AGENT_NAME, prefix) < PATH_MAX &&
        access(path, R_OK) == 0)
        return true;
    return error_set(error, "cannot read the agent %.300s: %s; install gpuvet with `make install`",
                     path, strerror(errno));
}

/* LD_PRELOAD splits at spaces and colons, expands $, and has no quoting. Such a folder is named
 * through a descriptor that stays open until gpuvet exits. */
bool inject_loadable_agent(char path[PATH_MAX], Error *error) {
    if (!inject_find_agent(path, error))
        return false;
    if (!strpbrk(path, " :$"))
        return true;
    drop_last_part(path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_set(error, "cannot open %.300s: %s", path, strerror(errno));
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d/" AGENT_NAME, (int)getpid(), folder);
    return access(path, R_OK) == 0 ||
           error_set(error, "gpuvet is installed in a path with a space, colon or dollar sign, and "
                            "/proc offers no other name for it; install it elsewhere");
}

typedef enum { AT_FRONT, AT_BACK } Position;

static bool add_to_list(const char *variable, const char *item, Position position, Error *error) {
    const char *old = getenv(variable);
    Text list = {0};
    if (!old || !*old)
        text_puts(&list, item);
    else if (strstr(old, item))
        text_puts(&list, old);
    else if (position == AT_FRONT)
        text_printf(&list, "%s:%s", item, old);
    else
        text_printf(&list, "%s:%s", old, item);
    bool done = !list.failed && setenv(variable, list.data, 1) == 0;
    text_free(&list);
    return done || error_set(error, "cannot set %s: %s", variable, strerror(ENOMEM));
}

bool inject_agent(const Settings *wanted, Error *error) {
    char agent[PATH_MAX];
    /* In both lists the agent is nearest to the driver, so that the user's libraries see the calls
     * that the program made. ASan's runtime would refuse to start behind any preloaded library. */
    return inject_loadable_agent(agent, error) &&
           add_to_list("LD_PRELOAD", agent, AT_BACK, error) &&
           add_to_list("OPENCL_LAYERS", agent, AT_FRONT, error) &&
           add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", AT_BACK, error) &&
           settings_export(wanted, error);
}

bool inject_pool_hooks(Error *error) {
    char folder[PATH_MAX], hook[PATH_MAX + 32];
    if (!inject_loadable_agent(folder, error))
        return false;
    /* NVTX takes one tool, and the user's goes first. */
    if (setenv("NVTX_INJECTION64_PATH", folder, 0) != 0)
        return error_set(error, "cannot set NVTX_INJECTION64_PATH: %s", strerror(errno));
    /* A binary from pyopencl's cache has no source to check. */
    if (setenv("PYOPENCL_NO_CACHE", "1", 0) != 0)
        return error_set(error, "cannot set PYOPENCL_NO_CACHE: %s", strerror(errno));
    drop_last_part(folder);
    snprintf(hook, sizeof hook, "%s/python", folder);
    return add_to_list("PYTHONPATH", hook, AT_FRONT, error);
}
