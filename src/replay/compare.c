/* Compares a buffer with what the captured launch left in it. */
#include "replay/session.h"
#include "types/demangle.h"

#include <stdio.h>

/* The stretch of a buffer from one argument's start to the next one's. */
typedef struct {
    uint64_t start, end;
    const CaseArgument *argument; /* NULL before the first */
} Stretch;

static bool is_const(const CaseArgument *argument) {
    return argument->type &&
           (starts_with(argument->type, "const ") || starts_with(argument->type, "constant "));
}

static Stretch stretch_at(const Session *session, size_t buffer, uint64_t start) {
    Stretch stretch = {start, session->held[buffer].expected.size, NULL};
    VEC_EACH (argument, &session->launch.arguments) {
        if (argument->buffer != buffer + 1)
            continue;
        if (argument->offset > start)
            stretch.end = MIN(stretch.end, argument->offset);
        else if (argument->offset == start && (!stretch.argument || is_const(stretch.argument)))
            stretch.argument = argument;
    }
    return stretch;
}

static void name_stretch(const CaseBuffer *buffer, Stretch stretch, Mismatch *out) {
    char *variable = buffer->variable ? demangle(buffer->variable, DEMANGLE_NAME) : NULL;
    snprintf(out->name, sizeof out->name, "%s",
             stretch.argument ? stretch.argument->name
             : variable       ? variable
                              : buffer->file);
    free(variable);
}

static double distance_of(Element element, const uint8_t *expected, const uint8_t *actual) {
    if (element_is_floating(element))
        return tolerance_distance(element_value(element, expected), element_value(element, actual));
    uint64_t a = element_bits(element, expected), b = element_bits(element, actual);
    bool is_less = element_traits(element)->is_signed ? (int64_t)a < (int64_t)b : a < b;
    return (double)(is_less ? b - a : a - b);
}

/* Without a tolerance, a zero's sign counts too. Which NaN it is never does. */
static bool is_beyond(Tolerance tolerance, Element element, const uint8_t *expected,
                      const uint8_t *actual) {
    if (!element_is_floating(element))
        return true;
    double a = element_value(element, expected), b = element_value(element, actual);
    return tolerance_is_exact(tolerance) ? !(isnan(a) && isnan(b))
                                         : !tolerance_allows(tolerance, a, b);
}

/* The largest difference is sought among those beyond the tolerance, if there are any. */
static bool scan(Tolerance tolerance, bool is_padded, const uint8_t *expected,
                 const uint8_t *actual, Mismatch *out) {
    size_t size = element_traits(out->element)->size;
    bool differs = false;
    for (uint64_t i = 0; i < out->elements; i++, expected += size, actual += size) {
        if (memcmp(expected, actual, size) == 0 || (is_padded && i % 4 == 3))
            continue;
        double distance = distance_of(out->element, expected, actual);
        bool beyond = is_beyond(tolerance, out->element, expected, actual);
        if (!beyond && distance == 0)
            continue;
        if (!differs || (beyond && !out->beyond) ||
            (distance > out->largest && (beyond || !out->beyond))) {
            out->largest = distance;
            out->index = i;
            memcpy(out->expected, expected, size);
            memcpy(out->actual, actual, size);
        }
        out->beyond += beyond;
        differs = true;
    }
    return differs;
}

static void keep(Outcome *outcome, const Mismatch *mismatch) {
    size_t place = outcome->mismatch_count++;
    for (size_t i = 0; place >= MOST_MISMATCHES && mismatch->beyond && i < MOST_MISMATCHES; i++)
        place = outcome->mismatches[i].beyond ? place : i;
    if (place < MOST_MISMATCHES)
        outcome->mismatches[place] = *mismatch;
    if (mismatch->beyond)
        outcome->state = REPLAY_DIFFERENT;
}

static void compare_stretch(Session *session, size_t index, Stretch stretch,
                            const uint8_t *actual) {
    const CaseBuffer *buffer = &session->launch.buffers.items[index];
    const uint8_t *expected = session->held[index].expected.bytes + stretch.start;
    uint64_t size = stretch.end - stretch.start;
    if (memcmp(expected, actual + stretch.start, size) == 0)
        return;
    Mismatch mismatch = {.element =
                             element_checked((uint32_t)(stretch.argument ? stretch.argument->element
                                                                         : buffer->element))};
    mismatch.element = mismatch.element ? mismatch.element : session->options->element;
    uint64_t rest = size % element_traits(mismatch.element)->size;
    if (memcmp(expected + size - rest, actual + stretch.end - rest, rest) != 0)
        mismatch.element = ELEMENT_UNKNOWN;
    mismatch.elements = size / element_traits(mismatch.element)->size;
    name_stretch(buffer, stretch, &mismatch);
    if (scan(session->options->tolerance, stretch.argument && stretch.argument->is_padded, expected,
             actual + stretch.start, &mismatch))
        keep(session->outcome, &mismatch);
}

void compare_buffer(Session *session, size_t buffer, const uint8_t *actual) {
    session->outcome->outputs++;
    for (uint64_t start = 0; start < session->held[buffer].expected.size;) {
        Stretch stretch = stretch_at(session, buffer, start);
        compare_stretch(session, buffer, stretch, actual);
        start = stretch.end;
    }
}
