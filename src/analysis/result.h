/* What a checked or traced run amounts to, as plain data. The Analysis that made it owns all of it.
 * Text is as the program had it, and must be escaped before it is shown. */
#ifndef GPUVET_ANALYSIS_RESULT_H
#define GPUVET_ANALYSIS_RESULT_H

#include "analysis/memtrace/totals.h"
#include "analysis/steps/batches.h"
#include "analysis/trace/profile.h"
#include "record/reader.h"
#include "symbols/symbols.h"

/* The program's own frames, innermost first. */
typedef struct {
    const Frame **frames;
    size_t count;
    bool via_runtime; /* frames of the CUDA runtime were left out before the first */
} Stack;

typedef VEC(uint32_t) Ranks;
typedef struct Condition Condition;
typedef struct Timeline Timeline;

/* An entry of a file of suppressions. */
typedef struct {
    const char *name, *file;
    uint32_t line;
    Condition *conditions;
    uint64_t findings, count; /* that it was the first to match, and their reports */
} Suppression;

/* A kernel's other names: _ZN2ns5scaleIfEEvPT_, ns::scale and scale. */
enum { ALIAS_SYMBOL, ALIAS_SCOPED, ALIAS_BARE, ALIAS_COUNT };

/* A path from a root, as a line and as JSON. */
typedef struct HeldBy {
    const char *text, *json;
    struct HeldBy *next;
} HeldBy;

/* What still points to leaked buffers, or into a block that was used after its free. */
typedef struct {
    uint64_t lost, reachable; /* of the buffers */
    bool is_known;            /* for such a block */
    uint64_t count;           /* of its pointers, of which the nearest are listed */
    HeldBy *first;
} Holders;

/* All reports from one place. */
typedef struct {
    RecordFinding first; /* the numbers of the first report; its ids mean nothing here */
    uint64_t count;
    uint32_t pid;
    Ranks ranks;             /* that hit it, in order; none outside a parallel job */
    const char *kernel;      /* demangled */
    const char *call;        /* the API call at fault, if it is not a launch */
    const char *detail;      /* a further sentence */
    const char *buffer_name; /* as in the source */
    const char *file;        /* device code for a kernel, else the innermost host frame */
    uint32_t line;
    const char *source; /* that line's text */
    Stack stack, allocated, freed;
    const char *aliases[ALIAS_COUNT]; /* each may be NULL */
    const char *const *rerun;         /* the program's command, if the deep level would say more */
    Holders holders;
    Suppression *suppression; /* NULL in a result's findings */
} Finding;

/* Objects of one kind from one stack, or from one line of a kernel, that were never released. */
typedef struct Leak {
    ObjectKind kind;
    uint64_t count, bytes;
    uint64_t first_size; /* 0 if it is not known, in the device heap */
    uint32_t pid;
    Ranks ranks;
    Stack stack;
    const char *kernel, *symbol, *file; /* in the device heap, which has no stacks */
    uint32_t line, site;
    Holders holders;
} Leak;

/* Launches of one kernel that were not checked in full, for one reason. */
typedef struct {
    const char *kernel;
    Level level;
    const char *reason; /* at the inline level, the instructions that are not covered */
    const char *topic;  /* the reason, less the counts of instructions */
    uint64_t launches;
} Gap;

typedef struct {
    NoteKind kind;
    const char *text;
    uint64_t count;
} Note;

/* A setting that gpuvet made in a framework that the program loaded. */
typedef struct {
    const char *framework, *change;
    const char *purpose; /* "to see each tensor" */
} Adjustment;

typedef struct {
    VEC(Finding *) findings; /* in the order of their first reports */
    VEC(Leak *) leaks;
    VEC(Gap *) gaps;
    VEC(Note *) notes;
    VEC(Adjustment *) adjustments;
    VEC(Suppression *) suppressions;
    uint64_t suppressed; /* findings that are not among the others */
    RunKind kind;
    Profile profile;            /* of a trace, which has no coverage */
    Totals totals;              /* of a memory trace */
    Stepping stepping;          /* of steps */
    const Timeline *timeline;   /* NULL unless it was asked for */
    const char *const *command; /* of the first recording, ended by NULL; or NULL */
    uint64_t coverage[LEVEL_COUNT], launches;
    size_t processes;        /* that used a GPU API */
    bool leak_check;         /* leaks are findings too */
    int status, signal;      /* how the program ended; `status` is -1 if that is not known */
    const char *not_checked; /* NULL, or why nothing was checked */
    bool is_idle;            /* that is only because the program had no use for a GPU */
    bool lost;               /* a note says what */
    bool clean;              /* no finding, and nothing was lost or left unchecked */
} Result;

/* The names that users see. A value that this build does not know is "unknown". */
const char *result_access_name(uint32_t access); /* NULL for ACCESS_NONE */
const char *result_space_name(uint32_t space);
const char *result_level_name(uint32_t level);
const char *result_note_name(uint32_t kind);

typedef struct {
    const char *name; /* for scripts: "device" */
    const char *noun; /* for people: "device buffer" */
    bool can_leak;
} ObjectType;

const ObjectType *result_object_type(uint32_t kind);

#endif
