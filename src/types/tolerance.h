/* How far two floating-point values may be apart and still count as the same. */
#ifndef GPUVET_TYPES_TOLERANCE_H
#define GPUVET_TYPES_TOLERANCE_H

#include <math.h>
#include <stdbool.h>

typedef struct {
    double relative, absolute;
} Tolerance;

static inline bool tolerance_is_exact(Tolerance tolerance) {
    return tolerance.relative == 0 && tolerance.absolute == 0;
}

/* Two NaNs are alike, and a NaN is infinitely far from any number. */
static inline double tolerance_distance(double a, double b) {
    if (isnan(a) || isnan(b))
        return isnan(a) && isnan(b) ? 0 : INFINITY;
    return a == b ? 0 : fabs(a - b);
}

static inline bool tolerance_allows(Tolerance tolerance, double expected, double actual) {
    double distance = tolerance_distance(expected, actual);
    return distance == 0 || (isfinite(distance) &&
                             distance <= tolerance.absolute + tolerance.relative * fabs(expected));
}

#endif
