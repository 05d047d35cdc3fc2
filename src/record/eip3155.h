/* Reads the EIP-3155 trace of one transaction, as Ethereum's clients write it and as people save
 * it. Start from a zeroed reader. Not thread-safe. */
#ifndef GPUVET_RECORD_EIP3155_H
#define GPUVET_RECORD_EIP3155_H

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"
#include "gpuvet/steps.h"

#include <stdio.h>

typedef enum {
    EIP_PC,
    EIP_OP,
    EIP_DEPTH,
    EIP_GAS,
    EIP_COST,
    EIP_MEMORY_SIZE,
    EIP_REFUND,
    EIP_GAS_USED,
    EIP_STACK, /* those before it are numbers */
    EIP_MEMORY,
    EIP_OUTPUT,
    EIP_FIELDS
} EipField;

/* Those that the EIP asks of each step. */
enum { EIP_STEP_FIELDS = ((1 << EIP_GAS_USED) - 1) | 1 << EIP_STACK };

typedef struct {
    uint64_t number;  /* in the file, from 1 */
    uint32_t present; /* a bit for each field */
    uint64_t numbers[EIP_STACK];
    VEC(GpuvetWord) stack;
    Text bytes; /* a step's memory, or the summary's output */
    Text error;
} EipLine;

typedef enum { EIP_STEP, EIP_SUMMARY, EIP_END, EIP_FAILED } EipKind;

typedef struct {
    EipLine line;
    FILE *file;
    const char *path;
    int encoding, ahead[2];
    Text text, quoted;
    bool has_step, has_summary;
    uint64_t before[EIP_DEPTH + 1]; /* the step before */
} EipReader;

/* Its key in a file. */
const char *eip_field_name(EipField field);
bool eip_open(EipReader *reader, const char *path, Error *error);
/* Fills in `line`. A failure names the line. */
EipKind eip_next(EipReader *reader, Error *error);
void eip_close(EipReader *reader);

#endif
