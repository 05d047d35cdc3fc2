/* The records that `gpuvet trace` adds to a stream. The rules of records.h apply. All go to the
 * shared lane, so that a reader meets the threads' calls in the order in which they were made. */
#ifndef GPUVET_RECORD_TRACE_RECORDS_H
#define GPUVET_RECORD_TRACE_RECORDS_H

#include <stdint.h>

/* Times are nanoseconds of the host's monotonic clock. Threads count from 1. */
typedef struct {
    uint64_t time;
    uint32_t thread;
    uint32_t prototype; /* string: "cuMemFree_v2(CUdeviceptr address)" */
} RecordCall;

typedef struct {
    uint64_t time;  /* 0 if a RecordTraced stood for its entry */
    uint64_t value; /* the handle or pointer that it gave, or 0 */
    uint32_t thread, prototype;
    int32_t status;
    uint32_t status_name; /* string; 0 for success */
} RecordReturn;

/* What a launch's record holds for a parameter. */
typedef enum {
    PARAMETER_BYTES,   /* its own, which may be or hold addresses */
    PARAMETER_BUFFER,  /* a buffer's id, or 0 */
    PARAMETER_LOCAL,   /* the size of its local memory */
    PARAMETER_SAMPLER, /* its handle */
} ParameterKind;

typedef struct {
    uint32_t size; /* in the launch's record, where each starts at a multiple of 8 */
    uint32_t kind;
    uint32_t name, type;     /* strings; 0 where only the symbol and the program's files can tell */
    uint16_t element, lanes; /* what a typedef in `type` stands for, or 0 */
} RecordParameter;

enum { SIGNATURE_UNKNOWN = 1 }; /* the driver does not tell the parameters */

typedef struct {
    uint32_t id, kernel, count, flags;
} RecordSignature;

enum {
    TRACED_LEFT_OUT = 1,   /* by a filter */
    TRACED_IN_GRAPH = 2,   /* or else its call is the launch alone */
    TRACED_FREE_GROUP = 4, /* the driver picks the size of a group, so `grid` counts work-items */
};

typedef struct {
    uint64_t index;
    uint64_t stream; /* a handle; 0 for CUDA's legacy stream */
    uint64_t time;   /* of its call's entry */
    uint32_t thread, signature;
    uint32_t stack; /* may be 0, except for a signature's first launch */
    uint32_t flags;
    uint32_t grid[3], block[3];
    uint32_t shared; /* dynamic, in bytes */
    uint32_t dimensions;
    uint32_t prototype; /* as in RecordCall, if this stands for the call's entry too; or 0 */
    uint32_t reserved;
} RecordTraced;

/* The low ones have the values of OpenCL's cl_mem_flags. */
enum {
    BUFFER_READ_WRITE = 1 << 0,
    BUFFER_WRITE_ONLY = 1 << 1,
    BUFFER_READ_ONLY = 1 << 2,
    BUFFER_USES_HOST = 1 << 3,
    BUFFER_ON_HOST = 1 << 4,
    BUFFER_COPIES_HOST = 1 << 5,
    BUFFER_HOST_WRITE_ONLY = 1 << 7,
    BUFFER_HOST_READ_ONLY = 1 << 8,
    BUFFER_HOST_NO_ACCESS = 1 << 9,
    BUFFER_FINE_GRAIN = 1 << 10,
    BUFFER_API_FLAGS = (1 << 16) - 1,
    BUFFER_FOREIGN = 1 << 16, /* another API can write it */
    BUFFER_ENDS = 1 << 17,
};

/* Follows a buffer's RecordCreate, and tells of its end too. */
typedef struct {
    uint64_t id, handle;
    uint64_t parent, origin; /* of a sub-buffer, or of an image over a buffer */
    uint32_t thread, flags;
    uint32_t name; /* string, for a variable */
    uint32_t reserved;
} RecordBuffer;

/* An address if `buffer` is 0, and with neither an array of CUDA's. */
typedef struct {
    uint64_t buffer, offset;
} RecordPlace;

typedef enum { COPY_PLAIN, COPY_FILL, COPY_MAP_TO_READ, COPY_MAP_TO_WRITE } CopyKind;

typedef struct {
    RecordPlace to, from; /* a fill and a map have only the first */
    uint64_t size;
    uint32_t thread, kind;
} RecordCopy;

enum {
    VIEW_AFTER = 1,    /* the launch; those from before it precede its record */
    VIEW_WRITABLE = 2, /* another will follow the launch */
    VIEW_DOUBTFUL = 4, /* the pointer is in a large struct, whose unused parts hold old values */
    VIEW_DIGESTED = 8, /* the tail starts with a RecordDigest */
    VIEW_PADDED = 16,  /* every fourth element is the padding of a vector of three */
};

/* The part of a buffer that a launch reaches through one pointer. */
typedef struct {
    uint64_t launch, buffer, offset, size;
    uint32_t thread;
    uint32_t argument; /* from 1 */
    uint32_t at;       /* the pointer's place in the argument */
    uint32_t hop;      /* 0, or the place from 1 among those that stored pointers lead to */
    uint32_t flags, element;
} RecordView;

enum { DIGEST_SECTIONS = 16 };

/* src/device/digest.h defines the sums. All but the hashes are for floating point alone. */
typedef struct {
    uint64_t hash;
    uint64_t placed_hash; /* with each stored pointer as a view and an offset */
    uint64_t nans, infinities;
    uint64_t special_hash; /* of where those are */
    double sum, least, most;
    struct {
        double projection, squares;
    } sections[DIGEST_SECTIONS];
} RecordDigest;

typedef struct {
    uint64_t launch, nanoseconds;
    uint32_t signature, reserved;
} RecordTime;

enum { MEMORY_FREE_UNKNOWN = 1 };

typedef struct {
    uint64_t unused, total;
    uint32_t api, device;
    uint32_t name; /* string */
    uint32_t flags;
} RecordMemory;

typedef struct {
    uint64_t launch;
    uint32_t signature, reserved;
} RecordCaptured;

#endif
