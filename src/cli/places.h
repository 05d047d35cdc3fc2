/* Where a run's outputs go. Ranks that each have a gpuvet, and that are given one name, get a part
 * of it each. */
#ifndef GPUVET_CLI_PLACES_H
#define GPUVET_CLI_PLACES_H

#include "cli/output.h"
#include "record/recording.h"

typedef struct {
    const char *pattern; /* NULL for a temporary recording */
    pid_t pid;
    bool overwrite;
} Place;

/* False if it would replace what the user has not asked to lose. One check may replace another. */
bool places_allow_recording(const Place *place, const char *verb, Error *error);
/* Each gives an absolute path, since the program may change its folder; or else an empty one. */
bool places_make_recording(const Place *place, const RecordingRun *run, char out[PATH_MAX],
                           Error *error);
bool places_make_capture(const Place *place, char out[PATH_MAX], Error *error);
/* As output_open, but a file that another rank is writing gets this rank's number added. */
bool places_open(Output *output, const char *pattern, pid_t pid, Error *error);

#endif
