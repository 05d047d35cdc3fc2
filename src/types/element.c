/* Decodes and prints single values. */
#include "types/element.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const ElementTraits traits[ELEMENT_COUNT] = {
    [ELEMENT_UNKNOWN] = {"bytes", 1, false, 0, 0, 0},
    [ELEMENT_I8] = {"int8", 1, true, 0, 0, 0},
    [ELEMENT_U8] = {"uint8", 1, false, 0, 0, 0},
    [ELEMENT_I16] = {"int16", 2, true, 0, 0, 0},
    [ELEMENT_U16] = {"uint16", 2, false, 0, 0, 0},
    [ELEMENT_I32] = {"int32", 4, true, 0, 0, 0},
    [ELEMENT_U32] = {"uint32", 4, false, 0, 0, 0},
    [ELEMENT_I64] = {"int64", 8, true, 0, 0, 0},
    [ELEMENT_U64] = {"uint64", 8, false, 0, 0, 0},
    [ELEMENT_HALF] = {"half", 2, false, 5, 5, 2e-3},
    [ELEMENT_BFLOAT16] = {"bfloat16", 2, false, 8, 4, 2e-2},
    [ELEMENT_FLOAT] = {"float", 4, false, 8, 9, 1e-5},
    [ELEMENT_DOUBLE] = {"double", 8, false, 11, 17, 1e-12},
    [ELEMENT_POINTER] = {"pointer", 8, false, 0, 0, 0},
};

const ElementTraits *element_traits(uint32_t element) {
    return &traits[element_checked(element)];
}

bool element_may_hold_pointers(Element element) {
    return !element_is_floating(element) && traits[element].size != 2 && traits[element].size != 4;
}

uint64_t element_bits(Element element, const void *bytes) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, traits[element].size);
    uint64_t sign = traits[element].is_signed ? UINT64_C(1) << (8 * traits[element].size - 1) : 0;
    return (bits ^ sign) - sign;
}

static double half_value(uint64_t bits) {
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1U << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

double element_value(Element element, const void *bytes) {
    union {
        uint64_t bits;
        float single;
        double wide;
    } value = {element_bits(element, bytes) << (element == ELEMENT_BFLOAT16 ? 16 : 0)};
    if (element == ELEMENT_HALF)
        return half_value(value.bits);
    if (element_is_floating(element))
        return element == ELEMENT_DOUBLE ? value.wide : value.single;
    return traits[element].is_signed ? (double)(int64_t)value.bits : (double)value.bits;
}

static void put_floating(Text *out, Element element, double value) {
    char digits[32];
    int most = traits[element].digits;
    int count = element == ELEMENT_DOUBLE ? DBL_DIG : MIN(most, FLT_DIG);
    for (;; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (count == most ||
            (element == ELEMENT_DOUBLE ? strtod(digits, NULL) : strtof(digits, NULL)) == value)
            break;
    }
    text_puts(out, digits);
}

void element_put(Text *out, Element element, const void *bytes) {
    uint64_t bits = element_bits(element, bytes);
    double value = element_value(element, bytes);
    if (element == ELEMENT_UNKNOWN || element == ELEMENT_POINTER)
        text_printf(out, element ? "0x%" PRIx64 : "%02" PRIx64, bits);
    else if (traits[element].is_signed)
        text_put_signed(out, (int64_t)bits);
    else if (!element_is_floating(element))
        text_put_number(out, bits);
    else if (!isfinite(value))
        text_puts(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    else if (value > -1e6 && value < 1e6 && value == (int)value && (value != 0 || !bits))
        text_put_signed(out, (int)value);
    else
        put_floating(out, element, value);
}
