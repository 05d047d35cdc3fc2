/* What a checked kernel calls when a quick check fails. The first work-item to fault at a site
 * describes it in the host's memory, and the rest only count. */
#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
#include "device/listed.h"

enum { PROBES = 64, ENDLESS_SKIPS = 1 << 24, LAUNCH_BITS = 36, SIZE_BITS = 16 };

#define COLD __attribute__((noinline, cold))
#define INLINE __attribute__((always_inline))
#define WHERE ulong channel, ulong launch_word, ulong group_word, ulong item_word
#define HERE channel, launch_word, group_word, item_word
#define FIELD(word, nth) ((uint)((word) >> (nth)*SIZE_BITS) & 0xffff)

INLINE ulong gpuvet_launch_word(ulong launch) {
    return launch | (ulong)get_group_id(2) << LAUNCH_BITS;
}

INLINE ulong gpuvet_group_word(void) {
    return (uint)get_group_id(0) | (ulong)get_group_id(1) << 32;
}

/* The work-item's number in its group, and the group's sizes. */
INLINE ulong gpuvet_item_word(void) {
    ulong x = get_local_size(0), y = get_local_size(1), z = get_local_size(2);
    return (get_local_id(2) * y + get_local_id(1)) * x + get_local_id(0) | x << SIZE_BITS |
           y << 2 * SIZE_BITS | z << 3 * SIZE_BITS;
}

static void place(volatile global GvReport *out, WHERE) {
    uint number = FIELD(item_word, 0);
    out->stamp = (launch_word & (1UL << LAUNCH_BITS) - 1) << GV_STAMP_INDEX_SHIFT;
    out->block[0] = (uint)group_word;
    out->block[1] = group_word >> 32;
    out->block[2] = launch_word >> LAUNCH_BITS;
    for (int axis = 0; axis < 3; axis++) {
        uint extent = out->extent[axis] = FIELD(item_word, axis + 1);
        out->thread[axis] = number % extent;
        number /= extent;
    }
}

typedef struct {
    ulong site, bytes, address, lo, size;
    uint origin, fault, flags;
} Fault;

/* A report is complete once it has its fault. */
static void describe(volatile global GvReport *out, WHERE, const Fault *fault) {
    place(out, HERE);
    out->site = fault->site;
    out->size = (uint)min(fault->bytes, (ulong)UINT_MAX);
    out->address = fault->address;
    out->bounds.lo = fault->lo;
    out->bounds.hi = fault->lo + fault->size;
    out->buffer = GV_ORIGIN_NUMBER(fault->origin);
    out->space = GV_ORIGIN_SPACE(fault->origin);
    out->flags = fault->flags;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(&out->fault, fault->fault);
}

static void report(WHERE, const Fault *fault) {
    volatile global GvSpirChannel *shared = (volatile global GvSpirChannel *)channel;
    uint key = (uint)((fault->site * 8 + fault->fault) * 0x9e3779b97f4a7c15UL >> 32) | 1;
    uint at = key / 2 % GV_REPORTS, held = 0, probes = 0;
    for (; probes < PROBES; probes++, at = (at + 1) % GV_REPORTS) {
        held = shared->keys[at] ? shared->keys[at] : atomic_cmpxchg(&shared->keys[at], 0, key);
        if (!held || held == key)
            break;
    }
    volatile global GvReport *out = &shared->channel.reports[at];
    volatile global uint *count = (volatile global uint *)&out->count;
    if (probes == PROBES)
        shared->channel.overflowed = 1;
    else if (!held)
        describe(out, HERE, fault);
    else if (fault->fault == GV_FAULT_UNTRACKED)
        return;
    if (probes < PROBES && (fault->flags & GV_REPORT_STOPPED))
        atomic_or(&out->flags, GV_REPORT_STOPPED);
    if (probes < PROBES && atomic_inc(count) == UINT_MAX)
        atomic_inc(count + 1);
    shared->channel.news = 1;
}

/* A loop that waits for a skipped load to change would never end. Where its work-item cannot leave
 * the others behind, it goes on as it would unchecked. */
static uint conclude(WHERE, Fault *fault, bool is_allowed, uint *skips) {
    volatile global GvSpirChannel *shared = (volatile global GvSpirChannel *)channel;
    bool may_end = fault->site & GV_SPIR_MAY_END;
    uint answer = is_allowed ? GV_SPIR_CARRY_OUT : GV_SPIR_SKIP;
    if (fault->site & GV_SPIR_GROUP) {
        if (FIELD(item_word, 0))
            return answer;
    } else if (!is_allowed && skips) {
        *skips += *skips < ENDLESS_SKIPS;
        if (*skips == ENDLESS_SKIPS || (may_end && shared->ended_launch == (uint)launch_word))
            answer = may_end ? GV_SPIR_END : GV_SPIR_CARRY_OUT;
    }
    if (answer == GV_SPIR_END)
        shared->ended_launch = (uint)launch_word;
    fault->flags =
        (is_allowed ? 0 : GV_REPORT_SKIPPED) | (answer == GV_SPIR_END ? GV_REPORT_STOPPED : 0);
    report(HERE, fault);
    return answer;
}

COLD uint gpuvet_judge(WHERE, ulong site, ulong bytes, ulong offset, ulong size, uint origin,
                       uint *skips) {
    if (!bytes || (offset <= size && bytes <= size - offset))
        return GV_SPIR_CARRY_OUT;
    Fault fault = {site, bytes, offset, 0, size, origin, size ? GV_FAULT_BOUNDS : GV_FAULT_NULL};
    return conclude(HERE, &fault, listed_overlaps(site, bytes, offset, size), skips);
}

/* For an access whose origin may be unknown. Any buffer or array that holds it will then do. */
COLD uint gpuvet_seek(WHERE, ulong site, ulong bytes, ulong offset, ulong size, uint origin,
                      uint *skips, ulong address, const ulong *list, uint count, ulong table) {
    if (origin != GV_ORIGIN_UNKNOWN || !bytes)
        return gpuvet_judge(HERE, site, bytes, offset, size, origin, skips);
    uint space = site >> GV_SPIR_SPACE_SHIFT & 7;
    GvNearest found = listed_find((const GvListed *)list, count, (global const GvListed *)table,
                                  space, address, bytes);
    Fault fault = {site,
                   bytes,
                   address,
                   found.lo,
                   found.size,
                   (uint)found.origin,
                   listed_fault(&found, space, address)};
    if (!fault.fault)
        return GV_SPIR_CARRY_OUT;
    bool is_allowed =
        fault.fault == GV_FAULT_UNTRACKED ||
        (!found.is_freed && listed_overlaps(site, bytes, address - found.lo, found.size));
    return conclude(HERE, &fault, is_allowed, skips);
}
