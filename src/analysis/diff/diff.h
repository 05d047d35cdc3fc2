/* Finds the first launch at which two traces differ. Memory grows with their launches. The analyses
 * that told of those must outlive all of this. Not thread-safe. */
#ifndef GPUVET_ANALYSIS_DIFF_DIFF_H
#define GPUVET_ANALYSIS_DIFF_DIFF_H

#include "analysis/trace/events.h"
#include "base/map.h"
#include "types/tolerance.h"

typedef struct {
    uint32_t argument, at, hop, flags; /* as in RecordView */
    Element element;
    uint64_t size;
    const RecordDigest *before, *after; /* each may be NULL */
} DiffView;

typedef struct DiffLaunch {
    const Signature *signature;
    uint64_t index;
    uint32_t stream, grid[3], block[3];
    bool is_last;               /* of its process */
    uint64_t key;               /* equal for the two runs' versions of a kernel */
    struct DiffLaunch *partner; /* in the other run, or NULL */
    const char *bytes;
    size_t view_count;
    DiffView views[];
} DiffLaunch;

typedef struct {
    size_t index;
    bool has_peers;
    uint32_t rank;
    VEC(DiffLaunch *) launches;
} DiffProcess;

/* The `data` of diff_listener. A zeroed one is empty. */
typedef struct {
    VEC(DiffProcess) processes;
    Map digests;
    bool failed; /* memory ran out */
} DiffRun;

extern const TraceListener diff_listener;
void diff_free_run(DiffRun *run);

typedef struct {
    Tolerance tolerance;
    bool has_tolerance;          /* or else it is exact within one API, and by type between two */
    VEC(const char *) renamings; /* "FIRST=SECOND": a kernel's names in the two runs */
} DiffOptions;

typedef enum {
    DIFFERS_NOT,
    DIFFERS_IN_VALUE,  /* of an argument */
    DIFFERS_BEFORE,    /* a buffer, as the launch was given it */
    DIFFERS_AFTER,     /* a buffer, as the launch left it */
    DIFFERS_IN_ENDING, /* one of the two never ended */
    DIFFERS_IN_SIZES,  /* and nothing better is known */
    DIFFERS_WHOLLY,    /* the runs have no kernel in common */
} DifferenceKind;

/* Each pair has the first run's and then the second's. */
typedef struct {
    DifferenceKind kind;
    const DiffLaunch *launches[2]; /* one may be NULL, for DIFFERS_WHOLLY */
    uint32_t arguments[2];         /* from 1, or 0 */
    const DiffView *views[2];
    bool inputs_equal;
    bool inputs_unsure; /* some could not be compared */
    double tolerance;   /* the relative one that applied */
    double distance;    /* relative; negative if it is not known */
    size_t section;     /* where most of that is; DIGEST_SECTIONS if it is not known */
} Difference;

typedef struct {
    Difference first;
    const DiffProcess *process; /* of that */
    uint64_t paired, extra[2];
    const DiffLaunch *first_extra[2];
    uint64_t compared, not_compared; /* buffers of paired launches */
    bool failed;                     /* memory ran out */
} DiffResult;

DiffResult diff_runs(DiffRun runs[2], const DiffOptions *options);

/* compare.c, for align.c. */
typedef struct {
    const DiffOptions *options;
    Map pairings; /* of two signatures' parameters */
    DiffResult *result;
} Comparer;
bool compare_inputs(Comparer *comparer, const DiffLaunch *a, const DiffLaunch *b);
/* Also counts their buffers in the result. */
Difference compare_launches(Comparer *comparer, const DiffLaunch *a, const DiffLaunch *b);
void compare_free(Comparer *comparer);

#endif
