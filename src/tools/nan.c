/* Finds the first launch that makes a NaN of its own, or on request an infinity. A launch that was
 * given one may only have passed it on, so it is never blamed. */
#include "base/settings.h"
#include "tools/inspect.h"

#include <math.h>

enum { GIVEN_NAN = 1, GIVEN_INFINITY = 2, GIVEN_UNSEEN = 4 };

static atomic_bool found;

bool nan_is_sought(void) {
    return settings.nan && !found;
}

void nan_forked(void) {
    found = false;
}

static void note_given(TraceLaunch *launch, uint32_t argument, unsigned what) {
    bool matters = what == GIVEN_NAN || settings.inf;
    if (matters && !(launch->doubts & what)) {
        Text name = {0};
        views_name(launch, argument, &name);
        model_note(NOTE_UNCHECKED, 1, "%.200s was given %s in %s, so it is not blamed for any",
                   model_kernel_name(launch->kernel->model),
                   what == GIVEN_NAN ? "NaN" : "an infinity",
                   name.failed ? "an argument" : name.data);
        text_free(&name);
    }
    launch->doubts |= what;
}

void nan_see_values(TraceLaunch *launch) {
    for (uint32_t i = 0; i < launch->kernel->count; i++) {
        const TraceParameter *parameter = &launch->kernel->parameters[i];
        const Type *type = &parameter->type;
        if (parameter->kind != PARAMETER_BYTES || type->depth ||
            !element_is_floating(type->element))
            continue;
        size_t size = element_traits(type->element)->size;
        for (size_t at = 0; at + size <= MIN(parameter->size, type->lanes * size); at += size) {
            double value = element_value(type->element, launch->bytes + parameter->offset + at);
            if (!isfinite(value))
                note_given(launch, i + 1, isnan(value) ? GIVEN_NAN : GIVEN_INFINITY);
        }
    }
}

void nan_see_input(TraceLaunch *launch, const View *view, const Digest *digest) {
    const RecordView *record = &view->record;
    if (record->element == ELEMENT_UNKNOWN && record->size)
        model_note(NOTE_UNCHECKED, 1,
                   "buffers of unknown type were not searched for NaN; --type gives it");
    if (record->element == ELEMENT_UNKNOWN || (!digest && element_is_floating(record->element)))
        launch->doubts |= GIVEN_UNSEEN;
    if (digest && digest->record.nans)
        note_given(launch, record->argument, GIVEN_NAN);
    if (digest && digest->record.infinities)
        note_given(launch, record->argument, GIVEN_INFINITY);
}

static void report(const TraceLaunch *launch, const View *view, const Digest *digest, bool is_nan) {
    const RecordView *record = &view->record;
    Text detail = {0};
    text_puts(&detail, launch->doubts & GIVEN_INFINITY ? "its inputs held infinities, but no NaN"
                                                       : "its inputs were finite");
    if (launch->doubts & GIVEN_UNSEEN)
        text_puts(&detail, ", as far as their types are known");
    if (record->hop)
        text_puts(&detail, "; the argument leads to this buffer by a stored pointer");
    RecordFinding finding = {
        .count = is_nan ? digest->record.nans : digest->record.infinities,
        .launch = launch->launch.index,
        .address = view->buffer.base + record->offset +
                   (is_nan ? digest->first_nan : digest->first_infinity),
        .size = element_traits(record->element)->size,
        .kind = FINDING_NAN,
        .access = ACCESS_WRITE,
        .flags = is_nan ? 0 : FINDING_INFINITY,
        .kernel = model_kernel_id(launch->kernel->model),
        .stack = launch->launch.stack,
        .detail = detail.failed ? 0 : model_string(detail.data),
        .buffer_name = model_string(launch->kernel->parameters[record->argument - 1].name),
        .argument = record->argument,
    };
    text_free(&detail);
    model_buffer_describe(&view->buffer, &finding);
    finding.address = view->buffer.base ? finding.address : 0;
    model_finding(&finding);
}

/* Of several arguments in one buffer, the last that starts before the place has made it. */
static bool is_anothers(const TraceLaunch *launch, const RecordView *view, uint64_t offset) {
    VEC_EACH (each, &launch->views) {
        const RecordView *other = &each->record;
        if (other > view && other->buffer == view->buffer && other->element == view->element &&
            other->flags & VIEW_WRITABLE && other->offset > view->offset &&
            other->offset <= view->offset + offset)
            return true;
    }
    return false;
}

void nan_see_output(TraceLaunch *launch, const View *view, const Digest *digest) {
    if (!digest || launch->doubts & GIVEN_NAN)
        return;
    bool is_nan = digest->record.nans;
    bool is_infinite =
        settings.inf && digest->record.infinities && !(launch->doubts & GIVEN_INFINITY);
    if ((is_nan || is_infinite) &&
        !is_anothers(launch, &view->record, is_nan ? digest->first_nan : digest->first_infinity) &&
        !atomic_exchange(&found, true))
        report(launch, view, digest, is_nan);
}
