/* Orders what a timeline has collected, and places it in time. */
#include "analysis/timeline/state.h"

/* Whatever a damaged recording says, sums stay exact in a double. */
#define LATEST (UINT64_C(1) << 52)

static int order(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static uint32_t process_of(const Timeline *timeline, const Slice *slice) {
    return timeline->tracks.items[slice->track].process;
}

static int by_number(const void *left, const void *right, void *timeline) {
    const Slice *a = left, *b = right;
    int by_process = order(process_of(timeline, a), process_of(timeline, b));
    return by_process ? by_process : order(a->number, b->number);
}

static void sort_launches(Timeline *timeline) {
    Slices *launches = &timeline->launches;
    for (size_t i = 1; i < launches->count; i++) {
        if (by_number(&launches->items[i - 1], &launches->items[i], timeline) > 0) {
            qsort_r(launches->items, launches->count, sizeof(Slice), by_number, timeline);
            return;
        }
    }
}

static Slice *find_launch(const Timeline *timeline, uint32_t process, uint64_t number) {
    for (size_t low = 0, high = timeline->launches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        Slice *slice = &timeline->launches.items[middle];
        int side = order(process_of(timeline, slice), process);
        side = side ? side : order(slice->number, number);
        if (!side)
            return slice;
        *(side < 0 ? &low : &high) = middle + (side < 0);
    }
    return NULL;
}

const Slice *timeline_find(const Timeline *timeline, uint32_t pid, uint64_t number) {
    const Slice *found = NULL;
    for (uint32_t i = 0; !found && i < timeline->processes.count; i++)
        if (timeline->processes.items[i].pid == pid)
            found = find_launch(timeline, i, number);
    return found;
}

/* The processes of one run on one host share a clock. A recording does not name its host, so ranks
 * and other runs are taken to share it only if they ran at the same time. */
static void choose_zeros(Timeline *timeline) {
    const Participant *leader = NULL;
    uint64_t zero = UINT64_MAX, end = 0;
    VEC_EACH (each, &timeline->processes) {
        if (!each->first)
            continue;
        bool may_differ = leader && (each->recording != leader->recording ||
                                     (rank_has_peers(each->rank) && rank_has_peers(leader->rank)));
        each->is_shifted = may_differ && (each->first > end || each->last < zero);
        leader = leader ? leader : each;
        zero = each->is_shifted ? zero : MIN(zero, each->first);
        end = each->is_shifted ? end : MAX(end, each->last);
    }
    VEC_EACH (each, &timeline->processes) {
        each->zero = each->is_shifted || !each->first ? each->first : zero;
        each->end = MIN(each->last - each->zero, LATEST);
    }
}

static uint64_t since_zero(const Timeline *timeline, uint32_t process, uint64_t time) {
    return MIN(time - MIN(time, timeline->processes.items[process].zero), LATEST);
}

static void place_launch(Timeline *timeline, Slice *launch) {
    Track *track = &timeline->tracks.items[launch->track];
    const KernelTimes *times = timeline->shapes.items[launch->shape].times;
    if (!launch->is_timed && !launch->is_refused && times && times->timed)
        launch->length = times->total / times->timed;
    launch->made = since_zero(timeline, track->process, launch->made);
    launch->start = MAX(launch->made, track->busy_until);
    launch->length = MIN(launch->length, LATEST - launch->start);
    track->busy_until = launch->start + launch->length;
}

static void place_call(const Timeline *timeline, Slice *call) {
    call->start = call->made = since_zero(timeline, process_of(timeline, call), call->made);
    call->length = MIN(call->length, LATEST - call->start);
}

void chronicle_arrange(Chronicle *chronicle) {
    Timeline *timeline = &chronicle->timeline;
    sort_launches(timeline);
    VEC_EACH (afterword, &chronicle->afterwords) {
        Slice *launch = find_launch(timeline, afterword->process, afterword->number);
        if (launch && afterword->is_refusal) {
            launch->is_refused = true;
        } else if (launch) {
            launch->is_timed = true;
            launch->length = afterword->nanoseconds;
        }
    }
    choose_zeros(timeline);
    VEC_EACH (launch, &timeline->launches)
        place_launch(timeline, launch);
    VEC_EACH (call, &timeline->calls)
        place_call(timeline, call);
    VEC_EACH (buffer, &timeline->buffers) {
        buffer->created = since_zero(timeline, buffer->process, buffer->created);
        if (buffer->released != TIMELINE_NEVER)
            buffer->released = since_zero(timeline, buffer->process, buffer->released);
    }
}

/* At one time, buffers keep the order of their creation, so an old one ends before a new one
 * starts.
 */
static int by_time(const void *left, const void *right) {
    const MemoryChange *a = left, *b = right;
    if (a->time != b->time)
        return order(a->time, b->time);
    return a->buffer != b->buffer ? (a->buffer > b->buffer ? 1 : -1) : a->ends - b->ends;
}

bool timeline_changes(const Timeline *timeline, MemoryChanges *out) {
    bool is_whole = true;
    uint64_t last = 0;
    VEC_EACH (process, &timeline->processes)
        last = MAX(last, process->end);
    VEC_EACH (buffer, &timeline->buffers) {
        uint64_t end = MIN(buffer->released, timeline->processes.items[buffer->process].end);
        if (buffer->is_on_device)
            is_whole &= vec_push(out, (MemoryChange){buffer->created, buffer, false});
        if (buffer->is_on_device && (buffer->released != TIMELINE_NEVER || end < last))
            is_whole &= vec_push(out, (MemoryChange){end, buffer, true});
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_time);
    return is_whole;
}
