/* Counts one request of a warp, whose `active` lanes make each call together. tools/meter/costs.c
 * does the same on the host, for devices without warps. */
#pragma once

#include "device/pipe.cuh"

struct Request {
    const GvWatch *watch;
    uint64_t sheet; /* this warp's copy */
    uint32_t word;
    unsigned active;
    bool is_whole; /* known to be, when this is compiled */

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
        return in_global<GvSiteNote>(
            sheet + (int64_t)(~(int)GV_PROBE_PLACE(word) * (int)sizeof(GvSiteNote)));
    }
    /* The value of the active lane before this one; for the first, its own. */
    template <typename T> __device__ T before(T value) const {
        if (is_whole)
            return __shfl_up_sync(active, value, 1);
        return __shfl_sync(active, value,
                           leads() ? __ffs(active) - 1 : 31 - __clz(active & lanes_below()));
    }
    __device__ unsigned count(bool holds) const {
        return __popc(lanes_where(active, holds));
    }
    /* Slow, and the more so the more there are. */
    template <typename T> __device__ unsigned count_distinct(T value) const {
        return count(!(lanes_alike(active, value) & lanes_below()));
    }
};

/* Picks among copies of counters. A line of memory takes an atomic only every 5 ns or so, which
 * even the warps of one multiprocessor would exceed. */
DEVICE unsigned copy_number() {
    enum { MULTIPROCESSORS = 144, COPIES_FOR_EACH = 4 };
    unsigned multiprocessor, warp;
    asm("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(multiprocessor), "=r"(warp));
    return multiprocessor + warp % COPIES_FOR_EACH * MULTIPROCESSORS;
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
    return watch->sheet + (uint64_t)(copy_number() & watch->copy_mask) * watch->copy_size;
}

DEVICE void send(const Request &request, uint64_t address) {
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned warps = (blockDim.x * blockDim.y * blockDim.z + WARP_LANES - 1) / WARP_LANES;
    pipe_send(request.watch->pipe,
              request.watch->serial + block_number() * warps + thread / WARP_LANES,
              GV_PROBE_PLACE(request.word), address, request.active);
}

DEVICE unsigned lane() {
    unsigned number;
    asm("mov.u32 %0, %%laneid;" : "=r"(number));
    return number;
}

/* Skips an amount of 0, without a branch. */
DEVICE void add_if(uint64_t *word, unsigned amount) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add.u64 [%0], %1; }" ::"l"(
                     __cvta_generic_to_global(word)),
                 "l"((uint64_t)amount), "r"(amount));
}

/* Four lanes take a sum each, which makes one transaction of all. A loop would make lanes yield. */
DEVICE void add_sums(const Request &request, unsigned excess, unsigned fewest) {
    unsigned lanes = __popc(request.active);
    unsigned packed = 1 | (WARP_LANES - lanes) << 8 | excess << 16 | fewest << 24;
    unsigned nth = request.is_whole ? lane() : __popc(request.active & lanes_below());
    uint64_t *sums = &request.sums()->requests;
    add_if(sums + nth, __funnelshift_rc(packed, 0, 8 * nth) & 255);
    if (lanes < 4) {
#pragma unroll
        for (unsigned i = 1; i < 4; i++)
            add_if(sums + i, !nth && i >= lanes ? packed >> 8 * i & 255 : 0);
    }
}

DEVICE void note_worst(const Request &request, unsigned excess, uint64_t seen, int64_t step) {
    if (!excess || !lanes_where(request.active, excess > GV_WORST_EXCESS(seen)))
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
/* In one load, which the compiler would split. */
DEVICE GvSiteNote read_note(const Request &request) {
    uint64_t halves[2];
    asm volatile("ld.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(halves[0]), "=l"(halves[1])
                 : "l"(__cvta_generic_to_global(request.note())));
    return {(uint32_t)halves[0], (uint32_t)(halves[0] >> 32), halves[1]};
}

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
    return entry;
}

/* Of lanes in a row with the same bin, only the first adds. A piece is tested before it is marked,
 * since many warps share its line. */
DEVICE void add_to_ledger(const Request &request, const Entry &entry, uint64_t address,
                          uint64_t previous) {
    uint64_t offset = address - entry.lo, earlier = previous - entry.lo;
    uint64_t changed = request.leads() || earlier >= entry.size ? ~0ULL : offset ^ earlier;
    GvHeat *heat = in_global<GvHeat>(entry.marks) - 1 - (copy_number() & entry.copy_mask);
    uint8_t *touched = in_global<uint8_t>(entry.marks) + (offset >> entry.piece_shift);
    bool is_new = entry.size && !*touched;
    bool starts = changed >> entry.bin_shift;
    unsigned later = lanes_where(request.active, starts) & ~(lanes_below() * 2 + 1);
    unsigned bytes =
        __popc(request.active & ~lanes_below() & (later - 1) & ~later) * request.width();

    unsigned bin = offset >> entry.bin_shift;
    bytes = starts && entry.size ? bytes : 0;
    add_if(&heat->read[bin], GV_PROBE_ACCESS(request.word) & GV_READ ? bytes : 0);
    add_if(&heat->written[bin], GV_PROBE_ACCESS(request.word) & GV_WRITE ? bytes : 0);
    if (is_new)
        *touched = 1;
}

/* In sectors. Hardware keeps each access aligned to its width, so none spans two. */
struct Reach {
    unsigned excess, fewest;
};

DEVICE Reach reach_of(const Request &request, unsigned sectors, unsigned places) {
    unsigned fewest = (places * request.width() + GV_SECTOR - 1) / GV_SECTOR;
    return {sectors - fewest, fewest};
}

/* `changed` has the bits in which a lane's address differs from the one before. */
template <typename T> DEVICE Reach reach_of_rising(const Request &request, T changed) {
    return reach_of(request, 1 + request.count(changed >= GV_SECTOR), 1 + request.count(changed));
}

template <typename T> DEVICE Reach reach_of_any(const Request &request, T address) {
    unsigned sectors = request.count_distinct(address / GV_SECTOR);
    return reach_of(request, sectors,
                    sectors == __popc(request.active) ? sectors : request.count_distinct(address));
}

DEVICE void count_global(const Request &request, uint64_t address) {
    GvSiteNote note = read_note(request);
    uint64_t previous = request.before(address);
    Reach reach = holds_in_all(request.active, address >= previous)
                      ? reach_of_rising(request, address ^ previous)
                      : reach_of_any(request, address);
    add_sums(request, reach.excess, reach.fewest);
    note_worst(request, reach.excess, note.worst, (int64_t)(address - previous));
    add_to_ledger(request, entry_for(request, note.entry, address), address, previous);
}

/* The lanes' words lie side by side in local memory, so eight of them share a sector. */
DEVICE void count_local(const Request &request, uint32_t address) {
    unsigned words = (request.width() + 3) / 4;
    unsigned sectors = request.count_distinct(address / 4 * 4 + lane() / 8) * words;
    unsigned fewest = (__popc(request.active) + 7) / 8 * words;
    add_sums(request, sectors - fewest, fewest);
    note_worst(request, sectors - fewest, request.note()->worst,
               (int32_t)(address - request.before(address)));
}

/* The banks serve 128 bytes at once, so wide accesses go in phases of 16 or 8 lanes. Each phase
 * takes as many turns as its busiest bank has different words. */
DEVICE unsigned bank_conflicts(const Request &request, uint32_t address) {
    unsigned unit = max(request.width(), 4U), phase = lane() * unit / 128, start = address & -unit;
    unsigned together = 128 >> (31 - __clz(unit));
    unsigned rivals = ~0U >> (WARP_LANES - together) << phase * together;
#pragma unroll
    for (unsigned bit = 4; bit < 128; bit *= 2)
        rivals &= lanes_where(request.active, start & bit) ^ (start & bit ? 0 : ~0U);
    unsigned firsts =
        lanes_where(request.active, !(lanes_alike(request.active, start) & rivals & lanes_below()));
    rivals &= firsts;
    unsigned turn = firsts & (lanes_below() + 1) ? __popc(rivals & lanes_below()) : 0;
    if (holds_in_all(request.active, !turn))
        return 0;
    return request.count_distinct(turn ? turn << 3 | phase : 0) - 1;
}

DEVICE void count_shared(const Request &request, uint32_t address) {
    unsigned excess = 0;
    unsigned first = __ffs(request.active) - 1;
    uint32_t base = __shfl_sync(request.active, address, first);
    if (request.active == ~0U && __all_sync(~0U, address - base <= 124)) {
        add_if(&request.sums()->requests, !lane());
        return;
    }
    uint32_t previous = request.before(address);
    uint32_t step = request.leads() ? 0 : address - previous;
    /* In a row, or an odd number of words apart, no two are in one bank. */
    uint32_t stride = __shfl_sync(request.active, step, 31 - __clz(request.active));
    bool is_free = stride <= request.width() || (request.width() <= 4 && stride % 8 == 4);
    if (!holds_in_all(request.active, is_free && address == base + (lane() - first) * stride))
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
