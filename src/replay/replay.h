/* Runs captured launches without their program, and compares what they leave. The launches run in a
 * process of their own, which is started anew after one that crashes. Not thread-safe. */
#ifndef GPUVET_REPLAY_REPLAY_H
#define GPUVET_REPLAY_REPLAY_H

#include "record/capture.h"
#include "types/tolerance.h"

/* The places of the choices of --addresses. */
typedef enum { ADDRESSES_AUTO, ADDRESSES_OLD, ADDRESSES_NEW } AddressChoice;

typedef struct {
    const char *code;    /* a file that takes the place of the captured code, or NULL */
    const char *options; /* likewise, for the build options */
    const char *device;  /* a part of its name, or NULL */
    uint64_t repeats, addresses;
    uint64_t time_limit; /* for one run, in seconds; 0 for none */
    Tolerance tolerance;
    Element element; /* of buffers whose own is not known */
} ReplayOptions;

typedef enum {
    REPLAY_SAME,
    REPLAY_DIFFERENT,
    REPLAY_RAN,      /* there are no outputs to compare with */
    REPLAY_FAILED,   /* the launch did */
    REPLAY_UNUSABLE, /* it could not be launched */
    REPLAY_STATES,
} ReplayState;

enum { MOST_MISMATCHES = 16 };

/* One output whose bytes are not the captured ones. */
typedef struct {
    char name[CAPTURE_NAME_MAX + 1];
    Element element;
    uint64_t elements, beyond; /* all, and those beyond the tolerance */
    uint64_t index;            /* of the largest difference */
    double largest;
    uint8_t expected[8], actual[8];
} Mismatch;

/* Self-contained, so that it can cross a pipe. */
typedef struct {
    ReplayState state;
    bool is_damaged;    /* a part of the case could not be read */
    bool used_new_code; /* that of ReplayOptions */
    bool is_stranded;   /* its process cannot go on */
    Error cause;        /* of a failure, of damage, or why it is unusable */
    char remarks[1024]; /* lines */
    char device[128];
    uint64_t runs, median, least;     /* nanoseconds */
    uint64_t outputs, mismatch_count; /* of the latter, the worst MOST_MISMATCHES are kept */
    Mismatch mismatches[MOST_MISMATCHES];
} Outcome;

typedef void OutcomeHandler(size_t index, const Outcome *outcome, void *data);
/* Calls the handler once for each folder, in order. False if no process can be started. */
bool replay_all(const CaseFolders *folders, const ReplayOptions *options, OutcomeHandler *handler,
                void *data, Error *error);

#endif
