/* The command line and its files, as the bytes that the machines read. Bad input ends the program.
 */
#ifndef EVM_INPUT_H
#define EVM_INPUT_H

#include "backend.h"

typedef struct {
    u8 *data;
    size_t size, capacity;
} Bytes;

/* One for each instance, or one for all. */
typedef struct {
    struct Piece {
        u64 offset;
        u32 size;
    } * items;
    size_t count;
    const char *file; /* with a line for each instance; or NULL */
} Pieces;

typedef struct {
    const Backend *backend;
    u64 gas, instances, memory;
    int is_quiet, is_timed;
    Bytes bytes, storage; /* the pieces lie in the first; the second has entries */
    Pieces code, data;
} Input;

Input input_read(int count, char **words);
void input_free(Input *input);
/* Appends at a multiple of 8, and returns the offset. NULL stands for zeros. */
size_t bytes_add(Bytes *bytes, const void *data, size_t size);
void *reallocate(void *old, size_t size) __attribute__((returns_nonnull));

#endif
