/* Plays one instance's steps, with the whole state before and after each. It holds that state, and
 * nothing of other instances but where their chunks lie. Start from a zeroed one. Not thread-safe.
 */
#ifndef GPUVET_ANALYSIS_STEPS_PLAYBACK_H
#define GPUVET_ANALYSIS_STEPS_PLAYBACK_H

#include "analysis/steps/batches.h"
#include "analysis/steps/vm.h"

typedef struct {
    uint64_t number; /* from 0 */
    uint64_t pc, opcode, cost;
    uint32_t error; /* known once it is applied */
} VmStep;

typedef struct {
    uint64_t step, order;
    StepsRecord record;
} Amendment;

typedef struct {
    const Batch *batch;
    uint64_t instance;
    uint64_t first, end; /* the steps that it gives; a caller may narrow them before the first */
    uint64_t made;       /* all that the instance is known to have made */
    bool is_whole;       /* its end was recorded */
    bool reads_on;       /* set by a caller that will go through the instances in order */

    Vm vm;
    VmStep step;
    VEC(StepsRecord) changes; /* the step's, to memory and to keyed state */
    bool has_ended;           /* after the last step, these are known */
    uint32_t error;
    uint64_t gas_used;
    Text output;
    const char *problem; /* NULL, or why it stopped before step `next` */
    uint64_t next;

    StepsFile *file;
    const char *stream;
    Tape tape;
    StepsRecord record; /* the one that is looked at */
    Text bytes;
    bool has_record, is_before, has_amendments;
    VEC(Amendment) amendments;
    VmStack amended;
} Playback;

/* False, with the cause, if the instance is not in the recording. It may be called again. */
bool playback_open(Playback *playback, const Stepping *all, uint64_t instance, Error *error);
/* How many of the recorded instances of its batch that follow it have no chunk at all. */
uint64_t playback_blanks_after(const Playback *playback);
void playback_free(Playback *playback);
/* Goes to the next step, and leaves the state as it was before that. False after the last. */
bool playback_next(Playback *playback);
/* Leaves the state as it was after the step. False if there is a problem. */
bool playback_apply(Playback *playback);
/* After that: the stack, with the result of a call that the step made. */
const VmStack *playback_stack(Playback *playback);

static inline bool playback_is_full(const Playback *playback) {
    return !(playback->batch->facts.flags & BATCH_IS_SHORT);
}

/* The name of the step's opcode, or its number. */
void playback_put_opcode(const Playback *playback, Text *out);
/* The name of an error, or its number. */
void batch_put_error(const Batch *batch, uint32_t error, Text *out);

#endif
