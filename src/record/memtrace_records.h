/* The records that `gpuvet memtrace` adds to a stream. The rules of records.h apply. */
#ifndef GPUVET_RECORD_MEMTRACE_RECORDS_H
#define GPUVET_RECORD_MEMTRACE_RECORDS_H

#include <stdint.h>

enum { SITE_IN_MACHINE_CODE = 1, SITE_WITHOUT_WARPS = 2 };

/* One access of one instruction, in one space, as one kernel runs it. */
typedef struct {
    uint32_t id, kernel;
    uint32_t stack;       /* of the kernel's first launch */
    uint32_t function;    /* string, if it is not in the kernel's own code */
    uint32_t instruction; /* among that code's accesses; in machine code, its offset over 16 */
    uint32_t text;        /* string: the instruction, or 0 */
    uint32_t file, line;
    uint32_t source; /* string: the line's text, if it is in no file */
    uint32_t space, access, width;
    uint32_t argument; /* that it goes through, from 1; or 0 */
    uint32_t name;     /* string: of that argument or of a variable (may be mangled), or 0 */
    uint32_t flags, reserved;
} RecordSite;

/* What a site has done since its last tally. A reader adds these up, and lets them wrap. */
typedef struct {
    uint32_t site;
    uint32_t ledger; /* of one of the buffers that it has reached, or 0 */
    uint64_t requests, accesses;
    uint64_t excess; /* sectors beyond the fewest; in shared memory, bank conflicts */
    uint64_t fewest;
    /* One of its worst requests so far, where `agreeing` lanes were `step` from the one before. */
    int64_t step;
    uint16_t worst_excess, lanes, agreeing, reserved;
} RecordTally;

typedef struct {
    uint64_t launches; /* more, of which all is in the tallies and ledgers before this */
} RecordSettled;

/* What the kernels of one context have done to a buffer. It replaces the last one with its id. */
typedef struct {
    uint32_t id, kind;
    uint64_t buffer; /* as in RecordCreate */
    uint64_t address, size;
    uint64_t bin, piece; /* the bytes for which one bin and one touched piece stand */
    uint64_t untouched;
    uint32_t alloc_stack;
    uint32_t name;                    /* string, of a variable or of the argument; or 0 */
    uint32_t kernel, stack, argument; /* of the first launch that was given it, or 0 */
    uint32_t reserved;
} RecordLedger;

enum { LEDGER_BINS = 32, LEDGER_GAPS = 8 };

typedef struct {
    uint64_t read[LEDGER_BINS], written[LEDGER_BINS];
    struct {
        uint64_t offset, size;
    } gaps[LEDGER_GAPS]; /* the largest untouched parts, largest first; the rest are empty */
} RecordHeat;

/* A launch of a full trace. A later one with the same index corrects its shape. */
typedef struct {
    uint64_t index;
    uint64_t serial, serials; /* of its first warp, and how many are set aside for it */
    uint64_t context, stream, code;
    uint32_t kernel;
    uint32_t first_site; /* the id of the site with the place 0 */
    uint32_t grid[3], block[3];
    uint32_t shared, registers;
} RecordWarped;

typedef enum { WARPS_WHOLE, WARPS_AT_LIMIT, WARPS_FAILED, WARPS_STALLED } WarpsEnd;

/* How far the full trace has come. */
typedef struct {
    uint64_t records, bytes;
    uint64_t launch; /* the latest that had ended, while it was whole */
    uint32_t end;    /* WarpsEnd */
    uint32_t is_kept;
} RecordWarps;

#endif
