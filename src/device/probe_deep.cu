/* A memory trace's patches for machine code, which NVIDIA's library calls before each access. */
#include "device/probe.cuh"

#define PATCH extern "C" __device__ __noinline__ int

enum { PATCH_READS = 1, PATCH_WRITES = 2, PATCH_PREFETCHES = 8, MOST_TRIES = 64 };

DEVICE unsigned place_of(const GvWatch *watch, uint64_t key) {
    unsigned long long *keys = in_global<unsigned long long>(watch->keys);
    unsigned place = (unsigned)(key * 0x9e3779b97f4a7c15ULL >> 40);
#pragma unroll 1
    for (unsigned tries = 0; tries < MOST_TRIES; tries++, place++) {
        place &= watch->key_mask;
        uint64_t held = keys[place] ? keys[place] : atomicCAS(&keys[place], 0, key);
        if (!held || held == key)
            return place;
    }
    return watch->key_mask + 1;
}

/* Lanes that come from different instructions may meet here, and are parted again. */
__device__ __noinline__ static int visit(uint64_t address_of_watch, uint64_t key,
                                         uint64_t address) {
    const GvWatch *watch = in_global<GvWatch>(address_of_watch);
    unsigned present = __activemask(), active = lanes_alike(present, key);
    uint64_t sheet = sheet_of(watch);
    if (sheet && watch->spaces & 1 << GV_KEY_SPACE(key) &&
        is_between((GV_KEY_PC(key) - watch->code) >> GV_INSTRUCTION_SHIFT, watch->first_instruction,
                   watch->last_instruction)) {
        uint32_t word = GV_PROBE_WORD(place_of(watch, key), 0, 0) | (key & 255);
        __syncwarp(active);
        probe(Request{watch, sheet, word, active}, GV_KEY_SPACE(key), address, watch->pipe);
    }
    __syncwarp(present);
    return 0;
}

DEVICE int visit_if(uint64_t watch, uint64_t pc, unsigned space, uint64_t address, uint32_t size,
                    uint32_t flags) {
    if (!watch || flags & PATCH_PREFETCHES || !size || size > GV_SECTOR)
        return 0;
    return visit(watch, GV_KEY(pc, space, flags & (PATCH_READS | PATCH_WRITES), size), address);
}

#define PLAIN_PATCH(name, space)                                                                   \
    PATCH name(uint64_t watch, uint64_t pc, uint64_t address, uint32_t size, uint32_t flags,       \
               const void *) {                                                                     \
        return visit_if(watch, pc, space, address, size, flags);                                   \
    }
PLAIN_PATCH(gpuvet_probe_global, GV_GLOBAL)
PLAIN_PATCH(gpuvet_probe_shared, GV_SHARED)
PLAIN_PATCH(gpuvet_probe_local, GV_LOCAL)

PATCH gpuvet_probe_copy(uint64_t watch, uint64_t pc, uint64_t from, uint32_t to, uint32_t size) {
    unsigned present = __activemask();
    visit_if(from ? watch : 0, pc, GV_GLOBAL, from, size, PATCH_READS);
    __syncwarp(present);
    return visit_if(watch, pc, GV_SHARED, to, size, PATCH_WRITES);
}

/* Eight lanes give the rows of each matrix. */
PATCH gpuvet_probe_matrix(uint64_t watch, uint64_t pc, uint32_t address, uint32_t size,
                          uint32_t flags, uint32_t count, const void *) {
    unsigned present = __activemask();
    visit_if(__popc(lanes_below()) < 8 * count ? watch : 0, pc, GV_SHARED, address, size, flags);
    __syncwarp(present);
    return 0;
}
