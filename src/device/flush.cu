/* Follows each launch of a full memory trace, with one warp for each stage. It fills up the chunk
 * that has been begun, so that it goes to the host. */
#include "device/pipe.cuh"

extern "C" __global__ void __gpuvet_flush(uint64_t pipe) {
    Stage stage = stage_of(pipe, blockIdx.x);
    uint64_t at = 0, end = 0;
    if (!threadIdx.x) {
        at = fresh(&stage.own->head);
        end = (at + GV_CHUNK - 1) / GV_CHUNK * GV_CHUNK;
        /* Another launch may be filling it meanwhile. */
        for (uint64_t seen;
             at < end && (seen = atomicCAS((unsigned long long *)&stage.own->head, at, end)) != at;)
            at = seen;
        if (at >= end || !await_room(stage, end))
            at = end;
    }
    at = __shfl_sync(~0U, at, 0);
    uint64_t padding = __shfl_sync(~0U, end, 0) - at;
    if (padding)
        commit(stage, at / GV_CHUNK, padding | padding << 32, ~0U);
}
