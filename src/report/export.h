/* The formats that are files for another program: a page, a trace viewer's events, SARIF and a
 * database. Each takes a run of any kind. */
#ifndef GPUVET_REPORT_EXPORT_H
#define GPUVET_REPORT_EXPORT_H

#include "analysis/timeline/timeline.h"
#include "base/error.h"
#include "report/trace/writer.h"

typedef struct {
    bool is_given;
    uint64_t first, last;
} Choice;

typedef struct {
    const Result *result; /* with a timeline, if the format needs one */
    TraceWriter *writer;
    Choice instance, steps; /* for a page */
} Export;

typedef bool Exporter(const Export *job, Error *error);
Exporter export_page, export_perfetto, export_sarif, export_sqlite;

/* "rank 3", or else "process 1234" */
void export_process_name(const Participant *process, Text *out);
/* "stream 2" or "thread 1" */
void export_track_name(const Timeline *timeline, const Track *track, Text *out);

#endif
