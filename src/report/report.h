/* The output formats. A format costs one file and one row in formats.c. Each appends to `out`,
 * whose `failed` says if memory ran out. */
#ifndef GPUVET_REPORT_REPORT_H
#define GPUVET_REPORT_REPORT_H

#include "analysis/result.h"
#include "analysis/steps/playback.h"
#include "base/error.h"
#include "report/export.h"

typedef void StepsWriter(Playback *playback, TraceWriter *writer);

typedef struct {
    const char *name;
    void (*write)(const Result *result, Text *out);
    /* For a trace, in place of that. */
    const TraceListener *listener;
    void (*end_trace)(TraceWriter *writer, const Result *result);
    /* For a format of full memory traces, in place of all those. */
    const WarpListener *warps;
    /* For one instance of a recording of steps. */
    StepsWriter *steps;
    /* For a file that another program reads, in place of all those. */
    Exporter *export;
    bool needs_gas, needs_timeline, is_unreadable; /* the last on a terminal */
} Format;

#define REPORT_FORMATS "text|json|html|perfetto|sarif|sqlite|nvbit|jsonl|cuevm|eip3155"

/* NULL, with an error that lists the formats, for an unknown name. */
const Format *report_format(const char *name, Error *error);

void report_text(const Result *result, Text *out);
/* Appends what the run amounts to, in a line, with the text as the program had it. */
void report_verdict(const Result *result, Text *line);
void report_json(const Result *result, Text *out);
void report_suppressions(const Result *result, Text *out);

/* Text that is written while the result grows. Start from a zeroed one, with the limit and marks
 * set. */
typedef struct {
    VEC(uint64_t) counts; /* of the findings written so far, as they were then */
    uint64_t limit;       /* --print-limit; 0 for none */
    bool has_marks;       /* those of marks.h */
    unsigned hints;       /* advice that was given, and is not repeated */
} LiveText;

/* Appends those of the first `count` findings that have not been written. */
void report_text_live(LiveText *live, const Result *result, size_t count, Text *out);
/* Appends the other findings, the counts that have grown and the summary. Frees `live`. */
void report_text_end(LiveText *live, const Result *result, Text *out);

#endif
