/* Starts each function of a memory trace, with the two words of its hidden parameter. A kernel's
 * say where its watch is; a function's are the watch and the sheet themselves. */
#include "device/pasted.cuh"

/* 0 if the launch has none. */
DEVICE uint64_t watch_of(uint64_t stamp, uint64_t link) {
    if (!link || link & 1)
        return link & ~1ULL;
    uint64_t row = *in_global<uint64_t>(link);
    return row ? row + (stamp >> GV_STAMP_INDEX_SHIFT) * sizeof(GvWatch) : 0;
}

extern "C" __device__ void start() {
    GIVEN(32, "r", is_kernel);
    GIVEN(64, "l", first);
    GIVEN(64, "l", second);
    uint64_t address = is_kernel ? watch_of(first, second) : second;
    const GvWatch *watch = in_global<GvWatch>(address);
    GIVE(64, "l", first, !is_kernel ? first : address ? sheet_of(watch) : 0);
    GIVE(64, "l", second, address);
    GIVE(64, "l", entries, address ? watch->entries : 0);
    GIVE(32, "r", entry_count, address ? watch->entry_count : 0);
    GIVE(32, "r", copy, copy_number());
    /* ptxas would read %laneid anew for each probe, which is slow. */
    GIVE(32, "r", lane, __popc(lanes_below()));
}
