/* What the files that read a trace share. */
#ifndef GPUVET_ANALYSIS_TRACE_STATE_H
#define GPUVET_ANALYSIS_TRACE_STATE_H

#include "analysis/state.h"
#include "base/tree.h"

/* The live bytes of one allocating stack. */
typedef struct {
    uint32_t stack;
    ObjectKind kind;
    uint64_t bytes, count;
    uint64_t peak_bytes, peak_count; /* as they were at the peak with this number */
    uint64_t peak;
} Holder;

typedef struct {
    TreeNode node; /* keyed by its address, while `is_placed` */
    RecordCreate created;
    uint64_t number, handle, parent;
    uint32_t flags;
    Element element;
    bool is_placed, is_written;
    Holder *holder; /* NULL unless it takes device memory of its own */
} LiveBuffer;

/* One process's. */
struct Trace {
    Map threads, prototypes, signatures, streams;
    Thread *latest; /* the thread of the latest record */
    Map buffers, by_handle;
    TreeNode *by_address;
    uint64_t buffer_count;
    uint64_t lowest, highest; /* addresses of buffers */
    uint64_t blind_until;     /* buffers up to this number may have been written unseen */
    bool is_blind;            /* any may, from now on */
    bool has_filled_variable; /* so any launch may have pointers that its arguments do not show */
    Map holders;
    uint64_t live, peak, peaks;
    DeviceMemory *estimated; /* the device whose use only the buffers tell */
};

/* threads.c */
/* NULL if memory ran out. */
Trace *trace_of(Process *process);
Thread *trace_thread(Process *process, uint32_t number);
uint32_t trace_stream(Process *process, uint64_t handle);
/* Keeps some bytes for as long as the thread's call lasts, and returns their place. */
size_t trace_keep_values(Thread *thread, const void *bytes, size_t size);
/* Tells of effects, and of the call if there is one. */
void trace_enter(Process *process, const RecordCall *entry, const uint64_t *words, size_t count);
void trace_tell_call(Process *process, Thread *thread);
#define TRACE_TELL(process, event, thread)                                                         \
    VEC_EACH (each, &(process)->analysis->listeners)                                               \
        if (each->listener->event)                                                                 \
    each->listener->event(each->data, thread)

/* prototypes.c. NULL if it is not known. */
const Prototype *prototypes_get(Process *process, uint32_t string);

/* buffers.c */
LiveBuffer *buffers_at(const Trace *trace, uint64_t address);
BufferPlace buffers_place(const LiveBuffer *buffer, uint64_t offset);
/* Takes NULL. */
void buffers_write(const Trace *trace, LiveBuffer *buffer);
bool buffers_is_unwritten(const Trace *trace, const LiveBuffer *buffer);
/* Counts the copies among a call's effects. */
void buffers_count_copies(Process *process, const TracedCallEvent *call);
void buffers_end(Process *process);

/* launches.c */
void launches_end(Process *process, Thread *thread);

/* profile.c */
KernelTimes *profile_kernel(Analysis *analysis, const char *name);
CallCount *profile_call(Analysis *analysis, const char *name);
bool profile_is_device_memory(ObjectKind kind);
/* Adds a buffer to its stack's live bytes, or takes it off. */
void profile_hold(Process *process, LiveBuffer *buffer);
void profile_release(Trace *trace, LiveBuffer *buffer);
void profile_end(Process *process);

#endif
