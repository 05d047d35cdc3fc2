/* Counts one request of a warp, whose `active` lanes make each call together. tools/meter/costs.c
 * does the same on the host, for devices without warps. */
#pragma once

#include "device/pipe.cuh"

struct Request {
    const GvWatch *watch;
    uint64_t sheet; /* this multiprocessor's copy */
    uint32_t word;
    unsigned active;

    __device__ unsigned width() const {
        return GV_PROBE_WIDTH(word);
    }
    __device__ bool leads() const {
        return !(active & lanes_below());
    }
    __device__ GvSums *sums() const {
        return in_global<GvSums>(sheet) + GV_PROBE_PLACE(word);
    }
    __device__ GvSiteNote *note() const {
        return in_global<GvSiteNote>(sheet) - 1 - GV_PROBE_PLACE(word);
    }
    /* The value of the active lane before this one; for the first, its own. */
    template <typename T> __device__ T before(T value) const {
        return __shfl_sync(active, value,
                           leads() ? __ffs(active) - 1 : 31 - __clz(active & lanes_below()));
    }
    __device__ unsigned count(bool holds) const {
        return __popc(__ballot_sync(active, holds));
    }
    /* Slow, and the more so the more there are. */
    template <typename T> __device__ unsigned count_distinct(T value) const {
        return count(!(__match_any_sync(active, value) & lanes_below()));
    }
};

DEVICE unsigned multiprocessor() {
    unsigned number;
    asm("mov.u32 %0, %%smid;" : "=r"(number));
    return number;
}

DEVICE uint64_t block_number() {
    return ((uint64_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

DEVICE bool is_between(unsigned value, unsigned first, unsigned last) {
    return value - first <= last - first;
}

/* The sheet for this warp, or 0 if it is not traced. */
DEVICE uint64_t sheet_of(const GvWatch *watch) {
    const GvBlocks *blocks = &watch->blocks;
    if (!watch->sheet ||
        (blocks->is_narrowed && (!is_between(blockIdx.x, blocks->first[0], blocks->last[0]) ||
                                 !is_between(blockIdx.y, blocks->first[1], blocks->last[1]) ||
                                 !is_between(blockIdx.z, blocks->first[2], blocks->last[2]) ||
                                 block_number() % blocks->sample)))
        return 0;
    return watch->sheet + (uint64_t)(multiprocessor() & watch->copy_mask) * watch->copy_size;
}

DEVICE void send(const Request &request, uint64_t address) {
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned warps = (blockDim.x * blockDim.y * blockDim.z + WARP_LANES - 1) / WARP_LANES;
    pipe_send(request.watch->pipe,
              request.watch->serial + block_number() * warps + thread / WARP_LANES,
              GV_PROBE_PLACE(request.word), address, request.active);
}

/* Four lanes take a sum each, which makes one transaction of all. */
DEVICE void add_sums(const Request &request, unsigned excess, unsigned fewest) {
    unsigned lanes = __popc(request.active);
    unsigned packed = 1 | (WARP_LANES - lanes) << 8 | excess << 16 | fewest << 24;
#pragma unroll 1
    for (unsigned nth = __popc(request.active & lanes_below()); nth < 4; nth += lanes)
        if (unsigned amount = packed >> 8 * nth & 255)
            add_to(&request.sums()->requests + nth, amount);
    __syncwarp(request.active);
}

DEVICE void note_worst(const Request &request, unsigned excess, uint64_t seen, int64_t step) {
    if (!__any_sync(request.active, excess > GV_WORST_EXCESS(seen)))
        return;
    unsigned active = request.active;
    int64_t usual = __shfl_sync(active, step, max(__ffs(active & (active - 1)), __ffs(active)) - 1);
    unsigned agreeing = request.count(!request.leads() && step == usual);
    if (request.leads())
        atomicMax((unsigned long long *)&request.note()->worst,
                  GV_WORST(excess, __popc(active), agreeing, usual));
}

/* Returns `count` if no buffer holds the address. */
DEVICE unsigned search(const GvEntry *entries, unsigned loose, unsigned count, uint64_t address) {
#pragma unroll 1
    for (unsigned i = 0; i < loose; i++)
        if (address - entries[i].lo < entries[i].size)
            return i;
    unsigned from = loose;
    for (unsigned to = count; from + 1 < to;) {
        unsigned middle = (from + to) / 2;
        (entries[middle].lo <= address ? from : to) = middle;
    }
    return address - entries[from].lo < entries[from].size ? from : count;
}

struct __align__(16) Entry : GvEntry{};
struct __align__(16) SiteNote : GvSiteNote{};

/* The table ends in an empty entry. */
DEVICE Entry entry_for(const Request &request, unsigned likely, uint64_t address) {
    const GvWatch *watch = request.watch;
    const Entry *entries = in_global<Entry>(watch->entries);
    Entry entry = entries[min(likely - 1, watch->entry_count)];
    if (address - entry.lo >= entry.size) {
        unsigned found = search(entries, watch->loose_count, watch->entry_count, address);
        entry = entries[found];
        if (entry.size && request.leads())
            *(uint2 *)request.note() = make_uint2(found + 1, entry.id);
    }
    __syncwarp(request.active);
    return entry;
}

/* Of lanes in a row with the same bin or piece, only the first acts. A bit is tested before it is
 * set, since all warps may share it. */
DEVICE void add_to_ledger(const Request &request, const Entry &entry, uint64_t address,
                          uint64_t previous) {
    uint64_t offset = address - entry.lo, earlier = previous - entry.lo;
    uint64_t changed = request.leads() || earlier >= entry.size ? ~0ULL : offset ^ earlier;
    GvHeat *heat = in_global<GvHeat>(entry.ledger);
    unsigned piece = offset >> entry.piece_shift, bit = 1U << piece % 32;
    unsigned *word = (unsigned *)(heat + entry.copies) + piece / 32;
    unsigned touched = entry.size && changed >> entry.piece_shift ? *word : bit;
    bool starts = changed >> entry.bin_shift;
    unsigned later = __ballot_sync(request.active, starts) & ~(lanes_below() * 2 + 1);
    unsigned bytes =
        __popc(request.active & ~lanes_below() & (later - 1) & ~later) * request.width();
    heat += multiprocessor() & (entry.copies - 1);
    unsigned bin = offset >> entry.bin_shift;
    if (starts && entry.size && GV_PROBE_ACCESS(request.word) & GV_READ)
        add_to(&heat->read[bin], bytes);
    if (starts && entry.size && GV_PROBE_ACCESS(request.word) & GV_WRITE)
        add_to(&heat->written[bin], bytes);
    if (!(touched & bit))
        atomicOr(word, bit);
}

/* Hardware keeps each access aligned to its width, so none spans two sectors. */
DEVICE void count_global(const Request &request, uint64_t address) {
    SiteNote note = *(const SiteNote *)request.note();
    uint64_t previous = request.before(address);
    unsigned sectors, places;
    if (__all_sync(request.active, address >= previous)) {
        sectors = 1 + request.count((address ^ previous) >= GV_SECTOR);
        places = 1 + request.count(address != previous);
    } else {
        sectors = request.count_distinct(address / GV_SECTOR);
        places = sectors == __popc(request.active) ? sectors : request.count_distinct(address);
    }
    unsigned fewest = (places * request.width() + GV_SECTOR - 1) / GV_SECTOR;
    add_sums(request, sectors - fewest, fewest);
    note_worst(request, sectors - fewest, note.worst, (int64_t)(address - previous));
    add_to_ledger(request, entry_for(request, note.entry, address), address, previous);
}

/* The lanes' words lie side by side in local memory, so eight of them share a sector. */
DEVICE void count_local(const Request &request, uint32_t address) {
    unsigned words = (request.width() + 3) / 4;
    unsigned sectors = request.count_distinct(address / 4 * 4 + __popc(lanes_below()) / 8) * words;
    unsigned fewest = (__popc(request.active) + 7) / 8 * words;
    add_sums(request, sectors - fewest, fewest);
    note_worst(request, sectors - fewest, request.note()->worst,
               (int32_t)(address - request.before(address)));
}

/* The banks serve 128 bytes at once, so wide accesses go in phases of 16 or 8 lanes. Each phase
 * takes as many turns as its busiest bank has different words. */
DEVICE unsigned bank_conflicts(const Request &request, uint32_t address) {
    unsigned unit = max(request.width(), 4U), phase = __popc(lanes_below()) * unit / 128;
    unsigned start = address & -unit;
    unsigned firsts = __ballot_sync(
        request.active, !(__match_any_sync(request.active, start << 3 | phase) & lanes_below()));
    unsigned rivals = __match_any_sync(request.active, start % 128 << 3 | phase) & firsts;
    unsigned turn = firsts & (lanes_below() + 1) ? __popc(rivals & lanes_below()) : 0;
    if (__all_sync(request.active, !turn))
        return 0;
    return request.count_distinct(turn ? turn << 3 | phase : 0) - 1;
}

DEVICE void count_shared(const Request &request, uint32_t address) {
    unsigned lane = __popc(lanes_below()), excess = 0;
    unsigned first = __ffs(request.active) - 1;
    uint32_t base = __shfl_sync(request.active, address, first);
    if (request.active == ~0U && __all_sync(~0U, address - base <= 124)) {
        if (!lane)
            add_to(&request.sums()->requests, 1);
        return;
    }
    uint32_t previous = request.before(address);
    uint32_t step = request.leads() ? 0 : address - previous;
    /* In a row, or an odd number of words apart, no two are in one bank. */
    uint32_t stride = __shfl_sync(request.active, step, 31 - __clz(request.active));
    bool is_free = stride <= request.width() || (request.width() <= 4 && stride % 8 == 4);
    if (!__all_sync(request.active, is_free && address == base + (lane - first) * stride))
        excess = bank_conflicts(request, address);
    add_sums(request, excess, 0);
    if (excess)
        note_worst(request, excess, request.note()->worst, (int32_t)step);
}

DEVICE void probe(const Request &request, unsigned space, uint64_t address, bool sends) {
    if (space == GV_SHARED)
        address &= GV_SHARED_OFFSET_MASK;
    if (space == GV_GLOBAL)
        count_global(request, address);
    else if (space == GV_SHARED)
        count_shared(request, (uint32_t)address);
    else if (space == GV_LOCAL)
        count_local(request, (uint32_t)address);
    else
        add_sums(request, 0, 0);
    if (sends) {
        __syncwarp(request.active);
        send(request, address);
    }
}
