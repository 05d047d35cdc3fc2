/* Copies the memory in which a process can have put pointers. */
#include "scan/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { BLOCK = 1 << 20, SMALLEST_GAP = 64 << 10, PAGES_AT_ONCE = 1 << 15 };

typedef struct {
    int memory, pages; /* /proc's mem and pagemap; the second may be missing */
    uint64_t page, unreadable;
    bool has_exited;
    SnapshotWriter *writer;
    Snapshot *snapshot;
    size_t next_buffer;
    uint64_t states[PAGES_AT_ONCE];
    char block[BLOCK];
} Copier;

/* line = start "-" end, rights, offset, device, inode, [path] */
static bool take_mapping(char *line, Layout *layout) {
    Mapping mapping = {0};
    mapping.range.start = strtoull(line, &line, 16);
    mapping.range.end = strtoull(line + !!*line, &line, 16);
    if (strlen(line) < sizeof " rwxp")
        return true;
    mapping.is_readable = line[1] == 'r';
    mapping.is_writable = line[2] == 'w';
    mapping.is_code = line[3] == 'x';
    mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    for (int field = 0; field < 2; field++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    line += strspn(line, " ");
    mapping.path = *line && !starts_with(line, "[anon") ? strdup(line) : NULL;
    if (vec_push(&layout->mappings, mapping))
        return true;
    free(mapping.path);
    return false;
}

static bool read_layout(pid_t thread, Layout *layout, Error *error) {
    Text maps = {0}, vector = {0};
    bool is_good =
        threads_read_proc(thread, "maps", &maps) || threads_explain(thread, errno, error);
    for (char *rest = maps.data, *line; is_good && (line = strsep(&rest, "\n"));)
        is_good = take_mapping(line, layout) || error_set(error, "out of memory");
    if (threads_read_proc(thread, "auxv", &vector))
        layout_take_vector(layout, text_span(&vector));
    text_free(&maps);
    text_free(&vector);
    return is_good &&
           (layout->mappings.count ||
            error_set(error, "process %d has exited, or is the kernel's own", (int)thread));
}

static void keep(Copier *copier, uint64_t address, const char *bytes, size_t size) {
    Snapshot *snapshot = copier->snapshot;
    Extent extent = {address, size, snapshot_append(copier->writer, bytes, size)};
    Extent *last =
        snapshot->extents.count ? &snapshot->extents.items[snapshot->extents.count - 1] : NULL;
    if (last && last->address + last->size == address)
        last->size += size;
    else
        snapshot_add(snapshot, extents, extent);
}

static void copy_range(Copier *copier, uint64_t address, uint64_t end) {
    while (address < end && !copier->has_exited && !copier->writer->cause) {
        ssize_t got =
            pread(copier->memory, copier->block, MIN(end - address, BLOCK), (off_t)address);
        size_t size =
            got > 0 ? (size_t)got : MIN(end - address, copier->page - address % copier->page);
        copier->has_exited = !got;
        copier->unreadable += got < 0 ? size : 0;
        for (size_t at = 0, part; got > 0 && at < size; at += part) {
            const char *bytes = copier->block + at;
            part = MIN(size - at, SMALLEST_GAP);
            if (part < SMALLEST_GAP || *bytes || memcmp(bytes, bytes + 1, part - 1) != 0)
                keep(copier, address + at, bytes, part);
        }
        address += size;
    }
}

/* Leaves out the buffers in which the agent has found the pointers already. Ranges come in order.
 */
static void copy_around_buffers(Copier *copier, uint64_t address, uint64_t end) {
    const Snapshot *snapshot = copier->snapshot;
    for (; copier->next_buffer < snapshot->buffers.count; copier->next_buffer++) {
        const SnapshotBuffer *buffer = &snapshot->buffers.items[copier->next_buffer];
        if (buffer->address >= end)
            break;
        if (!(buffer->flags & BUFFER_IS_SIFTED))
            continue;
        copy_range(copier, address, buffer->address / sizeof address * sizeof address);
        address = MAX(address, round_up(buffer->address + buffer->size, sizeof address));
        if (address > end)
            break;
    }
    copy_range(copier, address, end);
}

/* A page that is neither present nor in swap has never been written, and reading it would cost
 * time. */
static void copy_used_pages(Copier *copier, ScanRange range) {
    uint64_t page = copier->page;
    for (uint64_t count; range.start < range.end && !copier->has_exited;
         range.start += count * page) {
        count = MIN((range.end - range.start) / page, PAGES_AT_ONCE);
        size_t size = count * sizeof *copier->states;
        if (pread(copier->pages, copier->states, size,
                  (off_t)(range.start / page * sizeof *copier->states)) != (ssize_t)size) {
            copy_around_buffers(copier, range.start, range.end);
            return;
        }
        for (uint64_t first = 0, end; first < count; first = end + 1) {
            for (end = first; end < count && copier->states[end] >> 62; end++)
                continue;
            if (first < end)
                copy_around_buffers(copier, range.start + first * page, range.start + end * page);
        }
    }
}

static bool is_of_file(const Mapping *mapping, const char *path) {
    return mapping->path && strcmp(mapping->path, path) == 0;
}

/* Reading a device's memory can have effects. The loader makes the data that it has relocated
 * read-only. */
static void copy_mapping(Copier *copier, const Layout *layout, const Mapping *mapping) {
    const char *path = mapping->path ? mapping->path : "";
    const Mapping *next =
        mapping + 1 < layout->mappings.items + layout->mappings.count ? mapping + 1 : NULL;
    char magic[SELFMAG];
    if (!mapping->is_readable || starts_with(path, "[v") ||
        (starts_with(path, "/dev/") && !starts_with(path, "/dev/zero") &&
         !starts_with(path, "/dev/shm/")))
        return;
    bool is_data = mapping->is_writable
                       ? mapping > layout->mappings.items && is_of_file(mapping - 1, path) &&
                             !mapping[-1].is_writable
                       : !mapping->is_code && next && is_of_file(next, path) && next->is_writable;
    if (is_data)
        copy_around_buffers(copier, mapping->range.start, mapping->range.end);
    else if (mapping->is_writable || (!*path && !mapping->is_code))
        copy_used_pages(copier, mapping->range);
    else if (*path == '/' && !mapping->offset &&
             pread(copier->memory, magic, SELFMAG, (off_t)mapping->range.start) == SELFMAG &&
             memcmp(magic, ELFMAG, SELFMAG) == 0)
        copy_range(copier, mapping->range.start, mapping->range.start + copier->page);
}

static int open_proc(pid_t thread, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void copy_filed_pairs(Copier *copier) {
    Section *pairs = &copier->snapshot->filed_pairs;
    uint64_t offset = copier->writer->end;
    for (uint64_t at = 0, size; at < pairs->size && !copier->writer->cause; at += size) {
        size = MIN(pairs->size - at, BLOCK);
        if (!snapshot_read_file(copier->snapshot, copier->block, size, pairs->offset + at))
            copier->writer->cause = EIO;
        snapshot_append(copier->writer, copier->block, size);
    }
    pairs->offset = offset;
}

static bool copy_memory(pid_t thread, const Layout *layout, Copier *copier, Error *error) {
    if ((copier->memory = open_proc(thread, "mem")) < 0)
        return threads_explain(thread, errno, error);
    copier->pages = open_proc(thread, "pagemap");
    copier->page = (uint64_t)sysconf(_SC_PAGESIZE);
    copy_filed_pairs(copier);
    VEC_EACH (mapping, &layout->mappings)
        copy_mapping(copier, layout, mapping);
    copier->has_exited |=
        !pread(copier->memory, copier->block, 1, (off_t)layout->mappings.items->range.start);
    close(copier->memory);
    if (copier->pages >= 0)
        close(copier->pages);
    if (copier->unreadable)
        snapshot_add_note(copier->snapshot, "%" PRIu64 " bytes of the process could not be read",
                          copier->unreadable);
    return !copier->has_exited ||
           error_set(error, "process %" PRIu32 " exited while it was being read",
                     copier->snapshot->facts.pid);
}

static bool find_threads(pid_t pid, Stopping stopping, Stopped *stopped, Layout *layout,
                         Snapshot *snapshot, Error *error) {
    if (stopping != STOP_NEVER && threads_stop(pid, stopped, layout, error))
        return true;
    if (stopping == STOP_ALWAYS)
        return false;
    if (stopping == STOP_IF_ALLOWED)
        snapshot_add_note(snapshot,
                          "other threads went on running, and their registers are missing: %s",
                          error->text);
    threads_let_go(pid, stopped);
    layout->threads.count = 0;
    size_t unknown = threads_peek(pid, layout);
    if (unknown)
        snapshot_add_note(snapshot, "the stacks of %zu running threads are missing", unknown);
    return true;
}

/* The first thread may have ended, and then its folder tells nothing. */
bool process_snapshot(pid_t pid, Stopping stopping, SnapshotWriter *writer, Snapshot *snapshot,
                      Error *error) {
    Layout layout = {0};
    Stopped stopped = {0};
    Copier *copier = calloc(1, sizeof *copier);
    snapshot->facts.pid = (uint32_t)pid;
    bool is_good = copier ? find_threads(pid, stopping, &stopped, &layout, snapshot, error)
                          : error_set(error, "out of memory");
    if (is_good) {
        pid_t thread = snapshot->facts.thread ? (pid_t)snapshot->facts.thread
                       : layout.threads.count ? (pid_t)layout.threads.items->id
                                              : pid;
        copier->writer = writer;
        copier->snapshot = snapshot;
        is_good =
            read_layout(thread, &layout, error) && copy_memory(thread, &layout, copier, error);
    }
    threads_let_go(pid, &stopped);
    if (is_good) {
        if (snapshot->fd >= 0)
            close(snapshot->fd);
        snapshot->fd = fcntl(writer->fd, F_DUPFD_CLOEXEC, 0);
        layout_apply(&layout, snapshot);
        is_good = snapshot_finish(writer, snapshot, error);
    }
    snapshot_abandon(writer);
    layout_free(&layout);
    free(copier);
    return is_good;
}
