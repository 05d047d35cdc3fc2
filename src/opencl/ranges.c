/* Checks copies, fills and maps against the sizes of buffers and images. */
#include "opencl/ranges.h"

#include "tools/lifetime.h"

#include <stdio.h>

enum { AXES = 3 };

bool ocl_range(Call *call, Access access, cl_mem buffer, size_t offset, size_t size) {
    Memory *memory = ocl_object_find(CLASS_MEMORY, buffer);
    if (memory && ocl_object_retired(&memory->object))
        ocl_memory_report(call, memory, access, offset, size);
    else if (memory && memory->buffer.kind == OBJECT_CL_BUFFER &&
             !lifetime_check_offset(call->name, &memory->buffer, (int64_t)offset, size, access))
        ocl_refuse(call, CL_INVALID_VALUE);
    ocl_object_drop(memory);
    return !call->refused;
}

/* a * b + c, or a number that is too large for any buffer. */
static size_t multiply_add(size_t a, size_t b, size_t c) {
    size_t result;
    bool wrapped =
        __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
    return wrapped ? INT64_MAX : result;
}

static bool is_empty(const size_t *region) {
    return !region || !region[0] || !region[1] || !region[2];
}

size_t ocl_rect_offset(const size_t *origin, const size_t *region, size_t row_pitch,
                       size_t slice_pitch) {
    if (!origin || is_empty(region))
        return 0;
    size_t row = row_pitch ? row_pitch : region[0];
    size_t slice = slice_pitch ? slice_pitch : multiply_add(region[1], row, 0);
    return multiply_add(origin[2], slice, multiply_add(origin[1], row, origin[0]));
}

bool ocl_rect(Call *call, Access access, cl_mem buffer, const size_t *origin, const size_t *region,
              size_t row_pitch, size_t slice_pitch) {
    if (!origin || is_empty(region))
        return ocl_usable(call, CLASS_MEMORY, buffer);
    size_t far_corner[] = {region[0], region[1] - 1, region[2] - 1};
    return ocl_range(call, access, buffer, ocl_rect_offset(origin, region, row_pitch, slice_pitch),
                     ocl_rect_offset(far_corner, region, row_pitch, slice_pitch));
}

static size_t image_size(cl_mem image, cl_image_info name) {
    size_t size = 0;
    ocl.clGetImageInfo(image, name, sizeof size, &size, NULL);
    return size;
}

static bool is_image(const Memory *memory) {
    return memory && memory->buffer.kind == OBJECT_CL_IMAGE;
}

/* An array's index is the axis after the last of its images. Axes beyond that get 0. */
static void measure(cl_mem image, size_t extent[AXES]) {
    extent[0] = image_size(image, CL_IMAGE_WIDTH);
    extent[1] = image_size(image, CL_IMAGE_HEIGHT);
    extent[2] = image_size(image, CL_IMAGE_DEPTH);
    cl_mem_object_type type = 0;
    ocl.clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        extent[type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : 2] =
            image_size(image, CL_IMAGE_ARRAY_SIZE);
    if (type != CL_MEM_OBJECT_IMAGE3D && type != CL_MEM_OBJECT_IMAGE2D_ARRAY)
        extent[2] = 0;
    if (type == CL_MEM_OBJECT_IMAGE1D || type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
        extent[1] = 0;
}

void ocl_image_region(cl_mem image, size_t region[AXES]) {
    measure(image, region);
    for (size_t axis = 0; axis < AXES; axis++)
        region[axis] = MAX(region[axis], 1);
}

static void check_region(Call *call, Access access, const Memory *image, const size_t *origin,
                         const size_t *region) {
    size_t extent[AXES];
    measure(image->object.handle, extent);
    for (size_t axis = 0; axis < AXES && extent[axis]; axis++) {
        if (origin[axis] <= extent[axis] && region[axis] <= extent[axis] - origin[axis])
            continue;
        char detail[160];
        snprintf(detail, sizeof detail,
                 "on axis %zu the region starts at %zu and has a length of %zu, but the image's "
                 "length is %zu",
                 axis, origin[axis], region[axis], extent[axis]);
        RecordFinding finding = {.kind = FINDING_OUT_OF_BOUNDS,
                                 .access = access,
                                 .offset = (int64_t)image->buffer.size,
                                 .detail = model_string(detail)};
        ocl_object_report(call, &image->object, finding);
        ocl_refuse(call, CL_INVALID_VALUE);
        return;
    }
}

bool ocl_region(Call *call, Access access, cl_mem image, const size_t *origin,
                const size_t *region) {
    if (!ocl_usable(call, CLASS_MEMORY, image))
        return false;
    Memory *memory = ocl_object_find(CLASS_MEMORY, image);
    if (is_image(memory) && origin && !is_empty(region))
        check_region(call, access, memory, origin, region);
    ocl_object_drop(memory);
    return !call->refused;
}

size_t ocl_region_bytes(cl_mem image, const size_t *region) {
    Memory *memory = ocl_object_find(CLASS_MEMORY, image);
    size_t bytes = is_image(memory) && region ? image_size(image, CL_IMAGE_ELEMENT_SIZE) : 0;
    for (size_t axis = 0; bytes && axis < AXES; axis++)
        bytes = multiply_add(bytes, region[axis], 0);
    ocl_object_drop(memory);
    return bytes;
}
