/* What the agent keeps for each CUDA context. A Context is never freed, but is used again once its
 * context is gone. Thread-safe. */
#ifndef GPUVET_CUDA_CONTEXT_H
#define GPUVET_CUDA_CONTEXT_H

#include "cuda/driver.h"
#include "cuda/table.h"
#include "tools/channel.h"

#include <stdatomic.h>

enum { KEPT_EVENTS = 1024 };

typedef struct Overdue Overdue;
typedef struct Guarding Guarding;
typedef struct Tracer Tracer;
typedef struct Metering Metering;

typedef struct Context {
    struct Context *next;
    _Atomic(CUcontext) handle; /* NULL while it is not in use */
    atomic_bool taken;
    GvChannel *channel;
    GvTable *table;
    _Atomic uint64_t serial;    /* another for each context; 0 while it is not in use */
    atomic_uint pins, closers;  /* threads that need it to last, and that may be ending it */
    _Atomic(Overdue *) overdue; /* see memory.c */

    /* The rest starts out zeroed for each context. */
    unsigned long long id;
    CUdevice device;
    CUdeviceptr state;  /* GvState */
    CUstream stream;    /* the agent's own */
    uint64_t legacy_id; /* of its legacy stream */
    bool pageable;
    CUdeviceptr channel_on_device;
    Guarding *guarding;    /* NULL if it has no guard */
    Tracer *tracer;        /* NULL outside a trace */
    Metering *metering;    /* and outside a memory trace */
    CUfunction sieve;      /* NULL unless a snapshot may be taken */
    uint64_t damage_count; /* that has been collected */
    /* See heap.c. */
    _Atomic size_t asked_heap;
    CUdeviceptr heap_table;
    _Atomic uint32_t heap_records;
    bool is_heap_counted, has_patches;
    _Atomic(Kernel *) latest_kernel; /* only in a trace */
    _Atomic uint64_t latest_launch, cleared_round, held_bytes;
    _Atomic uint64_t awaited_launch; /* the latest that gpuvet itself saw end well */
    _Atomic size_t asked_stack;      /* what the program takes the limit to be, once it is raised */
    atomic_bool faulted, limits_locked;
    atomic_uint attachments;                    /* by cuCtxAttach */
    _Atomic uint32_t launch_words, graph_words; /* how many have been handed out */
    atomic_bool word_is_set[GV_LAUNCH_WORDS], word_is_taken[GV_GRAPH_WORDS];
    Collected collected[GV_REPORTS];
    /* See marks.c. */
    _Atomic(CUevent) legacy_event;
    _Atomic uint64_t legacy_marks, recorded_marks;
    size_t event_count;
    CUevent events[KEPT_EVENTS];
} Context;

/* NULL if there is no such context, or it cannot be set up. A green one gives the primary one. */
Context *context_of(CUcontext handle);
Context *context_current(void);
Context *context_of_stream(CUstream stream);
/* The same, but sets none up. For NULL, the current one. */
Context *context_known(CUcontext handle);
Context *context_first(void);
/* In a trace, for the blame of a fault. */
static inline void context_note_launch(Context *context, uint64_t index, Kernel *kernel) {
    atomic_store_explicit(&context->latest_kernel, kernel, memory_order_relaxed);
    atomic_store_explicit(&context->latest_launch, index, memory_order_relaxed);
}
/* As driver_stream_id, for a stream of this context. */
uint64_t context_stream_id(const Context *context, CUstream stream);
/* Whether the latest attempt to set one up has failed. */
bool context_failed(void);
/* For using a context that the calling thread's own call does not name, and that another thread
 * may therefore end. False if it is gone. Pins do not nest. */
bool context_pin(Context *context, uint64_t serial);
void context_unpin(Context *context);
/* Its context is gone. */
void context_release(Context *context);

/* Zeroed memory to register, or NULL. Unlike the driver's, it outlives a context. */
void *context_map_for_device(size_t size);
/* The salt of a stamp for a launch that is made in this epoch of the table. */
uint64_t context_salt(Context *context, uint64_t epoch);
/* Copies on the agent's own stream, and waits for that alone. */
CUresult context_copy(Context *context, CUdeviceptr to, CUdeviceptr from, size_t size);

/* Threads that change one of its limits take turns. */
void context_lock_limits(Context *context);
void context_unlock_limits(Context *context);

/* Checks make each frame larger, so recursive code needs a higher limit than the program set. */
void context_deepen_stack(Context *context);
CUresult context_set_limit(CUlimit limit, size_t value);
CUresult context_get_limit(size_t *value, CUlimit limit);

#endif
