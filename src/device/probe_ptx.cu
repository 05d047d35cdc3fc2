/* What rewritten PTX calls in a memory trace. With SENDS it is for the full trace. */
#include "device/probe.cuh"

#define ROUTINE extern "C" __device__ __noinline__

/* All `present` lanes come, even those that a predicate leaves out. A whole warp gets a copy of its
 * own, where the mask is a constant. */
DEVICE void probe_if(uint64_t watch, uint64_t sheet, uint32_t word, unsigned space,
                     uint64_t address, uint32_t happens, unsigned present) {
    unsigned active = lanes_where(present, happens);
    if (active == ~0U)
        probe(Request{in_global<GvWatch>(watch), sheet, word, ~0U, true}, space, address, SENDS);
    else if (happens)
        probe(Request{in_global<GvWatch>(watch), sheet, word, active}, space, address, SENDS);
}

#define PLAIN_SPACE(name, space, Address)                                                          \
    ROUTINE void name(uint64_t watch, uint64_t sheet, uint32_t word, Address address,              \
                      uint32_t happens, unsigned present) {                                        \
        probe_if(watch, sheet, word, space, address, happens, present);                            \
    }
PLAIN_SPACE(__gpuvet_global, GV_GLOBAL, uint64_t)
PLAIN_SPACE(__gpuvet_shared, GV_SHARED, uint32_t)
PLAIN_SPACE(__gpuvet_local, GV_LOCAL, uint32_t)
PLAIN_SPACE(__gpuvet_constant, GV_CONSTANT, uint32_t)

/* It has a site for each of three spaces, and `spaces` has a bit for those that are wanted. */
ROUTINE void __gpuvet_generic(uint64_t watch, uint64_t sheet, uint32_t word, const void *pointer,
                              uint32_t spaces, unsigned present) {
    unsigned space = __isShared(pointer) ? GV_SHARED : __isLocal(pointer) ? GV_LOCAL : GV_GLOBAL;
    unsigned own = spaces & 1 << space;
    if (lanes_where(present, own == 1 << GV_GLOBAL))
        __gpuvet_global(watch, sheet, word, (uint64_t)pointer, own == 1 << GV_GLOBAL, present);
    if (lanes_where(present, own == 1 << GV_SHARED))
        __gpuvet_shared(watch, sheet, word + GV_PROBE_WORD(GV_SHARED, 0, 0),
                        __cvta_generic_to_shared(pointer), own == 1 << GV_SHARED, present);
    if (lanes_where(present, own == 1 << GV_LOCAL))
        __gpuvet_local(watch, sheet, word + GV_PROBE_WORD(GV_LOCAL, 0, 0),
                       __cvta_generic_to_local(pointer), own == 1 << GV_LOCAL, present);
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
