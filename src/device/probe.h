/* The layouts that a memory trace's probes share with the host. Like those of abi.h, they are
 * private to one build. It compiles as C, CUDA and OpenCL C. */
#ifndef GPUVET_DEVICE_PROBE_H
#define GPUVET_DEVICE_PROBE_H

#include "gpuvet/abi.h"

/* A probe word is a site's place on its sheet, its GvAccess and its width. */
#define GV_PROBE_WORD(place, access, width) ((place) << 8 | (access) << 6 | (width))
#define GV_PROBE_PLACE(word) ((word) >> 8)
#define GV_PROBE_ACCESS(word) ((word) >> 6 & 3)
#define GV_PROBE_WIDTH(word) ((word)&63)
#define GV_MOST_PROBES (1U << 22)

#define GV_SECTOR 32U

/* A kernel's *sheet* has several copies of these two for each site, so that multiprocessors do not
 * queue for one address. In a copy the notes come first, and backwards: they are read often, and an
 * atomic beside them would throw them out of the cache. */
typedef struct {
    uint64_t requests, idle_lanes;
    uint64_t excess; /* sectors beyond the fewest; in shared memory, bank conflicts */
    uint64_t fewest;
} GvSums;

typedef struct {
    uint32_t entry;  /* where its latest buffer was in the table, from 1 */
    uint32_t ledger; /* and that buffer's */
    uint64_t worst;  /* one of the requests with the most excess */
} GvSiteNote;

/* `agreeing` lanes are `step` bytes from the active lane before them. */
#define GV_STEP_BITS 44
#define GV_WORST(excess, lanes, agreeing, step)                                                    \
    ((uint64_t)(excess) << 56 | (uint64_t)(lanes) << 50 | (uint64_t)(agreeing) << GV_STEP_BITS |   \
     ((uint64_t)(step) & ((1ULL << GV_STEP_BITS) - 1)))
#define GV_WORST_EXCESS(worst) ((worst) >> 56)
#define GV_WORST_LANES(worst) ((worst) >> 50 & 63)
#define GV_WORST_AGREEING(worst) ((worst) >> GV_STEP_BITS & 63)

/* A buffer's *ledger* is some copies of its heat, and then a byte for each piece: 1 if touched. */
#define GV_BINS 32U
typedef struct {
    uint64_t read[GV_BINS], written[GV_BINS];
} GvHeat;

typedef struct {
    uint64_t lo, marks; /* the copies of its heat lie before those */
    uint32_t near_size; /* `size` if that is below 2 GiB, and else 0 */
    uint32_t bin_shift, piece_shift, copy_mask;
    uint64_t size;
    uint32_t id, unused;
} GvEntry;
/* The `lo` of a buffer whose address only the kernel knows, until it has said. */
#define GV_UNBOUND (1ULL << 62)

/* Blocks are traced if they lie in the box, and `sample` divides their number in the grid. */
typedef struct {
    uint32_t first[3], last[3];
    uint32_t sample, is_narrowed;
} GvBlocks;

/* What one launch needs. Its hidden parameter's link is this one's address plus 1. In a graph it is
 * the address of a word that points to a row of them, and the stamp's index says which. */
typedef struct {
    uint64_t sheet; /* its first copy's sums; 0 if the launch is left out */
    uint32_t copy_size, copy_mask;
    uint64_t entries; /* the loose ones in any order, and then the rest by address */
    uint32_t entry_count, loose_count;
    GvBlocks blocks;
    uint64_t serial;           /* of its first warp */
    uint64_t pipe;             /* GvPipe *, or 0 */
    uint64_t biases;           /* for each loose entry, how far into it the kernel's pointer is */
    uint32_t group[3], unused; /* in OpenCL, set by the kernel */

    /* For machine code, whose sites find their places in a hash table of `key_mask` + 1 keys. The
     * place after those takes all that do not fit. */
    uint64_t keys, code;
    uint32_t key_mask, spaces;
    uint32_t first_instruction, last_instruction;
} GvWatch;

#define GV_KEY(pc, space, access, width) ((pc) << 12 | (space) << 8 | (access) << 6 | (width))
#define GV_KEY_PC(key) ((key) >> 12)
#define GV_KEY_SPACE(key) ((key) >> 8 & 7)

/* The full trace leaves through *stages*, each a stream of bytes, and a warp keeps to one. A stage
 * has a ring on the device and one like it on the host. The warp that completes a chunk copies it
 * over, since the link is slow for small writes, and the host must not depend on the driver. */
#define GV_STAGES 64U
#define GV_CHUNK 8192U
#define GV_CHUNKS 64U
#define GV_RING (GV_CHUNK * GV_CHUNKS)
#define GV_STOPPED (1ULL << 63)

typedef struct {
    uint64_t head;
    uint64_t unused[15];
    uint64_t taken; /* as its port last had it */
    uint32_t is_asking, unused_too[29];
    uint64_t commits[GV_CHUNKS]; /* 16 bits each: bytes, records that end there, and padding */
} GvStage;

typedef struct {
    uint64_t taken; /* by the host, in bytes; or GV_STOPPED, if it takes no more */
    uint64_t unused[15];
    uint64_t arrivals[GV_CHUNKS];
} GvPort;
#define GV_ARRIVAL(chunk, records, bytes)                                                          \
    ((uint64_t)((chunk) + 1) << 32 | (uint64_t)(records) << 16 | (bytes))

typedef struct {
    GvPort ports[GV_STAGES];
    uint8_t rings[GV_STAGES][GV_RING];
} GvOutlet;

typedef struct {
    uint64_t outlet, rings;
    uint64_t unused[14];
    GvStage stages[GV_STAGES];
} GvPipe;

/* Where there are no warps, each work-item sends its steps in *parcels*, and the host lines them
 * up. Steps are numbered in the order of the code; a loop's own comes after all that it holds. */
#define GV_STEP_SITE(place) ((place) << 8 | 255)
#define GV_STEP_LOOP(next_place, depth) ((next_place) << 8 | (254 - (depth)))
#define GV_STEP_BINDS (1U << 31) /* plus the number of a loose entry */
#define GV_PARCEL_STEPS 18U
#define GV_PARCEL_LAST (1U << 31)
#define GV_PARCELS 16384U

typedef struct {
    uint32_t number; /* from 1, set last */
    uint32_t count;
    uint64_t launch;
    uint64_t group;          /* its number in the grid */
    uint32_t item, sizes[3]; /* its number in the group, and the group's sizes */
    uint64_t addresses[GV_PARCEL_STEPS];
    uint32_t steps[GV_PARCEL_STEPS];
} GvParcel;

typedef struct {
    uint32_t sent, unused[31];
    uint32_t taken, unused_too[31];
    GvBlocks blocks;
    uint32_t unused_again[24];
    GvParcel parcels[GV_PARCELS];
} GvPost;

#endif
