/* Writes the file of a full memory trace. */
#include "record/warps.h"

#include "record/side.h"

const SideKind side_warps = {WARPS_MAGIC, WARPS_SUFFIX, "a memory trace"};
static SideFile file = {.kind = &side_warps};

bool warps_append(uint32_t stage, const Span *parts, size_t count) {
    WarpsBlock block = {stage, 0};
    struct iovec all[WARPS_MOST_PARTS + 2] = {{0}, {&block, sizeof block}};
    for (size_t i = 0; i < count; i++) {
        all[i + 2] = (struct iovec){(void *)parts[i].data, parts[i].size};
        block.size += (uint32_t)parts[i].size;
    }
    return side_append(&file, all, count + 2);
}

void warps_forked(void) {
    file = (SideFile){.kind = &side_warps};
}

static bool find_stride(const WarpRecord *record, int64_t *stride) {
    uint32_t rest = record->mask & (record->mask - 1);
    int first = __builtin_ctz(record->mask), second = rest ? __builtin_ctz(rest) : first + 1;
    uint64_t base = record->addresses[first];
    *stride = rest ? (int64_t)(record->addresses[second] - base) / (second - first) : 0;
    for (; rest; rest &= rest - 1)
        if (record->addresses[__builtin_ctz(rest)] !=
            base + (uint64_t)(__builtin_ctz(rest) - first) * (uint64_t)*stride)
            return false;
    return true;
}

static unsigned list_addresses(const WarpRecord *record, uint32_t high, char *out) {
    bool is_narrow = warp_may_be_narrow(high);
    for (uint32_t rest = record->mask; rest; rest &= rest - 1)
        is_narrow &= record->addresses[__builtin_ctz(rest)] >> 32 == high;
    size_t size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    for (uint32_t rest = record->mask; rest; rest &= rest - 1, out += size)
        memcpy(out, &record->addresses[__builtin_ctz(rest)], size);
    return is_narrow ? WARP_NARROW : WARP_WIDE;
}

size_t warps_encode(const WarpRecord *record, void *out) {
    unsigned lanes = (unsigned)__builtin_popcount(record->mask), kind = WARP_STRIDED;
    uint64_t base = record->addresses[__builtin_ctz(record->mask)];
    char *rest = (char *)out + WARP_UNIT;
    int64_t stride;
    WarpHead head = {0};
    if (!find_stride(record, &stride))
        kind = list_addresses(record, (uint32_t)(base >> 32),
                              memset(rest, 0, WARP_LARGEST - WARP_UNIT));
    else if (!(record->mask & (record->mask + 1)))
        head = warp_short(record->place, lanes, record->serial, base, stride);
    if (head.first)
        kind = WARP_SHORT;
    else
        head = warp_head(kind, record->place, record->mask, record->serial,
                         kind == WARP_NARROW ? (uint32_t)(base >> 32) : 0);
    if (kind == WARP_STRIDED)
        memcpy(rest, (uint64_t[]){base, (uint64_t)stride}, WARP_UNIT);
    memcpy(out, &head, sizeof head);
    return warp_size(kind, lanes);
}
