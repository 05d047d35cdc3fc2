/* The search for pointer paths, as steps that each do a little work for one of many items. The
 * host's threads and the GPU's run the same code, on a *map*: all pointers, in the order of their
 * values and then of their locations. A *set* has a bit for each of those. */
#ifndef GPUVET_DEVICE_SCAN_H
#define GPUVET_DEVICE_SCAN_H

#include <stdint.h>

#ifdef __CUDACC__
#define SCAN_FUNCTION static __device__ __forceinline__
#define SCAN_OR(word, bits) atomicOr((unsigned long long *)(word), bits)
#define SCAN_ADD(word, amount) atomicAdd((unsigned long long *)(word), amount)
#define SCAN_ONES(word) ((uint64_t)__popcll(word))
#else
#define SCAN_FUNCTION static inline __attribute__((always_inline))
#define SCAN_OR(word, bits) __atomic_fetch_or(word, bits, __ATOMIC_RELAXED)
#define SCAN_ADD(word, amount) __atomic_fetch_add(word, amount, __ATOMIC_RELAXED)
#define SCAN_ONES(word) ((uint64_t)__builtin_popcountll(word))
#endif

typedef struct {
    uint64_t value, location;
} ScanPair;

typedef struct {
    uint64_t start, end;
} ScanRange;

/* The last of some ordered ranges that starts at or below `address`; or the first. */
SCAN_FUNCTION uint32_t scan_floor(const ScanRange *ranges, uint32_t count, uint64_t address) {
    uint32_t low = 0;
    for (; count > 1; count -= count / 2)
        low += ranges[low + count / 2].start <= address ? count / 2 : 0;
    return low;
}

SCAN_FUNCTION int scan_holds(const ScanRange *ranges, uint32_t count, uint64_t address) {
    const ScanRange *range = ranges + scan_floor(ranges, count, address);
    return count && address - range->start < range->end - range->start;
}

/* Finds the words of some memory that point into any of the ranges. `found` counts on beyond
 * `room`. */
typedef struct {
    uint64_t words, count; /* one more is read, unless the alignment is 8 */
    uint64_t address;      /* that they stand for */
    uint64_t ranges, lowest, highest;
    uint64_t out, room, found;
    uint32_t range_count, alignment;
} ScanSieve;

/* One pass of a radix sort. A warp takes a tile, and `places` has a row of tiles for each digit. */
typedef struct {
    uint64_t from, to, count, places, tiles;
    uint64_t first_tile, end_tile;
    uint32_t by_location, shift;
} ScanSort;

enum { SCAN_TILE = 8192, SCAN_DIGITS = 256, SCAN_THREADS = 256, SCAN_WORDS_EACH = 16 };
enum { SCAN_SAMPLING = 64, SCAN_SEGMENT = 64 };
#define SCAN_TARGET UINT32_MAX /* as a node */
#define SCAN_LOOPED (UINT32_MAX - 1)

/* A path so far, from the target backwards: its pointer, and its place in the queue before. */
typedef struct {
    uint32_t node, parent;
} ScanItem;

typedef enum {
    /* An item for each pointer that is in `among` and not in `except`. */
    SCAN_MARK,  /* adds those that lead to it to `out`, or to the sums in `more` */
    SCAN_ROOT,  /* adds it to `out` if it lies in a root */
    SCAN_REACH, /* adds it to `out` if one in `set` leads to it */
    /* Others. */
    SCAN_START,    /* SCAN_MARK for the target */
    SCAN_SAMPLE,   /* fills in `samples` */
    SCAN_FILL,     /* a word of `out` gains `among` and what the sums in `more` cover */
    SCAN_COUNT,    /* a word of `out` gains `except`, and its count goes to `more` */
    SCAN_SUM,      /* a segment of `out` is summed into `more` */
    SCAN_SPREAD,   /* and is replaced by its running sums, from that in `more` on */
    SCAN_CHILDREN, /* for an item of the queue: how many in `set` lead to it, and the last's rank */
    SCAN_EXTEND,   /* one of those joins the next queue */
    SCAN_PATH,     /* an item's pairs go to `out`, from the root on */
} ScanOperation;

/* Addresses are those of the engine's memory. */
typedef struct {
    uint64_t pairs, count, samples, roots;
    uint64_t target, lowest_value, highest_value; /* the last two: of pointers that lead to it */
    uint64_t max_offset;
    uint32_t root_count, any_root, offsets_per_node, allows_loops;

    uint32_t operation, level;
    uint64_t among, except, set, ranks, out, more;
    uint64_t size, skip;
    uint64_t queues, queue_room;
    uint64_t is_exact, offset; /* only this offset may lead to the queue's items */
} ScanStep;

#define SCAN_WORDS(address) ((uint64_t *)(address))

/* The first pointer with at least this value. */
SCAN_FUNCTION uint64_t scan_lower(const ScanStep *step, uint64_t value) {
    const ScanPair *pairs = (const ScanPair *)step->pairs;
    uint64_t low = 0, count = (step->count + SCAN_SAMPLING - 1) / SCAN_SAMPLING;
    for (; count > 1; count -= count / 2)
        low += SCAN_WORDS(step->samples)[low + count / 2] < value ? count / 2 : 0;
    low *= SCAN_SAMPLING;
#ifndef __CUDACC__
    for (uint64_t line = 0; line < SCAN_SAMPLING;
         line += 4) /* all at once, not one after the other */
        __builtin_prefetch((const void *)(step->pairs + (low + line) * sizeof *pairs));
#endif
    count = step->count - low < SCAN_SAMPLING ? step->count - low : (uint64_t)SCAN_SAMPLING;
    for (; count > 1; count -= count / 2)
        low += pairs[low + count / 2].value < value ? count / 2 : 0;
    return low + (count && pairs[low].value < value);
}

/* The same, when it is likely to be soon after `low`. */
SCAN_FUNCTION uint64_t scan_lower_from(const ScanStep *step, uint64_t low, uint64_t value) {
    const ScanPair *pairs = (const ScanPair *)step->pairs;
    if (low + SCAN_SAMPLING / 2 >= step->count || pairs[low + SCAN_SAMPLING / 2].value < value)
        return scan_lower(step, value);
    for (uint64_t count = SCAN_SAMPLING / 4; count; count /= 2)
        low += pairs[low + count].value < value ? count : 0;
    return low + (pairs[low].value < value);
}

/* The pointers that lead to a node. */
SCAN_FUNCTION ScanRange scan_leading(const ScanStep *step, uint32_t node) {
    const ScanPair *pairs = (const ScanPair *)step->pairs;
    uint64_t place = node == SCAN_TARGET ? step->target : pairs[node].location;
    uint64_t lowest = place > step->max_offset ? place - step->max_offset : 0;
    ScanRange range = {scan_lower(step, node == SCAN_TARGET ? step->lowest_value : lowest), 0};
    range.end =
        scan_lower_from(step, range.start, (node == SCAN_TARGET ? step->highest_value : place) + 1);
    uint64_t nearest = range.end;
    for (uint32_t i = 0; i < step->offsets_per_node && nearest > range.start; i++)
        nearest = scan_lower(step, pairs[nearest - 1].value);
    range.start = step->offsets_per_node ? nearest : range.start;
    if (step->is_exact) {
        uint64_t start = scan_lower(step, place - step->offset),
                 end = scan_lower(step, place - step->offset + 1);
        range.start = start > range.start ? start : range.start;
        range.end = end < range.end ? end : range.end;
    }
    range.end = range.end < range.start ? range.start : range.end;
    return range;
}

/* How many of the set's pointers come before this one. */
SCAN_FUNCTION uint64_t scan_rank(const ScanStep *step, uint64_t node) {
    return SCAN_WORDS(step->ranks)[node / 64] +
           SCAN_ONES(SCAN_WORDS(step->set)[node / 64] & ~(~0ULL << node % 64));
}

/* The last of some running sums that is at most `number`. */
SCAN_FUNCTION uint64_t scan_place(const uint64_t *sums, uint64_t count, uint64_t number) {
    uint64_t low = 0;
    for (; count > 1; count -= count / 2)
        low += sums[low + count / 2] <= number ? count / 2 : 0;
    return low;
}

SCAN_FUNCTION uint32_t scan_select(const ScanStep *step, uint64_t rank) {
    uint64_t at = scan_place(SCAN_WORDS(step->ranks), step->count / 64 + 1, rank),
             word = SCAN_WORDS(step->set)[at];
    for (rank -= SCAN_WORDS(step->ranks)[at]; rank; rank--)
        word &= word - 1;
    return (uint32_t)(at * 64 + SCAN_ONES((word - 1) & ~word));
}

SCAN_FUNCTION void scan_add_bits(uint64_t *word, uint64_t bits) {
    if (~*(volatile uint64_t *)word & bits)
        SCAN_OR(word, bits);
}

/* Whole words are left to SCAN_FILL, so that a long range costs no more than a short one. */
SCAN_FUNCTION void scan_mark(const ScanStep *step, uint32_t node) {
    ScanRange range = scan_leading(step, node);
    uint64_t first = range.start / 64, last = range.end / 64;
    uint64_t head = ~0ULL << range.start % 64, tail = ~(~0ULL << range.end % 64);
    scan_add_bits(SCAN_WORDS(step->out) + first, first == last ? head & tail : head);
    if (first < last)
        scan_add_bits(SCAN_WORDS(step->out) + last, tail);
    if (first + 1 < last) {
        SCAN_ADD(SCAN_WORDS(step->more) + first, 1);
        SCAN_ADD(SCAN_WORDS(step->more) + last - 1, ~0ULL);
    }
}

SCAN_FUNCTION ScanItem *scan_queue(const ScanStep *step, uint32_t level) {
    return (ScanItem *)step->queues + level * step->queue_room;
}

/* Children come from the highest value down, which is the smallest offset first. */
SCAN_FUNCTION void scan_extend(const ScanStep *step, uint64_t index) {
    const uint64_t *sums = SCAN_WORDS(step->out);
    uint64_t parent = scan_place(sums, step->size, step->skip + index);
    ScanItem item = {
        scan_select(step, SCAN_WORDS(step->more)[parent] - (step->skip + index - sums[parent])),
        (uint32_t)parent};
    int loops = ((const ScanPair *)step->pairs)[item.node].location == step->target;
    for (uint32_t level = step->level; level; level--) {
        loops |= scan_queue(step, level)[parent].node == item.node;
        parent = scan_queue(step, level)[parent].parent;
    }
    item.node = loops && !step->allows_loops ? SCAN_LOOPED : item.node;
    scan_queue(step, step->level + 1)[index] = item;
}

/* A path that loops starts with the location 0. */
SCAN_FUNCTION void scan_path(const ScanStep *step, uint64_t index) {
    ScanPair *out = (ScanPair *)step->out + index * step->level;
    out->location = 0;
    for (uint32_t level = step->level; level && scan_queue(step, level)[index].node != SCAN_LOOPED;
         level--) {
        *out++ = ((const ScanPair *)step->pairs)[scan_queue(step, level)[index].node];
        index = scan_queue(step, level)[index].parent;
    }
}

SCAN_FUNCTION void scan_sum(const ScanStep *step, uint64_t segment) {
    uint64_t *words = SCAN_WORDS(step->out), *total = SCAN_WORDS(step->more) + segment;
    uint64_t sum = step->operation == SCAN_SPREAD ? *total : 0;
    for (uint64_t at = segment * SCAN_SEGMENT; at < (segment + 1) * SCAN_SEGMENT && at < step->size;
         at++) {
        uint64_t own = words[at];
        if (step->operation == SCAN_SPREAD)
            words[at] = sum;
        sum += own;
    }
    *total = sum;
}

SCAN_FUNCTION int scan_is_by_pointer(const ScanStep *step) {
    return step->operation <= SCAN_REACH;
}

/* For those operations: which of 64 items there is work for. */
SCAN_FUNCTION uint64_t scan_wanted(const ScanStep *step, uint64_t word) {
    return SCAN_WORDS(step->among)[word] & ~(step->except ? SCAN_WORDS(step->except)[word] : 0);
}

SCAN_FUNCTION void scan_visit_pointer(const ScanStep *step, uint64_t node) {
    int joins = 0;
    if (step->operation == SCAN_MARK) {
        scan_mark(step, (uint32_t)node);
    } else if (step->operation == SCAN_ROOT) {
        joins = step->any_root || scan_holds((const ScanRange *)step->roots, step->root_count,
                                             ((const ScanPair *)step->pairs)[node].location);
    } else {
        ScanRange range = scan_leading(step, (uint32_t)node);
        joins = scan_rank(step, range.end) > scan_rank(step, range.start);
    }
    if (joins)
        SCAN_OR(SCAN_WORDS(step->out) + node / 64, 1ULL << node % 64);
}

SCAN_FUNCTION void scan_visit(const ScanStep *step, uint64_t index) {
    uint64_t *out = SCAN_WORDS(step->out), *more = SCAN_WORDS(step->more);
    ScanRange range = {0, 0};
    switch (step->operation) {
    case SCAN_START:
        scan_mark(step, SCAN_TARGET);
        break;
    case SCAN_SAMPLE:
        SCAN_WORDS(step->samples)
        [index] = ((const ScanPair *)step->pairs)[index * SCAN_SAMPLING].value;
        break;
    case SCAN_FILL:
        out[index] |= SCAN_WORDS(step->among)[index] | (more[index] ? ~0ULL : 0);
        more[index] = 0;
        break;
    case SCAN_COUNT:
        out[index] |= step->except ? SCAN_WORDS(step->except)[index] : 0;
        more[index] = SCAN_ONES(out[index]);
        break;
    case SCAN_CHILDREN:
        if (index < step->size && scan_queue(step, step->level)[index].node != SCAN_LOOPED)
            range = scan_leading(step, scan_queue(step, step->level)[index].node);
        more[index] = scan_rank(step, range.end) - 1;
        out[index] = more[index] + 1 - scan_rank(step, range.start);
        break;
    case SCAN_EXTEND:
        scan_extend(step, index);
        break;
    case SCAN_PATH:
        scan_path(step, index);
        break;
    default:
        scan_sum(step, index);
    }
}

#endif
