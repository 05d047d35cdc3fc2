/* Gets the agent into a program, through the environment. */
#ifndef GPUVET_CLI_INJECT_H
#define GPUVET_CLI_INJECT_H

#include "base/settings.h"

#include <limits.h>

/* The agent that belongs to this executable, in a build tree or installed. */
bool inject_find_agent(char path[PATH_MAX], Error *error);
/* The same, by a name that can stand in a loader's list for as long as this process lives. */
bool inject_loadable_agent(char path[PATH_MAX], Error *error);
/* Changes this process's environment, so that programs started in it load the agent with these
 * settings. The user's own preloads and layers stay. */
bool inject_agent(const Settings *wanted, Error *error);
/* Likewise, for seeing inside pools: Python adjusts the frameworks that it imports, NVTX finds
 * the agent, and pyopencl builds from source. */
bool inject_pool_hooks(Error *error);

#endif
