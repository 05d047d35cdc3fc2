/* Judges frees, copies and fills by what the model knows of their buffers. */
#include "tools/lifetime.h"

#include "model/process.h"

static COLD void report(RecordFinding finding, const char *call, const Buffer *buffer) {
    finding.call = model_string(call);
    finding.stack = model_stack();
    if (buffer)
        model_buffer_describe(buffer, &finding);
    model_finding(&finding);
}

/* The model also answers for the address just past a block, where other memory may begin. */
static inline bool find_holder(uint64_t address, Buffer *out) {
    return model_buffer_find(address, out) &&
           (address == out->base || address < out->base + out->size + out->back);
}

static FreeVerdict refuse_free(FindingKind kind, const char *call, uint64_t address,
                               const Buffer *buffer, const char *detail) {
    RecordFinding finding = {
        .kind = kind, .address = address, .flags = FINDING_SKIPPED, .detail = model_string(detail)};
    report(finding, call, buffer);
    return FREE_REFUSED;
}

FreeVerdict lifetime_free(const char *call, uint64_t address, unsigned kinds, Buffer *out) {
    if (!find_holder(address, out))
        return FREE_UNKNOWN;
    if (address != out->base)
        return refuse_free(FINDING_INVALID_FREE, call, address, out, NULL);
    if (!out->freed && !(kinds & KIND_BIT(out->kind)))
        return refuse_free(FINDING_INVALID_FREE, call, address, out,
                           "this call cannot free that kind of memory");
    if (!model_buffer_free(out->id, out))
        return refuse_free(FINDING_DOUBLE_FREE, call, address, out, NULL);
    return FREE_DONE;
}

void lifetime_free_failed(const char *call, uint64_t address) {
    RecordFinding finding = {.kind = FINDING_INVALID_FREE, .address = address};
    Buffer buffer;
    if (model_buffer_recall(address, &buffer)) {
        if (address == buffer.base && buffer.freed)
            finding.kind = FINDING_DOUBLE_FREE;
        else if (address == buffer.base)
            finding.detail = model_string("the memory had already gone with its context");
        report(finding, call, &buffer);
    } else if (model_inherited()) {
        model_note(NOTE_INFO, 1, "%s failed in a forked child, on memory that may be its parent's",
                   call);
    } else if (address) {
        report(finding, call, NULL);
    }
}

HOT bool lifetime_check_offset(const char *call, const Buffer *buffer, int64_t offset,
                               uint64_t size, Access access) {
    bool fits =
        offset >= 0 && (uint64_t)offset <= buffer->size && size <= buffer->size - (uint64_t)offset;
    if (!buffer->freed && (fits || !size))
        return true;
    RecordFinding finding = {.kind = buffer->freed ? FINDING_USE_AFTER_FREE : FINDING_OUT_OF_BOUNDS,
                             .address = buffer->base + (uint64_t)offset,
                             .size = size,
                             .access = access,
                             .flags = FINDING_SKIPPED};
    report(finding, call, buffer);
    return false;
}

/* A program may grow a mapping by reserving the addresses that follow it, and copy across both. */
static bool is_all_mapped(Buffer buffer, uint64_t address, uint64_t size) {
    while (buffer.kind == OBJECT_MAPPED && !buffer.freed && buffer.size) {
        uint64_t end = buffer.base + buffer.size;
        if (size <= end - address)
            return true;
        if (!find_holder(end, &buffer) || buffer.base != end)
            break;
    }
    return false;
}

HOT bool lifetime_check_range(const char *call, uint64_t address, uint64_t size, Access access) {
    Buffer buffer;
    if (!size || !find_holder(address, &buffer))
        return true;
    /* What follows registered memory is the program's own, as is what is no longer registered. */
    if (buffer.kind == OBJECT_REGISTERED || is_all_mapped(buffer, address, size))
        return true;
    return lifetime_check_offset(call, &buffer, (int64_t)(address - buffer.base), size, access);
}
