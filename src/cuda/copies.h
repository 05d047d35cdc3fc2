/* Checks the ranges of copies and fills, and traces them. Each returns false, with a finding, for a
 * call that must be refused. An address of 0 stands for a side that is not linear memory. */
#ifndef GPUVET_CUDA_COPIES_H
#define GPUVET_CUDA_COPIES_H

#include "cuda/driver.h"
#include "record/records.h"

typedef struct {
    uint64_t address, size;
    Access access;
} Range;

/* The ranges that a copy reads and writes. Returns the number of its bytes. */
uint64_t copies_ranges(const CUDA_MEMCPY3D *copy, Range out[2]);
Range copies_fill_range(uint64_t to, uint64_t row, uint64_t pitch, uint64_t height);
bool copies_range_fits(const char *call, Range range);

bool copies_fit(const char *call, uint64_t to, uint64_t from, uint64_t size);
bool copies_fill_fits(const char *call, uint64_t to, uint64_t row, uint64_t pitch, uint64_t height);
bool copies_2d_fit(const char *call, const CUDA_MEMCPY2D *copy);
bool copies_3d_fit(const char *call, const CUDA_MEMCPY3D *copy);
bool copies_peer_fit(const char *call, const CUDA_MEMCPY3D_PEER *copy);
bool copies_batch_fits(const char *call, const CUdeviceptr *to, const CUdeviceptr *from,
                       const size_t *sizes, size_t count);
bool copies_3d_batch_fits(const char *call, const BatchCopy *list, size_t count);

#endif
