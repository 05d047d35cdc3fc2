/* One instance of a recording of steps, for `report`. */
#ifndef GPUVET_CLI_INSTANCE_H
#define GPUVET_CLI_INSTANCE_H

#include "cli/options.h"
#include "cli/recordings.h"

OptionParser instance_option;       /* Choice, from N */
OptionParser instance_steps_option; /* Choice, from N or N-M */

/* Writes the chosen instance, or else the first. What was readable is written even on failure. */
bool instance_write(Rendering *rendering, const Result *result, Choice instance, Choice steps,
                    Error *error);

#endif
