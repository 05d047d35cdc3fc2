/* Makes requests of the steps that work-items send one by one. A *warp* here is 32 consecutive
 * work-items of a group. As on a GPU, the lanes that are least far in the code go first, together,
 * so they meet again after each branch and at the head of each loop. */
#include "base/clock.h"
#include "base/thread.h"
#include "tools/meter/state.h"

#include <sched.h>

#define MOST_WAITING_STEPS (UINT64_C(1) << 26)
#define SHORTEST_PAUSE (20 * NS_PER_US)
enum { PARCELS_AT_ONCE = 1024, KEPT_STEPS = 4096 };

typedef struct {
    uint64_t address;
    uint32_t number;
} Step;

typedef struct {
    VEC(Step) steps;
    size_t next;
} Lane;

typedef struct {
    GvWatch *watch;
    const Sheet *sheet;
    Map warps; /* by serial, plus 1 */
} Expected;

typedef struct {
    uint64_t serial;
    uint32_t running; /* lanes that may send more */
    uint32_t ready;   /* lanes with a step to take */
    Lane lanes[WARP_LANES];
} Warp;

struct Lanes {
    pthread_mutex_t lock;
    pthread_t thread;
    atomic_bool is_closing;
    atomic_uint callers; /* that want the lock, which the thread would otherwise keep */
    GvPost *post;
    Outlet *outlet;
    Map launches;
    VEC(Warp *) spares;
    uint64_t waiting_steps;
};

static void take_step(Lanes *lanes, const Expected *launch, Warp *warp) {
    uint32_t least = UINT32_MAX;
    WarpRecord request = {.serial = warp->serial};
    for (uint32_t rest = warp->ready; rest; rest &= rest - 1) {
        const Lane *lane = &warp->lanes[__builtin_ctz(rest)];
        uint32_t number = lane->steps.items[lane->next].number;
        request.mask = number < least ? 0 : request.mask;
        least = MIN(least, number);
        request.mask |= number == least ? rest & -rest : 0;
    }
    for (uint32_t rest = request.mask; rest; rest &= rest - 1, lanes->waiting_steps--) {
        Lane *lane = &warp->lanes[__builtin_ctz(rest)];
        request.addresses[__builtin_ctz(rest)] = lane->steps.items[lane->next].address;
        if (++lane->next < lane->steps.count)
            continue;
        lane->next = lane->steps.count = 0;
        warp->ready &= ~(rest & -rest);
    }
    request.place = least >> 8;
    if (least != GV_STEP_SITE(request.place) || request.place >= launch->sheet->places)
        return;
    costs_count(launch->watch, &launch->sheet->sites[request.place], &request);
    if (lanes->outlet)
        outlets_send(lanes->outlet, &request);
}

static void free_warp(Warp *warp) {
    for (size_t i = 0; i < WARP_LANES; i++)
        vec_free(&warp->lanes[i].steps);
    free(warp);
}

/* Goes on while it is known which lanes come next; or, if it must, as far as it can. */
static void advance(Lanes *lanes, const Expected *launch, Warp *warp, bool must) {
    while (warp->ready && (must || !(warp->running & ~warp->ready)))
        take_step(lanes, launch, warp);
}

static void retire(Lanes *lanes, Warp *warp) {
    if (warp->lanes->steps.capacity > KEPT_STEPS || !vec_push(&lanes->spares, warp))
        free_warp(warp);
}

static Warp *warp_of(Lanes *lanes, Expected *launch, const GvParcel *parcel) {
    uint64_t items = (uint64_t)parcel->sizes[0] * parcel->sizes[1] * parcel->sizes[2];
    if (parcel->item >= items)
        return NULL;
    uint32_t nth = parcel->item / WARP_LANES;
    uint64_t serial =
        launch->watch->serial + parcel->group * (round_up(items, WARP_LANES) / WARP_LANES) + nth;
    Warp *warp = map_get(&launch->warps, serial + 1);
    if (warp)
        return warp;
    warp =
        lanes->spares.count ? lanes->spares.items[--lanes->spares.count] : calloc(1, sizeof *warp);
    if (!warp || !map_put(&launch->warps, serial + 1, warp)) {
        if (warp)
            free_warp(warp);
        return NULL;
    }
    warp->serial = serial;
    warp->running = ~0U >> (WARP_LANES - MIN(items - (uint64_t)nth * WARP_LANES, WARP_LANES));
    memcpy(launch->watch->group, parcel->sizes, sizeof parcel->sizes);
    return warp;
}

static void bind(const GvWatch *watch, uint32_t nth, uint64_t pointer) {
    if (nth < watch->loose_count)
        ((GvEntry *)watch->entries)[nth].lo = pointer - ((const uint64_t *)watch->biases)[nth];
}

static bool add_steps(Lanes *lanes, const Expected *launch, Warp *warp, const GvParcel *parcel) {
    Lane *lane = &warp->lanes[parcel->item % WARP_LANES];
    uint32_t count = MIN(parcel->count & ~GV_PARCEL_LAST, GV_PARCEL_STEPS);
    uint32_t bit = 1U << parcel->item % WARP_LANES;
    if (lane->next > lane->steps.count / 2) {
        memmove(lane->steps.items, lane->steps.items + lane->next,
                (lane->steps.count -= lane->next) * sizeof(Step));
        lane->next = 0;
    }
    if (!vec_reserve(&lane->steps, lane->steps.count + count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (parcel->steps[i] & GV_STEP_BINDS) {
            bind(launch->watch, parcel->steps[i] & ~GV_STEP_BINDS, parcel->addresses[i]);
            continue;
        }
        lane->steps.items[lane->steps.count++] = (Step){parcel->addresses[i], parcel->steps[i]};
        lanes->waiting_steps++;
        warp->ready |= bit;
    }
    warp->running &= parcel->count & GV_PARCEL_LAST ? ~bit : ~0U;
    return true;
}

static void take_parcel(Lanes *lanes, const GvParcel *parcel) {
    Expected *launch = parcel->launch ? map_get(&lanes->launches, parcel->launch) : NULL;
    Warp *warp = launch ? warp_of(lanes, launch, parcel) : NULL;
    if (!warp || !add_steps(lanes, launch, warp, parcel)) {
        model_note(NOTE_LOSS, 1, "some accesses were damaged, or gpuvet had no memory for them");
        return;
    }
    bool is_full = lanes->waiting_steps > MOST_WAITING_STEPS;
    if (is_full)
        model_note(NOTE_LOSS, 1,
                   "work-items ran too far ahead of their neighbours to be grouped with them");
    advance(lanes, launch, warp, is_full);
    if (!warp->running)
        retire(lanes, map_remove(&launch->warps, warp->serial + 1));
}

static bool take_parcels(Lanes *lanes) {
    GvPost *post = lanes->post;
    size_t count = 0;
    for (uint32_t taken = post->taken; count < PARCELS_AT_ONCE; count++) {
        const GvParcel *parcel = &post->parcels[taken % GV_PARCELS];
        if (__atomic_load_n(&parcel->number, __ATOMIC_ACQUIRE) != taken + 1)
            break;
        take_parcel(lanes, parcel);
        __atomic_store_n(&post->taken, ++taken, __ATOMIC_RELEASE);
    }
    return count;
}

static void *serve(void *data) {
    Lanes *lanes = data;
    thread_own_descriptors();
    for (uint64_t pause = 0; !lanes->is_closing;) {
        pthread_mutex_lock(&lanes->lock);
        pause = take_parcels(lanes) ? 0 : MIN(pause + pause / 4 + SHORTEST_PAUSE, NS_PER_MS);
        pthread_mutex_unlock(&lanes->lock);
        if (pause || lanes->callers)
            nanosleep(&(struct timespec){.tv_nsec = (long)MAX(pause, SHORTEST_PAUSE)}, NULL);
    }
    return NULL;
}

void lanes_hold(Lanes *lanes, bool is_held) {
    if (!lanes)
        return;
    lanes->callers++;
    (is_held ? pthread_mutex_lock : pthread_mutex_unlock)(&lanes->lock);
    lanes->callers--;
}

Lanes *lanes_open(GvPost *post, Outlet *outlet) {
    Lanes *lanes = malloc(sizeof *lanes);
    if (!lanes)
        return NULL;
    *lanes = (Lanes){PTHREAD_MUTEX_INITIALIZER, .post = post, .outlet = outlet};
    if (thread_start(&lanes->thread, 0, serve, lanes))
        return lanes;
    free(lanes);
    return NULL;
}

void lanes_close(Lanes *lanes) {
    if (!lanes)
        return;
    lanes->is_closing = true;
    pthread_join(lanes->thread, NULL);
    VEC_EACH (warp, &lanes->spares)
        free_warp(*warp);
    vec_free(&lanes->spares);
    map_free(&lanes->launches);
    free(lanes);
}

bool lanes_expect(Lanes *lanes, uint64_t index, GvWatch *watch, const Sheet *sheet) {
    Expected *launch = malloc(sizeof *launch);
    if (!launch)
        return false;
    *launch = (Expected){watch, .sheet = sheet};
    lanes_hold(lanes, true);
    bool is_expected = map_put(&lanes->launches, index, launch);
    lanes_hold(lanes, false);
    if (!is_expected)
        free(launch);
    return is_expected;
}

/* Another launch may be in the middle of a parcel that lies before this one's last. */
static void catch_up(Lanes *lanes) {
    uint32_t sent = __atomic_load_n(&lanes->post->sent, __ATOMIC_ACQUIRE);
    for (uint64_t limit = clock_ns() + NS_PER_S; (int32_t)(sent - lanes->post->taken) > 0;) {
        if (take_parcels(lanes))
            limit = clock_ns() + NS_PER_S;
        else if (clock_ns() > limit)
            return;
        else
            sched_yield();
    }
}

void lanes_conclude(Lanes *lanes, uint64_t index) {
    lanes_hold(lanes, true);
    catch_up(lanes);
    Expected *launch = map_remove(&lanes->launches, index);
    size_t cursor = 0;
    for (MapEntry *slot; launch && (slot = map_next(&launch->warps, &cursor));) {
        advance(lanes, launch, slot->value, true);
        retire(lanes, slot->value);
    }
    if (lanes->outlet)
        outlets_flush(lanes->outlet);
    lanes_hold(lanes, false);
    if (launch)
        map_free(&launch->warps);
    free(launch);
}
