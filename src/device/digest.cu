// The digest's kernel for CUDA. Each block leaves one part, and the host merges those.
#include "device/digest.h"

extern "C" __global__ void __launch_bounds__(DIGEST_GROUP)
    gpuvet_digest(const DigestJob job, const unsigned char *__restrict__ bytes, DigestPart *out) {
    __shared__ DigestPart parts[DIGEST_GROUP];
    unsigned thread = threadIdx.x;
    parts[thread] = digest_share(&job, bytes, blockIdx.x, thread, DIGEST_GROUP);
    for (unsigned half = DIGEST_GROUP / 2; half; half /= 2) {
        __syncthreads();
        if (thread < half)
            parts[thread] = digest_merge(parts[thread], parts[thread + half]);
    }
    if (!thread)
        out[blockIdx.x] = parts[0];
}
