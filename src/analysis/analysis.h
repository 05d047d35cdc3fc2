/* Turns recordings into a Result. Memory grows with the places, kernels and live objects of a run,
 * and only a timeline's with its length. Not thread-safe. */
#ifndef GPUVET_ANALYSIS_ANALYSIS_H
#define GPUVET_ANALYSIS_ANALYSIS_H

#include "analysis/timeline/timeline.h"
#include "record/reader.h"

typedef struct Analysis Analysis;

/* NULL if memory ran out. Later shortages show as a loss in the result. */
Analysis *analysis_new(void);
void analysis_free(Analysis *analysis);

/* Suppressions come before any record. After a failure the analysis is fit only to be freed. */
bool analysis_read_suppressions(Analysis *analysis, const char *path, Error *error);
/* Writes those that were read into a recording, and takes those that a recording keeps. */
bool analysis_keep_suppressions(const Analysis *analysis, const char *folder, Error *error);
bool analysis_restore_suppressions(Analysis *analysis, const char *folder, Error *error);

/* Has the events of traces told to a listener. It comes before any record. */
void analysis_listen(Analysis *analysis, const TraceListener *listener, void *data);

/* The same for the records of a full memory trace, which it tells of in analysis_add. */
void analysis_listen_to_warps(Analysis *analysis, const WarpListener *listener, void *data);

/* Gives the result a timeline. It comes before any record. */
void analysis_keep_timeline(Analysis *analysis, Describer *describe);

/* Takes what a running program has recorded since the last call. Returns the number of records. */
size_t analysis_follow(Analysis *analysis, Reader *reader);
/* Takes the rest of a recording, with its leaks and losses. The reader may then be closed, and
 * another recording merged in. */
void analysis_add(Analysis *analysis, Reader *reader);
/* Before analysis_add: takes what the same recording says of the holders of buffers. */
void analysis_add_holders(Analysis *analysis, const char *folder);
/* After analysis_add: takes what the same recording says of Python frameworks. */
void analysis_add_frameworks(Analysis *analysis, const char *folder);
/* After analysis_add, for a run that has just ended: names the files of its captured launches. */
void analysis_name_captures(Analysis *analysis);
/* Adds a loss that no recording could tell of. */
void analysis_lose(Analysis *analysis, const char *what);
/* Gives the verdict; call it once, last. Leaks are findings if `leak_check` or a recording says. */
void analysis_conclude(Analysis *analysis, bool leak_check);

/* The same pointer every time. Until analysis_conclude it holds what is known so far. */
const Result *analysis_result(const Analysis *analysis);

#endif
