/* Compares two launches, argument by argument. */
#include "analysis/diff/diff.h"

typedef enum { SAME, DIFFERENT, UNSURE } Verdict;

static bool is_passed(const Parameter *parameter) {
    return parameter->kind != PARAMETER_LOCAL && parameter->kind != PARAMETER_SAMPLER;
}

/* False unless names pair all that the shorter list passes. */
static bool pair_by_name(const Signature *a, const Signature *b, uint32_t *out) {
    size_t paired = 0, passed[2] = {0};
    for (uint32_t j = 0; j < b->count; j++)
        passed[1] += is_passed(&b->parameters[j]);
    for (uint32_t i = 0; i < a->count; i++) {
        const Parameter *parameter = &a->parameters[i];
        passed[0] += is_passed(parameter);
        for (uint32_t j = 0; parameter->is_named && is_passed(parameter) && j < b->count; j++)
            if (b->parameters[j].is_named && strcmp(parameter->name, b->parameters[j].name) == 0)
                out[i] = j + 1;
        paired += out[i] != 0;
    }
    return paired == MIN(passed[0], passed[1]);
}

/* CUDA passes no local memory, so that is left out of the count. */
static void pair_by_place(const Signature *a, const Signature *b, uint32_t *out) {
    for (uint32_t i = 0, j = 0; i < a->count; i++) {
        while (j < b->count && !is_passed(&b->parameters[j]))
            j++;
        out[i] = is_passed(&a->parameters[i]) && j < b->count ? ++j : 0;
    }
}

/* For each parameter of `a`, that of `b` from 1, or 0. NULL if memory ran out. */
static const uint32_t *pairing_of(Comparer *comparer, const Signature *a, const Signature *b) {
    const void *both[] = {a, b};
    uint64_t key = hash_bytes((const void *)both, sizeof both, 0);
    uint32_t *pairing = map_get(&comparer->pairings, key);
    if (pairing)
        return pairing;
    pairing = calloc(a->count + 1, sizeof *pairing);
    if (!pairing || !map_put(&comparer->pairings, key, pairing)) {
        free(pairing);
        comparer->result->failed = true;
        return NULL;
    }
    if (!pair_by_name(a, b, pairing))
        pair_by_place(a, b, pairing);
    return pairing;
}

void compare_free(Comparer *comparer) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&comparer->pairings, &cursor));)
        free(entry->value);
    map_free(&comparer->pairings);
}

typedef struct {
    const DiffOptions *options;
    const DiffLaunch *a, *b;
    const uint32_t *pairing;
} Pair;

static Tolerance tolerance_for(const Pair *pair, Element element) {
    Tolerance tolerance = pair->options->tolerance;
    if (!pair->options->has_tolerance && pair->a->signature->api != pair->b->signature->api)
        tolerance.relative = element_traits(element)->tolerance;
    return tolerance;
}

static const DiffView *view_at(const DiffLaunch *launch, uint32_t argument, uint32_t at,
                               uint32_t hop) {
    for (const DiffView *view = launch->views; view < launch->views + launch->view_count; view++)
        if (view->argument == argument && view->at == at && view->hop == hop)
            return view;
    return NULL;
}

/* What to read a parameter as. One without a type takes its partner's, or else is a number. */
static Type type_of(const Parameter *own, const Parameter *other) {
    if (own->type || own->size != other->size)
        return own->parsed;
    Element whole = element_integer(own->size);
    return other->type
               ? other->parsed
               : (Type){.element =
                            element_traits(whole)->size == own->size ? whole : ELEMENT_UNKNOWN,
                        .lanes = 1};
}

static bool looks_like_address(uint64_t word) {
    return word >> 40 && !(word >> 48);
}

static Verdict compare_numbers(const Pair *pair, const Element elements[2],
                               const char *const bytes[2]) {
    if (element_is_floating(elements[0]) || element_is_floating(elements[1])) {
        Element rougher = element_traits(elements[0])->size < element_traits(elements[1])->size
                              ? elements[0]
                              : elements[1];
        return tolerance_allows(tolerance_for(pair, rougher), element_value(elements[0], bytes[0]),
                                element_value(elements[1], bytes[1]))
                   ? SAME
                   : DIFFERENT;
    }
    uint64_t a = element_bits(elements[0], bytes[0]), b = element_bits(elements[1], bytes[1]);
    unsigned size = element_traits(elements[0])->size;
    if (a == b ||
        (size == element_traits(elements[1])->size && memcmp(bytes[0], bytes[1], size) == 0))
        return SAME;
    return looks_like_address(a) && looks_like_address(b) ? UNSURE : DIFFERENT;
}

/* A struct's padding and host pointers differ from run to run, so its bytes prove no difference. */
static bool same_but_for_pointers(const Pair *pair, uint32_t argument, const char *const bytes[2],
                                  uint32_t size) {
    for (uint32_t at = 0; at < size; at += sizeof(uint64_t))
        if (memcmp(bytes[0] + at, bytes[1] + at, MIN(size - at, sizeof(uint64_t))) != 0 &&
            !view_at(pair->a, argument, at, 0))
            return false;
    return true;
}

static Verdict compare_values(const Pair *pair, uint32_t argument) {
    uint32_t partner = pair->pairing[argument - 1];
    const Parameter *a = &pair->a->signature->parameters[argument - 1],
                    *b = &pair->b->signature->parameters[partner - 1];
    const char *const bytes[] = {pair->a->bytes + a->offset, pair->b->bytes + b->offset};
    Type types[] = {type_of(a, b), type_of(b, a)};
    bool points = types[0].depth || types[1].depth || a->kind == PARAMETER_BUFFER ||
                  view_at(pair->a, argument, 0, 0) || view_at(pair->b, partner, 0, 0);
    if (points && a->size == sizeof(uint64_t) && b->size == sizeof(uint64_t))
        return !element_bits(ELEMENT_U64, bytes[0]) == !element_bits(ELEMENT_U64, bytes[1])
                   ? SAME
                   : DIFFERENT;
    const Element elements[] = {types[0].element, types[1].element};
    size_t sizes[] = {element_traits(elements[0])->size, element_traits(elements[1])->size};
    if (!elements[0] || !elements[1] || types[0].lanes != types[1].lanes ||
        types[0].lanes * sizes[0] > a->size || types[1].lanes * sizes[1] > b->size)
        return a->size == b->size &&
                       (a->size == 1 || same_but_for_pointers(pair, argument, bytes, a->size))
                   ? SAME
                   : UNSURE;
    Verdict verdict = SAME;
    for (size_t lane = 0; verdict == SAME && lane < types[0].lanes; lane++)
        verdict = compare_numbers(
            pair, elements,
            (const char *const[]){bytes[0] + lane * sizes[0], bytes[1] + lane * sizes[1]});
    return verdict;
}

/* Sections line up only between buffers of one size. Returns the distance in absolute terms. */
static double measure(const RecordDigest *a, const RecordDigest *b, bool line_up, Difference *out) {
    double squares[2] = {0}, distance = 0, sum = 0, largest = 0;
    for (size_t i = 0; i < DIGEST_SECTIONS; i++) {
        double gap = a->sections[i].projection - b->sections[i].projection;
        squares[0] += a->sections[i].squares;
        squares[1] += b->sections[i].squares;
        distance = hypot(distance, gap);
        sum += gap;
        if (line_up && fabs(gap) > largest) {
            largest = fabs(gap);
            out->section = i;
        }
    }
    if (largest < 0.9 * distance)
        out->section = DIGEST_SECTIONS;
    distance = line_up ? distance : fabs(sum);
    double norm = sqrt(MAX(squares[0], squares[1]));
    if (isinf(norm) || norm == 0)
        norm = MAX(MAX(fabs(a->least), fabs(a->most)), MAX(fabs(b->least), fabs(b->most)));
    out->distance = distance > 0 ? distance / norm : distance;
    return distance;
}

static Verdict compare_contents(const Pair *pair, const DiffView *first, const DiffView *second,
                                bool is_after, Difference *out) {
    const RecordDigest *a = is_after ? first->after : first->before;
    const RecordDigest *b = is_after ? second->after : second->before;
    *out = (Difference){is_after ? DIFFERS_AFTER : DIFFERS_BEFORE,
                        {pair->a, pair->b},
                        {first->argument, second->argument},
                        {first, second},
                        .distance = -1,
                        .section = DIGEST_SECTIONS};
    if (!a || !b)
        return UNSURE;
    if (a->hash == b->hash || a->placed_hash == b->placed_hash)
        return SAME;
    if (!element_is_floating(first->element) || !element_is_floating(second->element))
        return DIFFERENT;
    if (first->element != second->element)
        return UNSURE;
    Tolerance tolerance = tolerance_for(pair, first->element);
    double distance = measure(a, b, first->size == second->size, out);
    double count = (double)first->size / element_traits(first->element)->size;
    out->tolerance = tolerance.relative;
    bool is_near =
        out->distance <= tolerance.relative || distance <= tolerance.absolute * sqrt(count);
    return is_near && !tolerance_is_exact(tolerance) && a->special_hash == b->special_hash
               ? SAME
               : DIFFERENT;
}

static const DiffView *partner_of(const Pair *pair, const DiffView *view) {
    const DiffView *other =
        view_at(pair->b, pair->pairing[view->argument - 1], view->at, view->hop);
    bool is_doubtful = view->flags & VIEW_DOUBTFUL || view->hop;
    return other && (!is_doubtful || other->size == view->size) ? other : NULL;
}

static bool is_changed(const DiffView *view) {
    return view->before && view->after && view->before->hash != view->after->hash;
}

/* An old pointer in a large struct may lead anywhere, so only what a launch changes counts there.
 */
static bool counts(const DiffView *view, const DiffView *other) {
    return !(view->flags & VIEW_DOUBTFUL) || is_changed(view) || is_changed(other);
}

bool compare_inputs(Comparer *comparer, const DiffLaunch *a, const DiffLaunch *b) {
    Pair pair = {comparer->options, a, b, pairing_of(comparer, a->signature, b->signature)};
    Difference unused;
    for (const DiffView *view = a->views; pair.pairing && view < a->views + a->view_count; view++) {
        const DiffView *other = partner_of(&pair, view);
        if (other && counts(view, other) &&
            compare_contents(&pair, view, other, false, &unused) == DIFFERENT)
            return false;
    }
    for (uint32_t i = 0; pair.pairing && i < a->signature->count; i++)
        if (pair.pairing[i] && compare_values(&pair, i + 1) == DIFFERENT)
            return false;
    return true;
}

/* The first difference of each sort, with the likeliest cause first. */
enum { IN_INPUT, IN_UPDATED, IN_OUTPUT, SORTS };

typedef struct {
    Difference found[SORTS];
    bool inputs_differ, inputs_unsure;
    uint64_t compared, not_compared;
} Tally;

static void keep(Tally *tally, size_t sort, const Difference *difference) {
    if (!tally->found[sort].kind)
        tally->found[sort] = *difference;
}

/* What a buffer held does not matter if the launch leaves it the same in both runs. */
static void tally_view(const Pair *pair, const DiffView *view, Tally *tally) {
    const DiffView *other = partner_of(pair, view);
    Difference before, after;
    Verdict was = other ? compare_contents(pair, view, other, false, &before) : UNSURE;
    Verdict is = other ? compare_contents(pair, view, other, true, &after) : UNSURE;
    bool is_output = other && view->after && other->after;
    if (other && !counts(view, other)) {
        tally->inputs_unsure |= was != SAME;
        return;
    }
    tally->inputs_unsure |= was == UNSURE;
    tally->compared += was != UNSURE;
    tally->not_compared += was == UNSURE && (other || !(view->hop || view->flags & VIEW_DOUBTFUL));
    tally->inputs_differ |= was == DIFFERENT;
    if (was == DIFFERENT && is != SAME)
        keep(tally, is_output && (is_changed(view) || is_changed(other)) ? IN_UPDATED : IN_INPUT,
             &before);
    if (is == DIFFERENT)
        keep(tally, IN_OUTPUT, &after);
    if (was != UNSURE && view->flags & other->flags & VIEW_WRITABLE &&
        !view->after != !other->after) {
        after.kind = DIFFERS_IN_ENDING;
        if ((view->after ? pair->b : pair->a)->is_last)
            keep(tally, IN_OUTPUT, &after);
        else
            tally->not_compared++;
    }
}

static void tally_values(const Pair *pair, Tally *tally) {
    for (uint32_t i = 0; i < pair->a->signature->count; i++) {
        Verdict verdict = pair->pairing[i] ? compare_values(pair, i + 1) : SAME;
        tally->inputs_unsure |= verdict == UNSURE;
        tally->inputs_differ |= verdict == DIFFERENT;
        if (verdict == DIFFERENT)
            keep(tally, IN_INPUT,
                 &(Difference){DIFFERS_IN_VALUE,
                               {pair->a, pair->b},
                               {i + 1, pair->pairing[i]},
                               .distance = -1});
    }
}

static bool sizes_differ(const DiffLaunch *a, const DiffLaunch *b) {
    return memcmp(a->grid, b->grid, sizeof a->grid) != 0 ||
           memcmp(a->block, b->block, sizeof a->block) != 0;
}

Difference compare_launches(Comparer *comparer, const DiffLaunch *a, const DiffLaunch *b) {
    Pair pair = {comparer->options, a, b, pairing_of(comparer, a->signature, b->signature)};
    Tally tally = {0};
    if (!pair.pairing)
        return tally.found[0];
    tally_values(&pair, &tally);
    for (const DiffView *view = a->views; view < a->views + a->view_count; view++)
        tally_view(&pair, view, &tally);
    comparer->result->compared += tally.compared;
    comparer->result->not_compared += tally.not_compared;
    if (!tally.compared && a->signature->api == b->signature->api && sizes_differ(a, b))
        keep(&tally, IN_OUTPUT, &(Difference){DIFFERS_IN_SIZES, {a, b}, .distance = -1});
    size_t sort = 0;
    while (sort + 1 < SORTS && !tally.found[sort].kind)
        sort++;
    Difference difference = tally.found[sort];
    difference.inputs_equal = !tally.inputs_differ;
    difference.inputs_unsure = tally.inputs_unsure;
    return difference;
}
