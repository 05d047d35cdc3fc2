/* Keccak-256, with the padding from before SHA-3. */
#ifndef EVM_KECCAK_H
#define EVM_KECCAK_H

#ifndef __OPENCL_VERSION__
#include "word.h"
#endif

enum { KECCAK_RATE = 136, KECCAK_ROUNDS = 24 };

INLINE u64 rotated(u64 lane, u32 count) {
    return lane << count % 64 | lane >> (64 - count % 64) % 64;
}

/* The offsets and the round constants come from their definitions, so there are no tables. */
INLINE void keccak_permute(u64 *lanes) {
    for (u32 round = 0, generator = 1; round < KECCAK_ROUNDS; round++) {
        u64 columns[5] = {0}, moved[25];
        UNROLLED for (int i = 0; i < 25; i++) columns[i % 5] ^= lanes[i];
        UNROLLED for (int i = 0; i < 25; i++) lanes[i] ^=
            columns[(i + 4) % 5] ^ rotated(columns[(i + 1) % 5], 1);
        moved[0] = lanes[0];
        UNROLLED for (u32 t = 0, x = 1, y = 0; t < 24; t++) {
            u32 next = (2 * x + 3 * y) % 5;
            moved[y + 5 * next] = rotated(lanes[x + 5 * y], (t + 1) * (t + 2) / 2);
            x = y;
            y = next;
        }
        UNROLLED for (int i = 0; i < 25; i++) lanes[i] =
            moved[i] ^ (~moved[i / 5 * 5 + (i + 1) % 5] & moved[i / 5 * 5 + (i + 2) % 5]);
        UNROLLED for (u32 bit = 1; bit <= 64; bit *= 2) {
            lanes[0] ^= (u64)(generator & 1) << (bit - 1);
            generator = generator << 1 ^ (generator >> 7) * 0x171;
        }
    }
}

OUTLINE Word keccak(GLOBAL const u8 *bytes, u64 size) {
    u64 lanes[25] = {0};
    for (u64 block = 0; block <= size; block += KECCAK_RATE) {
        UNROLLED for (u32 i = 0; i < KECCAK_RATE / 8; i++) {
            u64 at = block + 8 * i;
            for (u32 j = 0; j < 8 && at + j <= size; j++)
                lanes[i] ^= (u64)(at + j < size ? bytes[at + j] : 1) << 8 * j;
        }
        lanes[KECCAK_RATE / 8 - 1] ^= (u64)(size - block < KECCAK_RATE) << 63;
        keccak_permute(lanes);
    }
    Word hash;
    EACH_LIMB (i)
        hash.limbs[i] = bytes_reversed(lanes[3 - i]);
    return hash;
}

#endif
