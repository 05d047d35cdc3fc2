/* The usual requests of a whole warp in the space SPACE, counted without a call. It counts all and
 * leaves, or counts nothing and returns. */
#include "device/pasted.cuh"

DEVICE void leave() {
    asm volatile("bra $gvq_counted;" ::: "memory");
}

DEVICE void add_once(uint64_t *word, uint64_t amount) {
    GIVEN(32, "r", lane);
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; @p red.global.add.u64 [%0], %1; }" ::"l"(
                     __cvta_generic_to_global(word)),
                 "l"(amount), "r"(lane));
}

DEVICE bool is_known(Reach reach, const GvSiteNote &note) {
    return reach.excess <= (unsigned)GV_WORST_EXCESS(note.worst);
}

/* For addresses within one bin of the site's latest buffer. */
DEVICE void count_near(const Request &request, bool happens) {
    GIVEN(64, "l", address);
    GIVEN(64, "l", entries);
    GIVEN(32, "r", entry_count);
    GIVEN(32, "r", lane);
    GIVEN(32, "r", copy);
    GvSiteNote note = read_note(request);
    Entry entry = in_global<Entry>(entries)[min(note.entry - 1, entry_count)];
    uint64_t whole_offset = address - entry.lo;
    uint32_t offset = whole_offset;
    bool is_inside = (whole_offset >> 32 == 0) & (offset < entry.near_size);
    uint8_t *touched = in_global<uint8_t>(entry.marks) + (offset >> entry.piece_shift);
    unsigned mark = 0; /* read early, since it is seldom in the cache */
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u8 %0, [%1]; }"
                 : "+r"(mark)
                 : "l"(__cvta_generic_to_global(touched)), "r"((unsigned)is_inside));
    uint32_t earlier = request.before(offset);
    bool is_near = happens & is_inside & !((offset ^ earlier) >> entry.bin_shift);
    Reach reach = reach_of_rising(request, (uint32_t)address ^ (earlier + (uint32_t)entry.lo));
    if (__builtin_expect(!__all_sync(~0U, is_near & (offset >= earlier) & is_known(reach, note)),
                         0)) {
        if (!__all_sync(~0U, is_near))
            return;
        reach = reach_of_any(request, (uint32_t)address);
        if (!__all_sync(~0U, is_known(reach, note)))
            return;
    }

    add_if(&request.sums()->requests + lane,
           __funnelshift_rc(1 | reach.excess << 16 | reach.fewest << 24, 0, 8 * lane) & 255);
    GvHeat *heat = in_global<GvHeat>(entry.marks);
    int bin = (int)(offset >> entry.bin_shift) +
              ~(int)(copy & entry.copy_mask) * (int)(sizeof *heat / sizeof *heat->read);
    if (GV_PROBE_ACCESS(request.word) & GV_READ)
        add_once(heat->read + bin, WARP_LANES * request.width());
    if (GV_PROBE_ACCESS(request.word) & GV_WRITE)
        add_once(heat->written + bin, WARP_LANES * request.width());
    if (!mark)
        *touched = 1;
    leave();
}

/* For lanes that each stay in the word of the one before, or go on to the next bank. */
DEVICE void count_unhindered(const Request &request, bool happens) {
    GIVEN(32, "r", address);
    uint32_t step = SPACE == GV_CONSTANT ? 0 : address - request.before(address);
    step = min(step, request.width() <= 4 ? (step - 4) % 128 * 64 : step);
    if (!__all_sync(~0U, happens & (step <= request.width())))
        return;
    add_once(&request.sums()->requests, 1);
    leave();
}

extern "C" __device__ void quick() {
    GIVEN(64, "l", sheet);
    GIVEN(32, "r", word);
    GIVEN(32, "r", happens);
    (SPACE == GV_GLOBAL ? count_near : count_unhindered)({nullptr, sheet, word, ~0U, true},
                                                         happens);
}
