/* Decodes a cubin's DWARF line table (versions 2 to 4, one unit). elfutils would, but it cannot be
 * linked into the agent. Trusts nothing in the table, and keeps no state. */
#ifndef GPUVET_IMAGE_LINES_H
#define GPUVET_IMAGE_LINES_H

#include "base/text.h"
#include "base/vec.h"

/* Every function is a sequence of its own, whose addresses start at 0. */
typedef struct {
    uint64_t sequence, address;
    uint64_t file, line; /* both from 1 */
} LineRow;

typedef struct {
    const char *folder, *name; /* in the table's bytes; `folder` may be NULL */
} LineFile;

typedef struct {
    VEC(LineRow) rows;
    VEC(LineFile) files;
    VEC(uint64_t) ends; /* each sequence's size */
} LineTable;

/* False if the table is missing, damaged or beyond the limits. The caller calls lines_free either
 * way. */
bool lines_decode(Span section, LineTable *out);
void lines_free(LineTable *table);

#endif
