/* Arithmetic on 256-bit words. Like all of the machine, it compiles as C, CUDA and OpenCL C. */
#ifndef EVM_WORD_H
#define EVM_WORD_H

#ifndef __OPENCL_VERSION__
#include "gpuvet/steps.h"
#endif

#define GLOBAL GPUVET_GLOBAL
#define INLINE GPUVET_INLINE
#ifdef __CUDACC__
#define OUTLINE static __host__ __device__ __attribute__((noinline, unused))
#else
#define OUTLINE static __attribute__((noinline, unused))
#endif
/* Unrolled, a word stays in registers. */
#if defined(__CUDA_ARCH__) || defined(__OPENCL_VERSION__)
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED
#endif
#define EACH_LIMB(i) UNROLLED for (int i = 0; i < 4; i++)

typedef unsigned char u8;
typedef unsigned u32;
typedef gpuvet_u64 u64;
typedef GpuvetWord Word;

INLINE Word word_of(u64 number) {
    return gpuvet_word(number);
}

/* The word if it is below `most`, and else `most`. */
INLINE u64 word_at_most(Word a, u64 most) {
    return a.limbs[1] | a.limbs[2] | a.limbs[3] || a.limbs[0] > most ? most : a.limbs[0];
}

INLINE int word_is_zero(Word a) {
    return !word_at_most(a, 1);
}

INLINE int word_is_negative(Word a) {
    return (int)(a.limbs[3] >> 63);
}

#define WORD_BITWISE(name, operator)                                                               \
    INLINE Word name(Word a, Word b) {                                                             \
        EACH_LIMB (i)                                                                              \
            a.limbs[i] operator b.limbs[i];                                                        \
        return a;                                                                                  \
    }
WORD_BITWISE(word_and, &=)
WORD_BITWISE(word_or, |=)
WORD_BITWISE(word_xor, ^=)

INLINE Word word_not(Word a) {
    EACH_LIMB (i)
        a.limbs[i] = ~a.limbs[i];
    return a;
}

INLINE int word_equals(Word a, Word b) {
    return word_is_zero(word_xor(a, b));
}

INLINE int word_is_less(Word a, Word b) {
    int is_less = 0;
    EACH_LIMB (i)
        is_less = a.limbs[i] == b.limbs[i] ? is_less : a.limbs[i] < b.limbs[i];
    return is_less;
}

INLINE int word_is_less_signed(Word a, Word b) {
    return word_is_negative(a) == word_is_negative(b) ? word_is_less(a, b) : word_is_negative(a);
}

INLINE Word word_add_with(Word a, Word b, u64 carry) {
    EACH_LIMB (i) {
        u64 sum = a.limbs[i] + b.limbs[i];
        a.limbs[i] = sum + carry;
        carry = sum < b.limbs[i] || a.limbs[i] < sum;
    }
    return a;
}

INLINE Word word_add(Word a, Word b) {
    return word_add_with(a, b, 0);
}

INLINE Word word_subtract(Word a, Word b) {
    return word_add_with(a, word_not(b), 1);
}

INLINE Word word_negate_if(Word a, int negates) {
    return negates ? word_subtract(word_of(0), a) : a;
}

INLINE u64 high_product(u64 a, u64 b) {
#if defined(__CUDA_ARCH__)
    return __umul64hi(a, b);
#elif defined(__OPENCL_VERSION__)
    return mul_hi(a, b);
#else
    return (u64)((unsigned __int128)a * b >> 64);
#endif
}

typedef struct {
    Word low, high;
} Wide;

INLINE Wide word_multiply_wide(Word a, Word b) {
    u64 sums[8] = {0};
    EACH_LIMB (i) {
        u64 carry = 0;
        EACH_LIMB (j) {
            u64 low = a.limbs[i] * b.limbs[j] + carry;
            sums[i + j] += low;
            carry = high_product(a.limbs[i], b.limbs[j]) + (low < carry) + (sums[i + j] < low);
        }
        sums[i + 4] = carry;
    }
    Wide product = {{{sums[0], sums[1], sums[2], sums[3]}}, {{sums[4], sums[5], sums[6], sums[7]}}};
    return product;
}

INLINE Word word_multiply(Word a, Word b) {
    return word_multiply_wide(a, b).low;
}

/* `count` is at most 256. */
INLINE Word word_shift_left(Word a, u32 count) {
    for (; count >= 64; count -= 64) {
        Word moved = {{0, a.limbs[0], a.limbs[1], a.limbs[2]}};
        a = moved;
    }
    Word out;
    EACH_LIMB (i)
        out.limbs[i] = a.limbs[i] << count | (i ? a.limbs[(i + 3) % 4] >> 1 >> (63 - count) : 0);
    return out;
}

/* The limb `fill` comes in from the top. */
INLINE Word word_shift_right(Word a, u32 count, u64 fill) {
    for (; count >= 64; count -= 64) {
        Word moved = {{a.limbs[1], a.limbs[2], a.limbs[3], fill}};
        a = moved;
    }
    EACH_LIMB (i)
        a.limbs[i] = a.limbs[i] >> count | (i < 3 ? a.limbs[(i + 1) % 4] : fill)
                                               << 1 << (63 - count);
    return a;
}

INLINE Word word_shift_right_signed(Word a, u32 count) {
    return word_shift_right(a, count, 0 - (u64)word_is_negative(a));
}

INLINE u32 word_bits(Word a) {
    u32 bits = 0;
    u64 top = 0;
    EACH_LIMB (i) {
        bits = a.limbs[i] ? 64 * (u32)i : bits;
        top = a.limbs[i] ? a.limbs[i] : top;
    }
    for (u32 step = 32; step; step /= 2) {
        bits += top >> step ? step : 0;
        top = top >> step ? top >> step : top;
    }
    return bits + (u32)top;
}

OUTLINE Word word_power(Word base, Word exponent) {
    Word result = word_of(1);
    for (; !word_is_zero(exponent); exponent = word_shift_right(exponent, 1, 0)) {
        if (exponent.limbs[0] & 1)
            result = word_multiply(result, base);
        base = word_multiply(base, base);
    }
    return result;
}

typedef struct {
    Word quotient, remainder; /* the first is cut to 256 bits */
} Division;

/* Long division by digits of 32 bits. The divisor is shifted until its top bit is set, so that a
 * guess from the top digits is at most two too large. Dividing by 0 gives 0. */
OUTLINE Division word_divide_wide(Wide number, Word divisor) {
    Division out = {{{0}}, {{0}}};
    if (word_is_zero(divisor))
        return out;
    u32 shift = 256 - word_bits(divisor);
    divisor = word_shift_left(divisor, shift);
    Word low = word_shift_left(number.low, shift);
    Word high =
        word_or(word_shift_left(number.high, shift), word_shift_right(number.low, 256 - shift, 0));
    int is_wide = !word_is_zero(number.high);
    Word rest = is_wide ? word_shift_right(number.high, 256 - shift, 0) : high;
    for (int digit = is_wide ? 15 : 7; digit >= 0; digit--) {
        u64 next = word_shift_right(digit < 8 ? low : high, 32 * (u32)(digit % 8), 0).limbs[0];
        u64 guess = rest.limbs[3] / (divisor.limbs[3] >> 32);
        guess = guess >> 32 ? 0xffffffffU : guess;
        Wide taken = word_multiply_wide(word_of(guess), divisor);
        u64 top = rest.limbs[3] >> 32;
        rest = word_or(word_shift_left(rest, 32), word_of((u32)next));
        top -= taken.high.limbs[0] + (u64)word_is_less(rest, taken.low);
        for (rest = word_subtract(rest, taken.low); top; guess--) {
            rest = word_add(rest, divisor);
            top += (u64)word_is_less(rest, divisor);
        }
        out.quotient = word_or(word_shift_left(out.quotient, 32), word_of(guess));
    }
    out.remainder = word_shift_right(rest, shift, 0);
    return out;
}

INLINE u64 bytes_reversed(u64 limb) {
    limb = (limb & 0x00ff00ff00ff00ffUL) << 8 | (limb >> 8 & 0x00ff00ff00ff00ffUL);
    limb = (limb & 0x0000ffff0000ffffUL) << 16 | (limb >> 16 & 0x0000ffff0000ffffUL);
    return limb << 32 | limb >> 32;
}

typedef u64 __attribute__((may_alias)) AnyLimb;

/* From at most 32 bytes, the most significant first. */
INLINE Word word_load(GLOBAL const u8 *bytes, u32 size) {
    Word word = word_of(0);
    if (size == 32 && (u64)bytes % 8 == 0) {
        EACH_LIMB (i)
            word.limbs[i] = bytes_reversed(((GLOBAL const AnyLimb *)bytes)[3 - i]);
        return word;
    }
    for (u32 i = 0; i < size; i++)
        word = word_or(word_shift_left(word, 8), word_of(bytes[i]));
    return word;
}

INLINE void word_store(GLOBAL u8 *bytes, Word word) {
    if ((u64)bytes % 8 == 0) {
        EACH_LIMB (i)
            ((GLOBAL AnyLimb *)bytes)[3 - i] = bytes_reversed(word.limbs[i]);
        return;
    }
    for (int i = 31; i >= 0; i--, word = word_shift_right(word, 8, 0))
        bytes[i] = (u8)word.limbs[0];
}

#endif
