/* Cases that allocate, free, copy and ask about memory. */
#include "client.h"

#define REFUSED_IF_BAD(call) REQUIRE((call) == (bad ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS))

enum { PAGE = 4096, LARGE = 40 * MEBIBYTE, CAPACITY = 64 * MEBIBYTE };

static char host[2 * BYTES];

static CUdeviceptr allocate_kind(size_t size) {
    CUdeviceptr address;
    size_t pitch;
    if (is("managed"))
        CU(cuMemAllocManaged, &address, size, CU_MEM_ATTACH_GLOBAL);
    else if (is("pinned"))
        CU(cuMemAllocHost, (void **)&address, size);
    else if (is("stream-ordered"))
        CU(cuMemAllocAsync, &address, size, NULL);
    else if (is("pitched"))
        CU(cuMemAllocPitch, &address, &pitch, size / 2, 2, 4);
    else
        address = allocate(size);
    return address;
}

static CUresult free_kind(CUdeviceptr address) {
    return is("pinned")           ? TRY(cuMemFreeHost, (void *)address)
           : is("stream-ordered") ? TRY(cuMemFreeAsync, address, NULL)
                                  : TRY(cuMemFree, address);
}

CASE(range) {
    CUdeviceptr data = allocate_kind(PAGE);
    CUdeviceptr base;
    size_t size;
    CU(cuMemGetAddressRange, &base, &size, data + 100);
    REQUIRE(base == data && size == PAGE);
    CU(cuPointerGetAttribute, &base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, data + PAGE - 1);
    CU(cuPointerGetAttribute, &size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, data);
    REQUIRE(base == data && size == PAGE);
    REQUIRE(TRY(cuMemGetAddressRange, &base, &size, data - 1));
    REQUIRE(TRY(cuMemGetAddressRange, &base, &size, data + PAGE));
    launch(load_function(), data + 8);
    REQUIRE(!free_kind(data));
    REQUIRE(TRY(cuMemGetAddressRange, &base, &size, data));
}

CASE(free_twice) {
    CUdeviceptr data = allocate_kind(PAGE);
    REQUIRE(!free_kind(data));
    REQUIRE(free_kind(data) == CUDA_ERROR_INVALID_VALUE);
}

CASE(double_free) {
    CUdeviceptr old = allocate(BYTES);
    CU(cuMemFree, old);
    CUdeviceptr fresh = allocate(BYTES);
    REFUSED_IF_BAD(TRY(cuMemFree, bad ? old : 0));
    CU(cuMemFree, fresh);
}

CASE(free_of_interior) {
    CUdeviceptr data = allocate(BYTES);
    REFUSED_IF_BAD(TRY(cuMemFree, bad ? data + 8 : 0));
    CU(cuMemFree, data);
}

CASE(free_of_host_memory) {
    REFUSED_IF_BAD(TRY(cuMemFree, bad ? (CUdeviceptr)host : 0));
}

CASE(free_by_wrong_call) {
    CUdeviceptr data = allocate(BYTES);
    REFUSED_IF_BAD(TRY(cuMemFreeHost, bad ? (void *)data : NULL));
    CU(cuMemFree, data);
}

CASE(leak) {
    CUdeviceptr data = allocate(BYTES);
    CU(cuMemFree, bad ? 0 : data);
}

#define ACCESS(name, call)                                                                         \
    CASE(name) {                                                                                   \
        CUdeviceptr data = allocate(BYTES);                                                        \
        CUdeviceptr larger = allocate(sizeof host);                                                \
        REFUSED_IF_BAD(call);                                                                      \
        CU(cuMemFree, data);                                                                       \
        CU(cuMemFree, larger);                                                                     \
    }

/* The last row ends at the buffer's end, though a whole pitch more would not fit. */
static CUresult copy_rows(CUdeviceptr to) {
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 200,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = to,
                          .dstPitch = 300,
                          .WidthInBytes = 100 + bad,
                          .Height = 4};
    return TRY(cuMemcpy2D, &rows);
}

/* Two layers of two rows, which are packed in the source. */
static CUresult copy_batch(CUdeviceptr to, CUdeviceptr from) {
    const uint64_t pointer = 1;
    uint64_t copy[] = {pointer, from, 0, 0, 0, pointer, to, 300, 0, 0, 100 + bad, 2, 2, 1};
    return EXACT(cuMemcpy3DBatchAsync_v2, (size_t, void *, uint64_t, CUstream))(1, copy, 0, NULL);
}

ACCESS(copy_in, TRY(cuMemcpyHtoD, data, host, BYTES + bad))
ACCESS(copy_out, TRY(cuMemcpyDtoH, host, data + 900, 100 + bad))
ACCESS(copy_across, TRY(cuMemcpyDtoD, larger, data, BYTES + bad))
ACCESS(copy_async, TRY(cuMemcpyAsync, data, larger, BYTES + bad, NULL))
ACCESS(copy_rows, copy_rows(data))
ACCESS(copy_batch, copy_batch(data, larger))
ACCESS(fill_bytes, TRY(cuMemsetD8, data - bad, 1, BYTES))
ACCESS(fill_rows, TRY(cuMemsetD2D32, data, 300, 1, 25, 4 + bad))
ACCESS(write_value, TRY(cuStreamWriteValue64, NULL, data + BYTES - (bad ? 0 : 8), 1, 0))

CASE(copy_from_freed) {
    CUdeviceptr old = allocate(BYTES);
    CU(cuMemFree, old);
    CUdeviceptr fresh = allocate(BYTES);
    REFUSED_IF_BAD(TRY(cuMemcpyDtoH, host, bad ? old : fresh, BYTES));
    CU(cuMemFree, fresh);
}

CASE(copy_to_variable) {
    CUdeviceptr table;
    CU(cuModuleGetGlobal, &table, NULL, load_module("kernels.cubin"), "table");
    REFUSED_IF_BAD(TRY(cuMemcpyHtoD, table, host, BYTES + bad));
}

static CUdeviceptr map_external(size_t offset, size_t size) {
    CUdeviceptr address;
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {.offset = offset, .size = size};
    CU(cuExternalMemoryGetMappedBuffer, &address, (CUexternalMemory)host, &part);
    return address;
}

CASE(copy_to_overlapping_imports) {
    CUdeviceptr whole = map_external(0, BYTES);
    map_external(0, 100);
    REFUSED_IF_BAD(TRY(cuMemcpyHtoD, whole, host, BYTES + bad));
}

/* Two such blocks do not fit at once. */
CASE(room) {
    fake->capacity = CAPACITY;
    for (int i = 0; i < 3; i++)
        REQUIRE(!free_kind(allocate_kind(LARGE)));
    CUdeviceptr none;
    REQUIRE(TRY(cuMemAlloc, &none, 2 * CAPACITY) == CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(room_for_context) {
    fake->capacity = CAPACITY;
    CU(cuMemFree, allocate(LARGE));
    new_context(0);
}

CASE(no_room_for_zones) {
    CU(cuMemFree, allocate(1));
    CUfunction function = load_function();
    CUdeviceptr none;
    REQUIRE(TRY(cuMemAlloc, &none, 2 * fake->capacity) == CUDA_ERROR_OUT_OF_MEMORY);
    fake->capacity = fake->used[0] + BYTES;
    use(function);
}

static void allocate_part(void) {
    use_device(0);
    allocate(LARGE * 2 / 3);
}

/* The second thread runs short while the first is giving the quarantine back. */
CASE(room_for_two_threads) {
    fake->capacity = CAPACITY;
    CU(cuMemFree, allocate(LARGE));
    race("cuMemFree_v2", true, allocate_part);
    allocate_part();
    finish_race();
}

static size_t unused_bytes(void) {
    size_t unused;
    size_t total;
    CU(cuMemGetInfo, &unused, &total);
    return unused;
}

CASE(quarantine_counts_as_free) {
    CUcontext other = new_context(0);
    CU(cuMemFree, allocate(1));
    use_device(0);
    CU(cuMemFree, allocate(1));
    size_t before = unused_bytes();
    CU(cuMemFree, allocate(LARGE));
    REQUIRE(fake->used[0] > LARGE && unused_bytes() == before);
    CU(cuCtxSetCurrent, other);
    REQUIRE(unused_bytes() == before);
    use_device(1);
    REQUIRE(unused_bytes() == fake->capacity);
}

CASE(free_waits) {
    CUdeviceptr data = allocate_kind(PAGE);
    launch(load_function(), data);
    size_t used = fake->used[0];
    REQUIRE(!fake->waits && !free_kind(data));
    REQUIRE(fake->waits == !is("stream-ordered") && fake->used[0] == used);
}

CASE(quarantine_is_capped) {
    CU(cuMemFree, allocate(1));
    size_t own = fake->used[0]; /* the agent's state */
    for (int i = 0; i < 100; i++)
        REQUIRE(!free_kind(allocate_kind(MEBIBYTE)));
    printf("used mebibytes=%zu\n", (fake->used[0] - own) / MEBIBYTE);
}

CASE(pool_destroyed_beside_endless_kernel) {
    CU(cuMemFree, allocate(BYTES));
    fake->endless[0] = true;
    CU(cuMemPoolDestroy, (CUmemoryPool)host);
}

CASE(free_during_capture) {
    CUdeviceptr data = allocate(BYTES);
    CUstream stream = new_stream();
    CUgraph graph;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    REQUIRE(TRY(cuMemFree, data) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(TRY(cuStreamEndCapture, stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CU(cuMemFree, data);
}

CASE(free_after_driver_has_shut_down) {
    CUdeviceptr data = allocate(BYTES);
    fail("*", CUDA_ERROR_DEINITIALIZED, 1000);
    REQUIRE(TRY(cuMemFree, data) == CUDA_ERROR_DEINITIALIZED);
}

CASE(calls_that_fail) {
    CUdeviceptr data = allocate(BYTES);
    fail("cuMemAlloc_v2", CUDA_ERROR_NOT_PERMITTED, 1);
    REQUIRE(TRY(cuMemAlloc, &(CUdeviceptr){0}, BYTES) == CUDA_ERROR_NOT_PERMITTED);
    CU(cuMemFree, data);
}

static CUdeviceptr taken;

static void take_the_address(void) {
    use_device(0);
    taken = allocate(BYTES);
}

/* With no byte to be had, a free goes straight to the driver. */
CASE(address_taken_during_free) {
    CUdeviceptr data = allocate(BYTES);
    fail("cuMemAlloc_v2", CUDA_ERROR_OUT_OF_MEMORY, 1);
    race("cuMemFree_v2", false, take_the_address);
    CU(cuMemFree, data);
    finish_race();
    REQUIRE(taken == data);
    CU(cuMemFree, taken);
}

static void reserve_and_map(void) {
    use_device(0);
    CU(cuMemAddressReserve, &taken, PAGE, 0, 0, 0);
    CU(cuMemMap, taken, PAGE, 0, 1, 0);
}

CASE(addresses_taken_during_their_free) {
    CUfunction function = load_function();
    reserve_and_map();
    CUdeviceptr first = taken;
    CU(cuMemUnmap, first, PAGE);
    race("cuMemAddressFree", false, reserve_and_map);
    CU(cuMemAddressFree, first, PAGE);
    finish_race();
    REQUIRE(taken == first);
    launch(function, taken);
    CU(cuMemUnmap, taken, PAGE);
}

static CUdeviceptr contested;
static CUstream contested_in;

static void free_contested(void) {
    use_device(0);
    CU(cuMemFreeAsync, bad ? contested : allocate(BYTES), contested_in);
}

/* The other thread frees the buffer after this one has found it live. */
CASE(frees_race) {
    contested_in = new_stream();
    CU(cuMemAllocAsync, &contested, BYTES, contested_in);
    race("cuEventRecord", false, free_contested);
    REFUSED_IF_BAD(TRY(cuMemFreeAsync, contested, contested_in));
    finish_race();
    CU(cuMemFreeAsync, allocate(BYTES), contested_in);
    REQUIRE(fake->events == 3U - bad); /* one for each block that is held */
}

/* The last frees have no event yet when their memory is needed. */
CASE(legacy_frees_share_events) {
    CUdeviceptr data;
    CU(cuMemFree, allocate(1));
    fake->capacity = fake->used[0] + 100 * (size_t)MEBIBYTE;
    for (int i = 0; i < 83; i++) {
        CU(cuMemAllocAsync, &data, MEBIBYTE, NULL);
        CU(cuMemFreeAsync, data, NULL);
    }
    REQUIRE(fake->recorded == 2);
    CU(cuMemFree, allocate(99 * (size_t)MEBIBYTE));
    REQUIRE(fake->recorded > 2);
}
