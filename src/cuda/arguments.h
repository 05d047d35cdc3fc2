/* A launch's arguments with the hidden one added, and a memory of recent launches. */
#ifndef GPUVET_CUDA_ARGUMENTS_H
#define GPUVET_CUDA_ARGUMENTS_H

#include "cuda/guard/guard.h"
#include "cuda/modules.h"

enum { MOST_HELD = 8 };

/* The first pointers among a launch's arguments, by which a report's buffer gets its name. */
typedef struct {
    uint64_t pointers[MOST_HELD];
    uint16_t arguments[MOST_HELD]; /* from 1 */
    uint32_t count;
} HeldPointers;

/* The first argument that points into the range or just past it, from 1; or 0. */
uint32_t arguments_holder(const HeldPointers *held, uint64_t start, uint64_t end);

/* Points into itself, so it is not copied. */
typedef struct {
    void **list, **extra; /* to hand to the driver */
    bool has_hidden;
    bool stream_ordered; /* some buffer may be freed by a stream */
    uint64_t pointers[GV_MOST_SLOTS];
    HeldPointers held;
    struct {
        GvHidden head;
        GvBounds slots[GV_MOST_SLOTS];
    } hidden;
    void **on_heap;
    void *few[48];
} Arguments;

/* Adds the hidden argument with today's bounds, and a stamp that checks nothing. Arguments that
 * the driver is bound to refuse are left as they are. Returns out->has_hidden. */
bool arguments_prepare(Arguments *out, const CudaKernel *kernel, const Context *context,
                       void **list, void **extra);
/* Lets a launch with the hidden argument run its kernel's copy with fewer checks, if a proof shows
 * that it may. */
void arguments_prove(Arguments *arguments, const CudaKernel *kernel, const uint32_t grid[3],
                     const uint32_t block[3], uint32_t shared);
/* Lets every access through the arguments pass its quick check. */
void arguments_unbound(Arguments *arguments, const CudaKernel *kernel);
void arguments_free(Arguments *arguments);

/* `extra` is a list of keys and values, with all arguments packed in one buffer. */
bool arguments_unpack(void **extra, Span *out);
/* Lays them out as a TraceLaunch has them. What the program does not give is zero. */
void arguments_pack(const CudaKernel *kernel, void **list, void **extra, uint8_t *out);
/* The same into zeroed room, from a list or else from what arguments_unpack gave. */
void arguments_lay_out(const ManifestParameter *parameters, size_t count, void **list, Span packed,
                       uint8_t *out);

/* Gives a snapshot the words that may be pointers. */
void arguments_tell(const Launch *launch, const CudaKernel *kernel, void **list, void **extra);

#define UNKNOWN_PARAMETERS "the driver does not tell its parameters; it may be older than CUDA 12.5"
/* Adds the words that may be pointers, for the guard; `for_later`, also into buffers that are yet
 * to come. False if they cannot be told. */
bool arguments_find_uses(Uses *out, const CudaKernel *kernel, void **list, void **extra,
                         bool for_later);
void arguments_hold_all(HeldPointers *out, const CudaKernel *kernel, void **list, void **extra);
/* Keeps the pointers of uses that the guard has resolved. Returns why some buffer is unguarded. */
const char *arguments_hold_uses(HeldPointers *out, const Use *uses, size_t count);

/* What is needed to explain a report that comes later. */
typedef struct {
    uint64_t index;
    Kernel *model;
    const Code *code;
    uint32_t stack;
    Level level;
    bool is_left_out; /* by a filter */
    HeldPointers held;
} Recent;

/* `held` may be NULL. Thread-safe. */
void arguments_remember(const Launch *launch, const CudaKernel *kernel, const HeldPointers *held,
                        bool is_left_out);
/* The same, and records the launch in the model. */
void arguments_record(const Launch *launch, const CudaKernel *kernel, const HeldPointers *held,
                      bool is_left_out);
/* False, with `out` zeroed, if too many launches have followed it. */
bool arguments_recall(uint64_t index, Recent *out);

#endif
