/* The model's CUDA buffers as the device sees them: one GvTable for the host's own lookups, and a
 * copy for each context. Thread-safe; calls no driver. */
#ifndef GPUVET_CUDA_TABLE_H
#define GPUVET_CUDA_TABLE_H

#include "gpuvet/abi.h"
#include "model/model.h"

/* False if memory ran out. Buffers are entered from the first call that asks for bounds on. */
bool table_start(void);
/* Fills `copy`, and keeps it up to date until it is dropped. */
bool table_add_copy(GvTable *copy);
void table_drop_copy(GvTable *copy);

/* Puts an entry in place of part of a buffer, until that buffer is freed. */
void table_overlay(GvBuffer entry);
void table_end_overlay(uint64_t lo, uint64_t hi, uint64_t died);

/* Grows when the table has changed since it was last asked for. */
uint64_t table_epoch(void);

/* A launch on a stream, and the word that tells it if another stream frees its memory first. */
typedef struct {
    uint64_t stream;
    uint32_t word; /* 0 for none */
} TableUse;

/* Turns each pointer, given as bounds[i].lo, into its bounds. True if some buffer is one that a
 * stream may free. */
bool table_bounds(GvBounds *bounds, size_t count);
void table_note_use(const GvBounds *bounds, size_t count, TableUse use);
TableUse table_last_use(uint64_t base);
/* A buffer from cuMemAlloc can be freed in a stream, too. */
void table_freed_in_stream(uint64_t base);

#endif
