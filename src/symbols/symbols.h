/* Turns host addresses into functions and source lines, from the files on disk and never from the
 * network. A Symbols owns everything that it hands out. Not thread-safe. */
#ifndef GPUVET_SYMBOLS_SYMBOLS_H
#define GPUVET_SYMBOLS_SYMBOLS_H

#include "base/map.h"

/* A zeroed one is empty. */
typedef struct {
    Map binaries;
} Symbols;

/* An executable or library. Its file is opened by the first look-up. */
typedef struct Binary Binary;

typedef struct Frame Frame;
struct Frame {
    const char *function; /* demangled, without parameters; or NULL */
    const char *symbol;   /* mangled, where the file has that; or NULL */
    const char *file;     /* NULL without line information */
    uint32_t line;
    const char *module;
    uint64_t address;    /* as the module was linked */
    bool stale;          /* the module is gone or was rebuilt, so nothing else is known */
    const Frame *caller; /* the function that this one was inlined into, or NULL */
};

/* NULL if memory ran out. A file whose build id is not the given one is never used. */
Binary *symbols_binary(Symbols *symbols, const char *path, const void *build_id, size_t id_size);
/* The innermost frame of the call that returns to `address`. NULL if memory ran out. */
const Frame *symbols_frame(Binary *binary, uint64_t address);
/* The mangled name of the variable that holds an address, and the offset in that; or NULL. */
const char *symbols_variable(Binary *binary, uint64_t address, uint64_t *offset);
bool symbols_has_lines(Binary *binary);
/* The name that the debug information gives a parameter (from 0) of the function, or NULL. */
const char *symbols_parameter(const Frame *frame, size_t index);
void symbols_free(Symbols *symbols);

#endif
