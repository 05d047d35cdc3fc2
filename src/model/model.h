/* What the program has done so far, whichever API it used. Fronts report events here, the model
 * records them, and tools listen. Every function is thread-safe and calls no driver. */
#ifndef GPUVET_MODEL_MODEL_H
#define GPUVET_MODEL_MODEL_H

#include "base/rank.h"
#include "base/text.h"
#include "record/records.h"

#include <stdatomic.h>

extern atomic_bool model_is_active;
bool model_start(void);

/* False when the CLI did not start the agent, or wants only steps: fronts then forward calls. */
static inline bool model_active(void) {
    return model_is_active || model_start();
}

/* Says, once for each API, that the program uses it. */
void model_api_used(Api api);
/* As it was when the process started. */
Rank model_rank(void);
/* Writes it, if it is known and not yet written. */
void model_record_rank(void);
/* Appends a tool's own record to the lane that keeps its order. A listener may call this too. */
void model_record(RecordType type, const void *body, size_t size, Span tail);
/* The same in place: see writer_reserve. */
void *model_reserve(RecordType type, size_t size, size_t tail_size);

/* The id of a string, recorded on first use; 0 for NULL. */
uint32_t model_string(const char *text);
/* The id of the caller's host stack, without the agent's frames. A stack seen before costs tens
 * of nanoseconds. */
uint32_t model_stack(void);
/* Adds `count` to the note with this text. */
void model_note(NoteKind kind, uint64_t count, const char *format, ...) PRINTF_LIKE(3, 4);
/* Records a finding; sets and returns its id. A count of 0 is taken as 1. */
uint64_t model_finding(RecordFinding *finding);
/* The same, with the text of a source line that is in no file. */
uint64_t model_finding_with_source(RecordFinding *finding, Span line);
void model_finding_recount(uint64_t id, uint64_t count);
/* With --sync, calls gpuvet_finding for each new finding. For the end of the program's own call. */
void model_break(void);

/* Objects without memory, tracked only for leaks. */
uint64_t model_object_create(ObjectKind kind);
void model_object_release(uint64_t id);

/* Callers get copies, so that no pointer into the model outlives its lock. */
typedef struct {
    uint64_t id;
    uint64_t base, size;  /* as the program sees them; base is 0 where there is no address */
    uint64_t front, back; /* red zones: the real block is [base - front, base + size + back) */
    uint64_t born, died;  /* model_launch_count() when it was allocated, and when it was freed */
    void *owner;          /* the front's context */
    void *handle;         /* the front's own use */
    void *attachment;     /* see model_buffer_attach_with */
    uint32_t lot;         /* likewise: freed blocks of one lot can serve new buffers */
    uint32_t name;        /* string, for variables */
    uint32_t alloc_stack, free_stack;
    ObjectKind kind;
    bool freed;
} Buffer;

/* Sets id, born, alloc_stack and attachment. Buffers that overlap the new real block are forgotten
 * first. When memory runs out the id is 0, and a loss is noted. */
void model_buffer_add(Buffer *buffer);
bool model_buffer_get(uint64_t id, Buffer *out);
/* The buffer, live or freed, whose real block holds `address`; else the one that ends there. */
bool model_buffer_find(uint64_t address, Buffer *out);
/* The same for `count` addresses that lie `stride` bytes apart. `found` runs as a listener does,
 * for those that have a buffer. */
typedef void BufferFinder(size_t nth, const Buffer *buffer, void *data);
void model_buffer_find_each(const uint64_t *addresses, size_t stride, size_t count,
                            BufferFinder *found, void *data);
/* Starts to bring what is known of it into the cache, for a call that will soon come. */
void model_buffer_fetch(const Buffer *buffer);

/* A bit for each region of addresses, modulo their number, that has ever had a buffer. */
enum { MODEL_REGION_SHIFT = 28, MODEL_REGIONS = 4096 };
extern _Atomic uint64_t model_used_regions[MODEL_REGIONS / 64];

/* False only if model_buffer_find would be. It takes no lock. */
static inline bool model_buffer_may_hold(uint64_t address) {
    uint64_t region = (address >> MODEL_REGION_SHIFT) % MODEL_REGIONS;
    return model_used_regions[region / 64] >> region % 64 & 1;
}

/* The first buffer, in address order, with a base of at least `address`. */
bool model_buffer_next(uint64_t address, Buffer *out);
/* Marks it freed by the caller and records that. False if it was freed already or is unknown. */
bool model_buffer_free(uint64_t id, Buffer *out);
/* Its memory went back to the driver. One that was never freed stays a leak. */
void model_buffer_forget(uint64_t id);
void model_buffer_forget_owner(void *owner);
/* The latest of some thousand forgotten buffers that held `address`. Anything may be there now. */
bool model_buffer_recall(uint64_t address, Buffer *out);
/* Fills in a finding's buffer fields, and its offset from `finding->address`. */
void model_buffer_describe(const Buffer *buffer, RecordFinding *finding);

typedef enum { BUFFER_ADDED, BUFFER_FREED, BUFFER_FORGOTTEN } BufferEvent;
/* Runs under the model's lock, so it may call no driver, and of the model only model_record. */
typedef void BufferListener(BufferEvent event, const Buffer *buffer);
/* The listener first hears of every buffer that exists already, in the order of their addresses. */
void model_buffer_listen(BufferListener *listener);
/* One tool may have its own record travel with each later buffer, which spares it a search. This
 * runs as a listener does, before those. */
typedef void *BufferAttacher(const Buffer *buffer);
void model_buffer_attach_with(BufferAttacher *attacher);

/* Owned by the model, and never freed. Kernels with equal API, name and `uncovered` are one. */
typedef struct Kernel Kernel;
Kernel *model_kernel(Api api, const char *name, const char *uncovered);
uint32_t model_kernel_id(const Kernel *kernel);
const char *model_kernel_name(const Kernel *kernel);
/* The id of a kernel's list of parameters, recorded on first use. `signature.id` is 0. */
uint32_t model_signature(RecordSignature signature, const RecordParameter *parameters);

typedef struct {
    Kernel *kernel; /* may be NULL, if memory ran out */
    uint32_t grid[3], block[3];
    uint32_t stack;
    Level level;
    uint32_t reason; /* string: why the level is not better */
    uint64_t index;
} Launch;

/* Takes `count` consecutive launch indices, and returns the first. */
uint64_t model_launch_reserve(uint64_t count);
uint64_t model_launch_count(void);
/* Applies --kernel, --launch-skip and --launch-count; call it once for each launch, in order. If
 * the launch is left out, sets its level and reason and returns false. */
bool model_launch_select(Launch *launch);
/* Whether that call has nothing to do. */
bool model_selects_all(void);
typedef struct {
    void (*launched)(const Launch *launch, bool is_selected);
    /* In model_break: for each finding that it stops for, and then for NULL. */
    void (*stopped)(const RecordFinding *finding);
} BreakListener;
void model_listen_to_breaks(const BreakListener *listener);
/* Records a launch. Call it before the driver's call. */
void model_launch(const Launch *launch);
/* The driver refused that launch, so it does not count as coverage. */
void model_launch_refused(const Launch *launch);

#endif
