/* Each launch, call and buffer of a run, for the formats that show them all. Unlike the rest of a
 * Result it grows with the run, so it is kept only on request. The rules of result.h apply.
 *
 * Times are nanoseconds from the first event. A check records none: there a launch's time is its
 * number in microseconds, and a buffer's times count the allocations and frees before them. */
#ifndef GPUVET_ANALYSIS_TIMELINE_TIMELINE_H
#define GPUVET_ANALYSIS_TIMELINE_TIMELINE_H

#include "analysis/result.h"
#include "analysis/trace/events.h"
#include "base/rank.h"

#define TIMELINE_NEVER UINT64_MAX

typedef struct {
    uint32_t pid;
    Rank rank;
    size_t recording;
    uint64_t first, last; /* by its own clock */
    uint64_t end;         /* the time of the second */
    uint64_t zero;        /* the same, for the time 0 */
    bool is_shifted;      /* its clock is another, so it starts at 0 */
    uint64_t buffers;     /* so far */
    Map tracks, live;     /* their places from 1; for the analysis */
} Participant;

/* A stream with its launches, or a thread with its calls. */
typedef struct {
    uint32_t process, number;
    bool is_thread;
    uint64_t busy_until;
} Track;

/* All of a launch or a call but its place in time. Equal ones are kept once. */
typedef struct {
    const char *name;
    const char *failure;      /* or NULL */
    const KernelTimes *times; /* for a traced launch */
    uint64_t bytes;           /* that a call copied... */
    uint32_t direction;       /* ...and where to */
    uint32_t level;           /* of a checked launch */
    uint32_t grid[3], block[3], shared;
    uint32_t flags;                   /* of a RecordTraced */
    size_t arguments, arguments_size; /* in the timeline's text, as the describer wrote them */
} Shape;

/* No API tells when a kernel began. A launch starts once it has been made and its stream is free,
 * and if it was not timed it lasts as long as its kernel does on average. */
typedef struct {
    uint64_t number; /* of a launch */
    uint64_t made, start, length;
    uint32_t track, shape;
    bool is_timed; /* for a call: it returned, and no callback made another meanwhile */
    bool is_refused;
} Slice;

typedef struct {
    ObjectKind kind;
    Stack stack;
} Allocator;

typedef struct {
    uint64_t number, address, size;
    uint64_t created, released; /* the second may be TIMELINE_NEVER */
    uint32_t process, allocator;
    bool is_on_device; /* it takes device memory of its own, as far as the recording tells */
} Lifetime;

typedef VEC(Slice) Slices;

struct Timeline {
    bool has_times;
    VEC(Participant) processes;
    VEC(Track) tracks;
    VEC(Shape) shapes;
    Slices launches; /* by process, and then by number */
    Slices calls;    /* in the order of their returns; a plain launch is not among them */
    VEC(Allocator) allocators;
    VEC(Lifetime) buffers;
    Text arguments;
};

/* Appends the arguments of the thread's launch, in any form. */
typedef void Describer(const Thread *thread, Text *out);

static inline Span timeline_arguments(const Timeline *timeline, const Shape *shape) {
    return (Span){shape->arguments_size ? timeline->arguments.data + shape->arguments : "",
                  shape->arguments_size};
}

/* The first launch with this pid and number, or NULL. */
const Slice *timeline_find(const Timeline *timeline, uint32_t pid, uint64_t number);

/* A buffer that takes device memory comes or goes; perhaps with its process, unless that is the
 * last. */
typedef struct {
    uint64_t time;
    const Lifetime *buffer;
    bool ends;
} MemoryChange;
typedef VEC(MemoryChange) MemoryChanges;

/* Appends them all, in the order of time. False if memory ran out. */
bool timeline_changes(const Timeline *timeline, MemoryChanges *out);

#endif
