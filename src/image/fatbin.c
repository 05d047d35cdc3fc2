/* The bytes of a fat binary, as nvcc's fatbinary writes them. */
#include "image/fatbin.h"

#include <errno.h>
#include <lz4.h>
#include <zstd.h>

typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
} FileHeader;

typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t stored_size;
    uint32_t compressed_size, options;
    uint16_t code_minor, code_major;
    uint32_t arch, name, name_size;
    uint64_t flags;
    uint64_t key, plain_size; /* the oldest headers end before these */
} EntryHeader;

enum {
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ARCH = 0x100000,
    FLAG_FAMILY = 0x200000,
    LZ4_BEST_RATIO = 255,
};

/* Small data may expand by any ratio, as an array of zeros does. */
enum { MOST_ENTRIES = 1 << 16, ALWAYS_UNPACKED = 64 << 20, HIGHEST_RATIO = 1000 };

/* The rest of a PTX entry's header holds its file's name and the options for compiling it. */
static bool is_relocatable(Source source, uint64_t at, const EntryHeader *header) {
    static const char option[] = "--compile-only";
    char rest[4096];
    if (header->kind != FATBIN_PTX || header->header_size <= sizeof *header)
        return false;
    size_t size = MIN(header->header_size - sizeof *header, sizeof rest);
    return source_read(source, at + sizeof *header, rest, size) &&
           memmem(rest, size, option, sizeof option - 1);
}

static ArchSuffix suffix_of(uint64_t flags) {
    if (flags & FLAG_ARCH)
        return SUFFIX_ARCH;
    return flags & FLAG_FAMILY ? SUFFIX_FAMILY : SUFFIX_NONE;
}

static bool read_entry(Fatbin *fatbin, uint64_t *at, Error *error) {
    EntryHeader header = {0};
    const size_t least = offsetof(EntryHeader, key);
    uint64_t room = fatbin->size - *at;
    if (fatbin->entries.count == MOST_ENTRIES)
        return error_set(error, "the fat binary has more than %d entries", MOST_ENTRIES);
    if (!source_read(fatbin->source, *at, &header, least) || header.header_size < least ||
        header.header_size > room || header.stored_size > room - header.header_size ||
        header.compressed_size > header.stored_size ||
        !source_read(fatbin->source, *at, &header, MIN(header.header_size, sizeof header)))
        return error_set(error, "entry %zu of the fat binary is damaged",
                         fatbin->entries.count + 1);
    FatbinEntry entry = {.kind = header.kind,
                         .arch = header.arch,
                         .suffix = suffix_of(header.flags),
                         .relocatable = is_relocatable(fatbin->source, *at, &header),
                         .encrypted = header.key != 0,
                         .named = header.name_size != 0,
                         .flags = header.flags,
                         .offset = *at + header.header_size,
                         .stored_size = header.stored_size,
                         .compressed_size = header.compressed_size,
                         .plain_size = header.plain_size};
    *at = entry.offset + entry.stored_size;
    return vec_push(&fatbin->entries, entry) ||
           error_set(error, "cannot read the fat binary: %s", strerror(ENOMEM));
}

bool fatbin_open(Source source, Fatbin *out, Error *error) {
    *out = (Fatbin){.source = source};
    FileHeader header;
    if (!source_read(source, 0, &header, sizeof header))
        return error_set(error, "the fat binary is cut short");
    if (header.magic != FATBIN_MAGIC || header.header_size < sizeof header)
        return error_set(error, "the fat binary's header is damaged");
    if (header.header_size > source.size || header.entries_size > source.size - header.header_size)
        return error_set(error, "the fat binary is cut short");
    out->size = header.header_size + header.entries_size;
    for (uint64_t at = header.header_size; at < out->size;)
        if (!read_entry(out, &at, error))
            return false;
    return true;
}

void fatbin_free(Fatbin *fatbin) {
    vec_free(&fatbin->entries);
}

/* Asked first, so that a damaged size is not allocated. */
static bool may_expand_to(const Text *packed, bool zstd, uint64_t size) {
    if (!zstd)
        return size / LZ4_BEST_RATIO <= packed->size;
    unsigned long long stated = ZSTD_getFrameContentSize(packed->data, packed->size);
    return stated == size || stated == ZSTD_CONTENTSIZE_UNKNOWN;
}

static bool decompress(const FatbinEntry *entry, const Text *packed, Text *out, Error *error) {
    bool zstd = entry->flags & FLAG_ZSTD;
    if (may_expand_to(packed, zstd, entry->plain_size)) {
        if (entry->plain_size > MAX(ALWAYS_UNPACKED, packed->size * HIGHEST_RATIO))
            return error_set(error,
                             "the fat binary's data would expand to more than 64 MiB, and more "
                             "than %d times its size",
                             HIGHEST_RATIO);
        if (!source_make_room(out, entry->plain_size, error))
            return false;
        size_t size = zstd ? ZSTD_decompress(out->data, out->size, packed->data, packed->size)
                           : (size_t)LZ4_decompress_safe(packed->data, out->data, (int)packed->size,
                                                         (int)out->size);
        if (size == out->size)
            return true;
    }
    return error_set(error, "the fat binary's %s data is damaged", zstd ? "zstd" : "lz4");
}

bool fatbin_unpack(const Fatbin *fatbin, const FatbinEntry *entry, Text *out, Error *error) {
    if (!(entry->flags & (FLAG_LZ4 | FLAG_ZSTD))) {
        if (entry->compressed_size)
            return error_set(error, "the fat binary is compressed with neither zstd nor lz4");
        return source_copy(fatbin->source, entry->offset, entry->stored_size, out, error);
    }
    Text packed = {0};
    bool unpacked =
        source_copy(fatbin->source, entry->offset, entry->compressed_size, &packed, error) &&
        decompress(entry, &packed, out, error);
    text_free(&packed);
    return unpacked;
}
