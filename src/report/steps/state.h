/* What the text and the page share of an instance. */
#ifndef GPUVET_REPORT_STEPS_STATE_H
#define GPUVET_REPORT_STEPS_STATE_H

#include "analysis/steps/playback.h"
#include "report/export.h"

/* Each appends whole lines. */
void steps_put_entry(Text *out, const VmEntry *entry, uint64_t code_size);
void steps_put_rows(const VmMemory *memory, TraceWriter *writer);
/* "ended after 7 steps: ...", with the text as the program had it. */
void steps_put_end(const Playback *playback, Text *line);
/* Leaves the playback only the chosen steps. False, with the cause, if it has none of them. */
bool steps_narrow(Playback *playback, Choice steps, Error *error);

#endif
