/* The kinds of value that a buffer or a parameter holds. Keeps no state. */
#ifndef GPUVET_TYPES_ELEMENT_H
#define GPUVET_TYPES_ELEMENT_H

#include "base/text.h"

/* Recordings hold these values. */
typedef enum {
    ELEMENT_UNKNOWN,
    ELEMENT_I8,
    ELEMENT_U8,
    ELEMENT_I16,
    ELEMENT_U16,
    ELEMENT_I32,
    ELEMENT_U32,
    ELEMENT_I64,
    ELEMENT_U64,
    ELEMENT_HALF,
    ELEMENT_BFLOAT16,
    ELEMENT_FLOAT,
    ELEMENT_DOUBLE,
    ELEMENT_POINTER,
    ELEMENT_COUNT,
} Element;

typedef struct {
    const char *name;
    unsigned size;
    bool is_signed;
    unsigned exponent_bits; /* 0 unless it is floating point */
    int digits;             /* decimal ones that tell any two of its values apart */
    double tolerance;       /* relative; what rounding in another order usually stays within */
} ElementTraits;

/* A value that this build does not know is ELEMENT_UNKNOWN, which is one byte. */
const ElementTraits *element_traits(uint32_t element);
static inline Element element_checked(uint32_t element) {
    return element < ELEMENT_COUNT ? element : ELEMENT_UNKNOWN;
}

static inline bool element_is_floating(uint32_t element) {
    return element_traits(element)->exponent_bits;
}

/* The signed one of 1, 2, 4 or 8 bytes. */
static inline Element element_integer(size_t size) {
    return size == 1 ? ELEMENT_I8 : size == 2 ? ELEMENT_I16 : size == 4 ? ELEMENT_I32 : ELEMENT_I64;
}

/* Programs keep pointers in structs, in bytes and in long integers too. */
bool element_may_hold_pointers(Element element);
/* The bytes need no alignment. A signed integer is extended. */
uint64_t element_bits(Element element, const void *bytes);
double element_value(Element element, const void *bytes);
/* With the fewest digits that read back as the same value. */
void element_put(Text *out, Element element, const void *bytes);

#endif
