/* The result of `gpuvet scan`, and the list of a snapshot's buffers. */
#ifndef GPUVET_REPORT_SCAN_H
#define GPUVET_REPORT_SCAN_H

#include "report/paths.h"
#include "report/trace/writer.h"
#include "scan/search.h"

typedef struct {
    const Search *search;
    PathNamer namer;
    uint64_t shown; /* the most paths in the text; 0 for all */
    size_t rescans;
    const char *state; /* where an unfinished search was saved, or NULL */
    double map_seconds, search_seconds;
} ScanReport;

void scan_text(ScanReport *report, TraceWriter *writer);
void scan_json(ScanReport *report, TraceWriter *writer);
void scan_page(ScanReport *report, TraceWriter *writer);
void scan_list_text(const Snapshot *snapshot, Text *out);
void scan_list_json(const Snapshot *snapshot, Text *out);
/* A line for each thing that it lacks. */
void scan_notes_text(const Snapshot *snapshot, Text *out);

#endif
