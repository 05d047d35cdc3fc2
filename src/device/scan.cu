/* The kernels that find pointers, sort them, and take the steps of a search. */
#include "device/scan.h"

#define KERNEL extern "C" __global__ void __launch_bounds__(SCAN_THREADS)

enum { LANES = 32, WARPS = SCAN_THREADS / LANES };
static const unsigned ALL = ~0U;

static __device__ __forceinline__ unsigned lanes_below() {
    return (1U << threadIdx.x % LANES) - 1;
}

static __device__ __forceinline__ bool is_pointer(const ScanSieve &job, uint64_t value) {
    return value - job.lowest < job.highest - job.lowest &&
           scan_holds((const ScanRange *)job.ranges, job.range_count, value);
}

/* A warp reserves room once for all that it has found. */
static __device__ __forceinline__ void sift(const ScanSieve &job, const uint64_t *values,
                                            uint64_t address) {
    unsigned found[SCAN_WORDS_EACH], total = 0;
#pragma unroll
    for (unsigned i = 0; i < SCAN_WORDS_EACH; i++) {
        found[i] = __ballot_sync(ALL, is_pointer(job, values[i]));
        total += __popc(found[i]);
    }
    if (!total)
        return;
    uint64_t at = __shfl_sync(ALL, lanes_below() ? 0 : SCAN_ADD(job.found, total), 0);
#pragma unroll
    for (unsigned i = 0; i < SCAN_WORDS_EACH; i++) {
        uint64_t own = at + __popc(found[i] & lanes_below());
        if (found[i] >> threadIdx.x % LANES & 1 && own < job.room)
            ((ulonglong2 *)job.out)[own] =
                make_ulonglong2(values[i], address + i * LANES * sizeof(uint64_t));
        at += __popc(found[i]);
    }
}

static __device__ __forceinline__ void sift_words(const ScanSieve &job, unsigned shift) {
    const uint64_t *words = SCAN_WORDS(job.words);
    uint64_t first =
        ((uint64_t)blockIdx.x * WARPS + threadIdx.x / LANES) * LANES * SCAN_WORDS_EACH +
        threadIdx.x % LANES;
    uint64_t values[SCAN_WORDS_EACH];
    bool may_be = false;
#pragma unroll
    for (unsigned i = 0; i < SCAN_WORDS_EACH; i++) {
        uint64_t at = first + i * LANES;
        values[i] = at >= job.count ? 0
                    : shift         ? words[at] >> 8 * shift | words[at + 1] << (64 - 8 * shift)
                                    : words[at];
    }
#pragma unroll
    for (unsigned i = 0; i < SCAN_WORDS_EACH; i++)
        may_be |= values[i] - job.lowest < job.highest - job.lowest;
    if (__any_sync(ALL, may_be))
        sift(job, values, job.address + first * sizeof(uint64_t) + shift);
}

KERNEL gpuvet_sieve(ScanSieve job) {
    sift_words(job, 0);
    for (unsigned shift = job.alignment; shift < sizeof(uint64_t); shift += job.alignment)
        sift_words(job, shift);
}

/* Gathers the bits in which any value, and any location, differs from the first. */
KERNEL gpuvet_vary(ScanSort job) {
    const ScanPair *pairs = (const ScanPair *)job.from;
    uint64_t tile = job.first_tile + blockIdx.x * WARPS + threadIdx.x / LANES, values = 0,
             locations = 0;
    for (uint64_t at = tile * SCAN_TILE + threadIdx.x % LANES;
         at < min((tile + 1) * SCAN_TILE, job.count); at += LANES) {
        values |= pairs[at].value ^ pairs->value;
        locations |= pairs[at].location ^ pairs->location;
    }
    scan_add_bits(SCAN_WORDS(job.places), values);
    scan_add_bits(SCAN_WORDS(job.places) + 1, locations);
}

/* Without `to` it counts each tile's digits. With it, `places` has the running sums of those
 * counts. */
KERNEL gpuvet_sort(ScanSort job) {
    enum { ROWS = 4 };
    __shared__ uint32_t all_places[WARPS][SCAN_DIGITS];
    uint32_t *places = all_places[threadIdx.x / LANES], lane = threadIdx.x % LANES;
    uint64_t tile = job.first_tile + blockIdx.x * WARPS + threadIdx.x / LANES;
    if (tile >= job.end_tile)
        return;
    for (unsigned digit = lane; digit < SCAN_DIGITS; digit += LANES)
        places[digit] = job.to ? (uint32_t)SCAN_WORDS(job.places)[digit * job.tiles + tile] : 0;
    __syncwarp();
    for (uint64_t start = tile * SCAN_TILE; start < min((tile + 1) * SCAN_TILE, job.count);
         start += ROWS * LANES) {
        ulonglong2 pairs[ROWS];
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++)
            pairs[row] = __ldcs((const ulonglong2 *)job.from +
                                min(start + row * LANES + lane, job.count - 1));
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++) {
            bool is_there = start + row * LANES + lane < job.count;
            unsigned digit =
                (job.by_location ? pairs[row].y : pairs[row].x) >> job.shift & (SCAN_DIGITS - 1);
            if (!job.to) {
                atomicAdd(&places[digit], is_there);
                continue;
            }
            unsigned alike = __match_any_sync(ALL, is_there ? digit : SCAN_DIGITS),
                     place = places[digit];
            __syncwarp();
            if (is_there)
                ((ulonglong2 *)job.to)[place + __popc(alike & lanes_below())] = pairs[row];
            if (is_there && !(alike & lanes_below()))
                places[digit] = place + __popc(alike);
            __syncwarp();
        }
    }
    __syncwarp();
    for (unsigned digit = lane; !job.to && digit < SCAN_DIGITS; digit += LANES)
        SCAN_WORDS(job.places)[digit * job.tiles + tile] = places[digit];
}

KERNEL gpuvet_step(ScanStep step, uint64_t first, uint64_t end) {
    uint64_t index = first + (uint64_t)blockIdx.x * SCAN_THREADS + threadIdx.x;
    if (index < end && !scan_is_by_pointer(&step))
        scan_visit(&step, index);
    else if (index < end && scan_wanted(&step, index / 64) >> index % 64 & 1)
        scan_visit_pointer(&step, index);
}
