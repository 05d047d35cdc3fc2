/* What `replay` found, as text and as JSON. */
#ifndef GPUVET_REPORT_REPLAY_H
#define GPUVET_REPORT_REPLAY_H

#include "replay/replay.h"
#include "report/json_value.h"

/* `launch` is empty if the manifest could not be read. */
void replay_text(const char *folder, const Case *launch, const Outcome *outcome, Text *out);
json_t *replay_json(const char *folder, const Case *launch, const Outcome *outcome);
void replay_summary(const uint64_t counts[REPLAY_STATES], Text *out);

#endif
