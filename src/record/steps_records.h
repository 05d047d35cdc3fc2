/* The records that `gpuvet steps` adds to a stream. The rules of records.h apply. */
#ifndef GPUVET_RECORD_STEPS_RECORDS_H
#define GPUVET_RECORD_STEPS_RECORDS_H

#include <stdint.h>

/* Instances that were opened together. A process numbers all of its instances from 0. */
typedef struct {
    uint64_t first, count;
    uint64_t first_recorded, recorded;
    uint64_t last; /* --last, or 0 */
    uint32_t id;
    uint32_t name;            /* string */
    uint32_t opcodes, errors; /* strings, with a line for each number */
    uint32_t reason;          /* string: why none is recorded; or 0 */
    uint32_t flags;
} RecordBatch;

enum { BATCH_IS_SHORT = 1, BATCH_IS_KEPT = 2 };

typedef enum { STEPS_FLOWING, STEPS_CLOSED, STEPS_AT_LIMIT, STEPS_FAILED, STEPS_STALLED } StepsEnd;

/* What has arrived of a batch. It replaces the last one. */
typedef struct {
    uint64_t steps, chunks, bytes;
    uint64_t file_size; /* with all of that in it */
    uint32_t batch;
    uint32_t end; /* StepsEnd */
} RecordStepped;

typedef struct {
    uint64_t instances, first;
    uint32_t error, reserved;
} RecordEnding;

#endif
