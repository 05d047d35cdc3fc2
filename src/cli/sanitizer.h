/* The options that gpuvet takes from compute-sanitizer and has no other form of. */
#ifndef GPUVET_CLI_SANITIZER_H
#define GPUVET_CLI_SANITIZER_H

#include "cli/options.h"

/* Text, which gets a line of types/pattern.h for each pair. */
OptionParser sanitizer_name_option, sanitizer_exclude_option;
OptionParser sanitizer_padding_option; /* uint64_t */
OptionParser sanitizer_tool_option;    /* uint64_t, set to 1 */

#endif
