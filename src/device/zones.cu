/* The guard's kernels, which write and check canaries. */
#include "device/heap.cuh"

enum { CHUNK = sizeof(uint4), LINE = 64 };

__device__ static uint32_t word_at(const GvTask &task, uint64_t address) {
    return guard_canary(task.key, ((uint32_t)address - task.anchor) / 4);
}

__device__ static uint8_t byte_at(const GvTask &task, uint64_t address) {
    return (uint8_t)(word_at(task, address) >> address % 4 * 8);
}

__device__ static uint4 chunk_at(const GvTask &task, uint64_t address) {
    return make_uint4(word_at(task, address), word_at(task, address + 4),
                      word_at(task, address + 8), word_at(task, address + 12));
}

/* A task's whole chunks, and the one byte outside them that this thread looks after, or 0. */
struct Share {
    uint64_t first, end, odd_byte;
};

__device__ static Share share_of(const GvTask &task) {
    uint64_t end = task.start + task.size;
    Share share = {min((task.start + CHUNK - 1) / CHUNK * CHUNK, end)};
    share.end = max(end / CHUNK * CHUNK, share.first);
    uint64_t head = task.start + threadIdx.x;
    uint64_t tail = share.end + threadIdx.x - CHUNK;
    share.odd_byte =
        threadIdx.x < CHUNK ? (head < share.first ? head : 0) : (tail < end ? tail : 0);
    return share;
}

__device__ static void fill(const GvTask &task) {
    Share share = share_of(task);
    for (uint64_t at = share.first + threadIdx.x * CHUNK; at < share.end; at += blockDim.x * CHUNK)
        *(uint4 *)at = chunk_at(task, at);
    if (share.odd_byte)
        *(uint8_t *)share.odd_byte = byte_at(task, share.odd_byte);
    __threadfence();
}

__device__ static bool differs(const GvTask &task) {
    Share share = share_of(task);
    uint32_t bits =
        share.odd_byte ? __ldcg((uint8_t *)share.odd_byte) ^ byte_at(task, share.odd_byte) : 0;
#pragma unroll 4
    for (uint64_t at = share.first + threadIdx.x * CHUNK; at < share.end;
         at += blockDim.x * CHUNK) {
        uint4 seen = __ldcg((const uint4 *)at);
        uint4 wanted = chunk_at(task, at);
        bits |=
            (seen.x ^ wanted.x) | (seen.y ^ wanted.y) | (seen.z ^ wanted.z) | (seen.w ^ wanted.w);
    }
    return bits;
}

/* Finds the changed bytes, repairs them unless their launch is running, and tells the host. */
__device__ static void tell_damage(const GvJob &job, const GvTask &task, uint64_t launch) {
    __shared__ uint32_t first, end;
    if (!threadIdx.x) {
        first = task.size;
        end = 0;
    }
    __syncthreads();
    volatile uint8_t *bytes = (uint8_t *)task.start;
    uint32_t own_first = task.size;
    uint32_t own_end = 0;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < task.size; i += blockDim.x) {
        uint8_t wanted = byte_at(task, task.start + i);
        if (bytes[i] == wanted)
            continue;
        own_first = min(own_first, i);
        own_end = i + 1;
        if (task.kind != GV_TASK_PEEK)
            bytes[i] = wanted;
    }
    atomicMin(&first, own_first);
    atomicMax(&end, own_end);
    __syncthreads();
    if (threadIdx.x || !end)
        return;
    volatile GvChannel *channel = (GvChannel *)job.channel;
    uint64_t number = atomicAdd((Atomic64 *)&((GvState *)job.state)->damage_count, 1);
    volatile GvDamage *out = &channel->damages[number % GV_DAMAGES];
    out->first = task.start + first;
    out->end = task.start + end;
    out->launch = launch;
    out->key = task.key;
    out->kind = task.kind;
    __threadfence_system();
    out->number = number + 1;
    announce(channel);
}

/* Passes on a programmatic dependency, so that it neither breaks one nor adds a launch's delay. */
__device__ static void await_launch(const GvJob &job) {
#if __CUDA_ARCH__ >= 900
    if (job.overlaps) {
        asm volatile("griddepcontrol.launch_dependents;");
        asm volatile("griddepcontrol.wait;" ::: "memory");
    }
#endif
}

__device__ static __forceinline__ void run_task(const GvJob &job) {
    const GvTask &task = job.tasks[blockIdx.x];
    volatile GvChannel *channel = (GvChannel *)job.channel;
    /* Whatever can be done before the launch has ended costs it no time. */
    for (uint32_t at = threadIdx.x * LINE; job.overlaps && at < task.size; at += blockDim.x * LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(task.start + at));
    await_launch(job);
    uint64_t word = job.word ? *(volatile uint64_t *)job.word : 0;
    uint64_t launch = task.launch + (word >> GV_STAMP_INDEX_SHIFT & GV_STAMP_INDEX_MASK);
    bool is_shut = word & GV_STAMP_NO_TASKS;
    if (task.gate.flag) {
        is_shut = __syncthreads_or(
            !threadIdx.x && (int32_t)(channel->flags[task.gate.flag] - task.gate.serial) < 0);
        __threadfence();
    }
    if (task.kind == GV_TASK_FILL)
        fill(task);
    if (__syncthreads_or(task.kind != GV_TASK_FILL && !is_shut && differs(task)))
        tell_damage(job, task, launch);
    if (threadIdx.x)
        return;
    if (job.word)
        channel->progress = launch;
    else
        channel->flags[job.done.flag + blockIdx.x] = job.done.serial;
}

extern "C" __global__ void __launch_bounds__(1024) gpuvet_zones(const __grid_constant__ GvJob job) {
    run_task(job);
}

template <unsigned TASKS> struct alignas(GvJob) ShortJob {
    char bytes[offsetof(GvJob, tasks) + TASKS * sizeof(GvTask)];
};

extern "C" __global__ void __launch_bounds__(1024)
    gpuvet_some_zones(const __grid_constant__ ShortJob<GV_SOME_TASKS> job) {
    run_task((const GvJob &)job);
}

extern "C" __global__ void __launch_bounds__(1024)
    gpuvet_few_zones(const __grid_constant__ ShortJob<GV_FEW_TASKS> job) {
    run_task((const GvJob &)job);
}

extern "C" __global__ void gpuvet_heap_zones(GvState *state, uint32_t count, uint64_t stamp) {
    const volatile GvHeapBlock *records = (GvHeapBlock *)state->heap.layout.records;
    for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        if (records[i].state != GV_HEAP_UNSET)
            heap_check_canary(state, stamp, &records[i]);
}
