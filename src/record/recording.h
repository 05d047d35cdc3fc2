/* The CLI's own part of a recording: the folder, and the manifest that says what was run. */
#ifndef GPUVET_RECORD_RECORDING_H
#define GPUVET_RECORD_RECORDING_H

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

#define RECORDING_FORMAT 1

typedef struct {
    const char *verb;           /* "check", "trace", "memtrace" or "steps" */
    const char *const *command; /* ends in NULL */
    bool leak_check;            /* --leak-check full */
} RecordingRun;

/* Starts a recording in `folder`, which is made if it is missing (its parent must exist). An
 * earlier recording there is replaced; a folder that holds anything else is refused. */
bool recording_create(const char *folder, const RecordingRun *run, Error *error);
/* Adds how the program ended: `status` is its exit status, or 128 + `signal`; `signal` may be 0. */
bool recording_finish(const char *folder, int status, int signal, Error *error);

/* Further files that a recording may hold. */
typedef enum { PART_FRAMEWORKS, PART_SUPPRESSIONS, PART_HOLDERS } RecordingPart;

bool recording_write_part(const char *folder, RecordingPart part, const Text *text, Error *error);
/* Appends it to `out`, which the caller frees even on failure. A part that was never written is
 * empty. Of one that is cut short it appends what there is, and fails. */
bool recording_read_part(const char *folder, RecordingPart part, Text *out, Error *error);

/* Whether the folder has a manifest, of any format. */
bool recording_exists(const char *folder);
/* Deletes a recording's own files. */
void recording_empty(const char *folder);
/* The same, and then the folder if that is empty. */
void recording_remove(const char *folder);

/* Ranks that share a name each have a recording in a folder below it. */
typedef VEC(char *) RecordingList;
/* Appends those in the order of their ranks, or else the folder itself. False if memory ran out. */
bool recording_list(const char *folder, RecordingList *out);
void recording_free_list(RecordingList *list);
/* Removes those of the ranks from `first` on. */
void recording_remove_ranks(const char *folder, uint32_t first);

#endif
