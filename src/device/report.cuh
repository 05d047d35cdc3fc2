/* Sends faults to the host. The first thread to hit a site describes it and the rest only count,
 * so the channel never fills with one fault, and no thread waits for the host. */
#ifndef GPUVET_DEVICE_REPORT_CUH
#define GPUVET_DEVICE_REPORT_CUH

#include "gpuvet/abi.h"

struct Verdict {
    uint32_t fault; /* a GvFault, or 0 */
    bool allowed;   /* the access is carried out */
    GvBounds bounds;
    uint64_t buffer;
    uint32_t space;
    uint32_t flags; /* of the report */
};

typedef unsigned long long Atomic64;

enum { TALLY_PROBES = 64, PUBLISH_WAITS = 1 << 16, ENDLESS_SKIPS = 10000 };
#define ENDLESS_NANOSECONDS 5000000000ULL

__device__ static void announce(volatile GvChannel *channel) {
    __threadfence_system();
    channel->news = 1;
    __threadfence_system();
}

/* One thread at a time copies the count to the host; the last one out leaves it exact. */
__device__ static void publish_count(volatile GvTally *tally, volatile GvChannel *channel,
                                     uint32_t at) {
    __threadfence();
    while (!tally->publishing && !atomicExch((uint32_t *)&tally->publishing, 1)) {
        uint64_t count = tally->count;
        if (!tally->published) {
            tally->publishing = 0;
            __threadfence();
            if (!tally->published)
                return;
            continue;
        }
        channel->reports[at].count = count;
        announce(channel);
        tally->publishing = 0;
        __threadfence();
        if (tally->count == count)
            return;
    }
}

/* A loop that waits for a skipped load to change would never end. */
__device__ static void stop_if_endless(volatile GvTally *tally, volatile GvChannel *channel,
                                       uint32_t at, uint64_t stamp) {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (tally->skip_stamp != stamp) {
        tally->skip_since = now;
        tally->skip_count = tally->count;
        __threadfence();
        tally->skip_stamp = stamp;
    } else if ((int64_t)(now - tally->skip_since) > (int64_t)ENDLESS_NANOSECONDS &&
               tally->count - tally->skip_count > ENDLESS_SKIPS) {
        channel->reports[at].flags = GV_REPORT_SKIPPED | GV_REPORT_STOPPED;
        announce(channel);
        __trap();
    }
}

__device__ static void describe(volatile GvReport *out, uint64_t stamp, uint64_t site,
                                uint64_t address, Verdict verdict) {
    out->site = site;
    out->stamp = stamp;
    out->address = address;
    out->bounds.lo = verdict.bounds.lo;
    out->bounds.hi = verdict.bounds.hi;
    out->buffer = verdict.buffer;
    out->fault = verdict.fault;
    out->space = verdict.space;
    out->flags = verdict.flags | (verdict.allowed ? 0 : GV_REPORT_SKIPPED);
    out->block[0] = blockIdx.x;
    out->block[1] = blockIdx.y;
    out->block[2] = blockIdx.z;
    out->thread[0] = threadIdx.x;
    out->thread[1] = threadIdx.y;
    out->thread[2] = threadIdx.z;
    out->extent[0] = blockDim.x;
    out->extent[1] = blockDim.y;
    out->extent[2] = blockDim.z;
    __threadfence_system();
}

__device__ static uint64_t tally_key(uint64_t site, uint32_t fault) {
    return (site & ~GV_SITE_SIZE_MASK) | (uint64_t)fault << GV_SITE_FAULT_SHIFT;
}

__device__ static uint32_t first_tally(uint64_t key) {
    return (uint32_t)(key * 0x9e3779b97f4a7c15ULL >> 40) % GV_REPORTS;
}

/* May say no although it is. */
__device__ static inline bool is_reported(const volatile GvState *state, uint64_t site,
                                          uint32_t fault) {
    uint64_t key = tally_key(site, fault);
    const volatile GvTally *tally = &state->tallies[first_tally(key)];
    return tally->key == key && tally->count && !tally->publishing;
}

__device__ static void report(GvState *state, uint64_t stamp, uint64_t site, uint64_t address,
                              Verdict verdict) {
    uint64_t key = tally_key(site, verdict.fault);
    volatile GvChannel *channel = (volatile GvChannel *)state->channel;
    uint32_t at = first_tally(key);
    uint64_t held = 0;
#pragma unroll 1
    for (uint32_t probes = 0;; probes++, at = (at + 1) % GV_REPORTS) {
        if (probes == TALLY_PROBES) {
            channel->overflowed = 1;
            announce(channel);
            return;
        }
        held = ((volatile GvTally *)state->tallies)[at].key;
        if (!held)
            held = atomicCAS((Atomic64 *)&state->tallies[at].key, 0, key);
        if (!held || held == key)
            break;
    }
    volatile GvTally *tally = &state->tallies[at];
    if (!held) {
        describe(&channel->reports[at], stamp, site, address, verdict);
        tally->published = 1;
    } else if (verdict.fault == GV_FAULT_UNTRACKED) {
        /* The access may kill the context, so let the report get out first. */
#pragma unroll 1
        for (uint32_t i = 0; i < PUBLISH_WAITS && (!tally->count || tally->publishing); i++)
            continue;
        return;
    }
    atomicAdd((Atomic64 *)&tally->count, 1);
    publish_count(tally, channel, at);
    if (!verdict.allowed)
        stop_if_endless(tally, channel, at, stamp);
}

#endif
