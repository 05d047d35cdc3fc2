/* What a kernel calls in a memory trace. A work-item fills a parcel in its private memory, and
 * holds a place in the post only while it copies that there. So the host is all that it ever waits
 * for. A parcel with the launch 0 is that of a group which is not traced. */
#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
#include "device/probe.h"

#define APART __attribute__((noinline))
#define INLINE __attribute__((always_inline))

static APART void send(ulong address, GvParcel *parcel) {
    volatile global GvPost *post = (volatile global GvPost *)address;
    uint number = atomic_inc(&post->sent), count = parcel->count & ~GV_PARCEL_LAST;
    while (number - post->taken >= GV_PARCELS)
        continue;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    volatile global GvParcel *out = &post->parcels[number % GV_PARCELS];
    out->count = parcel->count;
    out->launch = parcel->launch;
    out->group = parcel->group;
    out->item = parcel->item;
    for (int axis = 0; axis < 3; axis++)
        out->sizes[axis] = parcel->sizes[axis];
    for (uint i = 0; i < count; i++) {
        out->addresses[i] = parcel->addresses[i];
        out->steps[i] = parcel->steps[i];
    }
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(&out->number, number + 1);
    parcel->count = 0;
}

static bool is_between(uint value, const global GvBlocks *blocks, int axis) {
    return value >= blocks->first[axis] && value <= blocks->last[axis];
}

static APART void begin(ulong address, GvParcel *parcel, ulong launch, uint x, uint y, uint z) {
    const global GvBlocks *blocks = &((const global GvPost *)address)->blocks;
    bool is_traced =
        !blocks->is_narrowed || (is_between(x, blocks, 0) && is_between(y, blocks, 1) &&
                                 is_between(z, blocks, 2) && parcel->group % blocks->sample == 0);
    parcel->launch = is_traced ? launch : 0;
    parcel->count = 0;
}

/* PoCL inlines each function that asks for the work-item's place, so this one has no branch. */
INLINE void gpuvet_enter(ulong post, GvParcel *parcel, ulong launch) {
    parcel->sizes[0] = get_local_size(0);
    parcel->sizes[1] = get_local_size(1);
    parcel->sizes[2] = get_local_size(2);
    parcel->item = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
                   get_local_id(0);
    parcel->group = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
                    get_group_id(0);
    begin(post, parcel, launch, get_group_id(0), get_group_id(1), get_group_id(2));
}

/* One lane is enough to tell its warp's arguments. */
APART void gpuvet_step(ulong post, GvParcel *parcel, uint step, ulong address) {
    if (!parcel->launch || (step & GV_STEP_BINDS && parcel->item % 32))
        return;
    if (parcel->count == GV_PARCEL_STEPS)
        send(post, parcel);
    parcel->steps[parcel->count] = step;
    parcel->addresses[parcel->count++] = address;
}

INLINE bool gpuvet_is_overfull(volatile GvParcel *parcel) {
    return parcel->count > GV_PARCEL_STEPS;
}

APART void gpuvet_leave(ulong post, GvParcel *parcel) {
    parcel->count |= GV_PARCEL_LAST;
    if (parcel->launch)
        send(post, parcel);
}
