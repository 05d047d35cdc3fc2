/* The bytes of one warp's access in a full memory trace, as docs/recording-format.md describes
 * them. The device writes them, so this compiles as CUDA too. */
#ifndef GPUVET_RECORD_WARP_WORDS_H
#define GPUVET_RECORD_WARP_WORDS_H

#include <stdint.h>

#ifdef __CUDACC__
#define WARP_FUNCTION static __device__ __forceinline__
#else
#define WARP_FUNCTION static inline
#endif

enum { WARP_LANES = 32, WARP_UNIT = 16, WARP_LARGEST = WARP_UNIT + WARP_LANES * 8 };
/* In the first word's lowest two bits. */
enum { WARP_WIDE, WARP_SHORT, WARP_STRIDED, WARP_NARROW };
enum {
    WARP_SHORT_SERIAL_BITS = 39,
    WARP_SHORT_ADDRESS_BITS = 48,
    WARP_FACTOR_BITS = 14,
    WARP_SERIAL_BITS = 47,
};

/* Each record starts with one. A serial numbers a warp among all that its process has launched. */
typedef struct {
    uint64_t first, second;
} WarpHead;

WARP_FUNCTION WarpHead warp_head(unsigned kind, uint32_t site, uint32_t mask, uint64_t serial,
                                 uint32_t high) {
    WarpHead head = {kind | (uint64_t)site << 2 | (uint64_t)mask << 32,
                     serial | (uint64_t)high << WARP_SERIAL_BITS};
    return head;
}

/* A record that is all head, for the first `lanes` lanes. Its first word is 0 if they do not fit.
 */
WARP_FUNCTION WarpHead warp_short(uint32_t site, unsigned lanes, uint64_t serial, uint64_t base,
                                  int64_t stride) {
    unsigned shift = 0;
    while (shift < 15 && (uint64_t)(stride + (1 << (WARP_FACTOR_BITS - 1))) >> WARP_FACTOR_BITS &&
           !(stride & 1)) {
        stride /= 2;
        shift++;
    }
    WarpHead head = {WARP_SHORT | (lanes - 1) << 2 | shift << 7 |
                         ((uint64_t)stride & ((1 << WARP_FACTOR_BITS) - 1)) << 11 | serial << 25,
                     site | base << 16};
    if ((uint64_t)(stride + (1 << (WARP_FACTOR_BITS - 1))) >> WARP_FACTOR_BITS ||
        serial >> WARP_SHORT_SERIAL_BITS || site >> 16 || base >> WARP_SHORT_ADDRESS_BITS)
        head.first = 0;
    return head;
}

/* Whether addresses with this upper half can be listed by their lower ones. */
WARP_FUNCTION int warp_may_be_narrow(uint32_t high) {
    return !(high >> (64 - WARP_SERIAL_BITS));
}

WARP_FUNCTION unsigned warp_size(unsigned kind, unsigned lanes) {
    unsigned listed = lanes * (kind == WARP_WIDE ? 8 : 4);
    return kind == WARP_SHORT     ? WARP_UNIT
           : kind == WARP_STRIDED ? 2 * WARP_UNIT
                                  : WARP_UNIT + (listed + WARP_UNIT - 1) / WARP_UNIT * WARP_UNIT;
}

#endif
