/* The calls that allocate, free, map, share and describe memory. Thread-safe. */
#ifndef GPUVET_CUDA_MEMORY_H
#define GPUVET_CUDA_MEMORY_H

#include "cuda/context.h"
#include "tools/lifetime.h"

/* Gives the quarantine back, after an attempt has run out of memory. False if another attempt is
 * of no use. */
bool memory_make_room(unsigned earlier_attempts);
/* Tries again if the quarantine may have been in the way. */
#define WITH_ROOM(attempt)                                                                         \
    __extension__({                                                                                \
        CUresult tried;                                                                            \
        unsigned tries = 0;                                                                        \
        do                                                                                         \
            tried = (attempt);                                                                     \
        while (tried == CUDA_ERROR_OUT_OF_MEMORY && memory_make_room(tries++));                    \
        tried;                                                                                     \
    })
/* Gives back a context's blocks, or drops them if it is gone. */
void memory_release_context(Context *context);

/* memory.c */
typedef struct Request {
    ObjectKind kind;
    uint64_t size;
    CUresult (*allocate)(const struct Request *request, CUdeviceptr *block, uint64_t size);
    unsigned flags;
    CUmemoryPool pool;
    CUstream stream;
    bool keeps_base; /* no front zone */
    uint32_t lot;    /* as in Buffer */
} Request;

/* Allocates with red zones if there is room for them, and tells the model. */
CUresult memory_allocate(const Request *request, CUdeviceptr *address);
CUresult memory_alloc(CUdeviceptr *address, size_t size);
CUresult memory_alloc_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                              unsigned element);
CUresult memory_alloc_managed(CUdeviceptr *address, size_t size, unsigned flags);
CUresult memory_alloc_pinned(void **address, size_t size, unsigned flags);
CUresult memory_free(CUdeviceptr address);
CUresult memory_free_pinned(void *address);
static inline bool memory_starts_at(const Buffer *buffer, uint64_t address) {
    return buffer->base == address && !buffer->freed;
}
/* The live buffer that starts at `address`. */
bool memory_find(uint64_t address, Buffer *out);
/* Ends a free that the driver was given as it came; `buffer` is NULL for unknown memory. */
CUresult memory_forwarded(const char *call, uint64_t address, const Buffer *buffer,
                          CUresult result);
/* Whether the driver has refused a graph's allocation that it has yet to make, in a program that
 * has such allocations only by a setting of gpuvet's. The call must then seem to succeed. */
bool memory_is_unlaunched(uint64_t address, CUresult result);
/* The model forgets a buffer, without calling it a leak. */
void memory_drop(uint64_t id);

static inline uint64_t memory_block(const Buffer *buffer) {
    return buffer->base - buffer->front;
}

/* Frees of these go to the driver at once. */
#define FOREIGN_KINDS (KIND_BIT(OBJECT_GRAPH) | KIND_BIT(OBJECT_IMPORTED))

/* pools.c: stream-ordered memory. Its buffers have no owner, since they outlive a context; the
 * context that allocated one is its `handle`. */
CUresult pools_alloc(CUdeviceptr *address, size_t size, CUstream stream);
CUresult pools_alloc_from(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream);
CUresult pools_free(CUdeviceptr address, CUstream stream);
CUresult pools_free_as(const char *call, CUdeviceptr address, CUstream stream);
/* Whether any block has gone back to a pool. */
bool pools_were_given_back(void);
void pools_created(const CUmemPoolProps *properties);
/* Gives spare blocks back. */
void pools_trim(void);
/* A device's current pool may become another. */
void pools_changing(void);
/* Waits a while for the frees of blocks that have left the quarantine. */
void pools_settle(void);

/* spans.c: memory that cannot have red zones, and where neighbours may be one buffer. */
void spans_reserved(CUdeviceptr address, CUdeviceptr wish);
/* Before the call, since another thread may get the addresses as soon as they are free. */
void spans_unreserving(CUdeviceptr address, size_t size);
void spans_mapped(CUdeviceptr address, size_t size);
void spans_unmapped(CUdeviceptr address, size_t size);
void spans_registered(void *address, size_t size);
void spans_unregistered(void *address);
void spans_add_graph_memory(CUdeviceptr address, size_t size);
void spans_add_external(CUdeviceptr address, size_t size);

/* sharing.c: memory that other processes or APIs see. */
CUresult sharing_export(CUipcMemHandle *handle, CUdeviceptr address);
void sharing_opened(CUdeviceptr *address);
CUresult sharing_close(CUdeviceptr address);
/* With a size of 0, the driver is asked for it. */
void sharing_imported(CUdeviceptr address, size_t size);

/* queries.c: keeps red zones and the quarantine from showing. */
CUresult queries_free_memory(size_t *unused, size_t *total);
CUresult queries_address_range(CUdeviceptr *base, size_t *size, CUdeviceptr address);
CUresult queries_attribute(void *answer, CUpointer_attribute which, CUdeviceptr address);
CUresult queries_attributes(unsigned count, CUpointer_attribute *which, void **answers,
                            CUdeviceptr address);
CUresult queries_attach(CUstream stream, CUdeviceptr address, size_t size, unsigned flags);

#endif
