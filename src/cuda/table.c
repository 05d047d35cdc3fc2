/* Mirrors the model in sorted arrays that a kernel can search. */
#include "cuda/table.h"

#include "base/latch.h"
#include "base/settings.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SPARE_ENTRIES = 2 }; /* for an overlay to split one in two */

static Latch lock;
static GvTable *own;
static VEC(GvTable *) copies;
static uint64_t epoch, left_out;
static atomic_bool changed, is_mirroring;

static GvBuffer *nth_of(GvTable *table, size_t nth) {
    return &table->buffers[GV_TABLE_PLACE(nth, table->count, table->gap)];
}

/* How many buffers start at or before `address`. */
static size_t count_up_to(uint64_t address) {
    size_t after = 0;
    for (size_t end = own->count; after < end;) {
        size_t middle = (after + end) / 2;
        if (nth_of(own, middle)->start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    return after;
}

static GvBuffer *holder(uint64_t address) {
    size_t after = own ? count_up_to(address) : 0;
    return after && address <= nth_of(own, after - 1)->limit ? nth_of(own, after - 1) : NULL;
}

static void move_gap(GvTable *table, size_t to) {
    GvBuffer *low = &table->buffers[MIN(to, table->gap)];
    GvBuffer *high = low + (GV_TABLE_CAPACITY - table->count);
    if (to < table->gap)
        memmove(high, low, (table->gap - to) * sizeof *low);
    else
        memmove(low, high, (to - table->gap) * sizeof *low);
    table->gap = (uint32_t)to;
}

/* Replaces `removed` entries by `added`, if that is not NULL. */
static void splice_one(GvTable *table, size_t at, size_t removed, const GvBuffer *added) {
    size_t count = added != NULL;
    __atomic_store_n(&table->version, table->version + 1, __ATOMIC_RELAXED);
    atomic_thread_fence(memory_order_seq_cst);
    if (count != removed) {
        move_gap(table, at + removed);
        table->count += (uint32_t)(count - removed);
        table->gap += (uint32_t)(count - removed);
    }
    if (added)
        *nth_of(table, at) = *added;
    __atomic_store_n(&table->version, table->version + 1, __ATOMIC_RELEASE);
}

static void splice_all(size_t at, size_t removed, const GvBuffer *added) {
    splice_one(own, at, removed, added);
    VEC_EACH (copy, &copies) {
        splice_one(*copy, at, removed, added);
    }
    changed = true;
}

/* Leaves no entry between two addresses, and returns the place of one that would be there. */
static size_t make_way(uint64_t start, uint64_t limit) {
    size_t at = count_up_to(start);
    at -= at && nth_of(own, at - 1)->limit > start;
    while (at < own->count && nth_of(own, at)->start < limit) {
        GvBuffer left = *nth_of(own, at);
        GvBuffer right = left;
        left.limit = start;
        right.start = limit;
        splice_all(at, 1, left.start < start ? &left : NULL);
        at += left.start < start;
        if (right.limit > limit)
            splice_all(at, 0, &right);
    }
    return at;
}

static void insert(size_t at, const GvBuffer *entry) {
    if (own->count + SPARE_ENTRIES >= GV_TABLE_CAPACITY)
        left_out++;
    else
        splice_all(at, 0, entry);
}

static void mirror(void);

void table_overlay(GvBuffer entry) {
    mirror();
    latch_hold(&lock);
    if (own && own->count < GV_TABLE_CAPACITY)
        insert(make_way(entry.start, entry.limit), &entry);
    latch_give(&lock);
}

void table_end_overlay(uint64_t lo, uint64_t hi, uint64_t died) {
    latch_hold(&lock);
    const GvBuffer *found = holder(lo);
    if (found && found->lo == lo && found->hi == hi && !found->id) {
        GvBuffer entry = *found;
        entry.died = died;
        entry.stream_ordered = true;
        splice_all(count_up_to(lo) - 1, 1, &entry);
    }
    latch_give(&lock);
}

static void listen(BufferEvent event, const Buffer *buffer) {
    if (!buffer->base || buffer->kind >= OBJECT_CL_BUFFER)
        return;
    uint64_t end = buffer->base + buffer->size;
    GvBuffer entry = {buffer->base - buffer->front,
                      end + buffer->back,
                      buffer->base,
                      end,
                      buffer->born,
                      GV_ALIVE,
                      buffer->id,
                      .stream_ordered = buffer->kind == OBJECT_STREAM_ORDERED};
    latch_hold(&lock);
    size_t after = count_up_to(entry.start);
    bool known = after && nth_of(own, after - 1)->id == buffer->id &&
                 nth_of(own, after - 1)->limit == entry.limit;
    if (event == BUFFER_ADDED) {
        insert(after, &entry);
    } else if (known) {
        entry = *nth_of(own, after - 1);
        entry.died = buffer->died;
        splice_all(after - 1, 1, event == BUFFER_FREED ? &entry : NULL);
    } else if (after && nth_of(own, after - 1)->start == entry.start) {
        after = make_way(entry.start, entry.limit);
        entry.died = buffer->died;
        if (event == BUFFER_FREED)
            insert(after, &entry);
    }
    latch_give(&lock);
}

static void start_mirroring(void) {
    model_buffer_listen(listen);
    is_mirroring = true;
}

/* The guard has no use for the table, so it stays empty until some other level may read it. */
static void mirror(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_mirroring && table_start())
        pthread_once(&once, start_mirroring);
}

static void note_change(BufferEvent event, const Buffer *buffer) {
    (void)event;
    if (buffer->kind < OBJECT_CL_BUFFER)
        atomic_store_explicit(&changed, true, memory_order_release);
}

static void start(void) {
    own = calloc(1, sizeof *own);
    model_buffer_listen(note_change);
}

bool table_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return own != NULL;
}

bool table_add_copy(GvTable *copy) {
    if (settings.mode == MODE_DEEP)
        mirror();
    latch_hold(&lock);
    move_gap(own, own->count);
    memcpy(copy, own, offsetof(GvTable, buffers) + own->count * sizeof(GvBuffer));
    bool added = vec_push(&copies, copy);
    latch_give(&lock);
    return added;
}

void table_drop_copy(GvTable *copy) {
    latch_hold(&lock);
    for (size_t i = 0; i < copies.count; i++)
        if (copies.items[i] == copy)
            copies.items[i] = copies.items[--copies.count];
    latch_give(&lock);
}

uint64_t table_epoch(void) {
    latch_hold(&lock);
    uint64_t now = epoch += changed && atomic_exchange(&changed, false);
    uint64_t missing = left_out;
    left_out = 0;
    latch_give(&lock);
    if (missing)
        model_note(
            NOTE_UNCHECKED, missing,
            "kernels' accesses to a buffer are not checked, since there are more than %u buffers",
            GV_TABLE_CAPACITY);
    return now;
}

/* A pointer in the front zone or at the very end still belongs to its buffer. One further on is
 * as likely to be meant for the next. */
bool table_bounds(GvBounds *bounds, size_t count) {
    bool stream_ordered = false;
    mirror();
    latch_hold(&lock);
    for (GvBounds *each = bounds; each < bounds + count; each++) {
        const GvBuffer *buffer = holder(each->lo);
        bool belongs = buffer && buffer->died == GV_ALIVE && each->lo <= buffer->hi;
        *each = belongs ? (GvBounds){buffer->lo, buffer->hi} : (GvBounds){each->lo, each->lo};
        stream_ordered |= belongs && buffer->stream_ordered;
    }
    latch_give(&lock);
    return stream_ordered;
}

void table_note_use(const GvBounds *bounds, size_t count, TableUse use) {
    latch_hold(&lock);
    for (const GvBounds *each = bounds; each < bounds + count; each++) {
        GvBuffer *buffer = each->lo != each->hi ? holder(each->lo) : NULL;
        if (buffer) {
            buffer->last_word = use.word;
            buffer->last_stream = use.stream;
        }
    }
    latch_give(&lock);
}

TableUse table_last_use(uint64_t base) {
    if (!is_mirroring)
        return (TableUse){0};
    latch_hold(&lock);
    const GvBuffer *buffer = holder(base);
    TableUse use = buffer ? (TableUse){buffer->last_stream, buffer->last_word} : (TableUse){0};
    latch_give(&lock);
    return use;
}

void table_freed_in_stream(uint64_t base) {
    latch_hold(&lock);
    const GvBuffer *buffer = holder(base);
    if (buffer && !buffer->stream_ordered) {
        GvBuffer entry = *buffer;
        entry.stream_ordered = true;
        splice_all(count_up_to(base) - 1, 1, &entry);
    }
    latch_give(&lock);
}
