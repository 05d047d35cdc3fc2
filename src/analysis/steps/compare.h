/* Finds the first instance and step at which two runs of virtual machines differ. */
#ifndef GPUVET_ANALYSIS_STEPS_COMPARE_H
#define GPUVET_ANALYSIS_STEPS_COMPARE_H

#include "analysis/steps/playback.h"
#include "record/eip3155.h"

typedef struct {
    bool has_instance;
    uint64_t instance;
    uint64_t ignored; /* a bit for each EipField */
} StepsDiffOptions;

/* A zeroed one has no difference. Its texts are as the programs had them. */
typedef struct {
    const char *field; /* for scripts; NULL if there is no difference */
    uint64_t instance, step;
    Text place; /* for people: "stack[2]" */
    Text values[2];
    Text operation; /* "ADD at pc 4"; empty past the last step */
    bool is_before; /* it is in the state before the step, which a file shows */
    uint64_t line;  /* of a file, or 0 */

    uint64_t instances, steps; /* that were compared */
    uint64_t left_out;         /* instances that only one run recorded */
    uint64_t cut_short;        /* instances that are equal as far as both go, and lack an end */
    bool is_short;             /* only one run has gas, memory and keyed state */
    uint32_t absent;           /* a bit for each EipField that some step of a file lacks */
} StepsDiff;

/* Each is false if something cannot be read. The second has the recording as side `side`. */
bool compare_recordings(const Stepping *const runs[2], const StepsDiffOptions *options,
                        StepsDiff *out, Error *error);
bool compare_with_file(const Stepping *run, int side, const char *path,
                       const StepsDiffOptions *options, StepsDiff *out, Error *error);
void compare_free_diff(StepsDiff *diff);

/* For those two. Each returns whether the values differ, and if so describes that. */
bool compare_differ(StepsDiff *diff, const char *field);
bool compare_numbers(StepsDiff *diff, const char *field, uint64_t a, uint64_t b);
bool compare_stacks(StepsDiff *diff, const VmWord *a, size_t a_count, const VmWord *b,
                    size_t b_count);
bool compare_bytes(StepsDiff *diff, const char *field, uint64_t offset, Span a, Span b);
void compare_name_step(StepsDiff *diff, const Playback *playback);
/* False, with an error, if it stopped for a problem. */
bool compare_is_sound(const Playback *playback, Error *error);

#endif
