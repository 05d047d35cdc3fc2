/* The image reader, on images that are put together here, byte by byte. */
#include "support.h"

#include "image/image.h"

#include <elf.h>
#include <lz4.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { PTX = 1, CUBIN = 2, HEADER = 16, ENTRY_HEADER = 64, MOST_ENTRIES = 4 };
enum { LZ4 = 0x2000, ZSTD = 0x8000, SPECIFIC = 0x100000, FAMILY = 0x200000 };

typedef struct {
    uint16_t kind;
    uint32_t arch;
    uint64_t flags;
    uint32_t source; /* a cubin's virtual architecture */
} Entry;

static void put(void *bytes, size_t at, uint64_t value, size_t size) {
    memcpy((char *)bytes + at, &value, size);
}

/* PTX says which entry it is. */
static void write_content(Entry entry, Text *out) {
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr section;
    } cubin = {.file = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64},
                        .e_type = ET_EXEC,
                        .e_machine = EM_CUDA,
                        .e_flags = entry.source << 16 | entry.arch,
                        .e_shoff = sizeof cubin.file,
                        .e_shentsize = sizeof cubin.section,
                        .e_shnum = 1}};
    const char *suffix = entry.flags & SPECIFIC ? "a" : entry.flags & FAMILY ? "f" : "";
    if (entry.kind == CUBIN)
        text_append(out, &cubin, sizeof cubin);
    else
        text_printf(out, ".version 8.0\n.target sm_%u%s\n%200s", entry.arch, suffix, "");
}

static void write_entry(Entry entry, Text *out) {
    Text plain = {0};
    write_content(entry, &plain);
    char header[ENTRY_HEADER] = {0}, stored[512] = {0};
    size_t size = plain.size;
    if (entry.flags & ZSTD)
        size = ZSTD_compress(stored, sizeof stored, plain.data, plain.size, 1);
    else if (entry.flags & LZ4)
        size = (size_t)LZ4_compress_default(plain.data, stored, (int)plain.size, sizeof stored);
    else
        memcpy(stored, plain.data, size);
    put(header, 0, entry.kind, 2);
    put(header, 4, sizeof header, 4);
    put(header, 8, round_up(size, 8), 8);
    put(header, 16, entry.flags & (ZSTD | LZ4) ? size : 0, 4);
    put(header, 28, entry.arch, 4);
    put(header, 40, entry.flags, 8);
    put(header, 56, plain.size, 8);
    text_append(out, header, sizeof header);
    text_append(out, stored, round_up(size, 8));
    text_free(&plain);
}

static Text fatbin_of(const Entry entries[MOST_ENTRIES]) {
    Text bytes = {0};
    text_append(&bytes, (uint32_t[]){0xba55ed50, HEADER << 16 | 1, 0, 0}, HEADER);
    for (size_t i = 0; i < MOST_ENTRIES && entries[i].kind; i++)
        write_entry(entries[i], &bytes);
    put(bytes.data, 8, bytes.size - HEADER, 8);
    return bytes;
}

/* The PTX's target, or why there is none, or the error. Valid until the next call. */
static const char *outcome(const void *data, size_t size, unsigned arch, bool force_ptx) {
    static Error said;
    Image image;
    if (image_open(data, size, arch, force_ptx, &image, &said)) {
        const char *target = image.ptx.size ? strstr(image.ptx.data, "sm_") : image.why_no_ptx;
        target = target ? target : "";
        error_set(&said, "%.*s", (int)strcspn(target, "\n"), target);
    }
    assert_int_equal(!image.ptx.size, image.why_no_ptx != NULL);
    image_free(&image);
    return said.text;
}

TEST(the_ptx_is_what_the_driver_would_run_or_the_source_of_that) {
    static const char none[] = "the module has no PTX";
    static const char other[] = "the module's PTX is for another architecture";
    static const struct {
        Entry entries[MOST_ENTRIES];
        unsigned device;
        bool force_ptx;
        const char *expected;
    } cases[] = {
        {{{CUBIN, 90, 0, 90}, {PTX, 90, 0, 0}}, 90, false, "sm_90"},
        {{{CUBIN, 90, ZSTD, 90}, {PTX, 90, ZSTD, 0}}, 90, false, "sm_90"},
        {{{CUBIN, 90, LZ4, 90}, {PTX, 90, LZ4, 0}}, 90, false, "sm_90"},
        {{{CUBIN, 90, 0, 90}}, 90, false, none},
        {{{CUBIN, 90, 0, 90}, {PTX, 75, 0, 0}}, 90, false, other},
        {{{CUBIN, 90, 0, 90}, {PTX, 75, 0, 0}}, 90, true, "sm_75"},
        {{{CUBIN, 90, 0, 75}, {PTX, 75, 0, 0}, {PTX, 80, 0, 0}}, 90, false, "sm_75"},
        {{{CUBIN, 80, 0, 80}, {PTX, 75, 0, 0}}, 86, false, other},
        {{{CUBIN, 80, 0, 80}, {PTX, 75, 0, 0}}, 90, false, "sm_75"},
        {{{PTX, 75, 0, 0}, {PTX, 100, 0, 0}, {PTX, 80, 0, 0}}, 90, false, "sm_80"},
        {{{PTX, 75, 0, 0}, {PTX, 100, 0, 0}, {CUBIN, 120, 0, 120}}, 0, false, "sm_100"},
        {{{PTX, 100, 0, 0}}, 90, false, other},
        {{{PTX, 90, 0, 0}, {PTX, 90, SPECIFIC, 0}}, 90, false, "sm_90a"},
        {{{PTX, 90, 0, 0}, {PTX, 90, SPECIFIC, 0}}, 100, false, "sm_90"},
        {{{CUBIN, 90, SPECIFIC, 90}, {PTX, 90, 0, 0}}, 90, false, other},
        {{{PTX, 100, FAMILY, 0}}, 103, false, "sm_100f"},
        {{{PTX, 100, FAMILY, 0}}, 120, false, other},
        {{{PTX, 90, 0, 0}, {PTX, 90, 0, 0}}, 90, false, "the module's PTX is in several parts"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Text bytes = fatbin_of(cases[i].entries);
        assert_string_equal(outcome(bytes.data, bytes.size, cases[i].device, cases[i].force_ptx),
                            cases[i].expected);
        text_free(&bytes);
    }
}

TEST(a_wrapper_leads_to_its_fat_binary) {
    Text bytes = fatbin_of((Entry[MOST_ENTRIES]){{PTX, 90, ZSTD, 0}});
    uint64_t wrapper[] = {0x1466243b1, (uintptr_t)bytes.data};
    assert_string_equal(outcome(wrapper, IMAGE_UNKNOWN_SIZE, 90, false), "sm_90");
    wrapper[0] = 0x2466243b1;
    assert_contains(outcome(wrapper, IMAGE_UNKNOWN_SIZE, 80, false), "device-linked");
    wrapper[1] = 8;
    assert_contains(outcome(wrapper, IMAGE_UNKNOWN_SIZE, 90, false), "cut short");
    text_free(&bytes);
}

TEST(a_wrapper_in_a_file_is_not_followed_into_our_memory) {
    Text bytes = fatbin_of((Entry[MOST_ENTRIES]){{PTX, 90, 0, 0}});
    uint64_t wrapper[] = {0x1466243b1, (uintptr_t)bytes.data};
    assert_contains(outcome(wrapper, sizeof wrapper, 90, false), "it is not a fat binary");
    text_free(&bytes);
}

TEST(each_damaged_field_is_named) {
    static const struct {
        uint64_t flags, at, value, size;
        const char *message;
    } cases[] = {
        {0, 6, 8, 2, "header is damaged"},
        {0, 8, UINT64_MAX, 8, "cut short"},
        {0, HEADER + 4, 0, 4, "entry 1 of the fat binary is damaged"},
        {0, HEADER + 8, UINT64_MAX - 8, 8, "entry 1 of the fat binary is damaged"},
        {0, HEADER + 16, 8, 4, "neither zstd nor lz4"},
        {0, HEADER + ENTRY_HEADER, 0, 1, "PTX is empty"},
        {ZSTD, HEADER + 56, 1ULL << 40, 8, "zstd data is damaged"},
        {ZSTD, HEADER + ENTRY_HEADER, 0, 4, "zstd data is damaged"},
        {LZ4, HEADER + 56, 1ULL << 40, 8, "lz4 data is damaged"},
        {LZ4, HEADER + 56, 8, 8, "lz4 data is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Text bytes = fatbin_of((Entry[MOST_ENTRIES]){{PTX, 90, cases[i].flags, 0}});
        put(bytes.data, cases[i].at, cases[i].value, cases[i].size);
        assert_contains(outcome(bytes.data, bytes.size, 90, false), cases[i].message);
        text_free(&bytes);
    }
}

TEST(text_must_be_ptx) {
    assert_string_equal(outcome(".version 8.0 .target sm_80", IMAGE_UNKNOWN_SIZE, 90, 0), "sm_80");
    assert_contains(outcome("hello", 5, 90, false), "it is not a fat binary");
    assert_contains(outcome(".version\0x", 10, 90, false), "it is not a fat binary");
    assert_contains(outcome("", 0, 90, false), "empty");
    assert_contains(outcome(NULL, IMAGE_UNKNOWN_SIZE, 90, false), "empty");
}

TEST(too_much_code_is_refused_uncopied) {
    size_t size = (size_t)2 << 30;
    void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(zeros, MAP_FAILED);
    assert_contains(outcome(zeros, size, 90, false), "2 GiB or more");
    munmap(zeros, size);
}

/* Opens a copy that ends where unreadable memory begins, with and without its size. */
static bool opens_at_an_edge(const void *data, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages, page, PROT_READ | PROT_WRITE), 0);
    const char *copy = memcpy(pages + page - size, data, size);
    outcome(copy, IMAGE_UNKNOWN_SIZE, 90, false);
    bool opens = strcmp(outcome(copy, size, 90, false), "sm_90") == 0;
    munmap(pages, 2 * page);
    return opens;
}

TEST(no_cut_and_no_changed_byte_leads_out_of_the_image) {
    Text bytes = fatbin_of(
        (Entry[MOST_ENTRIES]){{CUBIN, 90, LZ4, 90}, {CUBIN, 80, 0, 80}, {PTX, 90, ZSTD, 0}});
    assert_true(opens_at_an_edge(bytes.data, bytes.size));
    for (size_t at = 0; at < bytes.size; at++) {
        assert_false(opens_at_an_edge(bytes.data, at));
        bytes.data[at] = (char)~bytes.data[at];
        opens_at_an_edge(bytes.data, bytes.size);
        bytes.data[at] = (char)~bytes.data[at];
    }
    text_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ptx_is_what_the_driver_would_run_or_the_source_of_that),
        cmocka_unit_test(a_wrapper_leads_to_its_fat_binary),
        cmocka_unit_test(a_wrapper_in_a_file_is_not_followed_into_our_memory),
        cmocka_unit_test(each_damaged_field_is_named),
        cmocka_unit_test(text_must_be_ptx),
        cmocka_unit_test(too_much_code_is_refused_uncopied),
        cmocka_unit_test(no_cut_and_no_changed_byte_leads_out_of_the_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
