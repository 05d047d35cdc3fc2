/* Traces launches, whatever the API: their arguments, and on request their buffers' values,
 * digests, first NaN and capture. A front describes the launch and lends its device. Thread-safe.
 */
#ifndef GPUVET_TOOLS_TRACE_H
#define GPUVET_TOOLS_TRACE_H

#include "device/digest.h"
#include "record/capture.h"
#include "tools/calls.h"
#include "types/type.h"

typedef struct {
    ParameterKind kind;
    uint32_t size;
    const char *name, *spelling; /* NULL where the front does not know */
    Element element;             /* what a typedef in the spelling stands for, if that is known */
    unsigned lanes;

    uint32_t offset; /* among a launch's bytes */
    Type type;       /* only if launches are looked into */
} TraceParameter;

/* Never freed. */
typedef struct {
    Kernel *model;
    Api api;
    uint32_t signature, count;
    uint32_t size;   /* of a launch's bytes */
    bool is_unknown; /* the driver does not tell the parameters */
    _Atomic uint64_t launches;
    atomic_bool has_stack;
    struct CaptureFolder *folder; /* only for a capture */
    TraceParameter parameters[];
} TraceKernel;

/* Copies the parameters' first part; they are NULL if unknown. NULL if memory ran out. */
TraceKernel *trace_kernel(Api api, Kernel *model, const TraceParameter *parameters, size_t count);

/* Where the bytes of a buffer really are. */
typedef struct {
    Buffer whole; /* itself, or the one that it is a part of */
    uint64_t origin;
    bool is_read_only;
    Element element;             /* of an image's channels */
    uint64_t size;               /* of the buffer; of an image, its pixels side by side */
    uint64_t image[IMAGE_FACTS]; /* all 0 for a buffer */
} Location;

typedef struct Capture Capture;

/* What a front does on a launch's device. Each takes the launch's `front`, and may fail. */
typedef struct {
    /* Until all that the launch follows has ended; once it is made, until it has too. */
    bool (*wait)(void *front);
    /* Corrects `out`, which stands for a plain buffer. May be NULL. */
    void (*locate)(const Buffer *buffer, Location *out);
    bool (*read)(void *front, const Buffer *buffer, uint64_t offset, uint64_t size, void *out);
    /* Leaves a part for each share of each section. If it fails, the host does the work. */
    bool (*digest)(void *front, const Buffer *buffer, uint64_t offset, const DigestJob *job,
                   DigestPart *parts);
    /* Adds the code, the variables and whatever else only the front knows. */
    void (*describe)(void *front, Capture *capture, Case *launch);
} Inspector;

/* The part of a buffer that a launch reaches through one pointer. */
typedef struct {
    RecordView record;
    Buffer buffer;
    Element inner; /* what its stored pointers point to */
} View;

typedef struct {
    /* The front sets these. */
    TraceKernel *kernel;
    const uint8_t *bytes; /* the arguments, each at its offset */
    RecordTraced record;  /* its stream, flags and sizes */
    const Inspector *inspector;
    void *front;

    Launch launch;
    uint64_t earlier; /* launches of the kernel */
    bool is_selected;
    bool is_watched; /* it is waited for, and `views` are looked at */
    VEC(View) views;
    unsigned doubts; /* see nan.c */
    Capture *capture;
} TraceLaunch;

/* Numbers and records a launch, which is about to be made. */
void trace_begin(TraceLaunch *launch);
/* Ends it; `is_made` unless the driver refused it. */
void trace_end(TraceLaunch *launch, bool is_made);
/* After trace_begin: whether the kernel's later launches need only a record, and at times a timer.
 */
bool trace_needs_only_records(const TraceLaunch *launch);
/* Whether new buffers must be filled with zeros, so that runs agree on bytes that nothing wrote. */
bool trace_clears_buffers(void);
void trace_forked(void);

/* capture.c, for Inspector.describe. The first gives the file's name for the case to keep, or NULL.
 */
char *capture_add_code(Capture *capture, const char *suffix, Span bytes);
void capture_add_variable(Capture *capture, const char *symbol, uint64_t address, uint64_t size);

#endif
