/* The sums that stand for a buffer's contents. It includes nothing, and compiles as C, OpenCL C and
 * CUDA, so that all three give the same hash.
 *
 * The bytes are read as 64-bit words, the last one filled with zeros. Each sum has one term for
 * each word or element, keyed by its place, so any split of the work gives the same result, and a
 * zero adds nothing. The projection gives each element a random weight: the difference of two
 * buffers' projections then estimates the Euclidean distance between them. */
#ifndef GPUVET_DEVICE_DIGEST_H
#define GPUVET_DEVICE_DIGEST_H

#if defined(__OPENCL_VERSION__)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define DIGEST_MEMORY __global
#define DIGEST_FUNCTION static inline __attribute__((always_inline))
#elif defined(__CUDACC__)
#define DIGEST_MEMORY
#define DIGEST_FUNCTION static __device__ __forceinline__
#else
#define DIGEST_MEMORY
#define DIGEST_FUNCTION static inline __attribute__((always_inline))
#endif

enum { DIGEST_RANGES = 4, DIGEST_GROUP = 128, DIGEST_MOST_SHARES = 128, DIGEST_UNROLL = 4 };
enum { DIGEST_BITS, DIGEST_POINTERS, DIGEST_HALF, DIGEST_BFLOAT16, DIGEST_FLOAT, DIGEST_DOUBLE };

#define DIGEST_WEIGHT_RMS 1.5275252 /* of a number that is uniform from 1 to 2 */
#define DIGEST_STEP 0x9e3779b97f4a7c16UL
#define DIGEST_LARGEST 1.7976931348623157e308

/* Each section of the words is cut into `shares`, one for each group of threads. */
typedef struct {
    unsigned long size; /* in bytes */
    unsigned long section_words, share_words;
    unsigned long starts[DIGEST_RANGES], lengths[DIGEST_RANGES]; /* where pointers can point */
    unsigned shares, format;
    unsigned padded, reserved;
} DigestJob;

typedef struct {
    unsigned long hash, special_hash;
    unsigned long nans, infinities;
    unsigned long first_nan, first_infinity; /* as offsets in bytes */
    unsigned long pointers;                  /* words that may be */
    double sum, least, most, projection, squares;
} DigestPart;

DIGEST_FUNCTION DigestPart digest_empty(void) {
    DigestPart part = {0, 0, 0, 0, ~0UL, ~0UL, 0, 0, DIGEST_LARGEST, -DIGEST_LARGEST, 0, 0};
    return part;
}

DIGEST_FUNCTION DigestPart digest_merge(DigestPart a, DigestPart b) {
    a.hash += b.hash;
    a.special_hash += b.special_hash;
    a.nans += b.nans;
    a.infinities += b.infinities;
    a.first_nan = a.first_nan < b.first_nan ? a.first_nan : b.first_nan;
    a.first_infinity = a.first_infinity < b.first_infinity ? a.first_infinity : b.first_infinity;
    a.pointers += b.pointers;
    a.sum += b.sum;
    a.least = a.least < b.least ? a.least : b.least;
    a.most = a.most > b.most ? a.most : b.most;
    a.projection += b.projection;
    a.squares += b.squares;
    return a;
}

/* Always odd. */
DIGEST_FUNCTION unsigned long digest_key(unsigned long index) {
    return index * DIGEST_STEP + 0xd6e8feb86659fd93UL;
}

/* For each key no two words give the same term, so a change of one word always shows. */
DIGEST_FUNCTION unsigned long digest_term(unsigned long word, unsigned long key) {
    word *= key;
    word = (word ^ word >> 32) * 0xbf58476d1ce4e5b9UL;
    return word ^ word >> 32;
}

DIGEST_FUNCTION double digest_double(unsigned long bits) {
    union {
        unsigned long bits;
        double value;
    } both;
    both.bits = bits;
    return both.value;
}

DIGEST_FUNCTION void digest_special(DigestPart *part, unsigned long offset, int is_nan,
                                    unsigned long sign) {
    part->special_hash += digest_term(is_nan ? 1 : 2 + sign, digest_key(offset));
    part->nans += is_nan;
    part->infinities += !is_nan;
    if (is_nan && offset < part->first_nan)
        part->first_nan = offset;
    if (!is_nan && offset < part->first_infinity)
        part->first_infinity = offset;
}

DIGEST_FUNCTION unsigned digest_width(unsigned format) {
    return format == DIGEST_DOUBLE ? 64 : format == DIGEST_FLOAT ? 32 : 16;
}

DIGEST_FUNCTION unsigned digest_exponent_bits(unsigned format) {
    return format == DIGEST_DOUBLE ? 11 : format == DIGEST_HALF ? 5 : 8;
}

/* `bits` has a finite element at its top. It is widened by shifts and a power of two, since a
 * device may lack the type, or flush its smallest values to zero. */
DIGEST_FUNCTION double digest_value(unsigned long bits, unsigned format) {
    unsigned exponent_bits = digest_exponent_bits(format), gap = 11 - exponent_bits;
    unsigned high = (unsigned)((int)(bits >> 32) >> gap) & (1U << 31 | ~0U >> (gap + 1));
    return digest_double((unsigned long)high << 32 | (unsigned)(bits >> gap)) *
           digest_double((2047UL - (1UL << (exponent_bits - 1))) << 52);
}

DIGEST_FUNCTION void digest_widen(DigestPart *part, double value) {
    part->least = value < part->least ? value : part->least;
    part->most = value > part->most ? value : part->most;
}

/* The extremes of the elements' top 32 bits, which compare faster than doubles do. The least and
 * the most value are among these three, and so is an infinity or a NaN if there is any. */
typedef struct {
    unsigned least, most;
    int most_signed;
} DigestExtremes;

DIGEST_FUNCTION void digest_finite(DigestPart *part, DigestExtremes *extremes, unsigned long bits,
                                   unsigned format, unsigned random) {
    double value = digest_value(bits, format);
    double weight = digest_double((unsigned long)((random & 0x800fffffU) | 0x3ff00000U) << 32);
    unsigned top = (unsigned)(bits >> 32);
    part->sum += value;
    part->projection += weight * value;
    part->squares += value * value;
    if (format == DIGEST_DOUBLE)
        digest_widen(part, value);
    extremes->least = top < extremes->least ? top : extremes->least;
    extremes->most = top > extremes->most ? top : extremes->most;
    extremes->most_signed = (int)top > extremes->most_signed ? (int)top : extremes->most_signed;
}

DIGEST_FUNCTION int digest_is_finite(unsigned top, unsigned format) {
    return top << 1 < ~0U << (32 - digest_exponent_bits(format));
}

/* Takes the first `bits` of a word. With `is_hopeful`, every element is taken for finite. */
DIGEST_FUNCTION void digest_word(DigestPart *part, DigestExtremes *extremes, const DigestJob *job,
                                 unsigned format, unsigned long word, unsigned long index,
                                 unsigned bits, int is_hopeful) {
    unsigned long key = digest_key(index);
    part->hash += digest_term(word, key);
    if (format == DIGEST_POINTERS)
        for (int i = 0; i < DIGEST_RANGES; i++)
            part->pointers += word - job->starts[i] < job->lengths[i];
    if (format < DIGEST_HALF)
        return;
    unsigned width = digest_width(format), random = (unsigned)(key >> 32);
    random = (random ^ random >> 15) * 0x2c1b3c6dU;
    for (unsigned at = 0; at + width <= bits; at += width) {
        unsigned long element = word >> at << (64 - width);
        random *= 0x297a2d39U;
        if (is_hopeful || digest_is_finite((unsigned)(element >> 32), format))
            digest_finite(part, extremes, element, format, random);
        else
            digest_special(part, index * 8 + at / 8,
                           element << (digest_exponent_bits(format) + 1) != 0, element >> 63);
    }
}

DIGEST_FUNCTION unsigned long digest_load(DIGEST_MEMORY const unsigned char *bytes,
                                          unsigned long count) {
    unsigned long word = 0;
    for (unsigned i = 0; i < 8 && i < count; i++)
        word |= (unsigned long)bytes[i] << 8 * i;
    return word;
}

/* The bits of a word that come before the fourth element of a vector. */
DIGEST_FUNCTION unsigned digest_unpadded(unsigned format, unsigned long index) {
    if (format == DIGEST_DOUBLE)
        return index % 4 == 3 ? 0 : 64;
    if (format == DIGEST_FLOAT)
        return index % 2 ? 32 : 64;
    return 48;
}

/* `bytes` is where the word `origin` lies. Several loads are under way at once where they can be.
 * Returns 0 if the hope was in vain, and `part` is then of no use. */
DIGEST_FUNCTION int digest_words_as(DigestPart *part, const DigestJob *job, unsigned format,
                                    DIGEST_MEMORY const unsigned char *bytes, unsigned long origin,
                                    unsigned long index, unsigned long end, unsigned long stride,
                                    int is_hopeful) {
    DigestExtremes extremes = {~0U, 0, -0x7fffffff - 1};
    unsigned long whole = job->size / 8 < end ? job->size / 8 : end;
    *part = digest_empty();
    if ((unsigned long)bytes % 8 == 0 && !job->padded) {
        DIGEST_MEMORY const unsigned long *words = (DIGEST_MEMORY const unsigned long *)bytes;
        for (; index + (DIGEST_UNROLL - 1) * stride < whole; index += DIGEST_UNROLL * stride) {
            unsigned long some[DIGEST_UNROLL];
            for (unsigned i = 0; i < DIGEST_UNROLL; i++)
                some[i] = words[index - origin + i * stride];
            for (unsigned i = 0; i < DIGEST_UNROLL; i++)
                digest_word(part, &extremes, job, format, some[i], index + i * stride, 64,
                            is_hopeful);
        }
    }
    for (; index < end; index += stride) {
        unsigned long left = job->size - index * 8;
        unsigned long word = digest_load(bytes + (index - origin) * 8, left);
        unsigned bits = job->padded ? digest_unpadded(format, index) : 64;
        bits = left < bits / 8 ? (unsigned)left * 8 : bits;
        if (bits)
            digest_word(part, &extremes, job, format, word << (64 - bits) >> (64 - bits), index,
                        bits, is_hopeful);
    }
    unsigned tops[] = {extremes.least, extremes.most, (unsigned)extremes.most_signed};
    for (int i = 0; i < 3 && extremes.least <= extremes.most; i++) {
        if (!digest_is_finite(tops[i], format))
            return 0;
        if (format != DIGEST_DOUBLE)
            digest_widen(part, digest_value((unsigned long)tops[i] << 32, format));
    }
    return 1;
}

/* Takes every `stride`th word from `index` up to `end`. Each format gets code of its own. */
DIGEST_FUNCTION DigestPart digest_words(const DigestJob *job,
                                        DIGEST_MEMORY const unsigned char *bytes,
                                        unsigned long origin, unsigned long index,
                                        unsigned long end, unsigned long stride) {
    DigestPart part = digest_empty();
#define DIGEST_CASE(each)                                                                          \
    if (job->format == (each) &&                                                                   \
        !digest_words_as(&part, job, each, bytes, origin, index, end, stride, 1))                  \
    digest_words_as(&part, job, each, bytes, origin, index, end, stride, 0)
    DIGEST_CASE(DIGEST_BITS);
    DIGEST_CASE(DIGEST_POINTERS);
    DIGEST_CASE(DIGEST_HALF);
    DIGEST_CASE(DIGEST_BFLOAT16);
    DIGEST_CASE(DIGEST_FLOAT);
    DIGEST_CASE(DIGEST_DOUBLE);
    return part;
}

/* The work of one of a group's `threads`. */
DIGEST_FUNCTION DigestPart digest_share(const DigestJob *job,
                                        DIGEST_MEMORY const unsigned char *bytes, unsigned group,
                                        unsigned thread, unsigned threads) {
    unsigned long start = group / job->shares * job->section_words;
    unsigned long first = start + group % job->shares * job->share_words;
    unsigned long end = first + job->share_words, all = (job->size + 7) / 8;
    end = end < start + job->section_words ? end : start + job->section_words;
    return digest_words(job, bytes, 0, first + thread, end < all ? end : all, threads);
}

#endif
