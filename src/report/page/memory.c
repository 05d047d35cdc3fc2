/* A page's device memory over time, by the stack that allocated it. */
#include "report/json.h"
#include "report/page/page.h"

enum { MOST_STACKS = 9, MOST_POINTS = 8000 };

/* The last series has all other stacks. */
typedef struct {
    uint64_t time, total, bytes[MOST_STACKS + 1];
} Point;

typedef struct {
    uint64_t live, peak, left, buffers;
    size_t series;
} Share;

static uint64_t growth_of(const MemoryChange *change) {
    return change->ends ? -change->buffer->size : change->buffer->size;
}

/* Gives a series each to the stacks with the highest peaks of their own. */
static json_t *choose_series(const Timeline *timeline, const MemoryChanges *changes,
                             Share *shares) {
    VEC_EACH (change, changes) {
        Share *share = &shares[change->buffer->allocator];
        share->live += growth_of(change);
        share->peak = MAX(share->peak, share->live);
        share->left +=
            !change->ends && change->buffer->released == TIMELINE_NEVER ? change->buffer->size : 0;
        share->buffers += !change->ends;
        share->series = MOST_STACKS;
    }
    json_t *all = json_array();
    for (size_t series = 0; series < MOST_STACKS; series++) {
        Share *best = NULL;
        for (Share *each = shares; each < shares + timeline->allocators.count; each++)
            if (each->series == MOST_STACKS && (!best || each->peak > best->peak))
                best = each;
        if (!best)
            break;
        best->series = series;
        const Allocator *allocator = &timeline->allocators.items[best - shares];
        all = json_with(
            all,
            JSON_OBJECT_OF({"kind", json_string(result_object_type(allocator->kind)->noun)},
                           {"stack", report_json_stack(&allocator->stack)},
                           {"peak", json_of_count(best->peak)}, {"left", json_of_count(best->left)},
                           {"buffers", json_of_count(best->buffers)}));
    }
    return all;
}

static json_t *of_point(const Point *point) {
    json_t *bytes = json_array();
    for (size_t i = 0; i < COUNT_OF(point->bytes); i++)
        bytes = json_with(bytes, json_of_count(point->bytes[i]));
    return JSON_OBJECT_OF({"time", json_of_count(point->time)}, {"bytes", bytes});
}

/* Of each run of `stride` changes the highest point is kept, and the last. */
static json_t *of_points(const MemoryChanges *changes, const Share *shares, size_t stride) {
    json_t *all = json_array();
    Point now = {0}, highest = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const MemoryChange *change = &changes->items[i];
        now.time = change->time;
        now.total += growth_of(change);
        now.bytes[shares[change->buffer->allocator].series] += growth_of(change);
        highest = i % stride == 0 || now.total >= highest.total ? now : highest;
        if ((i + 1) % stride && i + 1 < changes->count)
            continue;
        if (highest.total > now.total)
            all = json_with(all, of_point(&highest));
        all = json_with(all, of_point(&now));
    }
    return all;
}

json_t *page_memory(const Timeline *timeline) {
    MemoryChanges changes = {0};
    Share *shares = calloc(timeline->allocators.count + 1, sizeof *shares);
    json_t *memory = NULL;
    if (shares && timeline_changes(timeline, &changes)) {
        size_t stride = changes.count / MOST_POINTS + 1;
        json_t *series = choose_series(timeline, &changes, shares);
        memory = JSON_OBJECT_OF({"has_times", json_boolean(timeline->has_times)},
                                {"series", series}, {"stride", json_of_count(stride)},
                                {"points", of_points(&changes, shares, stride)});
    }
    free(shares);
    vec_free(&changes);
    return memory;
}
