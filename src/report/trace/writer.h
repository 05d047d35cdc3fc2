/* Writes a trace while it goes by, so that its length costs no memory. Not thread-safe. */
#ifndef GPUVET_REPORT_TRACE_WRITER_H
#define GPUVET_REPORT_TRACE_WRITER_H

#include "analysis/result.h"
#include "analysis/trace/events.h"
#include "base/map.h"

/* The places of the choices of --show. */
typedef enum { SHOW_ALL, SHOW_LAUNCHES, SHOW_NAMES, SHOW_SUMMARY } Show;

/* The `data` of a format's listener. The caller sets the first fields of a zeroed one. */
typedef struct TraceWriter {
    Show show;                             /* for text */
    const char *ranks;                     /* likewise; NULL for all */
    void (*flush)(void *data, Text *text); /* empties it; NULL keeps all until the end */
    /* May be NULL. For a memory trace: false once the output takes no more. */
    bool (*advance)(struct TraceWriter *writer, double part);
    void *data;

    Text out, line;
    Map words; /* see writer_word */
    uint64_t launches;
} TraceWriter;

extern const TraceListener trace_text_listener, trace_json_listener;
/* Each appends what follows the last event. */
void trace_text_end(TraceWriter *writer, const Result *result);
void trace_json_end(TraceWriter *writer, const Result *result);
/* An argument that is not shown as a buffer. */
void trace_text_value(Text *out, const Parameter *parameter, const char *bytes, bool is_pointer);
void writer_free(TraceWriter *writer);

/* For the formats. Appends what `quote` makes of a string that lasts, and remembers that. */
void writer_word(TraceWriter *writer, const char *string, void (*quote)(Text *, const char *));
/* Call it after each event. */
void writer_settle(TraceWriter *writer);
/* The view of this pointer from before or after the launch, or NULL. */
const Seen *writer_view(const TracedLaunch *launch, const Pointer *pointer, bool is_after);
/* The number of values that the parameter is, if it is a number or a vector; or 0. */
unsigned writer_lanes(const Parameter *parameter);
/* Whether it has no type, and the size of a number. */
bool writer_is_word(const Parameter *parameter);
/* The end of an argument's pointers, which start at `first`. */
const Pointer *writer_pointers_end(const TracedLaunch *launch, const Pointer *first,
                                   uint32_t argument);
/* Whether the parameter is one pointer, and not a struct with some. */
bool writer_is_pointer(const Parameter *parameter, const Pointer *first, const Pointer *end);
/* Its type, or else one that says its size. */
void writer_type(TraceWriter *writer, const Parameter *parameter, bool is_pointer,
                 void (*quote)(Text *, const char *));
void writer_hex(Text *out, const void *bytes, size_t size);
/* "12.3 us" */
void writer_time(Text *out, double nanoseconds);

/* profile_text.c */
void profile_text(const Result *result, Text *out);

#endif
