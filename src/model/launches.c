/* Numbers launches, applies the user's filters to them, and records them. */
#include "base/settings.h"
#include "base/text.h"
#include "base/vec.h"
#include "model/internal.h"
#include "record/writer.h"
#include "types/filter.h"
#include "types/pattern.h"

#include <stdatomic.h>

typedef struct {
    KernelFilter wanted;
    _Atomic uint64_t matched;
} Filter;

static HOT_DATA VEC(Filter) filters;
static HOT_DATA VEC(NamePattern) patterns;
static HOT_DATA _Atomic uint64_t launch_count, passed_filters;

void launches_start(void) {
    for (const char *at = settings.kernels; at && *at; at += strspn(at, "\n")) {
        Span line = {at, strcspn(at, "\n")};
        if (line.size && !vec_push(&filters, (Filter){.wanted = filter_parse(line)}))
            return;
        at += line.size;
    }
    for (const char *at = settings.patterns; at && *at; at += strspn(at, "\n")) {
        Span line = {at, strcspn(at, "\n")};
        NamePattern pattern;
        if (pattern_parse(line, &pattern, NULL) && !vec_push(&patterns, pattern))
            pattern_free(&pattern);
        at += line.size;
    }
}

static bool passes_patterns(const Kernel *kernel) {
    bool is_asked = false, is_included = false;
    VEC_EACH (pattern, &patterns) {
        bool matches = pattern_matches(pattern, model_kernel_name(kernel));
        if (pattern->excludes && matches)
            return false;
        is_asked |= !pattern->excludes;
        is_included |= matches;
    }
    return is_included || !is_asked;
}

static bool passes_filters(const Kernel *kernel) {
    bool passes = !filters.count;
    VEC_EACH (filter, &filters) {
        if (filter_matches(model_kernel_name(kernel), filter->wanted.text))
            passes |= ++filter->matched == filter->wanted.only || !filter->wanted.only;
    }
    return passes;
}

static bool has_filters(void) {
    return patterns.count || filters.count || settings.launch_skip || settings.launch_count;
}

static COLD const char *why_left_out(const Kernel *kernel) {
    if (!passes_patterns(kernel))
        return "left out by --kernel-name or --kernel-name-exclude";
    if (!passes_filters(kernel))
        return "left out by --kernel";
    uint64_t before = passed_filters++;
    if (before < settings.launch_skip)
        return "left out by --launch-skip";
    if (settings.launch_count && before - settings.launch_skip >= settings.launch_count)
        return "left out by --launch-count";
    return NULL;
}

bool model_selects_all(void) {
    return !has_filters() && !settings.holds;
}

HOT bool model_launch_select(Launch *launch) {
    model_active();
    const char *why = has_filters() ? why_left_out(launch->kernel) : NULL;
    if (why) {
        launch->level = LEVEL_NONE;
        launch->reason = model_string(why);
    }
    if (settings.holds && breaks_listener)
        breaks_listener->launched(launch, !why);
    return !why;
}

HOT uint64_t model_launch_reserve(uint64_t count) {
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
