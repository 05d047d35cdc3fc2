/* Builds a snapshot's lists, and looks addresses up in them. */
#include "record/snapshot.h"

#include <errno.h>
#include <unistd.h>

void snapshot_free(Snapshot *snapshot) {
    vec_free(&snapshot->ranges);
    vec_free(&snapshot->extents);
    vec_free(&snapshot->roots);
    vec_free(&snapshot->buffers);
    vec_free(&snapshot->handles);
    vec_free(&snapshot->heaps);
    vec_free(&snapshot->pairs);
    text_free(&snapshot->strings);
    if (snapshot->fd >= 0)
        close(snapshot->fd);
    *snapshot = SNAPSHOT_EMPTY;
}

/* The arguments may be strings of the same snapshot. */
static uint32_t add_text(Snapshot *snapshot, Text *text) {
    Text *strings = &snapshot->strings;
    uint32_t id = (uint32_t)strings->size + 1;
    text_append(strings, "", 1);
    text_append(strings, text->data, text->size);
    snapshot->failed |= strings->failed || text->failed;
    text_free(text);
    return snapshot->failed ? 0 : id;
}

uint32_t snapshot_add_string(Snapshot *snapshot, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return add_text(snapshot, &text);
}

void snapshot_add_note(Snapshot *snapshot, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_puts(&text, snapshot_string(snapshot, snapshot->facts.notes));
    text_vprintf(&text, format, arguments);
    text_puts(&text, "\n");
    va_end(arguments);
    snapshot->facts.notes = add_text(snapshot, &text);
}

const char *snapshot_string(const Snapshot *snapshot, uint32_t id) {
    return id && id < snapshot->strings.size ? snapshot->strings.data + id : "";
}

void snapshot_add_loose_root(Snapshot *snapshot, Root root, uint64_t offset, uint64_t value) {
    uint64_t location = SNAPSHOT_NOWHERE + snapshot->roots.count * sizeof value;
    root.range = (ScanRange){location, location + sizeof value};
    root.base = location - offset;
    snapshot_add(snapshot, roots, root);
    snapshot_add(snapshot, pairs, (ScanPair){value, location});
}

/* Each list's items start with their address. */
static int by_address(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

#define SORT(list)                                                                                 \
    ((list).count ? qsort((list).items, (list).count, sizeof *(list).items, by_address) : (void)0)

/* For items that start with a range. Returns how many are left. */
static size_t trim(void *items, size_t count, size_t size) {
    size_t kept = 0;
    uint64_t end = 0;
    for (char *item = items; count--; item += size) {
        ScanRange *range = (ScanRange *)item;
        range->start = MAX(range->start, end);
        if (range->start >= range->end)
            continue;
        end = range->end;
        memmove((char *)items + kept++ * size, item, size);
    }
    return kept;
}

size_t snapshot_settle_ranges(ScanRange *ranges, size_t count) {
    if (count)
        qsort(ranges, count, sizeof *ranges, by_address);
    return trim(ranges, count, sizeof *ranges);
}

void snapshot_settle(Snapshot *snapshot) {
    SORT(snapshot->extents);
    SORT(snapshot->roots);
    SORT(snapshot->buffers);
    SORT(snapshot->heaps);
    snapshot->ranges.count = snapshot_settle_ranges(snapshot->ranges.items, snapshot->ranges.count);
    snapshot->roots.count = trim(snapshot->roots.items, snapshot->roots.count, sizeof(Root));
}

bool snapshot_fits(const Snapshot *snapshot, uint64_t file_size) {
    VEC_EACH (extent, &snapshot->extents)
        if (__builtin_sub_overflow(file_size, extent->size, &file_size))
            return false;
    return true;
}

/* The last item that starts at or below the address, or else the first; NULL for an empty list. */
static const void *floor_of(const void *items, size_t count, size_t size, uint64_t address) {
    const char *low = count ? items : NULL;
    for (; count > 1; count -= count / 2)
        low += *(const uint64_t *)(low + count / 2 * size) <= address ? count / 2 * size : 0;
    return low;
}

#define FLOOR(list, address) floor_of((list).items, (list).count, sizeof *(list).items, address)

const Root *snapshot_root_at(const Snapshot *snapshot, uint64_t address) {
    const Root *root = FLOOR(snapshot->roots, address);
    return root && scan_holds(&root->range, 1, address) ? root : NULL;
}

const SnapshotBuffer *snapshot_buffer_at(const Snapshot *snapshot, uint64_t address) {
    const SnapshotBuffer *buffer = FLOOR(snapshot->buffers, address);
    ScanRange range = buffer ? snapshot_buffer_range(buffer) : (ScanRange){0};
    return scan_holds(&range, 1, address) ? buffer : NULL;
}

bool snapshot_read_file(const Snapshot *snapshot, void *to, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(snapshot->fd, (char *)to + done, size - done, (off_t)(offset + done));
        if (!got || (got < 0 && errno != EINTR))
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool snapshot_read(const Snapshot *snapshot, void *to, size_t size, uint64_t address) {
    memset(to, 0, size);
    for (const Extent *extent = FLOOR(snapshot->extents, address);
         extent && extent < snapshot->extents.items + snapshot->extents.count &&
         extent->address < address + size;
         extent++) {
        uint64_t start = MAX(address, extent->address),
                 end = MIN(address + size, extent->address + extent->size);
        if (start < end &&
            !snapshot_read_file(snapshot, (char *)to + (start - address), end - start,
                                extent->offset + start - extent->address))
            return false;
    }
    return true;
}

bool snapshot_read_pairs(const Snapshot *snapshot, ScanPair *to, uint64_t first, size_t count) {
    uint64_t filed = snapshot->filed_pairs.size / sizeof *to;
    size_t from_file = first < filed ? MIN(count, filed - first) : 0;
    if (count > from_file)
        memcpy(to + from_file, snapshot->pairs.items + (first + from_file - filed),
               (count - from_file) * sizeof *to);
    return snapshot_read_file(snapshot, to, from_file * sizeof *to,
                              snapshot->filed_pairs.offset + first * sizeof *to);
}
