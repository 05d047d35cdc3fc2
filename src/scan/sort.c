/* Sorts pairs by their highest differing bits first, in place where they outgrow the scratch. */
#include "scan/engine.h"

enum { FEW = 24, MOST_BITS = 11 };

typedef struct {
    ScanPair *scratch;
    size_t room;
} Sorter;

static inline uint64_t key_of(const ScanPair *pair, bool by_location) {
    return by_location ? pair->location : pair->value;
}

static void insert_each(ScanPair *pairs, size_t count) {
    for (size_t i = 1; i < count; i++) {
        ScanPair own = pairs[i];
        size_t at = i;
        for (; at && (pairs[at - 1].value > own.value ||
                      (pairs[at - 1].value == own.value && pairs[at - 1].location > own.location));
             at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = own;
    }
}

static void sort_by(const Sorter *sorter, ScanPair *pairs, size_t count, bool by_location) {
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, key_of(&pairs[i], by_location));
        most = MAX(most, key_of(&pairs[i], by_location));
    }
    if (least == most) {
        if (!by_location)
            sort_by(sorter, pairs, count, true);
        return;
    }
    int bits = MIN(64 - __builtin_clzll(count), MOST_BITS),
        shift = MAX(64 - __builtin_clzll(most - least) - bits, 0);
#define DIGIT(pair) ((key_of(pair, by_location) - least) >> shift)
    size_t digits = ((most - least) >> shift) + 1;
    uint32_t next[1 << MOST_BITS], ends[1 << MOST_BITS];
    memset(ends, 0, digits * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[DIGIT(&pairs[i])]++;
    for (uint32_t digit = 0, sum = 0; digit < digits; digit++) {
        next[digit] = sum;
        sum = ends[digit] += sum;
    }
    if (count <= sorter->room) {
        memcpy(sorter->scratch, pairs, count * sizeof *pairs);
        for (size_t i = 0; i < count; i++)
            pairs[next[DIGIT(&sorter->scratch[i])]++] = sorter->scratch[i];
    }
    for (size_t digit = 0; digit < digits; digit++) {
        while (next[digit] < ends[digit]) {
            ScanPair own = pairs[next[digit]], *place = &pairs[next[DIGIT(&own)]++];
            if (DIGIT(&own) != digit)
                pairs[next[digit]] = *place;
            *place = own;
        }
    }
    size_t start = 0, sorted = 0;
    for (size_t digit = 0; digit < digits; start = ends[digit++]) {
        if (ends[digit] - start <= FEW)
            continue;
        insert_each(pairs + sorted, start - sorted);
        sort_by(sorter, pairs + start, ends[digit] - start, by_location);
        sorted = ends[digit];
    }
    insert_each(pairs + sorted, count - sorted);
}

void sort_pairs(ScanPair *pairs, size_t count, ScanPair *scratch, size_t room) {
    if (count <= FEW)
        insert_each(pairs, count);
    else
        sort_by(&(Sorter){scratch, room}, pairs, count, false);
}
