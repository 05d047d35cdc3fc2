/* Puts a case's buffers back at their old addresses, through the driver's virtual memory. They
 * cannot be kept free beforehand: what is mapped when the driver starts, it avoids for good. */
#include "replay/cuda/cuda.h"

/* The driver hands out addresses in blocks of this size, and takes a wish only for a whole one. */
#define BLOCK (UINT64_C(32) << 20)

typedef struct {
    uint64_t start, end;
} Extent;
typedef VEC(Extent) Extents;

static Extents reserved, mapped;
static VEC(CUdeviceptr) allocated;

/* To a check, a mapping is one buffer, and an overrun within it would pass. */
static bool wants_old(const ReplayOptions *options) {
    return options->addresses == ADDRESSES_OLD ||
           (options->addresses == ADDRESSES_AUTO && !getenv("GPUVET_RECORDING"));
}

static int by_start(const void *a, const void *b) {
    uint64_t first = ((const Extent *)a)->start, second = ((const Extent *)b)->start;
    return (first > second) - (first < second);
}

/* The whole units that hold a case's buffers, with those that touch as one. */
static bool list_extents(const Case *launch, uint64_t unit, Extents *out) {
    VEC_EACH (buffer, &launch->buffers)
        if (!buffer->variable &&
            !vec_push(out, (Extent){buffer->address / unit * unit,
                                    round_up(buffer->address + MAX(buffer->size, 1), unit)}))
            return false;
    if (!out->count)
        return true;
    qsort(out->items, out->count, sizeof(Extent), by_start);
    size_t kept = 0;
    VEC_EACH (extent, out) {
        if (extent->start > out->items[kept].end)
            out->items[++kept] = *extent;
        out->items[kept].end = MAX(out->items[kept].end, extent->end);
    }
    out->count = kept + 1;
    return true;
}

static bool reserve(Extent extent) {
    CUdeviceptr address;
    if (cu.cuMemAddressReserve(&address, extent.end - extent.start, 0, extent.start, 0))
        return false;
    if (address == extent.start && vec_push(&reserved, extent))
        return true;
    cu.cuMemAddressFree(address, extent.end - extent.start);
    return false;
}

static bool map(Extent extent, const CUmemAllocationProp *properties) {
    CUmemGenericAllocationHandle memory;
    size_t size = extent.end - extent.start;
    if (!vec_reserve(&mapped, mapped.count + 1) || cu.cuMemCreate(&memory, size, properties, 0))
        return false;
    bool is_mapped = !cu.cuMemMap(extent.start, size, 0, memory, 0);
    cu.cuMemRelease(memory);
    if (is_mapped)
        mapped.items[mapped.count++] = extent;
    return is_mapped &&
           !cu.cuMemSetAccess(
               extent.start, size,
               &(CUmemAccessDesc){properties->location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
}

static bool is_in(const Extents *extents, uint64_t address) {
    VEC_EACH (extent, extents)
        if (address >= extent->start && address < extent->end)
            return true;
    return false;
}

/* What it cannot get is left without an address. */
static void take_old_addresses(Session *session, CUdevice device) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    Extents blocks = {0}, pages = {0}, usable = {0};
    size_t page = 0;
    if (!cu.cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) &&
        page && BLOCK % page == 0 && list_extents(&session->launch, BLOCK, &blocks) &&
        list_extents(&session->launch, page, &pages)) {
        VEC_EACH (block, &blocks)
            reserve(*block);
        VEC_EACH (extent, &pages)
            if (is_in(&reserved, extent->start) && map(*extent, &properties) &&
                !vec_push(&usable, *extent))
                break;
    }
    for (size_t i = 0; i < session->launch.buffers.count; i++) {
        const CaseBuffer *buffer = &session->launch.buffers.items[i];
        if (!buffer->variable && is_in(&usable, buffer->address))
            session->held[i].address = buffer->address;
    }
    vec_free(&blocks);
    vec_free(&pages);
    vec_free(&usable);
}

bool addresses_allocate(Session *session, CUdevice device) {
    if (wants_old(session->options))
        take_old_addresses(session, device);
    for (size_t i = 0; i < session->launch.buffers.count; i++) {
        const CaseBuffer *buffer = &session->launch.buffers.items[i];
        CUdeviceptr address;
        if (buffer->variable || session->held[i].address)
            continue;
        if (session->options->addresses == ADDRESSES_OLD)
            return error_set(session->error,
                             "the old address of %s is taken in this process; try again, or "
                             "without --addresses old",
                             buffer->file);
        if (!cuda_succeeds(session, "allocating a buffer",
                           cu.cuMemAlloc_v2(&address, MAX(buffer->size, 1))))
            return false;
        if (!vec_push(&allocated, address))
            return error_set(session->error, "out of memory");
        session->held[i].address = address;
    }
    if (allocated.count && wants_old(session->options))
        session_remark(session, "some buffers could not have their old addresses");
    return true;
}

void addresses_free(void) {
    VEC_EACH (extent, &mapped)
        cu.cuMemUnmap(extent->start, extent->end - extent->start);
    VEC_EACH (extent, &reserved)
        cu.cuMemAddressFree(extent->start, extent->end - extent->start);
    VEC_EACH (address, &allocated)
        cu.cuMemFree_v2(*address);
    mapped.count = reserved.count = allocated.count = 0;
}
