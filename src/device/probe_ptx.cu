/* What rewritten PTX calls in a memory trace. With SENDS it is for the full trace. */
#include "device/probe.cuh"

#define ROUTINE extern "C" __device__ __noinline__

/* Lanes that a predicate leaves out come along, so that the call itself divides no warp. */
DEVICE void probe_if(uint64_t watch, uint64_t sheet, uint32_t word, unsigned space,
                     uint64_t address, uint32_t happens) {
    unsigned present = __activemask(), active = __ballot_sync(present, happens);
    if (happens)
        probe(Request{in_global<GvWatch>(watch), sheet, word, active}, space, address, SENDS);
    __syncwarp(present);
}

ROUTINE void __gpuvet_global(uint64_t watch, uint64_t sheet, uint32_t word, uint64_t address,
                             uint32_t happens) {
    probe_if(watch, sheet, word, GV_GLOBAL, address, happens);
}

#define SMALL_SPACE(name, space)                                                                   \
    ROUTINE void name(uint64_t watch, uint64_t sheet, uint32_t word, uint32_t address,             \
                      uint32_t happens) {                                                          \
        probe_if(watch, sheet, word, space, address, happens);                                     \
    }
SMALL_SPACE(__gpuvet_shared, GV_SHARED)
SMALL_SPACE(__gpuvet_local, GV_LOCAL)
SMALL_SPACE(__gpuvet_constant, GV_CONSTANT)

/* It has a site for each of three spaces, and `spaces` has a bit for those that are wanted. */
ROUTINE void __gpuvet_generic(uint64_t watch, uint64_t sheet, uint32_t word, const void *pointer,
                              uint32_t spaces) {
    unsigned space = __isShared(pointer) ? GV_SHARED : __isLocal(pointer) ? GV_LOCAL : GV_GLOBAL;
    unsigned present = __activemask(), own = spaces & 1 << space;
    if (__any_sync(present, own == 1 << GV_GLOBAL))
        __gpuvet_global(watch, sheet, word, (uint64_t)pointer, own == 1 << GV_GLOBAL);
    if (__any_sync(present, own == 1 << GV_SHARED))
        __gpuvet_shared(watch, sheet, word + GV_PROBE_WORD(GV_SHARED, 0, 0),
                        __cvta_generic_to_shared(pointer), own == 1 << GV_SHARED);
    if (__any_sync(present, own == 1 << GV_LOCAL))
        __gpuvet_local(watch, sheet, word + GV_PROBE_WORD(GV_LOCAL, 0, 0),
                       __cvta_generic_to_local(pointer), own == 1 << GV_LOCAL);
}

/* From a kernel's hidden parameter; 0 if it has none. */
extern "C" __device__ uint64_t __gpuvet_watch(uint64_t stamp, uint64_t link) {
    if (!link || link & 1)
        return link & ~1ULL;
    uint64_t row = *in_global<uint64_t>(link);
    return row ? row + (stamp >> GV_STAMP_INDEX_SHIFT) * sizeof(GvWatch) : 0;
}

extern "C" __device__ uint64_t __gpuvet_sheet(uint64_t watch) {
    return watch ? sheet_of(in_global<GvWatch>(watch)) : 0;
}

/* In OpenCL the kernel tells what the host does not know. Each thread makes sure of it. */
template <typename T> DEVICE void tell(T *fact, T value) {
    if (*fact != value)
        *fact = value;
}

extern "C" __device__ void __gpuvet_bind(uint64_t address, uint32_t nth, uint64_t pointer) {
    const GvWatch *watch = in_global<GvWatch>(address);
    tell(&in_global<GvEntry>(watch->entries)[nth].lo,
         pointer - in_global<uint64_t>(watch->biases)[nth]);
}

extern "C" __device__ void __gpuvet_shape(uint64_t address) {
    GvWatch *watch = in_global<GvWatch>(address);
    tell(&watch->group[0], blockDim.x);
    tell(&watch->group[1], blockDim.y);
    tell(&watch->group[2], blockDim.z);
}
