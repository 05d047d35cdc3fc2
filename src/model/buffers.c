/* Keeps the program's buffers, by id and by address, and tells listeners what becomes of them. */
#include "base/latch.h"
#include "base/map.h"
#include "base/slab.h"
#include "base/tree.h"
#include "model/internal.h"

#include <errno.h>
#include <stdatomic.h>

enum { RECALLED = 4096, MAX_LISTENERS = 8, SHORTCUT_BITS = 12 };

enum { MOST_VACANT = 1 << 15, ATTACHED_BYTES = 192 };

/* A block of some lot is likely to serve again, so its entry stays in the tree when it is
 * forgotten. That is then vacant, and has the id 0. */
typedef struct {
    TreeNode node; /* keyed by the start of the real block; unused without an address */
    Buffer buffer;
} Entry;

/* Without the lock, it serves only to fetch its entry ahead. */
typedef _Atomic(Entry *) Shortcut;

typedef struct {
    Latch lock;
    Map by_id;
    TreeNode *by_address;
    Slab entries;
    Entry *answered; /* last; it may have gone since */
    uint64_t forgotten_count, vacant_count;
    _Atomic uint64_t object_count;
    Shortcut
        by_base[1 << SHORTCUT_BITS]; /* some of them; most addresses that are sought are bases */
} Buffers;

_Atomic uint64_t model_used_regions[MODEL_REGIONS / 64];
static Buffers all;
static Buffer forgotten[RECALLED]; /* a ring */
static BufferListener *listeners[MAX_LISTENERS];
static BufferAttacher *attach;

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

static Shortcut *shortcut_for(uint64_t base) {
    return &all.by_base[base * 0x9e3779b97f4a7c15U >> (64 - SHORTCUT_BITS)];
}

static void fetch_entry(uint64_t base) {
    fetch_ahead(*shortcut_for(base), sizeof(Entry));
}

static void tell(BufferEvent event, const Buffer *buffer) {
    for (size_t i = 0; i < MAX_LISTENERS && listeners[i]; i++)
        listeners[i](event, buffer);
}

/* Ends a query: copies the answer, if there is one, and unlocks. */
static bool answer(Entry *entry, Buffer *out) {
    all.answered = entry;
    if (entry && out)
        *out = entry->buffer;
    latch_give(&all.lock);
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

static void discard(Entry *entry) {
    if (entry->buffer.base) {
        tree_remove(&all.by_address, &entry->node);
        if (*shortcut_for(entry->buffer.base) == entry)
            *shortcut_for(entry->buffer.base) = NULL;
    }
    all.vacant_count--;
    slab_give(&all.entries, entry);
}

static void vacate(Entry *entry) {
    map_remove(&all.by_id, entry->buffer.id);
    if (entry->buffer.base) {
        forgotten[all.forgotten_count++ % RECALLED] = entry->buffer;
        fetch_ahead(&forgotten[all.forgotten_count % RECALLED], 2 * sizeof(Buffer));
    }
    tell(BUFFER_FORGOTTEN, &entry->buffer);
    entry->buffer.id = 0;
    all.vacant_count++;
}

static void forget(Entry *entry) {
    vacate(entry);
    if (!entry->buffer.lot || !entry->buffer.base || all.vacant_count > MOST_VACANT)
        discard(entry);
}

/* The last entry, vacant or not, whose block starts at or before the address. */
static HOT Entry *entry_before(uint64_t address) {
    Shortcut *shortcut = shortcut_for(address);
    Entry *entry = *shortcut;
    if (entry && entry->buffer.base == address && entry->buffer.size)
        return entry;
    entry = (Entry *)tree_floor(all.by_address, address);
    if (entry && entry->buffer.base == address)
        *shortcut = entry;
    return entry;
}

static HOT Entry *entry_at(uint64_t address) {
    Entry *entry = entry_before(address);
    if (entry && !entry->buffer.id && address && entry->node.key == address)
        entry = entry_before(address - 1);
    return entry && entry->buffer.id && address <= block_end(&entry->buffer) ? entry : NULL;
}

/* Vacant entries that it passes are discarded, so that no later search has to pass them. */
static Entry *entry_from(uint64_t start) {
    Entry *entry;
    while ((entry = (Entry *)tree_ceiling(all.by_address, start)) && !entry->buffer.id)
        discard(entry);
    return entry;
}

static void place(Entry *entry) {
    entry->node.key = block_start(&entry->buffer);
    Entry *other;
    while ((other = (Entry *)tree_floor(all.by_address, block_last(&entry->buffer))) &&
           block_last(&other->buffer) >= entry->node.key) {
        if (other->buffer.id)
            vacate(other);
        discard(other);
    }
    tree_insert(&all.by_address, &entry->node);
    *shortcut_for(entry->buffer.base) = entry;
    uint64_t first = entry->node.key >> MODEL_REGION_SHIFT;
    uint64_t last = MIN(block_end(&entry->buffer) >> MODEL_REGION_SHIFT, first + MODEL_REGIONS);
    for (uint64_t region = first; region <= last; region++)
        model_used_regions[region % MODEL_REGIONS / 64] |= UINT64_C(1) << region % 64;
}

static Entry *vacancy_for(const Buffer *buffer) {
    Entry *entry = buffer->lot && all.vacant_count ? entry_before(buffer->base) : NULL;
    bool fits = entry && !entry->buffer.id && entry->buffer.base == buffer->base &&
                entry->node.key == block_start(buffer) &&
                block_end(&entry->buffer) == block_end(buffer);
    return fits ? entry : NULL;
}

/* Under the lock. */
static bool insert(Buffer *buffer) {
    Entry *vacancy = vacancy_for(buffer);
    Entry *entry = vacancy ? vacancy : slab_take(&all.entries, sizeof *entry);
    if (!entry || !map_put(&all.by_id, buffer->id, entry)) {
        if (entry && !vacancy)
            slab_give(&all.entries, entry);
        return false;
    }
    map_fetch(&all.by_id, buffer->id + 1);
    entry->buffer = *buffer;
    if (vacancy)
        all.vacant_count--;
    else if (buffer->base)
        place(entry);
    entry->buffer.attachment = buffer->attachment = attach ? attach(buffer) : NULL;
    tell(BUFFER_ADDED, buffer);
    return true;
}

void model_buffer_add(Buffer *buffer) {
    int saved_errno = errno;
    fetch_entry(buffer->base);
    buffer->born = model_launch_count();
    buffer->alloc_stack = model_stack();
    buffer->id = record_create(buffer->kind, buffer->base, buffer->size, buffer->alloc_stack);
    buffer->attachment = NULL;
    latch_hold(&all.lock);
    bool is_inserted = insert(buffer);
    latch_give(&all.lock);
    if (!is_inserted) {
        model_object_release(buffer->id); /* its free will go unseen, which is no leak */
        buffer->id = 0;
        notes_out_of_memory();
    }
    errno = saved_errno;
}

bool model_buffer_get(uint64_t id, Buffer *out) {
    latch_hold(&all.lock);
    return answer(map_get(&all.by_id, id), out);
}

HOT bool model_buffer_find(uint64_t address, Buffer *out) {
    latch_hold(&all.lock);
    return answer(entry_at(address), out);
}

static uint64_t nth_address(const uint64_t *addresses, size_t stride, size_t nth) {
    return *(const uint64_t *)((const char *)addresses + nth * stride);
}

/* All entries are asked for first, so that their cache misses overlap. */
void model_buffer_find_each(const uint64_t *addresses, size_t stride, size_t count,
                            BufferFinder *found, void *data) {
    latch_hold(&all.lock);
    for (size_t i = 0; i < count; i++)
        fetch_entry(nth_address(addresses, stride, i));
    for (size_t i = 0; i < count; i++) {
        const Entry *entry = entry_at(nth_address(addresses, stride, i));
        if (entry)
            found(i, &entry->buffer, data);
    }
    latch_give(&all.lock);
}

void model_buffer_fetch(const Buffer *buffer) {
    fetch_ahead(buffer->attachment, ATTACHED_BYTES);
    latch_hold(&all.lock);
    map_fetch(&all.by_id, buffer->id);
    fetch_entry(buffer->base);
    latch_give(&all.lock);
}

bool model_buffer_next(uint64_t address, Buffer *out) {
    latch_hold(&all.lock);
    Entry *entry = (Entry *)tree_floor(all.by_address, address);
    if (!entry || !entry->buffer.id || entry->buffer.base < address)
        entry = address < UINT64_MAX ? entry_from(address + 1) : NULL;
    return answer(entry, out);
}

bool model_buffer_free(uint64_t id, Buffer *out) {
    uint32_t stack = model_stack();
    latch_hold(&all.lock);
    bool is_at_hand = id && all.answered && all.answered->buffer.id == id;
    Entry *entry = is_at_hand ? all.answered : map_get(&all.by_id, id);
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
    latch_hold(&all.lock);
    Entry *entry = map_get(&all.by_id, id);
    if (entry)
        forget(entry);
    latch_give(&all.lock);
}

void model_buffer_forget_owner(void *owner) {
    latch_hold(&all.lock);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&all.by_id, &cursor));) {
        Entry *entry = slot->value;
        if (entry->buffer.owner == owner) {
            forget(entry);
            cursor--; /* a removal moves only later entries, and no further back than its slot */
        }
    }
    latch_give(&all.lock);
}

bool model_buffer_recall(uint64_t address, Buffer *out) {
    bool found = false;
    latch_hold(&all.lock);
    for (uint64_t age = 1; !found && age <= MIN(all.forgotten_count, RECALLED); age++) {
        const Buffer *buffer = &forgotten[(all.forgotten_count - age) % RECALLED];
        found = address >= block_start(buffer) && address <= block_last(buffer);
        if (found && out)
            *out = *buffer;
    }
    latch_give(&all.lock);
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
    latch_hold(&all.lock);
    size_t at = 0;
    while (at < MAX_LISTENERS - 1 && listeners[at] && listeners[at] != listener)
        at++;
    listeners[at] = listener;
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&all.by_id, &cursor));)
        if (!((Entry *)slot->value)->buffer.base)
            retell(listener, slot->value);
    for (const Entry *entry = entry_from(0); entry;
         entry = entry->node.key < UINT64_MAX ? entry_from(entry->node.key + 1) : NULL)
        retell(listener, entry);
    latch_give(&all.lock);
}

void model_buffer_attach_with(BufferAttacher *attacher) {
    latch_hold(&all.lock);
    attach = attacher;
    latch_give(&all.lock);
}

void buffers_forked(void) {
    memset(&all, 0, sizeof all);
}
