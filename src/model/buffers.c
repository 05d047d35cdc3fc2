/* Keeps the program's buffers, by id and by address, and tells listeners what becomes of them. */
#include "base/map.h"
#include "base/tree.h"
#include "model/internal.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { RECALLED = 4096, MAX_LISTENERS = 8, SHORTCUT_BITS = 12, REGION_SHIFT = 28, REGIONS = 4096 };

typedef struct {
    TreeNode node; /* keyed by the start of the real block; unused without an address */
    Buffer buffer;
} Entry;

typedef struct {
    pthread_mutex_t lock;
    Map by_id;
    TreeNode *by_address;
    Entry *by_base[1 << SHORTCUT_BITS]; /* some of them; most addresses that are sought are bases */
    atomic_bool was_used[REGIONS];      /* by address, modulo their number */
    uint64_t forgotten_count;
    _Atomic uint64_t object_count;
} Buffers;

static Buffers all = {.lock = PTHREAD_MUTEX_INITIALIZER};
static Buffer forgotten[RECALLED]; /* a ring */
static BufferListener *listeners[MAX_LISTENERS];

static uint64_t block_start(const Buffer *buffer) {
    return buffer->base - buffer->front;
}

static uint64_t block_end(const Buffer *buffer) {
    return buffer->base + buffer->size + buffer->back;
}

/* An empty block still takes up its address. */
static uint64_t block_last(const Buffer *buffer) {
    return MAX(block_end(buffer) - 1, block_start(buffer));
}

static Entry **shortcut_for(uint64_t base) {
    return &all.by_base[base * 0x9e3779b97f4a7c15U >> (64 - SHORTCUT_BITS)];
}

static void tell(BufferEvent event, const Buffer *buffer) {
    for (size_t i = 0; i < MAX_LISTENERS && listeners[i]; i++)
        listeners[i](event, buffer);
}

/* Ends a query: copies the answer, if there is one, and unlocks. */
static bool answer(const Entry *entry, Buffer *out) {
    if (entry && out)
        *out = entry->buffer;
    pthread_mutex_unlock(&all.lock);
    return entry != NULL;
}

static uint64_t record_create(ObjectKind kind, uint64_t address, uint64_t size, uint32_t stack) {
    RecordCreate record = {++all.object_count, address, size, kind, stack};
    names_append(RECORD_CREATE, &record, sizeof record);
    return record.id;
}

uint64_t model_object_create(ObjectKind kind) {
    return record_create(kind, 0, 0, model_stack());
}

void model_object_release(uint64_t id) {
    if (id)
        names_append(RECORD_RELEASE, &(RecordRelease){id}, sizeof(RecordRelease));
}

static void forget(Entry *entry) {
    map_remove(&all.by_id, entry->buffer.id);
    if (entry->buffer.base) {
        tree_remove(&all.by_address, &entry->node);
        if (*shortcut_for(entry->buffer.base) == entry)
            *shortcut_for(entry->buffer.base) = NULL;
        forgotten[all.forgotten_count++ % RECALLED] = entry->buffer;
        fetch_ahead(&forgotten[all.forgotten_count % RECALLED], 2 * sizeof(Buffer));
    }
    tell(BUFFER_FORGOTTEN, &entry->buffer);
    free(entry);
}

static void place(Entry *entry) {
    entry->node.key = block_start(&entry->buffer);
    Entry *other;
    while ((other = (Entry *)tree_floor(all.by_address, block_last(&entry->buffer))) &&
           block_last(&other->buffer) >= entry->node.key)
        forget(other);
    tree_insert(&all.by_address, &entry->node);
    *shortcut_for(entry->buffer.base) = entry;
    uint64_t first = entry->node.key >> REGION_SHIFT;
    uint64_t last = MIN(block_end(&entry->buffer) >> REGION_SHIFT, first + REGIONS);
    for (uint64_t region = first; region <= last; region++)
        atomic_store_explicit(&all.was_used[region % REGIONS], true, memory_order_relaxed);
}

static bool insert(const Buffer *buffer) {
    Entry *entry = malloc(sizeof *entry);
    if (!entry)
        return false;
    entry->buffer = *buffer;
    pthread_mutex_lock(&all.lock);
    bool inserted = map_put(&all.by_id, buffer->id, entry);
    if (inserted) {
        if (buffer->base)
            place(entry);
        tell(BUFFER_ADDED, buffer);
    } else {
        free(entry);
    }
    pthread_mutex_unlock(&all.lock);
    return inserted;
}

void model_buffer_add(Buffer *buffer) {
    int saved_errno = errno;
    buffer->born = model_launch_count();
    buffer->alloc_stack = model_stack();
    buffer->id = record_create(buffer->kind, buffer->base, buffer->size, buffer->alloc_stack);
    if (!insert(buffer)) {
        model_object_release(buffer->id); /* its free will go unseen, which is no leak */
        buffer->id = 0;
        notes_out_of_memory();
    }
    errno = saved_errno;
}

bool model_buffer_get(uint64_t id, Buffer *out) {
    pthread_mutex_lock(&all.lock);
    return answer(map_get(&all.by_id, id), out);
}

bool model_buffer_may_hold(uint64_t address) {
    return all.was_used[(address >> REGION_SHIFT) % REGIONS];
}

bool model_buffer_find(uint64_t address, Buffer *out) {
    pthread_mutex_lock(&all.lock);
    const Entry *entry = *shortcut_for(address);
    if (!entry || entry->buffer.base != address || !entry->buffer.size)
        entry = (Entry *)tree_floor(all.by_address, address);
    return answer(entry && address <= block_end(&entry->buffer) ? entry : NULL, out);
}

bool model_buffer_next(uint64_t address, Buffer *out) {
    pthread_mutex_lock(&all.lock);
    const Entry *entry = (Entry *)tree_floor(all.by_address, address);
    if (!entry || entry->buffer.base < address)
        entry = address < UINT64_MAX ? (Entry *)tree_ceiling(all.by_address, address + 1) : NULL;
    return answer(entry, out);
}

bool model_buffer_free(uint64_t id, Buffer *out) {
    uint32_t stack = model_stack();
    pthread_mutex_lock(&all.lock);
    Entry *entry = map_get(&all.by_id, id);
    bool was_live = entry && !entry->buffer.freed;
    if (was_live) {
        entry->buffer.freed = true;
        entry->buffer.free_stack = stack;
        entry->buffer.died = model_launch_count();
        tell(BUFFER_FREED, &entry->buffer);
    }
    answer(entry, out);
    if (was_live)
        model_object_release(id);
    return was_live;
}

void model_buffer_forget(uint64_t id) {
    pthread_mutex_lock(&all.lock);
    Entry *entry = map_get(&all.by_id, id);
    if (entry)
        forget(entry);
    pthread_mutex_unlock(&all.lock);
}

void model_buffer_forget_owner(void *owner) {
    pthread_mutex_lock(&all.lock);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&all.by_id, &cursor));) {
        Entry *entry = slot->value;
        if (entry->buffer.owner == owner) {
            forget(entry);
            cursor--; /* a removal moves only later entries, and no further back than its slot */
        }
    }
    pthread_mutex_unlock(&all.lock);
}

bool model_buffer_recall(uint64_t address, Buffer *out) {
    bool found = false;
    pthread_mutex_lock(&all.lock);
    for (uint64_t age = 1; !found && age <= MIN(all.forgotten_count, RECALLED); age++) {
        const Buffer *buffer = &forgotten[(all.forgotten_count - age) % RECALLED];
        found = address >= block_start(buffer) && address <= block_last(buffer);
        if (found && out)
            *out = *buffer;
    }
    pthread_mutex_unlock(&all.lock);
    return found;
}

void model_buffer_describe(const Buffer *buffer, RecordFinding *finding) {
    finding->flags |= FINDING_HAS_BUFFER;
    finding->offset = (int64_t)(finding->address - buffer->base);
    finding->buffer_size = buffer->size;
    finding->buffer_kind = buffer->kind;
    finding->alloc_stack = buffer->alloc_stack;
    /* A launch's finding may come after a free that has nothing to do with it. */
    bool is_later = finding->kind != FINDING_USE_AFTER_FREE && finding->launch &&
                    finding->launch <= buffer->died;
    finding->free_stack = is_later ? 0 : buffer->free_stack;
    if (buffer->name)
        finding->buffer_name = buffer->name;
}

static void retell(BufferListener *listener, const Entry *entry) {
    Buffer as_added = entry->buffer;
    as_added.freed = false;
    listener(BUFFER_ADDED, &as_added);
    if (entry->buffer.freed)
        listener(BUFFER_FREED, &entry->buffer);
}

void model_buffer_listen(BufferListener *listener) {
    pthread_mutex_lock(&all.lock);
    size_t at = 0;
    while (at < MAX_LISTENERS - 1 && listeners[at] && listeners[at] != listener)
        at++;
    listeners[at] = listener;
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&all.by_id, &cursor));)
        if (!((Entry *)slot->value)->buffer.base)
            retell(listener, slot->value);
    for (TreeNode *node = tree_ceiling(all.by_address, 0); node;
         node = node->key < UINT64_MAX ? tree_ceiling(all.by_address, node->key + 1) : NULL)
        retell(listener, (Entry *)node);
    pthread_mutex_unlock(&all.lock);
}

void buffers_forked(void) {
    all = (Buffers){.lock = PTHREAD_MUTEX_INITIALIZER};
}
