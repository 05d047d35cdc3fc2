/* The layouts that the agent, rewritten kernels and the device's check routines share. They are
 * private to one build of gpuvet. */
#ifndef GPUVET_ABI_H
#define GPUVET_ABI_H

#ifdef __OPENCL_C_VERSION__
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef ulong uint64_t;
#else
#include <stdint.h>
#endif

/* [lo, hi), in generic addresses. With lo == hi the origin is unknown or dead, and lo is the
 * pointer itself. */
typedef struct {
    uint64_t lo, hi;
} GvBounds;

#define GV_LOWEST_ADDRESS 4096ULL
#define GV_HIGHEST_ADDRESS (1ULL << 49)
/* Loaded values below this, or above all addresses, are not looked up ahead of their use. */
#define GV_LOWEST_LOOKUP (1ULL << 32)

/* The parameter that is appended to each kernel and function; GvBounds follow, one for each slot.
 */
typedef struct {
    uint64_t state; /* GvState *. A checked function has this and the stamp from the frame. */
    uint64_t stamp;
    /* For a kernel, 0 or the address of a word to add to its stamp. For a function, the
     * kernel's GvFrame in the low half, and in the high half the index of the site of the latest
     * call from the user's own source. */
    uint64_t link;
} GvHidden;

#define GV_MOST_SLOTS 32

/* A stamp says which launch is running; with the index 0, nothing is checked. */
#define GV_STAMP_STALE 1ULL     /* the bounds in the hidden parameter no longer hold */
#define GV_STAMP_UNORDERED 2ULL /* the index may be that of a later launch of the graph */
#define GV_STAMP_OVERTAKEN 4ULL /* another stream has freed the buffer whose id ends in the tag */
#define GV_STAMP_NO_TASKS                                                                          \
    8ULL /* in a graph's word, which has no tag: its own tasks are outdated                        \
          */
#define GV_STAMP_TAG_SHIFT 3
#define GV_STAMP_TAG_MASK 0x7ffULL
#define GV_STAMP_INDEX_SHIFT 14
#define GV_STAMP_INDEX_MASK 0xfffffffffULL
/* The table's epoch. Cached bounds are stored xor these bits, so that old ones hold no address.
 * With 0, nothing is cached. */
#define GV_STAMP_SALT_SHIFT 50
#define GV_STAMP_SALT_MASK (~0ULL << GV_STAMP_SALT_SHIFT)

/* A site word describes one access of one instruction. */
#define GV_SITE_SIZE_MASK 0x3fULL
#define GV_SITE_ALIGN_SHIFT 6 /* log2, 3 bits */
#define GV_SITE_ACCESS_SHIFT 9
#define GV_SITE_NAMED (1ULL << 11) /* the bounds are a variable's, known from the code */
#define GV_SITE_HEAP (1ULL << 12)  /* the module calls malloc */
#define GV_SITE_INDEX_SHIFT 13
#define GV_SITE_INDEX_MASK 0x3fffffULL
#define GV_SITE_MODULE_SHIFT 35
#define GV_SITE_MODULE_MASK 0x3ffffffULL
#define GV_SITE_FAULT_SHIFT 61 /* free for a GvFault, in a tally's key */

enum GvAccess { GV_READ = 1, GV_WRITE, GV_ATOMIC };
enum GvSpace { GV_GLOBAL, GV_SHARED, GV_LOCAL, GV_CONSTANT, GV_HEAP };
enum GvFault {
    GV_FAULT_BOUNDS = 1,
    GV_FAULT_MISALIGNED,
    GV_FAULT_NULL,
    GV_FAULT_FREED,
    GV_FAULT_UNTRACKED, /* in no buffer that we know: carried out, and not a finding by itself */
    GV_FAULT_DOUBLE_FREE,
    GV_FAULT_INVALID_FREE,
};

enum GvRequest {
    GV_REQUEST_LAST = 1,
    GV_REQUEST_LOOKUP = 2, /* sets lo and hi to the bounds of the buffer at the address */
    GV_REQUEST_FROM_KERNEL = 4,
    GV_REQUEST_BLAME_CALLER = 8,
    GV_REQUEST_FROZEN = 16,   /* the bounds are from a kernel's hidden parameter */
    GV_REQUEST_ALONE = 32,    /* there are no bounds */
    GV_REQUEST_ARRAY = 64,    /* lo is an array's start in `space`, and hi its size */
    GV_REQUEST_SHORT = 128,   /* the address has 32 bits */
    GV_REQUEST_LIMITED = 256, /* `limit` is set */
    GV_REQUEST_KEEP = 512,    /* the address is being stored, and later lookups want its bounds */
};

/* The constant half of what rewritten code asks of the device's routine. A module has one array of
 * these, and a call handles up to GV_MOST_REQUESTS in a row. */
typedef struct {
    uint64_t site;
    int32_t offset; /* from the operands' address */
    uint16_t flags;
    uint8_t operands; /* their place in the frame */
    uint8_t space;    /* of the address; GV_GLOBAL for a generic one */
} GvCheck;

#define GV_MOST_REQUESTS 64
#define GV_MOST_OPERANDS 9

typedef struct {
    uint64_t address, lo, hi;
    uint32_t limit; /* the most bytes that are really accessed */
    uint32_t unused;
} GvOperands;

/* The other half, in the kernel's local memory, so that the call holds no register. */
typedef struct {
    GvHidden hidden;
    uint64_t unused;
    GvOperands operands[GV_MOST_OPERANDS];
} GvFrame;

/* Shared memory of unknown origin is held to the block's whole allocation, which follows the part
 * that the driver reserves. Higher address bits number the block within its cluster. */
#define GV_SHARED_RESERVED 1024U
#define GV_SHARED_OFFSET_MASK 0xffffffU

#define GV_ALIVE (~0ULL)

typedef struct {
    uint64_t start, limit; /* with the red zones */
    uint64_t lo, hi;
    uint64_t born, died; /* a launch sees the buffer if born < index <= died */
    uint64_t id;
    uint32_t stream_ordered;
    uint32_t last_word;   /* for the host: the word of the latest launch that was given it, */
    uint64_t last_stream; /* and that launch's stream */
} GvBuffer;

/* Every buffer of the process, by address. It is in host memory, so that the host changes it
 * without calling the driver. `version` is odd during a change. The unused entries follow the
 * first `gap` buffers, where the latest change was, since the next is likely to be near it. */
#define GV_TABLE_CAPACITY (3U << 16)
typedef struct {
    uint64_t version;
    uint32_t count, gap;
    uint64_t reserved[6];
    GvBuffer buffers[GV_TABLE_CAPACITY];
} GvTable;
#define GV_TABLE_PLACE(nth, count, gap)                                                            \
    ((nth) < (gap) ? (nth) : (nth) + GV_TABLE_CAPACITY - (count))

#define GV_REPORT_SKIPPED 1U
#define GV_REPORT_STOPPED 2U
#define GV_REPORT_SWEPT 4U /* a heap block's canary has changed, and the site is its malloc's */
#define GV_REPORT_DEEP 8U  /* the site's index and module hold an instruction's address */
#define GV_INSTRUCTION_SHIFT 4

/* The first fault of one kind at one site. It is complete once `count` is not 0. */
typedef struct {
    uint64_t count;
    uint64_t site, stamp, address;
    GvBounds bounds;
    uint64_t buffer; /* its id, or for a heap block the site of its malloc, or in OpenCL an origin's
                        number; or 0 */
    uint32_t fault, space, flags;
    uint32_t block[3], thread[3];
    uint32_t extent[3]; /* in OpenCL: the sizes of the group */
    uint32_t size;      /* of the access, if the site does not tell it */
} GvReport;

/* The guard's kernel gives one block of threads to each task of a job. */
enum GvTaskKind {
    GV_TASK_FILL,
    GV_TASK_CHECK,  /* and repair */
    GV_TASK_LATE,   /* the same, where an earlier launch may have done the damage */
    GV_TASK_SHARED, /* the same, where a later launch of its graph may have */
    GV_TASK_PEEK,   /* check, while the launch is running */
};

/* It is open once GvChannel.flags[flag] has reached the serial. Flag 0 stands for no gate. */
typedef struct {
    uint32_t flag, serial;
} GvGate;

typedef struct {
    uint64_t start, launch;
    uint32_t kind, size;
    uint32_t key, anchor; /* canaries are numbered from the address that ends in `anchor` */
    GvGate gate; /* until it is open the canaries may be missing, and the task does nothing */
} GvTask;

#define GV_TASKS 96U /* a kernel's parameters may take 4 KiB */
/* A launch costs the host less if it leaves out the places after these. */
#define GV_SOME_TASKS 32U
#define GV_FEW_TASKS 12U
#define GV_JOBS 4096U
typedef struct {
    uint64_t state, channel;
    uint64_t word;     /* in a graph, the address of its word, from which launches then count */
    GvGate done;       /* opens for the first task when that ends; the others have the next flags */
    uint32_t overlaps; /* it may start before the kernel ahead of it has ended */
    uint32_t unused;
    GvTask tasks[GV_TASKS];
} GvJob;

/* The changed bytes of one task. It is complete once it has its number, which counts from 1. */
#define GV_DAMAGES 1024U
typedef struct {
    uint64_t first, end, launch;
    uint32_t key, kind;
    uint64_t number;
} GvDamage;

/* In host memory, so that it outlives a context that faults. */
#define GV_REPORTS 4096U
typedef struct {
    uint32_t news; /* the device sets it after any change, and the host clears it */
    uint32_t overflowed;
    GvReport reports[GV_REPORTS];
    uint64_t launches; /* set by the host in deep mode: how many there have been */
    uint64_t progress; /* the latest launch in a graph that the guard has checked */
    uint64_t foreign;  /* set by the host: code has run whose heap blocks have no records */
    GvDamage damages[GV_DAMAGES];
    uint32_t flags[GV_JOBS * GV_TASKS];
} GvChannel;

/* The device's side of a report, where threads can count quickly. */
typedef struct {
    uint64_t key, count;
    uint64_t skip_stamp, skip_since, skip_count;
    uint32_t publishing, published;
} GvTally;

/* A block from device malloc. `lo` is 0 in an unused record. */
typedef struct {
    uint64_t lo, size;
    uint64_t site; /* of its malloc */
    uint64_t state;
} GvHeapBlock;
enum GvHeapState { GV_HEAP_UNSET, GV_HEAP_LIVE, GV_HEAP_FREED };

/* A block of level n takes up at least one granule of that level, and less than four. So no two of
 * them start in one granule, and each has a record of its own without a search or a lock. */
#define GV_HEAP_LEVELS 14U
#define GV_HEAP_GRANULE_SHIFT(level) (6U + 2U * (level))
#define GV_HEAP_ZONE 16U
/* Freed blocks wait in one queue for each class of size: the powers of two up to 2 KiB, four steps
 * to each power up to 1 MiB, and the powers above that. */
#define GV_HEAP_SMALL_QUEUES 7U
#define GV_HEAP_REUSED_QUEUES (GV_HEAP_SMALL_QUEUES + 4 * 9)
#define GV_HEAP_QUEUES (GV_HEAP_REUSED_QUEUES + 12)
#define GV_HEAP_SMALL_ROOM 65536U /* places in one queue */
#define GV_HEAP_LARGE_ROOM 8192U
#define GV_HEAP_PLACES                                                                             \
    (GV_HEAP_SMALL_QUEUES * GV_HEAP_SMALL_ROOM +                                                   \
     (GV_HEAP_QUEUES - GV_HEAP_SMALL_QUEUES) * GV_HEAP_LARGE_ROOM)

typedef struct {
    uint64_t head, tail;
} GvHeapQueue;

typedef struct {
    uint64_t records; /* GvHeapBlock *, or 0 if blocks get none */
    uint64_t places;  /* of the queues; each holds a block's start plus its level, or 0 */
    uint64_t budget;  /* the bytes that may wait there */
    uint32_t first[GV_HEAP_LEVELS], mask[GV_HEAP_LEVELS];
} GvHeapLayout;

typedef struct {
    GvHeapLayout layout;    /* set by the host */
    uint64_t not_lo, hi;    /* around all blocks so far, with the complement of the lower end */
    uint32_t levels, lossy; /* a bit for each level in use; whether a block has had no record */
    uint64_t held_bytes;
    GvHeapQueue queues[GV_HEAP_QUEUES];
} GvHeap;

/* A stored pointer into shared or local memory, and how far its array reaches on each side. */
#define GV_STORED (1U << 15)
typedef struct {
    uint64_t key, below, above, unused;
} GvStored;

#define GV_FRONT_SHIFT 9
#define GV_COARSE_SHIFT 16
#define GV_FRONT_ENTRIES (1U << 16)
#define GV_BACK_SETS (1U << 15)
#define GV_BACK_WAYS 4U
#define GV_GRAPH_WORDS 32768U
#define GV_LAUNCH_WORDS 16384U

/* One for each context, in device memory; starts out zeroed but for the last three fields. */
typedef struct {
    GvBounds front[GV_FRONT_ENTRIES]; /* by pointer; rewritten code probes this inline */
    GvBounds back[GV_BACK_SETS][GV_BACK_WAYS];
    GvBounds coarse[GV_FRONT_ENTRIES]; /* by address, for the deep level */
    GvTally tallies[GV_REPORTS];
    GvStored stored[GV_STORED];
    uint64_t graph_words[GV_GRAPH_WORDS];
    uint64_t launch_words[GV_LAUNCH_WORDS];
    GvHeap heap;
    uint64_t damage_count;
    uint64_t table, channel;
    uint64_t pageable; /* the device can reach ordinary host memory */
} GvState;

/* The deep level's patches get one word: the salt, the state's address, and in that address's low
 * bits, which are zero, those of the launch's index. */
#define GV_DEEP_INDEX_MASK 0x1fffffULL

/* In OpenCL an origin is a number and a GvSpace. A kernel's arguments count from 1. */
#define GV_ORIGIN(number, space) ((number) << 3 | (space))
#define GV_ORIGIN_NUMBER(origin) ((origin) >> 3)
#define GV_ORIGIN_SPACE(origin) ((origin)&7)
#define GV_ANY_SPACE 7U
#define GV_ORIGIN_NULL 0U
#define GV_ORIGIN_UNKNOWN GV_ANY_SPACE
#define GV_LIVE_BLOCK 0xfffeU /* of SVM, which the host knows by its address */
#define GV_FREED_BLOCK 0xffffU
#define GV_FIRST_VARIABLE 0x10000U

/* Something that a pointer of unknown origin may point into. */
typedef struct {
    uint64_t lo, size;
    uint64_t near; /* within this many bytes of it lies nothing else */
    uint64_t origin;
} GvListed;
#define GV_NEAR_BUFFER 4096U
#define GV_NEAR_ARRAY 4096U

/* In OpenCL's PTX a slot holds its bounds less its pointer, and GvHidden.link the address of the
 * table of SVM blocks. With this bit in the stamp, a GvList follows the kernel's GvFrame. */
#define GV_STAMP_LISTED GV_STAMP_UNORDERED
typedef struct {
    uint64_t table, count;
    GvListed listed[GV_MOST_SLOTS]; /* the frame ends after the first `count` */
} GvList;
/* Constant memory has no generic addresses there, so this is added to make some up. */
#define GV_CONSTANT_WINDOW (1ULL << 48)

/* The hidden parameters of a kernel in SPIR: a head, and then the bounds of each pointer. */
typedef struct {
    uint64_t channel; /* GvSpirChannel * */
    uint64_t launch, table, unused;
} GvSpirHead;

typedef struct {
    uint64_t offset, size, near, unused;
} GvSpirBounds;

typedef struct {
    GvChannel channel;
    uint32_t keys[GV_REPORTS];
    uint32_t ended_launch; /* the latest in which a work-item was ended */
} GvSpirChannel;

/* In SPIR a site word has these in place of a size and an alignment. */
#define GV_SPIR_GROUP 1U   /* a whole group makes the access together */
#define GV_SPIR_MAY_END 2U /* the work-item can end there */
#define GV_SPIR_SPACE_SHIFT 2
/* The bits of two answers together are the graver one. */
enum GvSpirAnswer { GV_SPIR_CARRY_OUT = 0, GV_SPIR_SKIP = 1, GV_SPIR_END = 3 };

#endif
