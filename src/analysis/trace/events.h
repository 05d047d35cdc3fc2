/* A trace as it goes by, for listeners that print it or keep what they need. All of it is valid
 * only during a listener's call, except for a Signature and for strings, which last as long as the
 * analysis. Text is as the program had it. */
#ifndef GPUVET_ANALYSIS_TRACE_EVENTS_H
#define GPUVET_ANALYSIS_TRACE_EVENTS_H

#include "analysis/trace/profile.h"
#include "types/type.h"

/* A place in a buffer. Buffers are numbered from 1 in each process; 0 stands for none. */
typedef struct {
    uint64_t number, offset, size;
    ObjectKind kind;
    Element element; /* what a kernel last took it to hold */
} BufferPlace;

typedef struct {
    const char *name; /* "arg2" where it is not known */
    const char *type; /* NULL where it is not known */
    bool is_named;
    Type parsed;
    ParameterKind kind;
    uint32_t size, offset; /* among a launch's bytes */
} Parameter;

typedef struct {
    Api api;
    const char *symbol, *name, *title, *bare; /* the last three as DemangleStyle has them */
    bool is_unknown;                          /* the driver did not tell the parameters */
    bool has_sought_names;
    uint32_t kernel, size, count;
    KernelTimes *times;
    Parameter parameters[];
} Signature;

/* A word among the arguments that points into a buffer. */
typedef struct {
    uint32_t argument, at; /* as in RecordView */
    BufferPlace place;
    bool is_unwritten;
} Pointer;

typedef struct {
    RecordView record;
    uint64_t buffer; /* its number */
    RecordDigest digest;
    size_t values, value_size; /* in the thread's `values` */
} Seen;

typedef struct {
    RecordTraced record;
    const Signature *signature; /* NULL while there is no launch */
    uint32_t stream;            /* from 1; 0 for CUDA's default one */
    Text bytes;
    VEC(Pointer) pointers; /* in the order of the arguments */
    VEC(Seen) views;       /* those from before it, and then those from after it */
    bool is_timed;
    uint64_t nanoseconds;
    const char *refusal; /* the status with which the driver refused it, or NULL */
} TracedLaunch;

typedef enum {
    WORD_NUMBER,
    WORD_SIGNED,
    WORD_HEX,
    WORD_HANDLE,
    WORD_ADDRESS,
    WORD_MEMORY,
    WORD_STREAM,
    WORD_TEXT,
    WORD_HIDDEN
} WordKind;

enum { MOST_WORDS = 16 };

typedef struct {
    const char *name; /* without the suffixes of its version */
    CallCount *total;
    size_t count;
    struct {
        const char *name; /* NULL where the API's parameters go by their places */
        WordKind kind;
    } words[MOST_WORDS];
    bool is_per_thread; /* its default stream is the thread's own */
    bool lends;         /* whoever asks this of a buffer may write it unseen */
    bool blinds;        /* it may write any buffer unseen */
} Prototype;

typedef struct {
    uint64_t value; /* for a stream, its number */
    BufferPlace place;
    const char *text;
} Word;

typedef struct {
    enum { EFFECT_CREATED, EFFECT_RELEASED, EFFECT_COPIED } type;
    BufferPlace place; /* the buffer, or the copy's target */
    BufferPlace other; /* its parent, or the copy's source */
    uint64_t address;
    uint32_t flags;   /* as in RecordBuffer */
    const char *name; /* a variable's symbol */
    Direction direction;
    uint64_t size;
    size_t values, value_size;
} Effect;

typedef struct {
    const Prototype *prototype; /* NULL for effects outside any call */
    size_t count;               /* of the words; 0 if its entry has been told of already */
    Word words[MOST_WORDS];
    bool is_resumed, has_returned;
    bool is_launch;      /* a launch has been told of in its place */
    const char *failure; /* the status's name, or NULL */
    uint64_t value;
    uint64_t entered, returned; /* by the host's clock; 0 where that is not known */
    VEC(Effect) effects;
} TracedCallEvent;

typedef struct {
    size_t process; /* from 0, among all recordings */
    uint32_t pid, number;
    bool has_rank, has_peers;
    uint32_t rank;
    TracedCallEvent call;
    TracedLaunch launch;
    Text values;
    unsigned polls; /* that its call has lasted */
} Thread;

/* Each may be NULL. */
typedef struct {
    /* A call has returned, or has been running for a while, or its stream ends here. */
    void (*called)(void *data, const Thread *thread);
    /* Not for launches that a filter leaves out. */
    void (*launching)(void *data, const Thread *thread);
    void (*launched)(void *data, const Thread *thread);
} TraceListener;

#endif
