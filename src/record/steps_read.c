/* Finds an instance's chunks in the file of steps, and decodes their records. */
#include "base/vec.h"
#include "record/side.h"
#include "record/steps.h"

#include <sys/stat.h>
#include <unistd.h>

enum { ENTRIES_AT_ONCE = 2048, SMALL_FILE = 32 << 20 };

struct StepsFile {
    int fd;
    uint64_t first_block, size;
    uint64_t first, span; /* the instances whose chunks are known */
    uint64_t beyond;      /* the first one after those that has any */
    VEC(StepsChunk) chunks;
};

StepsFile *steps_file_open(const char *stream, Error *error) {
    StepsFile *file = calloc(1, sizeof *file);
    struct stat info;
    if (!file) {
        error_describe(error, "out of memory");
    } else if ((file->fd = side_open(&side_steps, stream, &file->first_block, error)) >= 0) {
        file->size = fstat(file->fd, &info) == 0 ? (uint64_t)info.st_size : 0;
        return file;
    }
    free(file);
    return NULL;
}

void steps_file_close(StepsFile *file) {
    if (!file)
        return;
    close(file->fd);
    vec_free(&file->chunks);
    free(file);
}

uint64_t steps_file_size(const StepsFile *file) {
    return file->size;
}

static bool read_all(const StepsFile *file, void *to, size_t size, uint64_t at) {
    return pread(file->fd, to, size, (off_t)at) == (ssize_t)size;
}

static bool list_chunk(StepsFile *file, StepsChunk chunk) {
    if (chunk.entry.instance - file->first < file->span)
        return vec_push(&file->chunks, chunk);
    if (chunk.entry.instance > file->first)
        file->beyond = MIN(file->beyond, chunk.entry.instance);
    return true;
}

/* Leaves out the chunks that are not whole, and those that could only repeat the words of others.
 */
static bool list_block(StepsFile *file, StepsBlock block, uint64_t at) {
    StepsEntry entries[ENTRIES_AT_ONCE];
    uint64_t words = at + (uint64_t)block.entries * sizeof *entries;
    uint64_t left = MIN(block.words, (file->size - MIN(words, file->size)) / sizeof(uint64_t));
    const uint64_t room = left;
    for (size_t count; at < words; at += count * sizeof *entries) {
        count = MIN((words - at) / sizeof *entries, COUNT_OF(entries));
        if (!read_all(file, entries, count * sizeof *entries, at))
            break;
        for (const StepsEntry *entry = entries; entry < entries + count; entry++) {
            if ((uint64_t)entry->offset + steps_words(entry) > room || steps_words(entry) > left)
                continue;
            left -= steps_words(entry);
            if (!list_chunk(file, (StepsChunk){*entry, words + entry->offset * sizeof(uint64_t)}))
                return false;
        }
    }
    return true;
}

static int by_instance(const void *left, const void *right) {
    const StepsChunk *a = left, *b = right;
    if (a->entry.instance != b->entry.instance)
        return a->entry.instance < b->entry.instance ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

static bool list_chunks(StepsFile *file) {
    file->chunks.count = 0;
    file->beyond = UINT64_MAX;
    StepsBlock block;
    for (uint64_t at = file->first_block; read_all(file, &block, sizeof block, at) && block.entries;
         at += block.entries * sizeof(StepsEntry) + block.words * sizeof(uint64_t))
        if (!list_block(file, block, at += sizeof block))
            return false;
    if (file->chunks.count)
        qsort(file->chunks.items, file->chunks.count, sizeof(StepsChunk), by_instance);
    return vec_reserve(&file->chunks, 1);
}

bool steps_file_find(StepsFile *file, uint64_t instance, uint64_t span, Tape *out) {
    if (instance - file->first >= file->span) {
        file->first = file->size <= SMALL_FILE ? 0 : instance;
        file->span = file->size <= SMALL_FILE ? UINT64_MAX : span;
        if (!list_chunks(file)) {
            file->span = 0;
            return false;
        }
    }
    const StepsChunk *low = file->chunks.items, *end = low + file->chunks.count;
    for (const StepsChunk *high = end; low < high;) {
        const StepsChunk *middle = low + (high - low) / 2;
        if (middle->entry.instance < instance)
            low = middle + 1;
        else
            high = middle;
    }
    out->file = file;
    out->chunk = out->end = low;
    out->done = out->at = out->filled = 0;
    out->is_damaged = false;
    while (out->end < end && out->end->entry.instance == instance)
        out->end++;
    out->later = out->end < end ? out->end->entry.instance : file->beyond;
    return true;
}

static bool refill(Tape *tape) {
    for (; tape->chunk < tape->end && tape->done == steps_words(&tape->chunk->entry); tape->chunk++)
        tape->done = 0;
    if (tape->chunk == tape->end)
        return false;
    uint32_t count = MIN(steps_words(&tape->chunk->entry) - tape->done, (uint32_t)TAPE_WORDS);
    if (!read_all(tape->file, tape->buffer, count * sizeof(uint64_t),
                  tape->chunk->at + tape->done * sizeof(uint64_t))) {
        tape->is_damaged = true;
        return false;
    }
    tape->done += count;
    tape->filled = count;
    tape->at = 0;
    return true;
}

static inline bool take(Tape *tape, void *out) {
    if (tape->at == tape->filled && !refill(tape))
        return false;
    memcpy(out, &tape->buffer[tape->at++], sizeof(uint64_t));
    return true;
}

static bool take_rest(Tape *tape, uint64_t head, StepsRecord *out, Text *bytes) {
    *out = (StepsRecord){.kind = head >> 1 & 0x7f, .operand = head >> GPUVET__OPERAND_AT};
    for (unsigned value = 0; value < COUNT_OF(out->values); value++)
        for (unsigned i = 0, count = head >> (8 + 3 * value) & 7; i < count; i++)
            if (count > 4 || !take(tape, &out->values[value].limbs[i]))
                return false;
    if (out->kind != GPUVET__END && out->kind != GPUVET__MEMORY && out->kind != GPUVET__CODE)
        return true;
    text_clear(bytes);
    for (uint64_t word; bytes->size < out->operand;) {
        if (!take(tape, &word) || bytes->failed)
            return false;
        text_append(bytes, &word, MIN(sizeof word, out->operand - bytes->size));
    }
    return true;
}

bool tape_next(Tape *tape, StepsRecord *out, Text *bytes) {
    uint64_t head;
    if (tape->is_damaged || !take(tape, &head))
        return false;
    if (head & 1)
        *out = (StepsRecord){GPUVET__STEP,
                             head >> 1 & 0x7f,
                             {{{(uint32_t)head >> 8}}, {{head >> 32 & 0xfff}}, {{head >> 44}}}};
    else
        tape->is_damaged |= !take_rest(tape, head, out, bytes);
    return !tape->is_damaged;
}

bool tape_equals(Tape *a, Tape *b) {
    for (;;) {
        bool has_a = a->at < a->filled || refill(a), has_b = b->at < b->filled || refill(b);
        if (!has_a || !has_b)
            return has_a == has_b && !a->is_damaged && !b->is_damaged;
        uint32_t count = MIN(a->filled - a->at, b->filled - b->at);
        if (memcmp(a->buffer + a->at, b->buffer + b->at, count * sizeof(uint64_t)) != 0)
            return false;
        a->at += count;
        b->at += count;
    }
}
