/* Works out the first and last byte that each kind of copy touches. */
#include "cuda/copies.h"

#include "base/settings.h"
#include "cuda/trace/tracing.h"
#include "tools/lifetime.h"

HOT bool copies_range_fits(const char *call, Range range) {
    return !range.address || lifetime_check_range(call, range.address, range.size, range.access);
}

/* `size` is without the gaps between rows. */
static HOT bool both_fit(const char *call, const Range ranges[2], uint64_t size, CopyKind kind) {
    bool source_fits = copies_range_fits(call, ranges[0]);
    bool fit = copies_range_fits(call, ranges[1]) && source_fits;
    if (fit && settings_trace())
        tracing_copy(ranges, size, kind);
    return fit;
}

HOT bool copies_fit(const char *call, uint64_t to, uint64_t from, uint64_t size) {
    return both_fit(call, (Range[]){{from, size, ACCESS_READ}, {to, size, ACCESS_WRITE}}, size,
                    COPY_PLAIN);
}

/* From the start of the first of some evenly spaced pieces to the end of the last. */
static uint64_t extent(uint64_t piece, uint64_t spacing, uint64_t count) {
    uint64_t bytes;
    if (!piece || !count)
        return 0;
    return __builtin_mul_overflow(spacing, count - 1, &bytes) ||
                   __builtin_add_overflow(bytes, piece, &bytes)
               ? UINT64_MAX
               : bytes;
}

Range copies_fill_range(uint64_t to, uint64_t row, uint64_t pitch, uint64_t height) {
    return (Range){to, extent(row, pitch, height), ACCESS_WRITE};
}

HOT bool copies_fill_fits(const char *call, uint64_t to, uint64_t row, uint64_t pitch,
                          uint64_t height) {
    return both_fit(call, (Range[]){{0}, copies_fill_range(to, row, pitch, height)}, row * height,
                    COPY_FILL);
}

typedef struct {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    uint64_t x, y, z, pitch, rows;
} Side;

static Range range_of(Side side, const CUDA_MEMCPY3D *copy, Access access) {
    uint64_t base = side.type == CU_MEMORYTYPE_HOST ? (uint64_t)side.host : side.device;
    if (side.type == CU_MEMORYTYPE_ARRAY || !base)
        return (Range){0};
    uint64_t slice = extent(copy->WidthInBytes, side.pitch, copy->Height);
    return (Range){base + (side.z * side.rows + side.y) * side.pitch + side.x,
                   extent(slice, side.rows * side.pitch, copy->Depth), access};
}

#define SIDE(copy, side)                                                                           \
    (Side) {                                                                                       \
        (copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device,                        \
            (copy)->side##XInBytes, (copy)->side##Y, (copy)->side##Z, (copy)->side##Pitch,         \
            (copy)->side##Height                                                                   \
    }

uint64_t copies_ranges(const CUDA_MEMCPY3D *copy, Range out[2]) {
    out[0] = range_of(SIDE(copy, src), copy, ACCESS_READ);
    out[1] = range_of(SIDE(copy, dst), copy, ACCESS_WRITE);
    return copy->WidthInBytes * copy->Height * copy->Depth;
}

bool copies_3d_fit(const char *call, const CUDA_MEMCPY3D *copy) {
    Range ranges[2];
    return !copy || both_fit(call, ranges, copies_ranges(copy, ranges), COPY_PLAIN);
}

/* It has contexts where the other has reserved fields. */
bool copies_peer_fit(const char *call, const CUDA_MEMCPY3D_PEER *copy) {
    CUDA_MEMCPY3D same;
    _Static_assert(sizeof same == sizeof *copy, "the layouts agree");
    return !copy || copies_3d_fit(call, memcpy(&same, copy, sizeof same));
}

#define FLAT_SIDE(copy, side)                                                                      \
    .side##MemoryType = (copy)->side##MemoryType, .side##Host = (copy)->side##Host,                \
    .side##Device = (copy)->side##Device, .side##XInBytes = (copy)->side##XInBytes,                \
    .side##Y = (copy)->side##Y, .side##Pitch = (copy)->side##Pitch

bool copies_2d_fit(const char *call, const CUDA_MEMCPY2D *copy) {
    return !copy || copies_3d_fit(call, &(CUDA_MEMCPY3D){FLAT_SIDE(copy, src), FLAT_SIDE(copy, dst),
                                                         .WidthInBytes = copy->WidthInBytes,
                                                         .Height = copy->Height, .Depth = 1});
}

bool copies_batch_fits(const char *call, const CUdeviceptr *to, const CUdeviceptr *from,
                       const size_t *sizes, size_t count) {
    bool fits = true;
    for (size_t i = 0; to && from && sizes && i < count; i++)
        fits &= copies_fit(call, to[i], from[i], sizes[i]);
    return fits;
}

/* Opposite an array the unit is its element, so the range in bytes is at least this long. */
static Range operand_range(const struct BatchOperand *operand, const BatchCopy *copy,
                           Access access) {
    if (operand->type != OPERAND_TYPE_POINTER)
        return (Range){0};
    uint64_t pitch = operand->pitch ? operand->pitch : copy->width;
    uint64_t rows = operand->rows ? operand->rows : copy->height;
    return (Range){operand->address,
                   extent(extent(copy->width, pitch, copy->height), rows * pitch, copy->depth),
                   access};
}

bool copies_3d_batch_fits(const char *call, const BatchCopy *list, size_t count) {
    bool fits = true;
    for (size_t i = 0; list && i < count; i++)
        fits &= both_fit(call,
                         (Range[]){operand_range(&list[i].from, &list[i], ACCESS_READ),
                                   operand_range(&list[i].to, &list[i], ACCESS_WRITE)},
                         list[i].width * list[i].height * list[i].depth, COPY_PLAIN);
    return fits;
}
