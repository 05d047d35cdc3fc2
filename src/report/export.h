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

/* Makes the bytes of a file under src/report, and a NUL, the array NAME. The build must know that
 * the object depends on the file. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"report/" file "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

#endif
