/* Checks of the part of a buffer or image that a command names. Each returns false, with a finding
 * and the call refused, if the part is out of range or the object has been released. Arguments that
 * are wrong in other ways are left to the driver. */
#ifndef GPUVET_OPENCL_RANGES_H
#define GPUVET_OPENCL_RANGES_H

#include "opencl/memory.h"

bool ocl_range(Call *call, Access access, cl_mem buffer, size_t offset, size_t size);
bool ocl_rect(Call *call, Access access, cl_mem buffer, const size_t *origin, const size_t *region,
              size_t row_pitch, size_t slice_pitch);
bool ocl_region(Call *call, Access access, cl_mem image, const size_t *origin,
                const size_t *region);
/* Where a rectangle starts; 0 if its arguments are not valid. */
size_t ocl_rect_offset(const size_t *origin, const size_t *region, size_t row_pitch,
                       size_t slice_pitch);
/* The region that is all of an image. */
void ocl_image_region(cl_mem image, size_t region[3]);
/* The size of a region's pixels, or 0 if it is not known. */
size_t ocl_region_bytes(cl_mem image, const size_t *region);

static inline Access ocl_map_access(cl_map_flags flags) {
    return flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) ? ACCESS_WRITE : ACCESS_READ;
}

#endif
