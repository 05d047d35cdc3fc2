/* The file of a process's steps, beside its stream. Each block has a list of *chunks*, and then
 * their words. An instance's chunks, in order, are a row of the records of gpuvet/steps.h. */
#ifndef GPUVET_RECORD_STEPS_H
#define GPUVET_RECORD_STEPS_H

#include "base/error.h"
#include "base/text.h"
#include "gpuvet/steps.h"

typedef struct {
    uint64_t instance;
    uint64_t steps;  /* so far, above the chunk's number */
    uint32_t head;   /* its words, flags and error */
    uint32_t offset; /* among the block's words */
} StepsEntry;

static inline uint32_t steps_words(const StepsEntry *entry) {
    return entry->head % GPUVET__STARTS;
}

static inline uint64_t steps_made(const StepsEntry *entry) {
    return entry->steps >> GPUVET__SEQUENCE_BITS;
}

/* One thread at a time appends. Returns the file's new size; or 0, with errno set. */
uint64_t steps_append(const StepsEntry *entries, size_t count, const Span words[2]);
void steps_file_forked(void);

/* Reads an untrusted file. Not thread-safe. */
typedef struct StepsFile StepsFile;

typedef struct {
    StepsEntry entry;
    uint64_t at; /* in the file */
} StepsChunk;

/* `stream` is the path of the stream. NULL on failure. */
StepsFile *steps_file_open(const char *stream, Error *error);
void steps_file_close(StepsFile *file);
uint64_t steps_file_size(const StepsFile *file);

/* A record. A step has its pops as the operand, and its pc, opcode and cost as the values. */
typedef struct {
    uint32_t kind;
    uint64_t operand;
    GpuvetWord values[3];
} StepsRecord;

enum { TAPE_WORDS = 1024 };

/* A place among some chunks. It may be copied, and lasts until the file's next steps_file_find. */
typedef struct {
    const StepsFile *file;
    const StepsChunk *chunk, *end;
    uint32_t done, at, filled; /* words of the chunk that were read; and in the buffer */
    bool is_damaged;
    uint64_t later; /* the next instance that has a chunk, or UINT64_MAX */
    uint64_t buffer[TAPE_WORDS];
} Tape;

/* Puts the tape on all of an instance's chunks. It reads only the lists, and remembers the chunks
 * of `span` instances from this one on. False if memory ran out. */
bool steps_file_find(StepsFile *file, uint64_t instance, uint64_t span, Tape *out);
/* The bytes that follow a record replace those of `bytes`. False at the end, or at damage. */
bool tape_next(Tape *tape, StepsRecord *out, Text *bytes);
/* Whether the same words are left on both. Uses them up. */
bool tape_equals(Tape *a, Tape *b);

#endif
