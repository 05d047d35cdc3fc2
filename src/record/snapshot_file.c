/* The bytes of a snapshot: a header, the memory and the pairs as they came, and then the lists. */
#include "base/file.h"
#include "record/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "gpuvetP\n"
enum { FORMAT = 1, HEADER_ROOM = 4096, LARGEST_LIST = 1 << 30 };

#define LISTS(X) X(ranges) X(extents) X(roots) X(buffers) X(handles) X(heaps) X(pairs)

typedef struct {
    char magic[8];
    uint32_t format, reserved;
    uint64_t size; /* of the file */
    SnapshotFacts facts;
#define AS_SECTION(list) Section list;
    LISTS(AS_SECTION)
    Section strings, filed_pairs, search;
} Header;

bool snapshot_is_one(const void *start, size_t size) {
    return size >= strlen(MAGIC) && memcmp(start, MAGIC, strlen(MAGIC)) == 0;
}

static bool lies_within(Section section, uint64_t size) {
    return section.offset <= size && section.size <= size - section.offset;
}

static bool load_list(const Snapshot *snapshot, const Header *header, Section section,
                      void *items_address, size_t *capacity, size_t size) {
    return lies_within(section, header->size) &&
           vec_grow(items_address, capacity, section.size / size + 1, size) &&
           snapshot_read_file(snapshot, *(void **)items_address, section.size, section.offset);
}

static bool load_lists(Snapshot *snapshot, const Header *header) {
    Text *strings = &snapshot->strings;
#define LOAD(list)                                                                                 \
    if (!load_list(snapshot, header, header->list, &snapshot->list.items,                          \
                   &snapshot->list.capacity, sizeof *snapshot->list.items))                        \
        return false;                                                                              \
    snapshot->list.count = header->list.size / sizeof *snapshot->list.items;
    LISTS(LOAD)
    if (!load_list(snapshot, header, header->strings, &strings->data, &strings->capacity, 1))
        return false;
    strings->data[strings->size = header->strings.size] = '\0';
    snapshot_settle(snapshot);
    return true;
}

static bool has_long_list(const Header *header) {
#define IS_LONG(list)                                                                              \
    (header->list.size > LARGEST_LIST && lies_within(header->list, header->size)) ||
    return LISTS(IS_LONG) IS_LONG(strings) false;
}

static bool is_sound(const Snapshot *snapshot, const Header *header) {
    uint64_t end = 0;
    VEC_EACH (extent, &snapshot->extents) {
        if (!lies_within((Section){extent->offset, extent->size}, header->size) ||
            extent->address < end || extent->address >= SNAPSHOT_NOWHERE ||
            (extent->address | extent->size) % sizeof(uint64_t))
            return false;
        end = extent->address + extent->size;
    }
    VEC_EACH (root, &snapshot->roots)
        if (root->kind >= ROOT_KINDS)
            return false;
    return lies_within(header->filed_pairs, header->size) &&
           lies_within(header->search, header->size) && snapshot_fits(snapshot, header->size) &&
           (!header->facts.alignment || snapshot_is_alignment(header->facts.alignment));
}

bool snapshot_load(Snapshot *snapshot, const char *path, Error *error) {
    Header header;
    struct stat info;
    bool has_header =
        snapshot_read_file(snapshot, &header, sizeof header, 0) && fstat(snapshot->fd, &info) == 0;
    if (has_header && header.format > FORMAT)
        return error_set(error,
                         "%.300s has format %u, and this gpuvet reads %d; use a newer gpuvet", path,
                         header.format, FORMAT);
    if (!has_header || (uint64_t)info.st_size < header.size)
        return error_set(error, "the snapshot %.300s is cut short; copy it or take it again", path);
    if (has_long_list(&header))
        return error_set(error, "the snapshot %.300s has a list of more than 1 GiB", path);
    snapshot->facts = header.facts;
    snapshot->filed_pairs = header.filed_pairs;
    snapshot->search = header.search;
    return (snapshot_is_one(header.magic, sizeof header.magic) && load_lists(snapshot, &header) &&
            is_sound(snapshot, &header)) ||
           error_set(error, "the snapshot %.300s is damaged", path);
}

bool snapshot_create(SnapshotWriter *writer, const char *path, Error *error) {
    *writer = (SnapshotWriter){.fd = -1, .end = HEADER_ROOM};
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(error, "cannot write %.300s: it is not an ordinary file", path);
    errno = ENAMETOOLONG;
    snprintf(writer->path, PATH_MAX, "%s", path);
    if (snprintf(writer->draft, PATH_MAX, "%s.XXXXXX", path) < PATH_MAX)
        writer->fd = mkostemp(writer->draft, O_CLOEXEC);
    return writer->fd >= 0 || error_set(error, "cannot write %.300s: %s", path, strerror(errno));
}

static void write_at(SnapshotWriter *writer, const void *data, size_t size, uint64_t offset) {
    if (!writer->cause &&
        (!file_fits_limit(offset + size) || lseek(writer->fd, (off_t)offset, SEEK_SET) < 0 ||
         !file_write_all(writer->fd, data, size)))
        writer->cause = errno;
}

uint64_t snapshot_append(SnapshotWriter *writer, const void *data, size_t size) {
    write_at(writer, data, size, writer->end);
    writer->end += size;
    return writer->end - size;
}

static Section append_section(SnapshotWriter *writer, const void *data, size_t size) {
    return (Section){snapshot_append(writer, data, size), size};
}

bool snapshot_finish(SnapshotWriter *writer, Snapshot *snapshot, Error *error) {
    snapshot_settle(snapshot);
    Header header = {.format = FORMAT,
                     .facts = snapshot->facts,
                     .filed_pairs = snapshot->filed_pairs,
                     .search = snapshot->search};
    memcpy(header.magic, MAGIC, sizeof header.magic);
#define STORE(list)                                                                                \
    header.list = append_section(writer, snapshot->list.items,                                     \
                                 snapshot->list.count * sizeof *snapshot->list.items);
    LISTS(STORE)
    header.strings = append_section(writer, snapshot->strings.data, snapshot->strings.size);
    snapshot_append(writer, "", 1);
    header.size = writer->end;
    write_at(writer, &header, sizeof header, 0);
    int cause = snapshot->failed                      ? ENOMEM
                : writer->cause                       ? writer->cause
                : rename(writer->draft, writer->path) ? errno
                                                      : 0;
    if (cause) {
        snapshot_abandon(writer);
        return error_set(error, "cannot write %.300s: %s", writer->path, strerror(cause));
    }
    if (snapshot->fd < 0)
        snapshot->fd = writer->fd;
    else
        close(writer->fd);
    writer->fd = -1;
    return true;
}

void snapshot_abandon(SnapshotWriter *writer) {
    if (writer->fd < 0)
        return;
    close(writer->fd);
    unlink(writer->draft);
    writer->fd = -1;
}
