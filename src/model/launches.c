/* Numbers launches, applies the user's filters to them, and records them. */
#include "base/settings.h"
#include "base/text.h"
#include "base/vec.h"
#include "model/internal.h"
#include "record/writer.h"

#include <stdatomic.h>

typedef struct {
    Span text;
    uint64_t only; /* the one launch to take among those that match, from 1; or 0 for all */
    _Atomic uint64_t matched;
} Filter;

static VEC(Filter) filters;
static _Atomic uint64_t launch_count, passed_filters;

/* filter = TEXT [":" digits] */
static Filter parse_filter(Span line) {
    const char *colon = memrchr(line.data, ':', line.size);
    const char *end = line.data + line.size;
    if (!colon || colon + 1 == end || colon + 1 + strspn(colon + 1, "0123456789") != end)
        return (Filter){.text = line};
    return (Filter){.text = {line.data, (size_t)(colon - line.data)},
                    .only = strtoull(colon + 1, NULL, 10)};
}

void launches_start(void) {
    for (const char *at = settings.kernels; at && *at; at += strspn(at, "\n")) {
        Span line = {at, strcspn(at, "\n")};
        if (line.size && !vec_push(&filters, parse_filter(line)))
            return;
        at += line.size;
    }
}

/* Names are mangled, so "blas::scale" is looked for as "blas" and, after it, "scale". */
bool model_kernel_matches(const Kernel *kernel, Span text) {
    const char *name = model_kernel_name(kernel);
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *scope = memmem(at, (size_t)(end - at), "::", 2);
        size_t size = (size_t)((scope ? scope : end) - at);
        name = memmem(name, strlen(name), at, size);
        if (!name)
            return false;
        name += size;
        at = scope ? scope + 2 : end;
    }
    return true;
}

static bool passes_filters(const Kernel *kernel) {
    bool passes = !filters.count;
    VEC_EACH (filter, &filters) {
        if (model_kernel_matches(kernel, filter->text))
            passes |= ++filter->matched == filter->only || !filter->only;
    }
    return passes;
}

static const char *why_left_out(const Kernel *kernel) {
    if (!passes_filters(kernel))
        return "left out by --kernel";
    if (!settings.launch_skip && !settings.launch_count)
        return NULL;
    uint64_t before = passed_filters++;
    if (before < settings.launch_skip)
        return "left out by --launch-skip";
    if (settings.launch_count && before - settings.launch_skip >= settings.launch_count)
        return "left out by --launch-count";
    return NULL;
}

bool model_launch_select(Launch *launch) {
    model_active();
    const char *why = why_left_out(launch->kernel);
    if (why) {
        launch->level = LEVEL_NONE;
        launch->reason = model_string(why);
    }
    return !why;
}

uint64_t model_launch_reserve(uint64_t count) {
    return atomic_fetch_add(&launch_count, count) + 1;
}

uint64_t model_launch_count(void) {
    return launch_count;
}

static void record(RecordType type, const Launch *launch) {
    RecordLaunch body = {.index = launch->index,
                         .kernel = model_kernel_id(launch->kernel),
                         .stack = launch->stack,
                         .level = launch->level,
                         .reason = launch->reason};
    memcpy(body.grid, launch->grid, sizeof body.grid);
    memcpy(body.block, launch->block, sizeof body.block);
    names_prepare();
    writer_append_local(type, &body, sizeof body);
}

void model_launch(const Launch *launch) {
    record(RECORD_LAUNCH, launch);
}

void model_launch_refused(const Launch *launch) {
    record(RECORD_REFUSED, launch);
}

void launches_forked(void) {
    launch_count = 0;
    passed_filters = 0;
    VEC_EACH (filter, &filters) {
        filter->matched = 0;
    }
}
