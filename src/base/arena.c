/* Bump allocation from a list of blocks. */
#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* Under ASan a gap that may not be touched follows each allocation. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined __SANITIZE_ADDRESS__ || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { GAP = 64 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) (void)0
enum { GAP = 0 };
#endif

enum { BLOCK_SIZE = 256 * 1024 };

struct ArenaBlock {
    ArenaBlock *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

bool arena_try(Arena *arena, void (*work)(void *), void *data, Error *error) {
    jmp_buf escape;
    arena->escape = &escape;
    arena->error = error;
    if (setjmp(escape)) {
        arena->escape = NULL;
        return false;
    }
    work(data);
    arena->escape = NULL;
    return true;
}

void arena_fail(Arena *arena, const char *format, ...) {
    if (arena->error) {
        va_list args;
        va_start(args, format);
        vsnprintf(arena->error->text, sizeof arena->error->text, format, args);
        va_end(args);
    }
    longjmp(*arena->escape, 1);
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        arena_fail(arena, "out of memory");
    bytes = round_up(bytes, sizeof(uint64_t)) + GAP;
    ArenaBlock *block = arena->blocks;
    if (!block || block->size - block->used < bytes) {
        size_t room = MAX(bytes, BLOCK_SIZE);
        block = calloc(1, sizeof *block + room);
        if (!block)
            arena_fail(arena, "out of memory");
        *block = (ArenaBlock){.next = arena->blocks, .size = room};
        arena->blocks = block;
    }
    block->used += bytes;
    ASAN_POISON_MEMORY_REGION(block->bytes + block->used - GAP, GAP);
    return block->bytes + block->used - bytes;
}

const char *arena_printf(Arena *arena, const char *format, ...) {
    char small[64];
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(small, sizeof small, format, args) + 1;
    va_end(args);
    char *text = arena_alloc(arena, size, 1);
    if (size <= sizeof small)
        return memcpy(text, small, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void arena_grow(Arena *arena, void *items_address, size_t *capacity, size_t item_size) {
    size_t grown = MAX(*capacity * 2, 2);
    void *old;
    memcpy(&old, items_address, sizeof old);
    void *items = arena_alloc(arena, grown, item_size);
    if (old)
        memcpy(items, old, *capacity * item_size);
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
}

void arena_free(Arena *arena) {
    while (arena->blocks) {
        ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
