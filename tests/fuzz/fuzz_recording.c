/* Fuzzes the reader of recordings, the analysis and the reports. The input is the files of `names`,
 * with SEPARATOR between them. A stream may be given as its records alone. */
#include "fuzz.h"
#include "record/layout.h"
#include "record/records.h"
#include "reports.h"

#define SEPARATOR "\n--next--\n"

static const char *const names[] = {"manifest",   "1-7.stream", "1-7.warps",  "1-7.steps",
                                    "2-8.stream", "holders",    "frameworks", "suppressions"};

static Span next_part(Span *rest) {
    const char *end = memmem(rest->data, rest->size, SEPARATOR, strlen(SEPARATOR));
    Span part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = MIN(part.size + strlen(SEPARATOR), rest->size);
    *rest = (Span){rest->data + taken, rest->size - taken};
    return part;
}

static void write_records(const char *name, Span records) {
    uint32_t used = (uint32_t)(sizeof(ChunkHeader) + records.size), size = MAX(used, CHUNK_MIN);
    StreamHeader header = {.format = RECORDING_FORMAT,
                           .first_chunk = sizeof header,
                           .pid = (uint32_t)(name[2] - '0'),
                           .end = sizeof header + size};
    static const char zeros[CHUNK_MIN];
    memcpy(header.magic, STREAM_MAGIC, sizeof header.magic);
    Text stream = {0};
    text_append(&stream, &header, sizeof header);
    text_append(&stream, &(ChunkHeader){LANE_SHARED, size, used, 0}, sizeof(ChunkHeader));
    text_append(&stream, records.data, records.size);
    text_append(&stream, zeros, size - used);
    fuzz_write(name, text_span(&stream));
    text_free(&stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Span rest = {(const char *)data, size};
    fuzz_clear();
    for (size_t i = 0; i < COUNT_OF(names) && rest.size; i++) {
        Span part = next_part(&rest);
        if (part.size && strstr(names[i], STREAM_SUFFIX) && !span_starts(part, STREAM_MAGIC))
            write_records(names[i], part);
        else if (part.size)
            fuzz_write(names[i], part);
    }
    reports_write_all(fuzz_folder());
    reports_export(fuzz_folder(), size / 16);
    reports_compare(fuzz_folder(), size & 8 ? STORED "/trace/trace" : fuzz_folder());
    reports_compare(STORED "/steps/all", fuzz_folder());
    return 0;
}

/* Empty if there is no whole one. */
static Span pick_record(Span records, unsigned *seed) {
    Span picked = {records.data, 0};
    RecordHeader header;
    for (size_t at = 0, count = 1; records.size - at >= sizeof header; count++) {
        memcpy(&header, records.data + at, sizeof header);
        if (layout_record_size(&header) > records.size - at)
            break;
        if (!fuzz_below(seed, count))
            picked = (Span){records.data + at, layout_record_size(&header)};
        at += layout_record_size(&header);
    }
    return picked;
}

static void change_field(char *body, size_t size, unsigned *seed) {
    static const uint64_t edges[] = {INT32_MAX, 1U << 31,   UINT32_MAX,
                                     INT64_MAX, 1ULL << 63, UINT64_MAX};
    uint64_t value = fuzz_below(seed, 3) ? fuzz_below(seed, 2U << fuzz_below(seed, 6))
                                         : edges[fuzz_below(seed, COUNT_OF(edges))];
    size_t width = value >> 32 ? sizeof(uint64_t) : sizeof(uint32_t);
    if (size >= width)
        memcpy(body + fuzz_below(seed, size / width) * width, &value, width);
}

/* Appends the record with another type, field or tail, and with sizes that agree. */
static void change_record(Span record, unsigned *seed, Text *out) {
    enum { ANY_BODY = sizeof(RecordFinding), GROWTH = 64 };
    RecordHeader header;
    memcpy(&header, record.data, sizeof header);
    char *bytes = calloc(record.size + ANY_BODY + GROWTH, 1), *body = bytes + sizeof header;
    REQUIRE(bytes);
    memcpy(bytes, record.data, record.size);
    size_t choice = fuzz_below(seed, 8);
    if (!choice) {
        header.type = (uint16_t)(1 + fuzz_below(seed, RECORD_STEPPED));
        header.body_size = MAX(header.body_size, ANY_BODY);
    } else if (choice < 3) {
        header.tail_size = (uint32_t)LLVMFuzzerMutate(
            (uint8_t *)body + header.body_size, header.tail_size, header.tail_size + GROWTH - 8);
    } else {
        change_field(body, header.body_size + (choice == 3 ? header.tail_size : 0), seed);
    }
    memcpy(bytes, &header, sizeof header);
    text_append(out, bytes, layout_record_size(&header));
    free(bytes);
}

/* Most changes are to whole records, since the reader stops at one whose sizes are wrong. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    Span rest = {(const char *)data, size};
    next_part(&rest);
    Span records = next_part(&rest);
    Span old = pick_record(records, &seed), new = pick_record(records, &seed);
    size_t choice = fuzz_below(&seed, 10);
    if (!old.size || choice < 3)
        return LLVMFuzzerMutate(data, size, room);
    if (choice < 5) {
        (choice == 3 ? &old : &new)->size = 0;
        return fuzz_replace(data, size, room, old, new);
    }
    Text changed = {0};
    change_record(old, &seed, &changed);
    size = fuzz_replace(data, size, room, old, text_span(&changed));
    text_free(&changed);
    return size;
}
