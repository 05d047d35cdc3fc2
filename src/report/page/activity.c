/* A page's launches and calls. A million of them take a few bytes each, and whatever would make the
 * page slow is left out and counted. */
#include "report/arguments.h"
#include "report/page/page.h"
#include "report/short_name.h"

enum { MOST_LAUNCHES = 4000000, MOST_CALLS = 200000 };
/* Past the first bound a name gets only a few more setups, and past the second none. */
enum { ROOM_FOR_ALL = 2 << 20, ROOM_FOR_FEW = 8 << 20, FEW = 8, SETUP_BYTES = 128 };

typedef struct {
    size_t number, setups;
    size_t others[LEVEL_COUNT]; /* the place from 1 of the setup that stands for those left out */
} Name;

typedef struct {
    const Timeline *timeline;
    Map names;
    json_t *name_list, *setups;
    uint32_t *places; /* of each shape's setup, from 1 */
    VEC(uint64_t) counts;
    size_t bytes;
    uint64_t shortest_call; /* that is drawn */
    size_t drawn[2];        /* launches and calls */
    bool has_failed;
} Activity;

static Name *name_of(Activity *activity, const char *text) {
    Name *name = map_get(&activity->names, (uintptr_t)text);
    if (name)
        return name;
    if (!(name = calloc(1, sizeof *name)) || !map_put(&activity->names, (uintptr_t)text, name)) {
        free(name);
        return NULL;
    }
    name->number = json_array_size(activity->name_list);
    Text brief = {0};
    short_name(&brief, text);
    activity->name_list =
        json_with(activity->name_list,
                  JSON_OBJECT_OF({"full", json_of_text(text)}, {"brief", json_of_line(&brief)}));
    return name;
}

static json_t *of_arguments(Span rest) {
    json_t *all = json_array();
    for (KeptArgument each; arguments_next(&rest, &each);)
        all = json_with(all, JSON_OBJECT_OF({"name", json_of_text(each.name)},
                                            {"type", json_of_text(each.type)},
                                            {"at", json_if(each.at >= 0, json_integer(each.at))},
                                            {"value", json_of_text(each.value)},
                                            {"before", json_of_text(each.before)},
                                            {"after", json_of_text(each.after)}));
    return all;
}

static json_t *of_details(const Timeline *timeline, const Shape *shape, bool is_call) {
    if (is_call)
        return JSON_OBJECT_OF(
            {"failure", json_of_text(shape->failure)}, {"bytes", json_of_count(shape->bytes)},
            {"copy", json_if(shape->bytes, json_string(profile_direction_name(shape->direction)))});
    return JSON_OBJECT_OF(
        {"failure", json_of_text(shape->failure)}, {"grid", json_of_triple(shape->grid)},
        {"block", json_if(!(shape->flags & TRACED_FREE_GROUP), json_of_triple(shape->block))},
        {"shared", json_integer(shape->shared)},
        {"arguments", of_arguments(timeline_arguments(timeline, shape))});
}

/* Returns its place from 1, or 0. */
static size_t choose_setup(Activity *activity, const Shape *shape, bool is_call) {
    Name *name = name_of(activity, shape->name);
    if (!name)
        return 0;
    bool fits = activity->bytes < (name->setups < FEW ? ROOM_FOR_FEW : ROOM_FOR_ALL);
    if (!fits && name->others[shape->level])
        return name->others[shape->level];
    if (!vec_push(&activity->counts, 0))
        return 0;
    name->setups++;
    name->others[shape->level] = fits ? name->others[shape->level] : activity->counts.count;
    activity->bytes += fits ? SETUP_BYTES + 2 * shape->arguments_size : 0;
    bool has_level = !activity->timeline->has_times;
    activity->setups = json_with(
        activity->setups,
        JSON_OBJECT_OF(
            {"name", json_of_count(name->number)}, {"is_call", json_boolean(is_call)},
            {"level", json_of_text(has_level ? result_level_name(shape->level) : NULL)},
            {"details", fits ? of_details(activity->timeline, shape, is_call) : json_null()}));
    return activity->counts.count;
}

static void count_setups(Activity *activity, const Slices *slices, bool is_call) {
    VEC_EACH (slice, slices) {
        uint32_t *place = &activity->places[slice->shape];
        if (!*place)
            *place = (uint32_t)choose_setup(
                activity, &activity->timeline->shapes.items[slice->shape], is_call);
        activity->has_failed |= !*place;
        if (*place)
            activity->counts.items[*place - 1] += !slice->is_refused;
    }
}

/* Five bits to a character, the lowest first. "0" to "O" end a number, and "^" to "}" go on. The
 * one of those that a page would have to escape, "<", is written as "!". */
static void put_packed(Text *out, uint64_t number) {
    for (; number >> 5; number >>= 5)
        text_append(out, (char[]){(char)('^' + (number & 31))}, 1);
    text_append(out, (char[]){(char)(number == '<' - '0' ? '!' : '0' + number)}, 1);
}

static void put_change(Text *out, uint64_t *last, uint64_t value) {
    put_packed(out, value >= *last ? (value - *last) * 2 : (*last - value) * 2 - 1);
    *last = value;
}

/* slice = setup and flags, start, length, number; the second and last as changes */
static void pack(Activity *activity, const Slices *slices, bool is_call, Text *texts) {
    struct {
        uint64_t start, number;
    } *last = calloc(activity->timeline->tracks.count + 1, sizeof *last);
    VEC_EACH (slice, slices) {
        if (is_call ? slice->is_timed && slice->length < activity->shortest_call
                    : activity->drawn[is_call] == MOST_LAUNCHES)
            continue;
        activity->drawn[is_call]++;
        Text *out = &texts[slice->track];
        out->failed |= !last || activity->has_failed;
        if (out->failed)
            break;
        put_packed(out, (activity->places[slice->shape] - 1ULL) * 4 + slice->is_refused * 2ULL +
                            slice->is_timed);
        put_change(out, &last[slice->track].start, slice->start);
        put_packed(out, slice->length);
        put_change(out, &last[slice->track].number, slice->number);
    }
    free(last);
}

/* The least power of two that leaves few enough calls; 0 if all are few enough. */
static uint64_t choose_shortest(const Slices *calls) {
    size_t by_bits[64 + 1] = {0}, left = calls->count;
    VEC_EACH (call, calls)
        by_bits[call->length ? 64 - __builtin_clzll(call->length) : 0]++;
    unsigned bits = 0;
    while (left > MOST_CALLS)
        left -= by_bits[bits++];
    return bits ? UINT64_C(1) << (bits - 1) : 0;
}

static json_t *of_tracks(Activity *activity) {
    const Timeline *timeline = activity->timeline;
    Text *texts = calloc(timeline->tracks.count + 1, sizeof *texts);
    if (!texts)
        return NULL;
    pack(activity, &timeline->launches, false, texts);
    pack(activity, &timeline->calls, true, texts);
    json_t *all = json_array();
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        const Track *track = &timeline->tracks.items[i];
        const Participant *process = &timeline->processes.items[track->process];
        Text owner = {0};
        export_process_name(process, &owner);
        all = json_with(all, JSON_OBJECT_OF({"process", json_integer(track->process)},
                                            {"owner", json_of_line(&owner)},
                                            {"pid", json_integer(process->pid)},
                                            {"rank", json_integer(process->rank.number)},
                                            {"is_shifted", json_boolean(process->is_shifted)},
                                            {"is_thread", json_boolean(track->is_thread)},
                                            {"number", json_integer(track->number)},
                                            {"slices", json_of_line(&texts[i])}));
    }
    free(texts);
    return all;
}

json_t *page_activity(const Timeline *timeline) {
    Activity activity = {timeline, .name_list = json_array(), json_array(),
                         calloc(timeline->shapes.count + 1, sizeof(uint32_t)),
                         .shortest_call = choose_shortest(&timeline->calls)};
    json_t *tracks = NULL, *counts = json_array();
    if (activity.places) {
        count_setups(&activity, &timeline->launches, false);
        count_setups(&activity, &timeline->calls, true);
        tracks = activity.has_failed   ? NULL
                 : timeline->has_times ? of_tracks(&activity)
                                       : json_array();
    }
    VEC_EACH (count, &activity.counts)
        counts = json_with(counts, json_of_count(*count));
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&activity.names, &cursor));)
        free(entry->value);
    map_free(&activity.names);
    vec_free(&activity.counts);
    free(activity.places);
    size_t launches = timeline->launches.count, calls = timeline->calls.count;
    return JSON_OBJECT_OF({"names", activity.name_list}, {"setups", activity.setups},
                          {"counts", counts}, {"tracks", tracks},
                          {"more_launches", json_of_count(launches - activity.drawn[false])},
                          {"more_calls", json_of_count(calls - activity.drawn[true])},
                          {"shortest_call", json_of_count(activity.shortest_call)});
}
