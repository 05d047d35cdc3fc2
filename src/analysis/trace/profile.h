/* The totals of a trace, as plain data in a Result. */
#ifndef GPUVET_ANALYSIS_TRACE_PROFILE_H
#define GPUVET_ANALYSIS_TRACE_PROFILE_H

#include "base/vec.h"
#include "record/records.h"

typedef struct {
    const char *kernel;
    uint64_t launches;
    uint64_t timed, total, longest; /* of those that were timed, in nanoseconds */
} KernelTimes;

/* With the launches that were not timed at the mean of the others. */
static inline double profile_total(const KernelTimes *times) {
    return times->timed ? (double)times->total / (double)times->timed * (double)times->launches : 0;
}

typedef enum {
    HOST_TO_DEVICE,
    DEVICE_TO_HOST,
    DEVICE_TO_DEVICE,
    HOST_TO_HOST,
    DIRECTION_FILL,
    DIRECTION_MAP,
    DIRECTION_COUNT,
} Direction;

/* "host to device" */
const char *profile_direction_name(Direction direction);

typedef struct {
    const char *name;
    Api api;
    uint32_t number;
    uint64_t total;
    uint64_t unused;  /* the least that was seen */
    bool is_estimate; /* it is the total less the program's own buffers */
} DeviceMemory;

typedef struct {
    const char *name;
    uint64_t count, failed;
} CallCount;

/* Launches of one kernel that were to read, through one argument, a buffer that nothing wrote. */
typedef struct {
    const char *kernel, *argument;
    uint64_t launch, buffer; /* of the first */
    uint64_t count;
} Unwritten;

typedef struct {
    VEC(KernelTimes *) kernels; /* the longest in all first */
    struct {
        uint64_t count, bytes;
    } copies[DIRECTION_COUNT];
    VEC(DeviceMemory *) devices;
    uint64_t peak;              /* bytes of live device buffers; each process's own, added up */
    VEC(struct Leak *) at_peak; /* the stacks that held most of that, largest first */
    VEC(CallCount *) calls;
    VEC(Unwritten *) unwritten;
    uint64_t launches, left_out, captured;
} Profile;

#endif
