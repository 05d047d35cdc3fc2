/* Gives ids to host stacks. Unwinding costs microseconds, so each thread remembers where on its
 * stack the return addresses lay. If a later call has the same stack pointer and those slots hold
 * the same values, it has the same stack: each return address fixes where the next one lies. */
#include "base/loader.h"
#include "base/map.h"
#include "model/internal.h"
#include "record/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unwind.h>

enum {
    MAX_FRAMES = 32,
    MAX_SLOTS = MAX_FRAMES + 16, /* the agent's frames have slots too */
    MAX_SHORTCUTS = 8192,        /* for each thread */
};

typedef struct {
    const uintptr_t *address;
    uintptr_t value;
} Slot;

typedef struct {
    uint32_t stack, count;
    Slot slots[];
} Shortcut;

/* Shortcuts with one stack pointer form a tree inside the map: the key of the next one to try is
 * made from the first slot that differed, and from what it held. */
typedef struct {
    Map shortcuts;
    uintptr_t low, high; /* the thread's stack */
} ThreadCache;

typedef struct {
    uintptr_t anchor;        /* model_stack's own frame */
    uintptr_t high;          /* slots must lie below this; 0 once one could not be found */
    uintptr_t frame_pointer; /* of the frame that was visited last */
    uint32_t frame_count, slot_count;
    uint64_t frames[MAX_FRAMES];
    Slot slots[MAX_SLOTS];
} Walk;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map ids; /* from a hash of the frames */
static uint32_t stack_count;
static pthread_key_t cache_key;
static bool has_cache_key;
static _Thread_local ThreadCache cache;

/* A slot that has gone stale may lie in a red zone of AddressSanitizer's. */
__attribute__((no_sanitize("address"))) static uintptr_t peek(const uintptr_t *slot) {
    return *slot;
}

/* Where the callee of this frame should have kept its return address. */
static uintptr_t expected_slot(Walk *walk, struct _Unwind_Context *context) {
#ifdef __aarch64__
    uintptr_t frame_record = walk->frame_pointer;
    walk->frame_pointer = _Unwind_GetGR(context, 29);
    return frame_record + sizeof(uintptr_t);
#else
    (void)walk;
    return _Unwind_GetCFA(context) - sizeof(uintptr_t);
#endif
}

static void add_slot(Walk *walk, uintptr_t address, uintptr_t return_address) {
    const uintptr_t unsigned_part = ((uintptr_t)1 << 48) - 1; /* of an authenticated pointer */
    const uintptr_t *slot = (const uintptr_t *)address;
    if (address < walk->anchor || address >= walk->high || address % sizeof *slot ||
        ((peek(slot) ^ return_address) & unsigned_part))
        walk->high = 0;
    else
        walk->slots[walk->slot_count] = (Slot){slot, peek(slot)};
    walk->slot_count++;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
    Walk *walk = data;
    uintptr_t return_address = _Unwind_GetIP(context);
    if (!return_address)
        return _URC_END_OF_STACK;
    uintptr_t slot = expected_slot(walk, context);
    if (!walk->slot_count && _Unwind_GetCFA(context) <= walk->anchor)
        return _URC_NO_REASON;
    add_slot(walk, slot, return_address);
    if (!modules_is_agent(return_address))
        walk->frames[walk->frame_count++] = return_address;
    bool full = walk->frame_count == MAX_FRAMES || walk->slot_count == MAX_SLOTS;
    return full ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static uint32_t intern(const uint64_t *frames, uint32_t count) {
    uint64_t key = hash_bytes(frames, count * sizeof *frames, 0);
    pthread_mutex_lock(&lock);
    uintptr_t id = (uintptr_t)map_get(&ids, key);
    pthread_mutex_unlock(&lock);
    if (id)
        return (uint32_t)id;
    names_prepare();
    modules_record(frames, count);
    pthread_mutex_lock(&lock);
    id = (uintptr_t)map_get(&ids, key);
    if (!id) {
        id = ++stack_count;
        RecordStack record = {(uint32_t)id, count};
        writer_append_tail(RECORD_STACK, &record, sizeof record, frames, count * sizeof *frames);
        map_put(&ids, key, (void *)id);
    }
    pthread_mutex_unlock(&lock);
    return (uint32_t)id;
}

static void drop_shortcuts(void *unused) {
    (void)unused;
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&cache.shortcuts, &cursor));)
        free(entry->value);
    map_free(&cache.shortcuts);
}

static void create_cache_key(void) {
    has_cache_key = pthread_key_create(&cache_key, drop_shortcuts) == 0;
}

static void find_thread_stack(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_cache_key);
    cache.low = cache.high = UINTPTR_MAX;
    pthread_attr_t attributes;
    if (!has_cache_key || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    void *low;
    size_t size;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        cache.low = (uintptr_t)low;
        cache.high = cache.low + size;
    }
    pthread_attr_destroy(&attributes);
}

static void add_shortcut(uint64_t key, const Walk *walk, uint32_t stack) {
    if (!key || cache.shortcuts.count >= MAX_SHORTCUTS) {
        drop_shortcuts(NULL);
        return;
    }
    size_t size = walk->slot_count * sizeof(Slot);
    Shortcut *shortcut = malloc(sizeof *shortcut + size);
    if (!shortcut || pthread_setspecific(cache_key, &cache) != 0 ||
        !map_put(&cache.shortcuts, key, shortcut)) {
        free(shortcut);
        return;
    }
    shortcut->stack = stack;
    shortcut->count = walk->slot_count;
    memcpy(shortcut->slots, walk->slots, size);
}

/* Coroutines and signal handlers run on stacks that may go away, so they get no shortcut. */
__attribute__((noinline)) static void unwind(uintptr_t anchor, uint64_t key, uint32_t *stack) {
    int saved_errno = errno;
    if (!cache.high)
        find_thread_stack();
    Walk walk = {.anchor = anchor, .high = anchor >= cache.low ? cache.high : 0};
    bool has_begun = loader_begin_walk();
    _Unwind_Backtrace(visit, &walk);
    loader_end_walk(has_begun);
    *stack = walk.frame_count ? intern(walk.frames, walk.frame_count) : 0;
    if (walk.high && walk.slot_count)
        add_shortcut(key, &walk, *stack);
    errno = saved_errno;
}

__attribute__((noinline)) uint32_t model_stack(void) {
    uintptr_t anchor = (uintptr_t)__builtin_frame_address(0);
    const Map *shortcuts = &cache.shortcuts;
    /* The anchor is even and all later keys are odd, so a tree's root is always its own. */
    uint64_t key = anchor;
    const Shortcut *shortcut;
    for (int depth = 0; key && (shortcut = map_get(shortcuts, key)); depth++) {
        const Slot *slot = shortcut->slots;
        const Slot *end = slot + shortcut->count;
        while (slot < end && peek(slot->address) == slot->value)
            slot++;
        if (slot == end)
            return shortcut->stack;
        uint64_t difference[] = {key, (uintptr_t)slot->address, peek(slot->address)};
        key = depth < 2 * MAX_SLOTS ? hash_bytes(difference, sizeof difference, 0) | 1 : 0;
    }
    uint32_t stack;
    unwind(anchor, key, &stack);
    return stack;
}

void stacks_forked(void) {
    pthread_mutex_init(&lock, NULL);
    ids = (Map){0};
    stack_count = 0;
    cache.shortcuts = (Map){0};
}
