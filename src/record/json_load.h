/* Parses untrusted JSON, with a limit on the memory that it can take. Keeps no state. */
#ifndef GPUVET_RECORD_JSON_LOAD_H
#define GPUVET_RECORD_JSON_LOAD_H

#include "base/text.h"

#include <jansson.h>

/* As json_loadb, which also limits the nesting. */
json_t *json_load_limited(Span text, size_t flags, json_error_t *problem);

#endif
