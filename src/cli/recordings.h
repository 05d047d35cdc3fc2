/* Reads kept recordings, and writes a result in a format as they are read. */
#ifndef GPUVET_CLI_RECORDINGS_H
#define GPUVET_CLI_RECORDINGS_H

#include "analysis/analysis.h"
#include "cli/output.h"
#include "report/report.h"

/* The recordings that `names` stand for, which are all of one verb. `names` ends in NULL. */
bool recordings_find(char *const *names, RecordingList *out, RunKind *kind, Error *error);
bool recordings_read(Analysis *analysis, const RecordingList *folders, Error *error);

/* One output in one format. The caller sets the first two fields of a zeroed one. */
typedef struct {
    const Format *format;
    Output *output;
    TraceWriter writer;
} Rendering;

/* Has text written as it comes; with `is_held`, only at the end. */
void rendering_start(Rendering *rendering, bool is_held);
/* The same for a trace, or a format of memory traces, before any record. */
void rendering_listen(Rendering *rendering, Analysis *analysis, bool is_held);
void rendering_flush(Rendering *rendering);
void rendering_end(Rendering *rendering, const Result *result);

#endif
