/* The records of a stream, as both the agent and the CLI see them. docs/recording-format.md
 * describes the same bytes. Numbers are little-endian, values of enums never change, and a struct
 * grows only at its end. Ids count from 1 within one stream; 0 means none. */
#ifndef GPUVET_RECORD_RECORDS_H
#define GPUVET_RECORD_RECORDS_H

#include "record/memtrace_records.h"
#include "record/steps_records.h"
#include "record/trace_records.h"

typedef enum {
    RECORD_STRING = 1, /* RecordString, then the bytes */
    RECORD_MODULE,     /* RecordModule, then the build id */
    RECORD_STACK,      /* RecordStack, then a uint64_t return address for each frame */
    RECORD_API,        /* RecordApi */
    RECORD_KERNEL,     /* RecordKernel */
    RECORD_LAUNCH,     /* RecordLaunch */
    RECORD_CREATE,     /* RecordCreate */
    RECORD_RELEASE,    /* RecordRelease */
    RECORD_FINDING,    /* RecordFinding, then perhaps the text of its source line */
    RECORD_RECOUNT,    /* RecordRecount */
    RECORD_NOTE,       /* RecordNote */
    RECORD_EXIT,       /* no body: the process ran its exit handlers */
    RECORD_REFUSED,    /* RecordLaunch: a copy of an earlier launch, which the driver refused */
    RECORD_RANK,       /* RecordRank */
    RECORD_CALL,       /* RecordCall, then a uint64_t for each argument; text is a string's id */
    RECORD_RETURN,     /* RecordReturn */
    RECORD_SIGNATURE,  /* RecordSignature, then a RecordParameter for each parameter */
    RECORD_TRACED,     /* RecordTraced, then the arguments */
    RECORD_BUFFER,     /* RecordBuffer */
    RECORD_COPY,       /* RecordCopy, then the first bytes */
    RECORD_VIEW,       /* RecordView, then perhaps a RecordDigest, and the first bytes */
    RECORD_TIME,       /* RecordTime */
    RECORD_MEMORY,     /* RecordMemory */
    RECORD_CAPTURED,   /* RecordCaptured, then the path of the case */
    RECORD_SITE,       /* RecordSite */
    RECORD_TALLY,      /* no body, and a RecordTally for each of some sites */
    RECORD_SETTLED,    /* RecordSettled */
    RECORD_LEDGER,     /* RecordLedger, then a RecordHeat */
    RECORD_WARPED,     /* RecordWarped */
    RECORD_WARPS,      /* RecordWarps */
    RECORD_BATCH,      /* RecordBatch */
    RECORD_STEPPED,    /* RecordStepped, then a RecordEnding for each way in which some ended */
} RecordType;

typedef enum { API_CUDA = 1, API_OPENCL } Api;
typedef enum { LEVEL_NONE, LEVEL_GUARD, LEVEL_DEEP, LEVEL_INLINE, LEVEL_COUNT } Level;
typedef enum { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC } Access;
typedef enum { SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_CONSTANT, SPACE_HEAP } Space;

typedef enum {
    FINDING_OUT_OF_BOUNDS = 1,
    FINDING_MISALIGNED,
    FINDING_NULL_ACCESS,
    FINDING_USE_AFTER_FREE,
    FINDING_DOUBLE_FREE,
    FINDING_INVALID_FREE,
    FINDING_LEAK, /* written only for the device heap; the CLI derives all others */
    FINDING_DEVICE_FAULT,
    FINDING_NAN, /* or an infinity; `count` is that of the elements */
} FindingKind;

/* "unknown" for one that this build does not know. */
const char *record_kind_name(uint32_t kind);

/* What a program can create and release. */
typedef enum {
    OBJECT_NONE,
    OBJECT_DEVICE, /* also pitched */
    OBJECT_MANAGED,
    OBJECT_PINNED,
    OBJECT_REGISTERED,
    OBJECT_STREAM_ORDERED,
    OBJECT_MAPPED,   /* adjoining mappings of virtual memory in one reservation */
    OBJECT_GRAPH,    /* a graph's own allocation; never a leak */
    OBJECT_VARIABLE, /* a module's variable, or a shared or local array; never a leak */
    OBJECT_IMPORTED, /* IPC, graphics or external memory; never a leak */
    OBJECT_CL_BUFFER,
    OBJECT_CL_SVM,
    OBJECT_CL_IMAGE,
    OBJECT_CL_KERNEL,
    OBJECT_CL_PROGRAM,
    OBJECT_CL_QUEUE,
    OBJECT_CL_EVENT,
    OBJECT_HEAP, /* from malloc in a kernel; only in findings */
} ObjectKind;

typedef enum {
    NOTE_INFO,      /* worth knowing: a failed call, a changed behaviour */
    NOTE_UNCHECKED, /* something ran that no check covered */
    NOTE_LOSS,      /* data was lost, so the run cannot be called clean */
} NoteKind;

typedef struct {
    uint32_t id;
} RecordString;

/* A host executable or library, written before any stack that has a frame in it. */
typedef struct {
    uint64_t start, end, bias;
    uint32_t path, reserved;
} RecordModule;

typedef struct {
    uint32_t id, frames;
} RecordStack;

/* The program began to use this API. */
typedef struct {
    uint32_t api;
} RecordApi;

/* The process is part of a parallel job. */
typedef struct {
    uint32_t number;
    uint32_t size; /* of the job; 0 if it is not known */
} RecordRank;

typedef struct {
    uint32_t id, api;
    uint32_t name;      /* string: as the driver knows it, so mangled */
    uint32_t uncovered; /* string: instructions that are not checked, as "tex 2, mbarrier 1" */
} RecordKernel;

typedef struct {
    uint64_t index; /* from 1, in the order of the calls */
    uint32_t kernel, stack;
    uint32_t grid[3], block[3];
    uint32_t level;
    uint32_t reason; /* string: why the level is not better, or 0 */
} RecordLaunch;

typedef struct {
    uint64_t id, address, size;
    uint32_t kind, stack;
} RecordCreate;

typedef struct {
    uint64_t id;
} RecordRelease;

enum {
    FINDING_HAS_THREAD = 1, /* block and thread are known */
    FINDING_HAS_BUFFER = 2, /* the buffer's fields and offset are known */
    FINDING_SKIPPED = 4,    /* the access, copy or launch was not carried out */
    FINDING_STOPPED = 8,    /* the launch was ended, since it skipped accesses without end */
    FINDING_INFINITY = 16,  /* and not NaN */
};

/* Complete in itself, so that a reader need not remember launches or freed buffers. */
typedef struct {
    uint64_t id, count;
    uint64_t launch; /* 0 for a fault in a host call */
    uint64_t address, size;
    int64_t offset; /* from the buffer's start */
    uint64_t buffer_size;
    uint32_t kind, access, space, flags;
    uint32_t kernel;
    uint32_t call;   /* string: the API call at fault, if it is not a launch */
    uint32_t stack;  /* of the launch or the call */
    uint32_t detail; /* string: a further sentence, or 0 */
    uint32_t buffer_kind;
    uint32_t buffer_name; /* string: the argument's or variable's name (may be mangled), or 0 */
    uint32_t argument;    /* the kernel argument that holds the buffer, from 1; or 0 */
    uint32_t alloc_stack, free_stack;
    uint32_t file, line; /* in device code; file is a string, or 0 without line information */
    uint32_t site;       /* tells instructions apart where there is no line, or 0 */
    uint32_t block[3], thread[3];
} RecordFinding;

/* A finding's count has grown to this. */
typedef struct {
    uint64_t id, count;
} RecordRecount;

/* A reader adds up the counts of notes with the same text. */
typedef struct {
    uint64_t count;
    uint32_t kind, text;
} RecordNote;

#endif
